#include "table/maintain/rewrite.h"

#include <algorithm>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include "iceberg/arrow_schema.h"
#include "iceberg/reserved_fields.h"
#include "table/add_data.h"
#include "table/copy_rows.h"
#include "table/maintain/inventory.h"
#include "table/maintain/row_origins.h"
#include "table/maintain/sparse_columns.h"
#include "table/maintain/z_order.h"
#include "table/scan/reader.h"
#include "table/write/position_deletes.h"

namespace frazil {
namespace {

using iceberg::DataFile;
using iceberg::PositionSet;

// In the range that no table may use. No file gets it.
iceberg::Field ZColumn() {
  return {iceberg::FieldId{2147483500}, "_z", {iceberg::TypeKind::kLong}, true};
}

Status Overtaken(std::string_view how) {
  return Error(ErrorKind::kConflict, "while its files were being rewritten, ", how,
               ". Nothing was changed; run it again");
}

// What has become of an input since it was read.
struct Fate {
  // Its rows were all deleted, or another writer has copied those that were not.
  bool is_gone = false;
  PositionSet deleted;
};

class Rewrite {
 public:
  Rewrite(Workplace& place, const Table& read, const RewriteLayout& layout)
      : place_(place),
        read_(read),
        layout_(layout),
        sequence_(read.metadata->Head(place.branch)->sequence),
        resources_(WithTemporaryFolder(place.memory_bytes)),
        origins_(resources_.spill_folder) {}

  Status Write(const FileGroup& group) {
    const size_t first_input = inputs_.size();
    std::vector<CopySource> sources;
    for (const ScanTask& task : group) {
      sources.push_back({&task});
      inputs_.push_back(&task);
    }
    if (inputs_.size() > RowOrigins::kMaxInputs) {
      return Error(ErrorKind::kUsage, "one commit rewrites at most ", RowOrigins::kMaxInputs,
                   " files. Choose fewer with `where`");
    }
    std::optional<ZOrder> z_order;
    if (!layout_.z_order.empty()) {
      ARROW_ASSIGN_OR_RAISE(z_order, ZOrder::Learn(read_, group, layout_.z_order));
    }
    const auto annotate = [&](size_t source, const BatchPtr& rows) {
      return Annotate(rows, first_input + source, z_order);
    };
    WriteTarget target = Target();
    if (!z_order) ARROW_RETURN_NOT_OK(DropAbsentColumns(read_, group, target));
    ARROW_ASSIGN_OR_RAISE(const auto files,
                          CopyRows(read_, sources, resources_, std::move(target), annotate));
    origins_.EndWriter(files);
    outputs_.append_range(files);
    return Status::OK();
  }

  Result<RewriteCounts> Commit() {
    AddData action({.branch = place_.branch, .resolve = std::bind_front(&Rewrite::Resolve, this)});
    ARROW_RETURN_NOT_OK(place_.Commit([&](Draft& draft) -> Status {
      ARROW_ASSIGN_OR_RAISE(now_, Inventory::Take(draft.table(), place_.branch));
      if (HasLanded()) return Status::OK();
      return action.Plan(draft, {{std::string(kUpkeepJobKey), "data-files"}});
    }));
    DeleteUnused(*read_.storage, emptied_);
    return counts_;
  }

  void Discard() const { DeleteFiles(*read_.storage, outputs_); }

 private:
  WriteTarget Target() {
    WriteTarget target = TargetOf(*read_.metadata);
    if (layout_.target_file_bytes) {
      target.properties["write.target-file-size-bytes"] = Concat(*layout_.target_file_bytes);
    }
    target.passengers = {iceberg::PositionColumn()};
    if (layout_.sort_order && layout_.sort_order->fields != target.sort_order.fields) {
      target.sort_order = {.fields = layout_.sort_order->fields};
    }
    if (!layout_.z_order.empty()) {
      target.passengers.insert(target.passengers.begin(), ZColumn());
      target.sort_order = {.fields = {{.source = ZColumn().id}}};
    }
    target.on_written = [this](const std::vector<iceberg::Literal>& partition,
                               const arrow::RecordBatch& rows) {
      ARROW_RETURN_NOT_OK(place_.Checkpoint());
      const DataFile file{.spec = read_.metadata->default_spec, .partition = partition};
      const std::span origins(rows.column_data().back()->GetValues<int64_t>(1), rows.num_rows());
      return origins_.Add(PartitionKey(file), origins);
    };
    return target;
  }

  // Turns the last column from positions into origins.
  Result<BatchPtr> Annotate(BatchPtr rows, size_t input, const std::optional<ZOrder>& z_order) {
    ARROW_RETURN_NOT_OK(place_.Checkpoint());
    const int last = rows->num_columns() - 1;
    const auto* positions = rows->column_data(last)->GetValues<int64_t>(1);
    std::vector<int64_t> origins(positions, positions + rows->num_rows());
    for (int64_t& origin : origins) origin = RowOrigins::Origin(input, origin);
    const auto column = std::make_shared<arrow::Int64Array>(
        rows->num_rows(), arrow::Buffer::FromVector(std::move(origins)));
    ARROW_ASSIGN_OR_RAISE(rows, rows->SetColumn(last, rows->schema()->field(last), column));
    if (!z_order) return rows;
    ARROW_ASSIGN_OR_RAISE(const auto numbers, z_order->NumbersOf(*rows));
    return rows->AddColumn(last, iceberg::ToArrow({.fields = {ZColumn()}})->field(0), numbers);
  }

  // Some catalogs show only the newest snapshot, so the files have to tell.
  bool HasLanded() const {
    return !first_added_.empty() && std::ranges::any_of(now_.tasks, [&](const ScanTask& task) {
      return task.data.file.path == first_added_;
    });
  }

  Status Resolve(Draft& draft, FileChanges& changes) {
    const Table table = draft.table();
    if (table.metadata->format_version != read_.metadata->format_version) {
      return Overtaken("the table got a new format version");
    }
    ARROW_ASSIGN_OR_RAISE(const std::vector<Fate> fates, TakeInputs(table, changes));
    if (changes.removed.empty()) return Overtaken("another writer removed them all");
    counts_ = {.rewritten_files = std::ssize(changes.removed)};
    for (const DataFile& file : changes.removed) counts_.rewritten_bytes += file.size;

    ARROW_RETURN_NOT_OK(AddOutputs(table, fates, draft, changes));
    const std::vector<DataFile> unused = now_.UnusedDeletes();
    counts_.removed_delete_files = std::ssize(unused);
    changes.removed.append_range(unused);
    changes.rewritten_at = sequence_;
    return Status::OK();
  }

  // Marks the inputs as removed, and leaves each in `now_` with the deletes that its rows still
  // need: the equality deletes that came later, which the new files' older sequence number obeys.
  Result<std::vector<Fate>> TakeInputs(const Table& table, FileChanges& changes) {
    std::unordered_map<std::string_view, ScanTask*> live;
    for (ScanTask& task : now_.tasks) live.emplace(task.data.file.path, &task);
    const ReadOptions options{.delete_cache_bytes = place_.memory_bytes / 4};
    ARROW_ASSIGN_OR_RAISE(const auto old_reader, TableReader::Make(read_, options));
    ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, options));

    std::vector<Fate> fates(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const ScanTask& before = *inputs_[i];
      const auto found = live.find(before.data.file.path);
      fates[i].is_gone = found == live.end();
      if (fates[i].is_gone) continue;
      ScanTask& task = *found->second;
      if (!HasSamePositionDeletes(before, task)) {
        ARROW_ASSIGN_OR_RAISE(PositionSet applied, old_reader->DeletedPositions(before));
        ARROW_ASSIGN_OR_RAISE(fates[i].deleted, reader->DeletedPositions(task));
        applied.RemoveAll(fates[i].deleted);
        if (!applied.empty()) return Overtaken("the table was rolled back");
      }
      ARROW_ASSIGN_OR_RAISE(task.deletes, LateEqualityDeletes(before, task));
      changes.removed.push_back(task.data.file);
    }
    return fates;
  }

  static bool HasSamePositionDeletes(const ScanTask& a, const ScanTask& b) {
    const auto is_covered = [](const ScanTask& task, const ScanTask& other) {
      return std::ranges::all_of(task.deletes, [&](const auto& entry) {
        return entry->file.content != iceberg::FileContent::kPositionDeletes ||
               Contains(other.deletes, *entry);
      });
    };
    return is_covered(a, b) && is_covered(b, a);
  }

  Result<DeleteEntries> LateEqualityDeletes(const ScanTask& before, const ScanTask& task) const {
    const DeleteEntries applied = EqualityDeletesOf(before);
    DeleteEntries late = EqualityDeletesOf(task);
    const size_t known =
        std::erase_if(late, [&](const auto& entry) { return Contains(applied, *entry); });
    if (known != applied.size()) return Overtaken("equality deletes were taken away");
    const bool changes_spec = task.data.file.spec != read_.metadata->default_spec;
    for (const auto& entry : late) {
      if (entry->data_sequence <= sequence_ || (changes_spec && !entry->file.partition.empty()))
        return Overtaken("they got equality deletes that the new files would escape");
    }
    return late;
  }

  Status AddOutputs(const Table& table, const std::vector<Fate>& fates, Draft& draft,
                    FileChanges& changes) {
    ARROW_ASSIGN_OR_RAISE(std::vector<PositionSet> late, MapDeletes(fates));
    // A table without delete files may have readers that cannot take any.
    if (now_.deletes.empty() && !std::ranges::all_of(late, &PositionSet::empty)) {
      return Overtaken("another writer replaced some of them");
    }
    emptied_.clear();
    std::vector<DeletedRows> deleted;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const DataFile& file = outputs_[i];
      if (late[i].size() == file.records) {
        emptied_.push_back(file.path);
        continue;
      }
      if (!late[i].empty()) deleted.push_back({&file, std::move(late[i])});
      changes.added.push_back(file);
      ++counts_.added_files;
      counts_.added_bytes += file.size;
    }
    if (!changes.added.empty()) first_added_ = changes.added.front().path;
    ARROW_ASSIGN_OR_RAISE(const auto files, WritePositionDeletes(table, deleted));
    AddForAttempt(files, draft, changes);
    return Status::OK();
  }

  // For each output, its rows that have been deleted.
  Result<std::vector<PositionSet>> MapDeletes(const std::vector<Fate>& fates) const {
    std::vector<PositionSet> late(outputs_.size());
    const auto is_untouched = [](const Fate& fate) {
      return !fate.is_gone && fate.deleted.empty();
    };
    if (std::ranges::all_of(fates, is_untouched)) return late;
    ARROW_RETURN_NOT_OK(origins_.ForEach([&](const RowOrigins::Stretch& rows) {
      const Fate& fate = fates[rows.input];
      if (is_untouched(fate)) return;
      for (int64_t i = 0; i < rows.count; ++i) {
        if (fate.is_gone || fate.deleted.contains(rows.input_position + i))
          late[rows.output].Add(rows.output_position + i);
      }
    }));
    return late;
  }

  Workplace& place_;
  const Table read_;
  const RewriteLayout& layout_;
  const iceberg::SequenceNumber sequence_;
  const WriteResources resources_;
  RowOrigins origins_;
  std::vector<const ScanTask*> inputs_;
  std::vector<DataFile> outputs_;

  // Of the last attempt.
  Inventory now_;
  RewriteCounts counts_;
  std::string first_added_;
  std::vector<std::string> emptied_;
};

}  // namespace

RewriteCounts& RewriteCounts::operator+=(const RewriteCounts& other) {
  rewritten_files += other.rewritten_files;
  rewritten_bytes += other.rewritten_bytes;
  added_files += other.added_files;
  added_bytes += other.added_bytes;
  removed_delete_files += other.removed_delete_files;
  return *this;
}

Result<RewriteCounts> RewriteGroups(Workplace& place, const Table& read,
                                    std::span<const FileGroup> groups,
                                    const RewriteLayout& layout) {
  if (groups.empty()) return RewriteCounts{};
  Rewrite rewrite(place, read, layout);
  const Result<RewriteCounts> counts = [&]() -> Result<RewriteCounts> {
    for (const FileGroup& group : groups) ARROW_RETURN_NOT_OK(rewrite.Write(group));
    return rewrite.Commit();
  }();
  if (!counts.ok() && KindOf(counts.status()) != ErrorKind::kCommitUnknown) rewrite.Discard();
  return counts;
}

Result<RewriteCounts> RewriteDataFiles(Workplace& place, const RewriteOptions& options) {
  const Table read = place.table;
  ARROW_ASSIGN_OR_RAISE(const UpkeepPolicy policy, UpkeepPolicy::From(read.metadata->properties));
  const RewriteLayout layout{options.limits.target_file_bytes, options.sort_order, options.z_order};
  ARROW_ASSIGN_OR_RAISE(
      ScanPlan plan, PlanScan(read, read.metadata->Head(place.branch), {.filter = options.filter}));
  const std::vector<FileGroup> groups =
      GroupsPastLimits(*read.metadata, std::move(plan.tasks), options.limits,
                       layout.target_file_bytes.value_or(policy.target_file_bytes));

  RewriteCounts counts;
  const size_t per_commit = ((groups.size() - 1) / std::max<int64_t>(options.max_commits, 1)) + 1;
  for (std::span left = groups; !left.empty();) {
    const std::span part = left.first(std::min(per_commit, left.size()));
    ARROW_ASSIGN_OR_RAISE(const RewriteCounts done, RewriteGroups(place, read, part, layout));
    counts += done;
    left = left.subspan(part.size());
  }
  return counts;
}

}  // namespace frazil

#include "table/upsert/tracked_files.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "iceberg/reserved_fields.h"
#include "iceberg/values.h"
#include "table/scan/ranges.h"

namespace frazil {
namespace {

using iceberg::FileContent;
using Names = std::set<std::string>;

Names DeletesOf(const ScanTask& task, FileContent content) {
  Names names;
  for (const auto& entry : task.deletes) {
    if (entry->file.content == content) names.insert(entry->file.path);
  }
  return names;
}

bool MayOverlap(const ValueRange& a, const ValueRange& b) {
  const auto is_below = [](const iceberg::Literal& upper, const iceberg::Literal& lower) {
    return !iceberg::IsNull(upper) && !iceberg::IsNull(lower) && iceberg::Compare(upper, lower) < 0;
  };
  return !is_below(a.upper, b.lower) && !is_below(b.upper, a.lower);
}

// A table that was not always upserted may have rows without a key, which no change can name.
Result<BatchPtr> WithKeys(const BatchPtr& rows, const iceberg::Schema& schema,
                          iceberg::FieldId key) {
  ARROW_ASSIGN_OR_RAISE(const auto column, ColumnAt(*rows, ColumnPathOf(schema, key)));
  if (column->null_count() == 0) return rows;
  std::vector<RowRef> kept;
  for (uint32_t row = 0; row < rows->num_rows(); ++row) {
    if (column->IsValid(row)) kept.push_back({0, row});
  }
  return Gather({&rows, 1}, kept);
}

}  // namespace

void DensePositionSet::AddAll(iceberg::PositionSet more, int64_t rows) {
  more.RemoveAll(positions_);
  if (more.empty()) return;
  bits_.resize(rows / 8 + 1);
  more.Mark(0, rows, bits_.data());
  positions_.AddAll(more);
}

TrackedFiles::TrackedFiles(UpsertKey key, std::shared_ptr<IndexMemory> memory)
    : key_(std::move(key)),
      index_(std::move(memory), key_.version.has_value(), [this](RowPlace place) {
        const TrackedFile* file = Numbered(place.file);
        return file == nullptr || file->gone.contains(place.position);
      }) {}

// The hash map divides for each lookup, which shows in a profile.
TrackedFile* TrackedFiles::Numbered(uint32_t number) const {
  TrackedFile*& recent = recent_[number % recent_.size()];
  if (recent != nullptr && recent->number == number) return recent;
  const auto found = by_number_.find(number);
  return found == by_number_.end() ? nullptr : recent = found->second;
}

TrackedFile& TrackedFiles::Track(ScanTask task) {
  std::erase_if(task.data.file.metrics,
                [&](const auto& entry) { return entry.first != key_.columns[0]; });
  std::unique_ptr<TrackedFile>& file = by_path_[task.data.file.path];
  if (!file) {
    FRAZIL_CHECK(next_number_ < 1U << 28);
    file = std::make_unique<TrackedFile>();
    file->number = next_number_++;
    by_number_[file->number] = file.get();
  }
  file->task = std::move(task);
  return *file;
}

Status TrackedFiles::Follow(const Table& table, const iceberg::Snapshot* snapshot,
                            std::span<const iceberg::DataFile> batch_files) {
  table_ = table;
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, PlanScan(table, snapshot, {.keeps_metrics = true}));
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, {}));
  auto before = std::exchange(by_path_, {});
  for (ScanTask& task : plan.tasks) {
    if (auto known = before.extract(task.data.file.path)) {
      ARROW_ASSIGN_OR_RAISE(const bool is_valid, CatchUp(*known.mapped(), task, *reader));
      (is_valid ? by_path_ : before).insert(std::move(known));
    }
    Track(std::move(task)).is_stored = true;
  }
  for (const iceberg::DataFile& file : batch_files) {
    if (auto known = before.extract(file.path)) by_path_.insert(std::move(known));
  }
  for (const auto& [path, file] : before) by_number_.erase(file->number);
  recent_ = {};
  for (const auto& [path, file] : by_path_) {
    file->is_visible = file->is_stored;
    file->removed = {};
    file->removed_by.clear();
  }
  own_equality_deletes_.clear();
  return Status::OK();
}

// False if the file has to be indexed anew: rows have come back, or others have gone by equality.
Result<bool> TrackedFiles::CatchUp(TrackedFile& file, const ScanTask& task,
                                   TableReader& reader) const {
  if (!file.is_indexed) return true;
  Names equalities = DeletesOf(task, FileContent::kEqualityDeletes);
  const bool has_own = std::erase_if(equalities, [&](const auto& name) {
                         return own_equality_deletes_.contains(name);
                       }) > 0;
  if (equalities != DeletesOf(file.task, FileContent::kEqualityDeletes)) return false;
  if (has_own) file.gone.AddAll(file.removed, task.data.file.records);

  const Names positions = DeletesOf(task, FileContent::kPositionDeletes);
  if (positions == DeletesOf(file.task, FileContent::kPositionDeletes)) return true;
  if (positions == Names{file.removed_by}) {
    file.deleted_by_position.AddAll(file.removed);
  } else {
    ARROW_ASSIGN_OR_RAISE(iceberg::PositionSet now, reader.DeletedPositions(task));
    file.deleted_by_position.RemoveAll(now);
    if (!file.deleted_by_position.empty()) return false;
    file.deleted_by_position = std::move(now);
  }
  file.gone.AddAll(file.deleted_by_position, task.data.file.records);
  return true;
}

void TrackedFiles::NoteEqualityDeletes(std::span<const iceberg::DataFile> files) {
  for (const iceberg::DataFile& file : files) own_equality_deletes_.insert(file.path);
}

TrackedFile& TrackedFiles::Introduce(const iceberg::DataFile& batch_file) {
  const iceberg::SequenceNumber next{std::to_underlying(table_.metadata->last_sequence) + 1};
  ScanTask task;
  task.data.data_sequence = task.data.file_sequence = next;
  task.data.file = batch_file;
  TrackedFile& file = Track(std::move(task));
  file.is_stored = false;
  return file;
}

std::vector<TrackedFile*> TrackedFiles::all() const {
  std::vector<TrackedFile*> files;
  for (const auto& [number, file] : by_number_) files.push_back(file);
  std::ranges::sort(files, {}, &TrackedFile::number);
  return files;
}

Result<bool> TrackedFiles::IndexRivalsOf(const std::vector<iceberg::DataFile>* files) {
  const iceberg::FieldId first = key_.columns[0];
  const iceberg::Type& type = iceberg::PathTo(table_.metadata->schema(), first).back()->type;
  std::vector<ValueRange> ranges(files == nullptr ? 1 : 0);
  if (files != nullptr) {
    for (const iceberg::DataFile& file : *files) ranges.push_back(RangeOf(file, first, type));
  }
  bool has_rivals = false;
  std::vector<TrackedFile*> unread;
  for (TrackedFile* file : all()) {
    const ValueRange range = RangeOf(file->task.data.file, first, type);
    if (!file->is_visible || std::ranges::none_of(ranges, [&](const ValueRange& other) {
          return MayOverlap(range, other);
        }))
      continue;
    has_rivals = true;
    if (!file->is_indexed) unread.push_back(file);
  }
  ARROW_RETURN_NOT_OK(ReadKeys(unread, /*indexes=*/true, {}));
  return has_rivals;
}

Status TrackedFiles::ReadKeys(std::span<TrackedFile* const> files, bool indexes,
                              const TakeKeys& take) {
  if (files.empty()) return Status::OK();
  iceberg::Schema columns = KeyColumns(table_.metadata->schema(), key_);
  columns.fields.push_back(iceberg::PositionColumn());
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        TableReader::Make(table_, {.columns = columns, .batch_bytes = 1 << 20}));
  indexes = indexes && std::ranges::none_of(files, &TrackedFile::is_indexed);

  struct Part {
    Keys keys;
    std::vector<RowPlace> places;
    std::vector<BatchPtr> rows;
  } part;
  const auto end_part = [&]() -> Status {
    const Part done = std::exchange(part, {});
    if (take) ARROW_RETURN_NOT_OK(take(done.keys, done.places, done.rows));
    return indexes ? index_.Add(done.keys, done.places) : Status::OK();
  };
  std::mutex mutex;  // For the part and the index. Only the reading goes on side by side.
  const auto add = [&](const TrackedFile& file, const BatchPtr& rows) -> Status {
    const std::scoped_lock lock(mutex);
    ARROW_RETURN_NOT_OK(part.keys.AddAll(*rows, columns, key_));
    const auto* positions = rows->column_data().back()->GetValues<uint64_t>(1);
    for (const uint64_t position : std::span(positions, rows->num_rows()))
      part.places.push_back({file.number, position});
    if (take) part.rows.push_back(rows);
    return part.keys.memory_bytes() < index_.bytes_per_call() ? Status::OK() : end_part();
  };
  ARROW_RETURN_NOT_OK(ForEachSideBySide(files.size(), [&](size_t i) -> Status {
    TrackedFile& file = *files[i];
    if (indexes) {
      ARROW_ASSIGN_OR_RAISE(iceberg::PositionSet deleted, reader->DeletedPositions(file.task));
      const std::scoped_lock lock(mutex);
      file.gone.AddAll(deleted, file.task.data.file.records);
      file.deleted_by_position = std::move(deleted);
      file.is_indexed = true;
    }
    return reader->ForEachBatch(file.task, [&](const BatchPtr& batch) -> Status {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr keyed, WithKeys(batch, columns, key_.columns[0]));
      return add(file, keyed);
    });
  }));
  return end_part();
}

Status TrackedFiles::Find(const Keys& keys, const Found& found) const {
  const bool has_removed = std::ranges::any_of(
      by_number_, [](const auto& entry) { return !entry.second->removed.empty(); });
  return index_.Find(keys, [&](uint32_t key, RowPlace place, int64_t version) {
    TrackedFile& holder = file(place.file);
    if (holder.is_visible && !(has_removed && holder.removed.contains(place.position)))
      found(key, holder, place.position, version);
  });
}

}  // namespace frazil

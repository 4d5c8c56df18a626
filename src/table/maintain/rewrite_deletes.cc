#include "table/maintain/rewrite_deletes.h"

#include <algorithm>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>

#include "table/add_data.h"
#include "table/scan/changes.h"
#include "table/write/position_deletes.h"

namespace frazil {
namespace {

using iceberg::DataFile;
using iceberg::PositionSet;

// A reader opens all of a data file's delete files before its first row.
constexpr size_t kMaxDeleteFiles = 16;

class DeleteRewrite {
 public:
  DeleteRewrite(Workplace& place, const std::vector<ScanTask>& tasks)
      : place_(place), tasks_(tasks) {}

  Result<DeleteRewriteCounts> Run() {
    ARROW_ASSIGN_OR_RAISE(const auto reader,
                          MakeDeletionReader(place_.table, place_.memory_bytes / 2));
    for (const ScanTask& task : tasks_) {
      ARROW_RETURN_NOT_OK(place_.Checkpoint());
      ARROW_ASSIGN_OR_RAISE(by_equality_.emplace_back(), DeletedByEquality(*reader, task));
    }
    AddData action(
        {.branch = place_.branch, .resolve = std::bind_front(&DeleteRewrite::Resolve, this)});
    ARROW_RETURN_NOT_OK(place_.Commit([&](Draft& draft) {
      return action.Plan(draft, {{std::string(kUpkeepJobKey), "delete-files"}});
    }));
    return counts_;
  }

 private:
  Status Resolve(Draft& draft, FileChanges& changes) {
    const Table table = draft.table();
    ARROW_ASSIGN_OR_RAISE(Inventory now, Inventory::Take(table, place_.branch));
    std::unordered_map<std::string_view, ScanTask*> live;
    for (ScanTask& task : now.tasks) live.emplace(task.data.file.path, &task);
    ARROW_ASSIGN_OR_RAISE(
        const auto reader,
        TableReader::Make(table, {.delete_cache_bytes = place_.memory_bytes / 2}));

    std::vector<DeletedRows> deleted;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      const auto found = live.find(tasks_[i].data.file.path);
      if (found == live.end()) continue;
      ScanTask& task = *found->second;
      ARROW_ASSIGN_OR_RAISE(PositionSet positions, reader->DeletedPositions(task));
      positions.AddAll(by_equality_[i]);
      ARROW_RETURN_NOT_OK(DropGathered(tasks_[i], task));
      if (positions.size() >= task.data.file.records) {
        changes.removed.push_back(task.data.file);
        task.deletes.clear();
      } else if (!positions.empty()) {
        deleted.push_back({&task.data.file, std::move(positions)});
      }
    }
    const std::vector<DataFile> unused = now.UnusedDeletes();
    changes.removed.append_range(unused);
    ARROW_ASSIGN_OR_RAISE(const auto files, WritePositionDeletes(table, deleted));
    AddForAttempt(files, draft, changes);
    if (changes.removed.empty() && changes.added.empty()) {
      return Error(ErrorKind::kConflict, "another writer has rewritten the delete files");
    }
    // Spark's compaction counts on equality deletes to stay, and heeds no new position deletes in a
    // "replace". As a "delete", this commit makes one that is under way start again.
    if (std::ranges::all_of(by_equality_, &PositionSet::empty)) {
      changes.rewritten_at = table.metadata->last_sequence;
    }
    Count(unused, changes.added);
    return Status::OK();
  }

  // Leaves `task` with the equality deletes that have come since it was `before`.
  static Status DropGathered(const ScanTask& before, ScanTask& task) {
    const DeleteEntries applied = EqualityDeletesOf(before);
    task.deletes = EqualityDeletesOf(task);
    const size_t dropped =
        std::erase_if(task.deletes, [&](const auto& entry) { return Contains(applied, *entry); });
    if (dropped == applied.size()) return Status::OK();
    return Error(ErrorKind::kConflict, "another writer has taken equality deletes away");
  }

  void Count(const std::vector<DataFile>& removed, const std::vector<DataFile>& added) {
    counts_ = {.rewritten_files = std::ssize(removed), .added_files = std::ssize(added)};
    for (const DataFile& file : removed)
      counts_.rewritten_bytes += file.content_size.value_or(file.size);
    for (const DataFile& file : added) counts_.added_bytes += file.content_size.value_or(file.size);
  }

  Workplace& place_;
  const std::vector<ScanTask>& tasks_;
  std::vector<PositionSet> by_equality_;  // For each task.
  DeleteRewriteCounts counts_;
};

}  // namespace

Result<PositionSet> DeletedByEquality(TableReader& reader, const ScanTask& task) {
  const ScanTask equalities{.data = task.data, .deletes = EqualityDeletesOf(task)};
  if (equalities.deletes.empty()) return PositionSet();
  return MarkedRows(reader, equalities);
}

DueDeletes FindDueDeletes(const Inventory& inventory) {
  const auto has_too_many = [](const ScanTask& task) {
    return task.deletes.size() >= kMaxDeleteFiles && CanRead(task);
  };
  DueDeletes due{.is_due = inventory.UnusedDeletes().size() >= kMaxDeleteFiles};
  if (std::ranges::none_of(inventory.tasks, has_too_many)) return due;
  // A shared delete file can go only once none of its data files needs it.
  due.is_due = true;
  for (const ScanTask& task : inventory.tasks) {
    const bool is_tidy =
        task.deletes.empty() || (task.deletes.size() == 1 && IsForOneFile(*task.deletes[0]));
    if (!is_tidy && CanRead(task)) due.tasks.push_back(task);
  }
  return due;
}

Result<DeleteRewriteCounts> RewriteDeletes(Workplace& place, const std::vector<ScanTask>& tasks) {
  return DeleteRewrite(place, tasks).Run();
}

Result<DeleteRewriteCounts> RewritePositionDeletes(Workplace& place,
                                                   const PositionDeleteOptions& options) {
  const Table table = place.table;
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, PlanScan(table, table.metadata->Head(place.branch),
                                                {.filter = options.filter}));
  for (ScanTask& task : plan.tasks) {
    std::erase_if(task.deletes, [](const auto& entry) {
      return entry->file.content != iceberg::FileContent::kPositionDeletes;
    });
  }
  std::erase_if(plan.tasks, [&](const ScanTask& task) {
    if (task.deletes.empty() || !CanRead(task)) return true;
    const iceberg::ManifestEntry& first = *task.deletes.front();
    return !options.rewrites_all && task.deletes.size() == 1 && IsForOneFile(first) &&
           IsDeletionVector(first.file) == (table.metadata->format_version >= 3);
  });
  if (plan.tasks.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Inventory inventory, Inventory::Take(table, place.branch));
    if (inventory.UnusedDeletes().empty()) return DeleteRewriteCounts{};
  }
  return RewriteDeletes(place, plan.tasks);
}

}  // namespace frazil

#include "table/removals.h"

#include <deque>
#include <utility>

#include "table/copy_rows.h"
#include "table/scan/changes.h"
#include "table/scan/reader.h"
#include "table/snapshot_writer.h"
#include "table/write/position_deletes.h"

namespace frazil {
namespace {

using iceberg::DataFile;
using iceberg::PositionSet;

// Those that are for other data files too have to stay.
void RemoveDeletesOf(const ScanTask& task, FileChanges& changes) {
  for (const auto& entry : task.deletes) {
    if (IsForOneFile(*entry)) changes.removed.push_back(entry->file);
  }
}

Status Overtaken() {
  return Error(ErrorKind::kConflict, "another writer has changed or moved the same rows");
}

Status CheckStillThere(const Table& table, const ScanTask& task, const PositionSet& rows) {
  ARROW_ASSIGN_OR_RAISE(const PositionSet gone, GoneRows(table, task));
  PositionSet left = rows;
  left.RemoveAll(gone);
  return left.size() == rows.size() ? Status::OK() : Overtaken();
}

Status Resolve(const Removals& removals, const std::string& branch, int64_t memory_bytes,
               Draft& draft, FileChanges& changes) {
  const Table table = draft.table();
  const iceberg::Snapshot* head = ParentOn(*table.metadata, branch);
  const bool has_moved = head == nullptr ? removals.base.has_value() : head->id != removals.base;
  if (has_moved && removals.check) ARROW_RETURN_NOT_OK(removals.check(table, head));
  changes.removes_all = changes.removes_all || removals.removes_all;
  if (removals.rows.empty()) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(const ScanPlan plan, PlanScan(table, head));
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, {}));
  std::deque<PositionSet> deleted;
  std::vector<LostRows> lost;
  for (const ScanTask& task : plan.tasks) {
    const auto found = removals.rows.find(task.data.file.path);
    if (found == removals.rows.end()) continue;
    const PositionSet& rows = found->second;
    if (has_moved) ARROW_RETURN_NOT_OK(CheckStillThere(table, task, rows));
    ARROW_ASSIGN_OR_RAISE(deleted.emplace_back(), reader->DeletedPositions(task));
    lost.push_back({&task, &deleted.back(), &rows,
                    deleted.back().size() + rows.size() == task.data.file.records});
  }
  if (lost.size() < removals.rows.size()) return Overtaken();
  return DeleteRows(lost, removals.copies_on_write, WithTemporaryFolder(memory_bytes), draft,
                    changes)
      .status();
}

}  // namespace

Result<std::vector<std::string>> DeleteRows(std::span<const LostRows> lost, bool copies,
                                            const WriteResources& resources, Draft& draft,
                                            FileChanges& changes) {
  std::vector<size_t> marked;
  std::vector<DeletedRows> deleted;
  std::vector<CopySource> copied;
  for (size_t i = 0; i < lost.size(); ++i) {
    const DataFile& data = lost[i].task->data.file;
    RemoveDeletesOf(*lost[i].task, changes);
    if (!lost[i].are_the_last && !copies) {
      marked.push_back(i);
      deleted.emplace_back(&data, *lost[i].deleted_before).positions.AddAll(*lost[i].rows);
      continue;
    }
    if (!lost[i].are_the_last) copied.push_back({lost[i].task, lost[i].rows});
    const auto is_it = [&](const DataFile& added) { return added.path == data.path; };
    if (std::erase_if(changes.added, is_it) == 0) changes.removed.push_back(data);
  }
  const Table table = draft.table();
  ARROW_ASSIGN_OR_RAISE(std::vector<DataFile> files, WritePositionDeletes(table, deleted));
  std::vector<std::string> paths(lost.size());
  for (size_t i = 0; i < files.size(); ++i) paths[marked[i]] = files[i].path;
  if (!copied.empty()) ARROW_RETURN_NOT_OK(CopyRows(table, copied, resources).Value(&files));
  AddForAttempt(files, draft, changes);
  return paths;
}

int64_t Removals::count() const {
  int64_t count = 0;
  for (const auto& [file, positions] : rows) count += positions.size();
  return count;
}

bool WantsCopyOnWrite(const Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  return metadata.format_version == 1 ||
         (metadata.format_version == 2 && table.prefers_copy_on_write) ||
         FindProperty(metadata.properties, "write.delete.mode") == "copy-on-write";
}

void Attach(std::shared_ptr<const Removals> removals, int64_t memory_bytes, NewData& data) {
  data.resolve = [removals = std::move(removals), branch = data.branch, memory_bytes](
                     Draft& draft, FileChanges& changes) {
    return Resolve(*removals, branch, memory_bytes, draft, changes);
  };
}

}  // namespace frazil

#include "table/scan/changes.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "iceberg/reserved_fields.h"
#include "table/scan/reader.h"
#include "table/snapshot_files.h"

namespace frazil {
namespace {

using iceberg::PositionSet;
using iceberg::Snapshot;

struct Stretch {
  const Snapshot* from;
  const Snapshot* to;
};

// The runs of snapshots that may have changed rows, oldest first.
std::vector<Stretch> Stretches(const iceberg::TableMetadata& table, const Snapshot* from,
                               const Snapshot* to) {
  std::vector<Stretch> stretches;
  size_t steps = 0;
  for (const Snapshot* at = to; at != from;) {
    if (at == nullptr || from == nullptr || ++steps > table.snapshots.size()) return {{from, to}};
    const Snapshot* parent = at->parent ? table.FindSnapshot(*at->parent) : nullptr;
    if (FindProperty(at->summary, "operation") != "replace") {
      if (stretches.empty() || stretches.back().from != at) stretches.push_back({parent, at});
      stretches.back().from = parent;
    }
    at = parent;
  }
  std::ranges::reverse(stretches);
  return stretches;
}

// Those whose files have the same rows at both ends, and so need not be read.
Result<std::set<std::string>> UnchangedManifests(const Table& table, const Stretch& stretch) {
  std::set<std::string> unchanged;
  if (stretch.from == nullptr || stretch.to == nullptr) return unchanged;
  std::map<std::string, int> uses_of_deletes;
  std::set<std::string> seen;
  for (const Snapshot* snapshot : {stretch.from, stretch.to}) {
    ARROW_ASSIGN_OR_RAISE(const auto manifests,
                          LiveManifests(*table.storage, *table.metadata, *snapshot));
    for (const iceberg::ManifestFile& manifest : manifests) {
      if (manifest.content != iceberg::ManifestContent::kData) {
        ++uses_of_deletes[manifest.path];
      } else if (!seen.insert(manifest.path).second) {
        unchanged.insert(manifest.path);
      }
    }
  }
  if (std::ranges::any_of(uses_of_deletes, [](auto& uses) { return uses.second == 1; })) {
    unchanged.clear();
  }
  return unchanged;
}

bool HaveSameDeletes(const ScanTask& a, const ScanTask& b) {
  const auto names = [](const ScanTask& task) {
    std::set<std::pair<std::string_view, int64_t>> all;
    for (const auto& entry : task.deletes) {
      all.emplace(entry->file.path, entry->file.content_offset.value_or(0));
    }
    return all;
  };
  return names(a) == names(b);
}

void AddRows(const ScanTask& file, PositionSet rows, const PositionSet& but,
             std::vector<ScanTask>& tasks) {
  rows.RemoveAll(but);
  if (rows.empty()) return;
  tasks.push_back({.data = file.data, .only = std::make_shared<PositionSet>(std::move(rows))});
}

Status Compare(const Table& table, const Stretch& stretch, ChangePlan& plan) {
  PlanOptions options;
  ARROW_ASSIGN_OR_RAISE(options.skipped_manifests, UnchangedManifests(table, stretch));
  ARROW_ASSIGN_OR_RAISE(ScanPlan before, PlanScan(table, stretch.from, options));
  ARROW_ASSIGN_OR_RAISE(ScanPlan after, PlanScan(table, stretch.to, options));
  std::multimap<std::string_view, const ScanTask*> lost;
  for (const ScanTask& task : before.tasks) lost.emplace(task.data.file.path, &task);
  for (ScanTask& task : after.tasks) {
    const auto earlier = lost.extract(task.data.file.path);
    if (!earlier) {
      plan.added.push_back(std::move(task));
    } else if (!HaveSameDeletes(*earlier.mapped(), task)) {
      ARROW_ASSIGN_OR_RAISE(const PositionSet gone_before, GoneRows(table, *earlier.mapped()));
      ARROW_ASSIGN_OR_RAISE(const PositionSet gone_after, GoneRows(table, task));
      AddRows(task, gone_after, gone_before, plan.removed);
      AddRows(task, gone_before, gone_after, plan.added);
    }
  }
  for (const auto& [path, task] : lost) plan.removed.push_back(*task);
  return Status::OK();
}

}  // namespace

Result<ChangePlan> PlanChanges(const Table& table, const Snapshot* from, const Snapshot* to) {
  ChangePlan plan;
  for (const Stretch& stretch : Stretches(*table.metadata, from, to)) {
    ARROW_RETURN_NOT_OK(Compare(table, stretch, plan));
  }
  return plan;
}

Result<PositionSet> GoneRows(const Table& table, const ScanTask& task) {
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        MakeDeletionReader(table, ReadOptions().delete_cache_bytes));
  const auto is_by_key = [](const auto& entry) {
    return entry->file.content == iceberg::FileContent::kEqualityDeletes;
  };
  if (std::ranges::none_of(task.deletes, is_by_key)) return reader->DeletedPositions(task);
  return MarkedRows(*reader, task);
}

Result<std::shared_ptr<TableReader>> MakeDeletionReader(const Table& table, int64_t cache_bytes) {
  const iceberg::Schema marks{.fields = {iceberg::PositionColumn(), iceberg::IsDeletedColumn()}};
  return TableReader::Make(table, {.columns = marks, .delete_cache_bytes = cache_bytes});
}

Result<PositionSet> MarkedRows(TableReader& reader, const ScanTask& task) {
  PositionSet gone;
  const auto note = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    const arrow::Int64Array positions(batch->column_data(0));
    const arrow::BooleanArray is_deleted(batch->column_data(1));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (is_deleted.Value(row)) gone.Add(positions.Value(row));
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(reader.ForEachBatch(task, note));
  return gone;
}

}  // namespace frazil

// Plans a scan of any Iceberg table: which data files to read, and which deletes apply to each.
// It reads manifests alone. reader.h reads the tasks, in any order and on any threads:
//
//   ScanPlan plan = PlanScan(table, snapshot, {.schema = schema, .filter = filter});
//   TableReader reader = TableReader::Make(table, {.columns = wanted, .filter = filter});
//   for (const ScanTask& task : plan.tasks) {
//     TaskReader rows = reader.Open(task);
//     while (auto batch = rows.Next()) Use(batch);
//   }
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/manifest.h"
#include "iceberg/position_set.h"
#include "table/scan/delete_index.h"
#include "table/scan/predicate.h"

namespace frazil {

struct ScanTask {
  iceberg::ManifestEntry data;
  DeleteEntries deletes;
  // It covers the row groups that start in these bytes of the file.
  int64_t begin = 0;
  int64_t end = std::numeric_limits<int64_t>::max();
  std::shared_ptr<const iceberg::PositionSet> only;  // If set, all other rows count as deleted.
  iceberg::SnapshotId snapshot{};  // Whose deletes they are, where a reader has tasks of several.
};

struct PlanOptions {
  std::optional<iceberg::Schema> schema;  // That the filter is of; by default the current one.
  Predicate filter;
  bool keeps_metrics = false;  // Of data files. They take far more memory than all the rest.
  std::set<std::string> skipped_manifests;  // By path.
};

struct ScanPlan {
  std::vector<ScanTask> tasks;  // One for each file that may match, oldest first.
  int64_t manifests = 0;        // Of data files.
  int64_t manifests_skipped = 0;
  int64_t files_skipped = 0;  // Those in skipped manifests too.
};

// A null snapshot, as that of a new table, has no tasks.
Result<ScanPlan> PlanScan(const Table& table, const iceberg::Snapshot* snapshot,
                          const PlanOptions& options = {});

// Cuts the tasks of larger files between row groups, into parts of at least `target_bytes`.
std::vector<ScanTask> SplitTasks(std::vector<ScanTask> tasks, int64_t target_bytes);

}  // namespace frazil

// Plans a scan of what has changed between two snapshots of any Iceberg table.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/position_set.h"
#include "table/scan/plan.h"
#include "table/scan/reader.h"

namespace frazil {

// The later rows are the earlier ones, plus `added`, less `removed`. A row may be in both: one that
// came and went, or that a copy-on-write has moved.
struct ChangePlan {
  std::vector<ScanTask> added;
  std::vector<ScanTask> removed;
};

// Null is the empty table. Compactions cost nothing if the line from `to` back to `from` is whole.
Result<ChangePlan> PlanChanges(const Table& table, const iceberg::Snapshot* from,
                               const iceberg::Snapshot* to);

// The rows of the task's file that its deletes, of every kind, take out.
Result<iceberg::PositionSet> GoneRows(const Table& table, const ScanTask& task);

// It gives only _pos and _deleted, so it reads just the columns that equality deletes compare.
Result<std::shared_ptr<TableReader>> MakeDeletionReader(const Table& table, int64_t cache_bytes);
// As GoneRows, by reading each row with such a reader.
Result<iceberg::PositionSet> MarkedRows(TableReader& reader, const ScanTask& task);

}  // namespace frazil

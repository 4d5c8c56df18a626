// Writes the rows of data files again, as copy-on-write and compaction do.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/position_set.h"
#include "table/scan/plan.h"
#include "table/write/batches.h"
#include "table/write/table_writer.h"

namespace frazil {

struct CopySource {
  const ScanTask* task = nullptr;
  const iceberg::PositionSet* left_out = nullptr;  // Beside the rows that the task deletes.
};

// Changes rows of one of the sources on their way. Their last column has their positions.
using RowAnnotator = std::function<Result<BatchPtr>(size_t source, const BatchPtr& rows)>;

// By default the new files have the table's current columns, partitioning and order. Rows keep
// their ids. A nested column that `target` lacks is not read. Not on Arrow's CPU pool.
Result<std::vector<iceberg::DataFile>> CopyRows(const Table& table,
                                                std::span<const CopySource> sources,
                                                WriteResources resources,
                                                std::optional<WriteTarget> target = {},
                                                const RowAnnotator& annotate = {});

}  // namespace frazil

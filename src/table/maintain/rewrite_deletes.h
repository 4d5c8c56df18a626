// Gives data files one file of position deletes each, or one deletion vector, in place of all the
// delete files that they have. No data file is written.
#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "table/maintain/inventory.h"
#include "table/maintain/workplace.h"
#include "table/scan/reader.h"

namespace frazil {

// The rows that a task's equality deletes take. `reader` is from MakeDeletionReader.
Result<iceberg::PositionSet> DeletedByEquality(TableReader& reader, const ScanTask& task);

struct DeleteRewriteCounts {
  int64_t rewritten_files = 0;
  int64_t rewritten_bytes = 0;
  int64_t added_files = 0;
  int64_t added_bytes = 0;
};

// The files whose deletes automatic upkeep has to gather now, and whether there is work at all.
struct DueDeletes {
  std::vector<ScanTask> tasks;
  bool is_due = false;
};
DueDeletes FindDueDeletes(const Inventory& inventory);

// `tasks` are of the branch as `place` has it. One commit, which also drops every delete file that
// is left with nothing to delete.
Result<DeleteRewriteCounts> RewriteDeletes(Workplace& place, const std::vector<ScanTask>& tasks);

// Spark's rewrite_position_delete_files. It leaves equality deletes as they are.
struct PositionDeleteOptions {
  Predicate filter;
  bool rewrites_all = false;  // Also where a data file has its one delete file already.
};
Result<DeleteRewriteCounts> RewritePositionDeletes(Workplace& place,
                                                   const PositionDeleteOptions& options);

}  // namespace frazil

// Keeps a writer that has stood still for days from committing files that passed for orphans.
//
// Before orphan removal deletes anything, it commits the time at which the youngest of those files
// was written. No commit may then add a file that is not younger. Both times are the store's own,
// so no process's clock counts.
#pragma once

#include <span>
#include <vector>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "iceberg/metadata.h"
#include "table/commit.h"

namespace frazil {

// The epoch, for a table that has none.
Result<iceberg::Timestamp> OrphanFenceOf(const iceberg::TableMetadata& table);

// No requirement guards a property, so commit it with a snapshot: commits that are on their way
// then have to be planned again.
Status SetOrphanFence(Draft& draft, iceberg::Timestamp fence);

// Those of `files`, which wait to be added to `table`, that are missing or not past its fence.
Result<std::vector<iceberg::DataFile>> LostFiles(const Table& table,
                                                 std::span<const iceberg::DataFile> files);

// A kConflict if one of `files` is not past the fence. The store is only asked if the fence is
// above `known`, one that they are known to be past: any that was seen before they were begun.
Status CheckPastOrphanFence(const Draft& draft, std::span<const iceberg::DataFile> files,
                            iceberg::Timestamp known);

}  // namespace frazil

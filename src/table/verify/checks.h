// Checks of any Iceberg table against its own files. They change nothing. What is wrong with the
// table goes to `findings`; an error means that the check could not be made.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "catalog/catalog.h"
#include "table/scan/plan.h"
#include "table/verify/findings.h"

namespace frazil {

struct MetadataCounts {
  int64_t snapshots = 0;
  int64_t manifests = 0;
  int64_t files = 0;
};

// Every snapshot's manifests and files are there, with the sizes and counts that are recorded.
// `head`, which may be null, lists no file twice.
Result<MetadataCounts> CheckMetadata(const Table& table, const iceberg::Snapshot* head,
                                     Findings& findings);

// Each file can be read, and its rows agree with its counts, bounds and partition. `tasks` have
// their metrics. Gives the number of rows that are not deleted.
Result<int64_t> CheckData(const Table& table, std::span<const ScanTask> tasks, Findings& findings);

// No two rows have the same values in `key`, whose columns are primitive and in no list or map.
Status CheckKeys(const Table& table, std::span<const ScanTask> tasks,
                 const std::vector<iceberg::FieldId>& key, int64_t memory_bytes,
                 Findings& findings);

}  // namespace frazil

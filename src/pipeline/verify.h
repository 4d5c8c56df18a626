// The audit of one table: its files, its keys, and its sinks' progress. docs/verify.md has the
// rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "table/verify/checks.h"

namespace frazil {

struct VerifyOptions {
  std::string branch{iceberg::kMainBranch};
  std::vector<std::string> key;  // Empty: the table's identifier fields, if it has any.
  bool reads_rows = true;
  int64_t memory_bytes = int64_t{1} << 29;
};

struct Verification {
  MetadataCounts metadata;
  std::optional<int64_t> rows;   // Nothing if they were not read.
  std::vector<std::string> key;  // Empty if none was checked.
  std::vector<std::string> sinks;
  std::vector<Finding> findings;
};

// It changes nothing, and others may write meanwhile.
Result<Verification> Verify(Catalog& catalog, Clock& clock, const Table& table,
                            const VerifyOptions& options);

}  // namespace frazil

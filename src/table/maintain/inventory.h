// The live files of a branch, and how much of each is deleted.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "table/scan/plan.h"

namespace frazil {

struct Inventory {
  static Result<Inventory> Take(const Table& table, std::string_view branch);

  // The delete files that no task needs.
  std::vector<iceberg::DataFile> UnusedDeletes() const;

  std::vector<ScanTask> tasks;             // Oldest first.
  std::vector<iceberg::DataFile> deletes;  // Without their metrics.
};

// By the delete files that are for this data file alone. Others do not say.
int64_t KnownDeletedRows(const ScanTask& task);
// The share of the file's size that its other rows have.
int64_t LiveBytes(const ScanTask& task);

DeleteEntries EqualityDeletesOf(const ScanTask& task);

bool Contains(const DeleteEntries& deletes, const iceberg::ManifestEntry& entry);

// Frazil reads only Parquet.
bool CanRead(const ScanTask& task);

}  // namespace frazil

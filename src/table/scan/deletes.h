// Reads delete files, each once for as long as there is room to keep it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "iceberg/position_set.h"
#include "table/scan/plan.h"
#include "table/scan/projection.h"

namespace frazil {

struct LoadedDeletes;

// The equality deletes with one set of key columns that apply to one data file.
class KeyFilter {
 public:
  KeyFilter(std::shared_ptr<LoadedDeletes> keys, iceberg::SequenceNumber data_sequence);

  // One for each key: the key itself, or structs with nothing else in them.
  const std::vector<iceberg::Field>& columns() const;
  // Sets the bit of each row that is deleted.
  void Mark(std::span<const std::shared_ptr<arrow::ArrayData>> columns, int64_t count,
            uint8_t* bits) const;

 private:
  std::shared_ptr<LoadedDeletes> keys_;
  iceberg::SequenceNumber data_sequence_;
};

// From any thread. Its arguments outlive it.
class DeleteLoader {
 public:
  DeleteLoader(const Table& table, const NameMapping& mapping, int64_t cache_bytes);

  Result<iceberg::PositionSet> Positions(const ScanTask& task);
  Result<std::vector<KeyFilter>> KeyFilters(const ScanTask& task);

 private:
  std::shared_ptr<LoadedDeletes> Cached(const std::string& name);
  Result<iceberg::PositionSet> ReadVector(const iceberg::DataFile& file) const;
  Status ReadPositions(const iceberg::DataFile& file, LoadedDeletes& loaded) const;
  Status ReadKeys(const iceberg::ManifestEntry& entry, LoadedDeletes& loaded) const;

  const Table& table_;
  const NameMapping& mapping_;
  const int64_t cache_bytes_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<LoadedDeletes>> cache_;
  int64_t uses_ = 0;
};

}  // namespace frazil

// The data files of a branch, with an index of their keys. It is a cache that follows the table,
// whoever commits to it, and reads a file's keys only once a change may concern the file.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/position_set.h"
#include "table/scan/plan.h"
#include "table/scan/reader.h"
#include "table/upsert/key_index.h"
#include "table/write/batches.h"

namespace frazil {

// A PositionSet that also has a bit for each row, since lookups in it come in no order.
class DensePositionSet {
 public:
  bool contains(uint64_t position) const {
    return position / 8 < bits_.size() && (bits_[position / 8] >> position % 8 & 1) != 0;
  }
  int64_t size() const { return positions_.size(); }
  void AddAll(iceberg::PositionSet more, int64_t rows);

 private:
  iceberg::PositionSet positions_;
  std::vector<uint8_t> bits_;
};

struct TrackedFile {
  uint32_t number = 0;
  ScanTask task;            // With the metrics of the key's first column alone.
  bool is_stored = true;    // If not, the batch in hand brings it.
  bool is_indexed = false;  // Only then are the two sets known.
  iceberg::PositionSet deleted_by_position;
  DensePositionSet gone;  // Those, and what equality deletes have taken since it was indexed.

  // Of the attempt under way.
  bool is_visible = false;  // Lookups find its rows.
  iceberg::PositionSet removed;
  // The delete file in which the attempt has put `removed`. Should the table turn out to have it,
  // nothing has to be read again.
  std::string removed_by;
};

// One thread at a time, outside Arrow's CPU pool. After a failure, discard it.
class TrackedFiles {
 public:
  using Found =
      std::function<void(uint32_t key, TrackedFile& file, int64_t position, int64_t version)>;
  using TakeKeys = std::function<Status(const Keys& keys, std::span<const RowPlace> places,
                                        std::span<const BatchPtr> rows)>;

  TrackedFiles(UpsertKey key, std::shared_ptr<IndexMemory> memory);
  const UpsertKey& key() const { return key_; }

  // Starts an attempt on `snapshot`, whose files become visible. Null stands for no files.
  Status Follow(const Table& table, const iceberg::Snapshot* snapshot,
                std::span<const iceberg::DataFile> batch_files);
  // Says that the attempt has deleted by equality just the rows that are marked as removed.
  void NoteEqualityDeletes(std::span<const iceberg::DataFile> files);

  TrackedFile& Introduce(const iceberg::DataFile& batch_file);
  std::vector<TrackedFile*> all() const;  // Oldest first.

  // Indexes the visible files that may share a key with `files`, or all if that is null. Says if
  // there are any.
  Result<bool> IndexRivalsOf(const std::vector<iceberg::DataFile>* files);
  // Gives `take`, which may be empty, the keys of live rows in parts; and indexes them if asked.
  Status ReadKeys(std::span<TrackedFile* const> files, bool indexes, const TakeKeys& take);
  // Among the indexed, visible files, and without the rows that the attempt has removed.
  Status Find(const Keys& keys, const Found& found) const;

  TrackedFile& file(uint32_t number) const { return *Numbered(number); }

 private:
  TrackedFile* Numbered(uint32_t number) const;  // Null if it is gone.
  TrackedFile& Track(ScanTask task);
  Result<bool> CatchUp(TrackedFile& file, const ScanTask& task, TableReader& reader) const;

  const UpsertKey key_;
  Table table_;
  uint32_t next_number_ = 0;
  std::unordered_map<std::string, std::unique_ptr<TrackedFile>> by_path_;
  std::unordered_map<uint32_t, TrackedFile*> by_number_;
  mutable std::array<TrackedFile*, 256> recent_{};
  std::set<std::string> own_equality_deletes_;
  KeyIndex index_;
};

}  // namespace frazil

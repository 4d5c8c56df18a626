// Finds the rows that have a key. It is exact, since it compares whole keys.
//
// Entries lie in sorted runs that never change, in memory or past the budget on disk. Nothing is
// ever taken out: the owner says which rows are gone, and merging runs drops those. So a commit
// that fails leaves nothing to undo. An integer key takes 16 bytes and a half.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "table/upsert/keys.h"

namespace frazil {

// For all the indexes of one sink.
struct IndexMemory {
  int64_t limit = 0;
  std::atomic<int64_t> used = 0;
};

struct RowPlace {
  uint64_t file : 28;  // The owner's number for it.
  uint64_t position : 36;
};

// One thread at a time. After a failure, discard it.
class KeyIndex {
 public:
  // A row that is gone stays gone.
  using IsGone = std::function<bool(RowPlace)>;
  using Found = std::function<void(uint32_t key, RowPlace place, int64_t version)>;

  KeyIndex(std::shared_ptr<IndexMemory> memory, bool has_versions, IsGone is_gone);
  ~KeyIndex();

  // How many bytes of Keys to give it at once, to stay within the budget.
  int64_t bytes_per_call() const;

  Status Add(const Keys& keys, std::span<const RowPlace> places);
  // Reports every row that has one of `keys` and is not gone.
  Status Find(const Keys& keys, const Found& found) const;

 private:
  class Run;

  Status MergeLastTwo();

  const std::shared_ptr<IndexMemory> memory_;
  const bool has_versions_;
  const IsGone is_gone_;
  std::vector<std::unique_ptr<Run>> runs_;  // Each is several times the size of the next.
};

}  // namespace frazil

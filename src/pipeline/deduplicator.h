// Remembers which rows a table has been given lately, and leaves out those that come again.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "formats/decoder.h"
#include "pipeline/sink.h"

namespace frazil {

// It stores nothing: the table is its memory. A row with a null in one of the columns repeats none.
class Deduplicator {
 public:
  Deduplicator(Deduplication rule, int64_t memory_bytes);

  // Reads the rows that `time_column` puts within the window before `now`.
  Status Recall(const Table& table, std::string_view branch, const std::string& time_column,
                WallTime now);

  // Takes the repeated rows out, remembers the others, and says how many it took.
  Result<int64_t> Filter(Decoded& decoded, WallTime now);

 private:
  // With 96 bits of hash, two of a billion different rows are taken for one with a chance of 1e-11.
  struct Entry {
    uint64_t low = 0;
    uint32_t high = 0;
    uint32_t second = 0;  // When it was loaded, since 1970. 0 in a free slot.
  };
  using Columns = std::span<const std::shared_ptr<arrow::ArrayData>>;

  static std::optional<Entry> EntryOf(Columns columns, int64_t row, WallTime loaded);
  bool Insert(const Entry& entry);  // False if it is known.
  Entry& SlotFor(const Entry& entry);
  void MakeRoom();

  const Deduplication rule_;
  const size_t max_slots_;
  std::vector<Entry> slots_;  // Open addressing.
  size_t used_ = 0;
  uint32_t forgotten_ = 0;  // Entries up to this second no longer count.
  bool has_warned_ = false;
};

}  // namespace frazil

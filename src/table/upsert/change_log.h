// Changes in memory, in the order of their log, and what is left of them for each key.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "table/upsert/change_writer.h"
#include "table/upsert/keys.h"

namespace frazil {

// One thread at a time, outside Arrow's CPU pool.
class ChangeLog {
 public:
  using Take = std::function<Status(BatchPtr)>;

  explicit ChangeLog(const ChangeRules& rules) : rules_(&rules) {}

  // `schema` describes the rows. A truncate drops all before it.
  Status Add(const Changes& changes, const iceberg::Schema& schema);

  bool empty() const { return entries_.empty() && !truncates_; }
  bool truncates() const { return truncates_; }
  int64_t memory_bytes() const;
  // False where the next change may need a row that the last one has deleted.
  bool may_end() const { return entries_.empty() || entries_.back().kind == ChangeKind::kPut; }

  // Gives out the last state of each key, in the log's order: whole rows with `schema`, patches
  // with its PatchSchema, and deleted keys with its KeyColumns.
  Status Drain(const iceberg::Schema& schema, const Take& rows, const Take& patches,
               const Take& deleted_keys) &&;

 private:
  static constexpr uint32_t kNone = -1;

  struct Entry {
    RowRef row;
    uint32_t base = kNone;       // The change that the row was in before, if that is in the log.
    uint32_t unchanged = kNone;  // In `unchanged_`.
    ChangeKind kind{};
    bool is_last = false;  // Of its key.
  };

  void AddEntry(Entry entry, uint32_t index);
  size_t HomeOf(Key key) const;
  void Prefetch(size_t index) const;
  uint32_t& SlotOf(Key key);
  bool Lacks(uint32_t index, const iceberg::Field& column) const;
  Result<BatchPtr> Assemble(const iceberg::Schema& schema, std::span<const uint32_t> indexes,
                            bool is_patch) const;
  bool NeedsStoredValues(uint32_t index, const iceberg::Schema& schema) const;
  uint32_t HolderOf(uint32_t index, const iceberg::Field& column) const;

  const ChangeRules* rules_;
  bool truncates_ = false;
  std::vector<BatchPtr> batches_;
  int64_t batch_bytes_ = 0;
  Keys keys_;  // One for each entry.
  std::vector<Entry> entries_;
  std::vector<std::vector<iceberg::FieldId>> unchanged_;
  std::vector<uint32_t> last_of_key_;  // A hash table of entries.
  // The top-level columns that have the key or the version.
  std::vector<iceberg::FieldId> key_roots_;
};

}  // namespace frazil

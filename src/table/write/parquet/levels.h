// Parquet's way to flatten nesting and nulls: a repetition and a definition level for each entry
// of a leaf column, beside the values that are not null.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"

namespace frazil {

struct Levels {
  std::vector<uint8_t> repetition;  // Empty for a column that is inside no list or map.
  std::vector<uint8_t> definition;
};

// Finds the entries of leaf columns that have one parent. It keeps its buffers from call to call.
// Both steps fail on a null in a required field.
class Shredder {
 public:
  // Walks `count` rows from `first` on down to the parent. `route` leads there from the batch, by
  // the index of each Arrow child on the way.
  Status Reach(const arrow::RecordBatch& batch, std::span<const int> route, int64_t first,
               int64_t count);
  // Appends the levels of one of its children.
  Status Shred(int child, Levels& levels);

  // The last call's leaf, and where its values stand, counted from the start of the leaf's buffers.
  // They rise.
  const arrow::ArrayData& leaf() const { return *leaf_; }
  std::span<const int32_t> slots() const { return leaf_slots_; }

 private:
  Status Enter(const arrow::Field& field, const arrow::ArrayData& data, uint8_t* definition,
               std::vector<int32_t>& slots, std::vector<int32_t>* entries);
  Status ShredTopLevel(int child, Levels& levels);
  void Expand(const arrow::ArrayData& list);

  int64_t first_ = 0;
  int64_t count_ = 0;
  bool is_top_level_ = false;  // Then there is an entry for each row, and none is listed.

  // Of the parent.
  const arrow::FieldVector* fields_ = nullptr;
  const arrow::ArrayDataVector* children_ = nullptr;
  Levels levels_;
  uint8_t definition_level_ = 0;
  uint8_t repetition_level_ = 0;
  // For each entry that has not ended in a null or an empty list: its place in `levels_`, and that
  // in the parent's children.
  std::vector<int32_t> entries_;
  std::vector<int32_t> slots_;

  const arrow::ArrayData* leaf_ = nullptr;
  std::span<const int32_t> leaf_slots_;  // In `slot_room_`.
  std::vector<int32_t> slot_room_;
  Levels next_levels_;
  std::vector<int32_t> next_entries_;
  std::vector<int32_t> next_slots_;
};

}  // namespace frazil

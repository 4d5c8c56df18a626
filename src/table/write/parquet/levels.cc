#include "table/write/parquet/levels.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "base/null_array.h"
#include "base/text.h"

namespace frazil {
namespace {

Status NullIsRequired(const arrow::Field& field) {
  return Error(ErrorKind::kFatal, "the required field ", Quoted(field.name()), " has a null");
}

// Each bit as a byte.
uint64_t Spread(uint8_t bits) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  return ((bits * kOnes & 0x8040201008040201) + 0x7F * kOnes) >> 7 & kOnes;
}

// Writes a byte for each of `count` bits from `first` on, and lists those that are set.
int32_t* ListValid(const uint8_t* validity, int32_t first, int32_t count, uint8_t* is_valid,
                   int32_t* slots) {
  const int32_t end = first + count;
  for (int32_t slot = first; slot < end;) {
    if (slot % 8 != 0 || end - slot < 64) {
      *is_valid = arrow::bit_util::GetBit(validity, slot) ? 1 : 0;
      *slots = slot++;
      slots += *is_valid++;
      continue;
    }
    uint64_t word = 0;
    std::memcpy(&word, validity + slot / 8, sizeof word);
    for (int shift = 0; shift < 64; shift += 8, is_valid += 8) {
      const uint64_t bytes = Spread(word >> shift);
      std::memcpy(is_valid, &bytes, sizeof bytes);
    }
    for (; word != 0; word &= word - 1) *slots++ = slot + std::countr_zero(word);
    slot += 64;
  }
  return slots;
}

}  // namespace

Status Shredder::Reach(const arrow::RecordBatch& batch, std::span<const int> route, int64_t first,
                       int64_t count) {
  fields_ = &batch.schema()->fields();
  children_ = &batch.column_data();
  first_ = first;
  count_ = count;
  is_top_level_ = route.empty();
  if (is_top_level_) return Status::OK();

  levels_.repetition.clear();
  levels_.definition.assign(count, 0);
  definition_level_ = repetition_level_ = 0;
  entries_.resize(count);
  slots_.resize(count);
  std::ranges::iota(entries_, 0);
  std::ranges::iota(slots_, static_cast<int32_t>(first));

  for (const int child : route) {
    const arrow::Field& field = *(*fields_)[child];
    const arrow::ArrayData& data = *(*children_)[child];
    ARROW_RETURN_NOT_OK(Enter(field, data, levels_.definition.data(), slots_, &entries_));
    if (field.nullable()) ++definition_level_;
    if (data.type->id() != arrow::Type::STRUCT) Expand(data);
    fields_ = &data.type->fields();
    children_ = &data.child_data;
  }
  return Status::OK();
}

Status Shredder::Shred(int child, Levels& levels) {
  leaf_ = (*children_)[child].get();
  if (is_top_level_) return ShredTopLevel(child, levels);
  const size_t start = levels.definition.size();
  levels.repetition.append_range(levels_.repetition);
  levels.definition.append_range(levels_.definition);
  ARROW_RETURN_NOT_OK(
      Enter(*(*fields_)[child], *leaf_, &levels.definition[start], slot_room_, nullptr));
  leaf_slots_ = slot_room_;
  return Status::OK();
}

// The levels are the validity bits, so a sparse column costs by its values more than by its rows.
Status Shredder::ShredTopLevel(int child, Levels& levels) {
  const arrow::Field& field = *(*fields_)[child];
  const auto first = static_cast<int32_t>(first_ + leaf_->offset);
  const size_t start = levels.definition.size();
  const bool is_all_null = IsAllNull(*leaf_);
  levels.definition.resize(start + count_, field.nullable() && !is_all_null ? 1 : 0);
  if (std::ssize(slot_room_) < count_) slot_room_.resize(count_);
  int32_t* end = slot_room_.data();
  if (!is_all_null && !leaf_->MayHaveNulls()) {
    end += count_;
    std::iota(slot_room_.data(), end, first);
  } else if (!is_all_null) {
    end = ListValid(leaf_->buffers[0]->data(), first, static_cast<int32_t>(count_),
                    &levels.definition[start], end);
  }
  leaf_slots_ = {slot_room_.data(), end};
  return std::ssize(leaf_slots_) == count_ || field.nullable() ? Status::OK()
                                                               : NullIsRequired(field);
}

// Raises the level of each entry that has a value in `data`, and lists only those in `slots` and
// `entries`. These may be the shredder's own.
Status Shredder::Enter(const arrow::Field& field, const arrow::ArrayData& data, uint8_t* definition,
                       std::vector<int32_t>& slots, std::vector<int32_t>* entries) {
  const size_t count = slots_.size();
  const auto offset = static_cast<int32_t>(data.offset);
  const uint8_t present = definition_level_ + (field.nullable() ? 1 : 0);
  slots.resize(count);
  // The compiler must assume that a level's byte changes anything that is not local.
  const int32_t* const from = slots_.data();
  const int32_t* const places = entries_.data();
  int32_t* const to = slots.data();
  size_t kept = 0;
  if (!IsAllNull(data) && !data.MayHaveNulls()) {
    for (; kept < count; ++kept) to[kept] = from[kept] + offset;
    if (count == levels_.definition.size()) {
      std::fill_n(definition, count, present);
    } else if (field.nullable()) {
      for (size_t i = 0; i < count; ++i) definition[places[i]] = present;
    }
  } else if (!IsAllNull(data)) {
    const uint8_t* const validity = data.buffers[0]->data();
    int32_t* const kept_places = entries != nullptr ? entries->data() : nullptr;
    for (size_t i = 0; i < count; ++i) {
      // Nulls may fall at random, so this computes rather than branches.
      const int32_t slot = from[i] + offset;
      const int32_t place = places[i];
      const int is_valid = arrow::bit_util::GetBit(validity, slot) ? 1 : 0;
      definition[place] = present - 1 + is_valid;  // A required one fails if it is not.
      to[kept] = slot;
      if (kept_places != nullptr) kept_places[kept] = place;
      kept += is_valid;
    }
  }
  slots.resize(kept);
  if (entries != nullptr) entries->resize(kept);
  return kept == count || field.nullable() ? Status::OK() : NullIsRequired(field);
}

// Replaces each entry that has reached a list by one for each of its elements.
void Shredder::Expand(const arrow::ArrayData& list) {
  const auto* offsets = list.GetValues<int32_t>(1, 0);
  size_t elements = 0;
  size_t added = 0;
  for (const int32_t slot : slots_) {
    elements += offsets[slot + 1] - offsets[slot];
    added += std::max(0, offsets[slot + 1] - offsets[slot] - 1);
  }
  levels_.repetition.resize(levels_.definition.size());
  next_levels_.definition.assign(levels_.definition.size() + added, ++definition_level_);
  next_levels_.repetition.assign(levels_.definition.size() + added, ++repetition_level_);
  // A few elements are written whatever a list's length, which no branch predictor could guess.
  constexpr int32_t kAlwaysWritten = 4;
  next_entries_.resize(elements + kAlwaysWritten);
  next_slots_.resize(elements + kAlwaysWritten);

  int32_t next = 0;
  size_t open = 0;
  int32_t* element_entries = next_entries_.data();
  int32_t* element_slots = next_slots_.data();
  for (int32_t entry = 0; entry < std::ssize(levels_.definition); ++entry) {
    const bool is_open = open < entries_.size() && entries_[open] == entry;
    const int32_t start = is_open ? offsets[slots_[open]] : 0;
    const int32_t length = is_open ? offsets[slots_[open++] + 1] - start : 0;
    const auto write = [&](int32_t i) {
      element_entries[i] = next + i;
      element_slots[i] = start + i;
    };
    for (int32_t i = 0; i < kAlwaysWritten; ++i) write(i);
    for (int32_t i = kAlwaysWritten; i < length; ++i) write(i);
    const uint8_t above = levels_.definition[entry];
    next_levels_.repetition[next] = levels_.repetition[entry];
    next_levels_.definition[next] = above + (length > 0 ? 1 : 0);
    next += std::max(length, 1);
    element_entries += length;
    element_slots += length;
  }
  next_entries_.resize(elements);
  next_slots_.resize(elements);
  std::swap(levels_, next_levels_);
  entries_.swap(next_entries_);
  slots_.swap(next_slots_);
}

}  // namespace frazil

#include "table/write/parquet/levels.h"

#include <algorithm>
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

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// Appends exactly `bytes`, which are zero past the last number.
template <typename Number>
void Pack(std::span<const Number> numbers, unsigned bit_width, size_t bytes, std::string& out) {
  const size_t start = out.size();
  uint64_t word = 0;
  out.resize(start + bytes + sizeof word);
  char* next = out.data() + start;
  unsigned bits = 0;
  for (const Number number : numbers) {
    word |= uint64_t{number} << bits;
    std::memcpy(next, &word, sizeof word);
    bits += bit_width;
    next += bits / 8;
    word >>= bits / 8 * 8;
    bits %= 8;
  }
  out.resize(start + bytes);
}

template <typename Number>
void AppendGroups(std::span<const Number> numbers, int bit_width, std::string& out) {
  // As many as the Java library puts under one header, so that every reader has met the like.
  constexpr size_t kMostInOne = size_t{63} * 8;
  while (!numbers.empty()) {
    const size_t count = std::min(numbers.size(), kMostInOne);
    const size_t groups = (count + 7) / 8;
    AppendVarint(groups << 1 | 1, out);
    Pack(numbers.first(count), bit_width, groups * bit_width, out);
    numbers = numbers.subspan(count);
  }
}

// A run starts only between groups of eight, since a group that is not the last must be full.
template <typename Number>
void AppendRunsOf(std::span<const Number> numbers, int bit_width, std::string& out) {
  // Shorter repeats are left to the page's compression, which keeps this loop predictable.
  constexpr size_t kShortestRun = 32;
  size_t unwritten = 0;
  for (size_t at = 0; at + kShortestRun <= numbers.size();) {
    const Number* start = &numbers[at];
    if (std::memcmp(start, start + 1, (kShortestRun - 1) * sizeof(Number)) != 0) {
      at += kShortestRun / 2;
      continue;
    }
    AppendGroups(numbers.subspan(unwritten, at - unwritten), bit_width, out);
    const uint32_t value = *start;
    const auto rest = numbers.subspan(at);
    const size_t length =
        std::ranges::find_if(rest, [&](Number n) { return n != value; }) - rest.begin();
    AppendVarint(length << 1, out);
    out.append(reinterpret_cast<const char*>(&value), (bit_width + 7) / 8);
    unwritten = at += length;
  }
  AppendGroups(numbers.subspan(unwritten), bit_width, out);
}

}  // namespace

Status Shredder::Reach(const arrow::RecordBatch& batch, std::span<const int> route, int64_t first,
                       int64_t count) {
  fields_ = &batch.schema()->fields();
  children_ = &batch.column_data();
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
  const size_t start = levels.definition.size();
  levels.repetition.append_range(levels_.repetition);
  levels.definition.append_range(levels_.definition);
  return Enter(*(*fields_)[child], *leaf_, &levels.definition[start], leaf_slots_, nullptr);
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
  if (kept == count || field.nullable()) return Status::OK();
  return Error(ErrorKind::kFatal, "the required field ", Quoted(field.name()), " has a null");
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
  next_entries_.resize(elements);
  next_slots_.resize(elements);

  int32_t next = 0;
  size_t open = 0;
  size_t element = 0;
  for (int32_t entry = 0; entry < std::ssize(levels_.definition); ++entry) {
    const bool is_open = open < entries_.size() && entries_[open] == entry;
    const int32_t start = is_open ? offsets[slots_[open]] : 0;
    const int32_t length = is_open ? offsets[slots_[open++] + 1] - start : 0;
    next_levels_.repetition[next] = levels_.repetition[entry];
    if (length == 0) next_levels_.definition[next++] = levels_.definition[entry];
    for (int32_t i = 0; i < length; ++i, ++element) {
      next_entries_[element] = next++;
      next_slots_[element] = start + i;
    }
  }
  std::swap(levels_, next_levels_);
  entries_.swap(next_entries_);
  slots_.swap(next_slots_);
}

void AppendRuns(std::span<const uint8_t> numbers, int bit_width, std::string& out) {
  AppendRunsOf(numbers, bit_width, out);
}

void AppendRuns(std::span<const uint32_t> numbers, int bit_width, std::string& out) {
  AppendRunsOf(numbers, bit_width, out);
}

void AppendPacked(std::span<const uint8_t> numbers, int bit_width, std::string& out) {
  Pack(numbers, bit_width, (numbers.size() * bit_width + 7) / 8, out);
}

}  // namespace frazil

// The hash table behind a column's dictionary.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// Most values are so short that a call would cost as much as their hash.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace frazil {

template <typename Number>
Number Load(const void* bytes) {
  Number number{};
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

// Zeros of two signs, and NaNs of two patterns, are different values.
template <typename Number>
auto BitsOf(Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    return std::bit_cast<std::conditional_t<sizeof number == 4, int32_t, int64_t>>(number);
  } else {
    return number;
  }
}

// The whole of a number or of a short string, with its length in the last byte. So these are hashed
// and compared with no branch on their length. A longer string's key is its hash.
struct ValueKey {
  static constexpr size_t kMaxShortBytes = 15;
  static constexpr int kLengthShift = 56;
  static_assert(std::endian::native == std::endian::little);

  template <typename Number>
  static ValueKey Of(Number number, bool /*is_padded*/) {
    ValueKey key;
    std::memcpy(static_cast<void*>(&key), &number, sizeof number);
    return key;
  }

  // If `is_padded`, it reads sizeof(ValueKey) bytes whatever the length.
  [[gnu::always_inline]] static ValueKey Of(std::string_view bytes, bool is_padded) {
    static constexpr std::array<int64_t, 4> kMasks = {-1, -1, 0, 0};
    if (bytes.size() > kMaxShortBytes) return {XXH3_64bits(bytes.data(), bytes.size()), ~0ULL};
    std::array<char, sizeof(ValueKey)> copy;
    if (!is_padded) {
      copy = {};
      bytes.copy(copy.data(), bytes.size());
    }
    const char* start = is_padded ? bytes.data() : copy.data();
    const char* mask = reinterpret_cast<const char*>(&kMasks[2]) - bytes.size();
    return {Load<uint64_t>(start) & Load<uint64_t>(mask),
            (Load<uint64_t>(start + 8) & Load<uint64_t>(mask + 8)) | bytes.size() << kLengthShift};
  }

  uint32_t Hash() const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const uint64_t both = low + (high ^ high >> 32) * kGoldenRatio;
    return (both ^ both >> 32) * kGoldenRatio >> 32;
  }

  bool operator==(const ValueKey&) const = default;

  uint64_t low = 0;
  uint64_t high = 0;
};

// Numbers each distinct value, in order of first sight. It keeps copies of strings.
template <typename Value>
class ValueNumbers {
 public:
  // Writes a number for each value. `is_padded` is as for ValueKey.
  void Find(std::span<const Value> values, bool is_padded, uint32_t* numbers) {
    seen_ += values.size();
    for (const Value value : values) {
      if constexpr (std::is_integral_v<Value>) {
        *numbers++ = NumberOfInteger(value);
      } else {
        *numbers++ = NumberOf(value, ValueKey::Of(value, is_padded));
      }
    }
  }

  std::span<const Value> values() const { return values_; }
  int64_t plain_bytes() const { return plain_bytes_; }
  int64_t memory_bytes() const {
    // The copies lie in blocks that grow by half.
    return (kIsBytes ? plain_bytes_ * 3 / 2 : 0) + table_.size() * sizeof(Slot) +
           small_.size() * sizeof(uint32_t) + values_.capacity() * sizeof(Value) +
           keys_.capacity() * sizeof(ValueKey);
  }

 private:
  static constexpr bool kIsBytes = std::is_same_v<Value, std::string_view>;
  static constexpr uint32_t kFree = -1;
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = kFree;
  };

  // Counts and codes are the integers that repeat most, and an array finds them without a hash. It
  // grows with the values seen, so that a wide table's short chunks do not each pay for a large
  // one.
  [[gnu::always_inline]] uint32_t NumberOfInteger(Value value) {
    constexpr size_t kMostSmall = 1 << 15;
    const auto at = static_cast<size_t>(value);
    if (at < small_.size() && small_[at] != kFree) return small_[at];
    const uint32_t number = NumberOf(value, ValueKey::Of(value, false));
    if (at >= std::min(seen_, kMostSmall)) return number;
    if (at >= small_.size()) small_.resize(std::bit_ceil(at + 1), kFree);
    return small_[at] = number;
  }

  [[gnu::always_inline]] uint32_t NumberOf(Value value, ValueKey key) {
    const uint32_t hash = key.Hash();
    size_t at = hash & (table_.size() - 1);
    for (; table_[at].number != kFree; at = (at + 1) & (table_.size() - 1)) {
      const Slot slot = table_[at];
      if (slot.hash == hash && Is(slot.number, value, key)) return slot.number;
    }
    return Insert(value, key, at);
  }

  bool Is(uint32_t number, Value value, ValueKey key) const {
    if constexpr (kIsBytes) {
      if (value.size() <= ValueKey::kMaxShortBytes) return keys_[number] == key;
    }
    return BitsOf(values_[number]) == BitsOf(value);
  }

  [[gnu::noinline]] uint32_t Insert(Value value, ValueKey key, size_t at) {
    const auto number = static_cast<uint32_t>(values_.size());
    table_[at] = {key.Hash(), number};
    if constexpr (kIsBytes) {
      auto* copy = static_cast<char*>(copies_->allocate(value.size(), 1));
      values_.emplace_back(copy, value.copy(copy, value.size()));
      keys_.push_back(key);
      plain_bytes_ += std::ssize(value) + 4;
    } else {
      values_.push_back(value);
      plain_bytes_ += sizeof value;
    }
    // A collision is a mispredicted branch, so a table is kept sparse while that costs little.
    constexpr size_t kMaxSparseSlots = 2048;
    if (values_.size() * (table_.size() < kMaxSparseSlots ? 16 : 3) > table_.size()) Grow();
    return number;
  }

  void Grow() {
    for (const Slot slot : std::exchange(table_, std::vector<Slot>(table_.size() * 2))) {
      if (slot.number == kFree) continue;
      size_t at = slot.hash & (table_.size() - 1);
      while (table_[at].number != kFree) at = (at + 1) & (table_.size() - 1);
      table_[at] = slot;
    }
  }

  std::vector<Slot> table_ = std::vector<Slot>(256);
  size_t seen_ = 0;
  std::vector<uint32_t> small_;  // Numbers from the table, by the value.
  std::vector<Value> values_;
  std::vector<ValueKey> keys_;  // Of strings.
  std::unique_ptr<std::pmr::monotonic_buffer_resource> copies_ =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
  int64_t plain_bytes_ = 0;
};

}  // namespace frazil

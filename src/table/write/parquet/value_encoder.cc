#include "table/write/parquet/value_encoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/util/bit_util.h>
#include <parquet/bloom_filter.h>

#include "iceberg/values.h"
#include "table/write/parquet/runs.h"
#include "table/write/parquet/value_numbers.h"

namespace frazil {
namespace {

using iceberg::Int128;
using iceberg::Literal;
using Bytes = std::string_view;
using enum iceberg::TypeKind;

// Zeros of two signs have an order too.
template <typename Number>
bool IsLess(Number a, Number b) {
  return a < b || (a == b && BitsOf(a) < BitsOf(b));
}

// Most pairs differ within a few words, sooner than a call to memcmp would return.
[[gnu::always_inline]] inline bool IsLess(Bytes a, Bytes b) {
  const size_t shared = std::min(a.size(), b.size());
  size_t at = 0;
  for (; at + sizeof(uint64_t) <= shared; at += sizeof(uint64_t)) {
    const auto left = Load<uint64_t>(a.data() + at);
    const auto right = Load<uint64_t>(b.data() + at);
    if (left != right) return std::byteswap(left) < std::byteswap(right);
  }
  return a.substr(at) < b.substr(at);
}

// `Value` is the type in the file.
template <typename Value>
class TypedEncoder final : public ValueEncoder {
 public:
  TypedEncoder(const iceberg::Type& type, int64_t max_dictionary_bytes,
               parquet::BloomFilter* bloom_filter)
      : is_decimal_(type.kind == kDecimal),
        width_(FixedWidthOf(type)),
        max_dictionary_bytes_(max_dictionary_bytes),
        bloom_filter_(bloom_filter),
        uses_dictionary_(!kIsBoolean && max_dictionary_bytes > 0) {}

  void Add(const arrow::ArrayData& array, std::span<const int32_t> slots) override {
    if (slots.empty()) return;
    const std::span<const Value> values = Read(array, slots);
    if constexpr (std::is_floating_point_v<Value>) {
      page_.nans += std::ranges::count_if(values, [](Value value) { return std::isnan(value); });
    }
    if (uses_dictionary_ && is_first_page_ && indices_.empty() && OnlyRise(values)) {
      uses_dictionary_ = false;
    }
    if (!uses_dictionary_) return AddPlain(values);
    const size_t start = indices_.size();
    indices_.resize(start + values.size());
    numbers_.Find(values, IsPadded(array, slots), &indices_[start]);
    if (is_first_page_ && AreAllButUnique()) AbandonDictionary();
  }

  int64_t page_bytes() const override {
    return std::ssize(plain_) / (kIsBoolean ? 8 : 1) + std::ssize(indices_) * IndexBits() / 8;
  }
  int64_t dictionary_bytes() const override { return numbers_.plain_bytes(); }
  int64_t memory_bytes() const override {
    return numbers_.memory_bytes() + plain_.capacity() + indices_.capacity() * sizeof(uint32_t);
  }

  bool EndPage(bool is_last, std::string& out, ValueSummary& summary) override {
    if (uses_dictionary_ && is_first_page_ && !DictionaryPays(is_last)) AbandonDictionary();
    is_first_page_ = false;
    const bool has_indices = uses_dictionary_;
    if (has_indices) {
      SummarizeIndices();
      out += static_cast<char>(IndexBits());
      AppendRuns(indices_, IndexBits(), out);
      uses_dictionary_ = dictionary_bytes() < max_dictionary_bytes_;
    } else if constexpr (kIsBoolean) {
      AppendPacked({reinterpret_cast<const uint8_t*>(plain_.data()), plain_.size()}, 1, out);
    } else {
      out += plain_;
    }
    plain_.clear();
    indices_.clear();
    summary = std::exchange(page_, {});
    return has_indices;
  }

  Dictionary TakeDictionary() override {
    Dictionary dictionary{.size = static_cast<int32_t>(numbers_.values().size())};
    AppendPlain(numbers_.values(), dictionary.plain_values);
    AddToBloomFilter(numbers_.values());
    return dictionary;
  }

 private:
  static constexpr size_t kFewestToJudge = 256;
  static constexpr bool kIsBoolean = std::is_same_v<Value, uint8_t>;
  static constexpr bool kIsBytes = std::is_same_v<Value, Bytes>;

  // 0 for bytes that each carry their length.
  static int FixedWidthOf(const iceberg::Type& type) {
    if (std::is_same_v<Value, Int128>) return iceberg::DecimalWidth(type.precision);
    if (!kIsBytes) return sizeof(Value);
    return type.kind == kUuid ? 16 : type.length;
  }

  // The result lasts until this thread's next call.
  std::span<const Value> Read(const arrow::ArrayData& array, std::span<const int32_t> slots) const {
    if constexpr (std::is_arithmetic_v<Value> && !kIsBoolean && sizeof(Value) <= sizeof(int64_t)) {
      const bool has_no_gap = slots.back() - slots.front() + 1 == std::ssize(slots);
      if (has_no_gap && !is_decimal_)
        return {array.GetValues<Value>(1, slots.front()), slots.size()};
    }
    // One for each thread rather than each column, so that it stays in the cache.
    thread_local std::vector<Value> values;
    if (values.size() < slots.size()) values.resize(slots.size());
    const auto read_each = [&](auto read) { std::ranges::transform(slots, values.begin(), read); };
    const char* data = array.GetValues<char>(1, 0);
    if constexpr (kIsBoolean) {
      read_each([bits = array.GetValues<uint8_t>(1, 0)](size_t slot) {
        return arrow::bit_util::GetBit(bits, slot);
      });
    } else if constexpr (!kIsBytes) {
      // A narrow decimal is the first bytes of its wide form.
      const size_t stride = is_decimal_ ? sizeof(Int128) : sizeof(Value);
      read_each([=](size_t slot) { return Load<Value>(data + slot * stride); });
    } else if (width_ > 0) {
      read_each([&](size_t slot) { return Bytes(data + slot * width_, width_); });
    } else {
      const auto* offsets = array.GetValues<int32_t>(1, 0);
      const char* text =
          array.buffers[2] && array.buffers[2]->size() > 0 ? array.GetValues<char>(2, 0) : "";
      read_each([=](size_t slot) { return Bytes(text + offsets[slot], text + offsets[slot + 1]); });
    }
    return std::span(values).first(slots.size());
  }

  // Whether a short string's key can be read at each of these values.
  bool IsPadded(const arrow::ArrayData& array, std::span<const int32_t> slots) const {
    if (!kIsBytes || width_ > 0 || !array.buffers[2]) return false;
    const int64_t last_start = array.GetValues<int32_t>(1, 0)[slots.back()];
    return last_start + int64_t{sizeof(ValueKey)} <= array.buffers[2]->size();
  }

  void AddPlain(std::span<const Value> values) {
    Summarize(values);
    AppendPlain(values, plain_);
    AddToBloomFilter(values);
  }

  void AppendPlain(std::span<const Value> values, std::string& out) const {
    if constexpr (kIsBytes) {
      const size_t prefix = width_ == 0 ? sizeof(uint32_t) : 0;
      size_t size = out.size();
      for (const Bytes value : values) size += prefix + value.size();
      out.resize_and_overwrite(size, [&, start = out.size()](char* data, size_t) {
        char* next = data + start;
        for (const Bytes value : values) {
          const auto length = static_cast<uint32_t>(value.size());
          if (prefix > 0) std::memcpy(next, &length, sizeof length);
          std::memcpy(next + prefix, value.data(), length);
          next += prefix + length;
        }
        return size;
      });
    } else if constexpr (std::is_same_v<Value, Int128>) {
      for (const Int128 value : values) out += iceberg::DecimalToFixed(value, width_);
    } else if (!values.empty()) {
      out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    }
  }

  void AddToBloomFilter(std::span<const Value> values) {
    if (bloom_filter_ == nullptr) return;
    std::string plain;
    for (const Value& value : values) {
      plain.clear();
      AppendPlain({&value, 1}, plain);
      const Bytes hashed = Bytes(plain).substr(width_ == 0 ? sizeof(uint32_t) : 0);
      bloom_filter_->InsertHash(XXH64(hashed.data(), hashed.size(), 0));
    }
  }

  static bool IsNan(Value value) {
    if constexpr (std::is_floating_point_v<Value>) return std::isnan(value);
    return false;
  }

  void Summarize(std::span<const Value> values) {
    const auto first = std::ranges::find_if_not(values, IsNan);
    if (first == values.end()) return;
    Value least = *first;
    Value greatest = *first;
    // Every comparison with a NaN is false, so later ones drop out by themselves.
    for (const Value value : values) {
      if (IsLess(value, least)) least = value;
      if (IsLess(greatest, value)) greatest = value;
    }
    page_.Include(ToLiteral(least));
    page_.Include(ToLiteral(greatest));
  }

  // Compares each distinct value once, rather than each row.
  void SummarizeIndices() {
    const auto known = numbers_.values();
    std::vector<uint8_t> is_used(known.size());
    for (const uint32_t index : indices_) is_used[index] = 1;
    std::vector<Value> used;
    for (size_t i = 0; i < known.size(); ++i) {
      if (is_used[i] != 0) used.push_back(known[i]);
    }
    Summarize(used);
  }

  Literal ToLiteral(Value value) const {
    if constexpr (kIsBytes) {
      return std::string(value);
    } else if constexpr (kIsBoolean) {
      return value != 0;
    } else if constexpr (std::is_floating_point_v<Value>) {
      return double{value};
    } else {
      return is_decimal_ ? Literal(Int128{value}) : Literal(static_cast<int64_t>(value));
    }
  }

  int IndexBits() const {
    return std::bit_width(std::max<size_t>(numbers_.values().size(), 2) - 1);
  }

  // As ids and positions do. A dictionary would be filled for a page, only to be given up.
  static bool OnlyRise(std::span<const Value> values) {
    if (!std::is_integral_v<Value> || values.size() < kFewestToJudge) return false;
    return std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
  }

  // So few repeats among so many mean far more distinct values than any dictionary pays for.
  bool AreAllButUnique() const {
    constexpr size_t kEnough = 4096;
    return indices_.size() >= kEnough && numbers_.values().size() * 100 > indices_.size() * 99;
  }

  bool DictionaryPays(bool is_last) const {
    // Of a full page, these shares mean some 60,000 strings or 18,000 numbers in all. A number
    // gains less from a dictionary, since it is short already.
    constexpr size_t kMostDistinctPercent = kIsBytes ? 85 : 60;
    const bool may_grow = !is_last && dictionary_bytes() < max_dictionary_bytes_;
    if (may_grow && indices_.size() < kFewestToJudge) return true;
    return numbers_.values().size() * 100 < indices_.size() * kMostDistinctPercent;
  }

  void AbandonDictionary() {
    std::vector<Value> values;
    values.reserve(indices_.size());
    for (const uint32_t index : indices_) values.push_back(numbers_.values()[index]);
    AddPlain(values);
    numbers_ = {};
    indices_ = std::vector<uint32_t>();
    uses_dictionary_ = false;
  }

  bool is_decimal_;
  int width_;
  int64_t max_dictionary_bytes_;
  parquet::BloomFilter* bloom_filter_;
  bool uses_dictionary_;
  bool is_first_page_ = true;
  ValueNumbers<Value> numbers_;
  std::vector<uint32_t> indices_;
  std::string plain_;
  ValueSummary page_;
};

}  // namespace

std::unique_ptr<ValueEncoder> ValueEncoder::Make(const iceberg::Type& type,
                                                 int64_t max_dictionary_bytes,
                                                 parquet::BloomFilter* bloom_filter) {
  const auto make = [&]<typename Value>(Value) -> std::unique_ptr<ValueEncoder> {
    return std::make_unique<TypedEncoder<Value>>(type, max_dictionary_bytes, bloom_filter);
  };
  switch (type.kind) {
    case kBoolean:
      return make(uint8_t{});
    case kInt:
    case kDate:
    case kUnknown:
      return make(int32_t{});
    case kFloat:
      return make(float{});
    case kDouble:
      return make(double{});
    case kDecimal:
      if (type.precision <= 9) return make(int32_t{});
      return type.precision <= 18 ? make(int64_t{}) : make(Int128{});
    default:
      return type.kind >= kString ? make(Bytes{}) : make(int64_t{});
  }
}

}  // namespace frazil

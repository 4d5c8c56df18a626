#include "formats/json/shortcut.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "formats/column_builder.h"
#include "formats/records.h"
#include "formats/text/byte_marks.h"
#include "formats/text/encoding.h"

namespace frazil {
namespace {

using iceberg::TypeKind;

static_assert(std::endian::native == std::endian::little);

// A bit for each quote, backslash, control character or byte that is not ASCII.
inline uint64_t SpecialsOf(const char* block) {
  uint64_t specials = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (size_t i = 0; i < kMarkedBytes; i += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + i));
    // With this bit flipped, the quote comes right after the control characters.
    const __m128i flipped = _mm_xor_si128(bytes, _mm_set1_epi8('"' ^ ' '));
    const __m128i found = _mm_or_si128(_mm_cmplt_epi8(flipped, _mm_set1_epi8(' ' + 1)),
                                       _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    specials |= static_cast<uint64_t>(_mm_movemask_epi8(found)) << i;
  }
#else
  for (size_t i = 0; i < kMarkedBytes; ++i) {
    const auto c = static_cast<signed char>(block[i]);
    specials |= static_cast<uint64_t>(c == '"' || c == '\\' || c < ' ') << i;
  }
#endif
  return specials;
}

// Many writers put one after each colon and comma.
// A branch, since arithmetic would make every later read wait for this one.
inline const char* PastSpace(const char* at) {
  return __builtin_expect_with_probability(*at == ' ', false, 0.999) ? at + 1 : at;
}

struct Digits {
  int count = 0;  // Eight means that there may be more.
  int64_t value = 0;
};

// All eight bytes at once, since a loop would end at a place that cannot be predicted.
inline Digits DigitsAt(const char* at) {
  uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  bytes ^= 0x3030303030303030;
  const int count =
      std::countr_zero(((bytes + 0x7676767676767676) | bytes) & 0x8080808080808080) / 8;
  if (count == 0) return {};
  bytes <<= 64 - 8 * count;
  bytes = (bytes * 10 + (bytes >> 8)) & 0x00FF00FF00FF00FF;
  bytes = (bytes * 100 + (bytes >> 16)) & 0x0000FFFF0000FFFF;
  return {count, static_cast<uint32_t>(bytes * 10'000 + (bytes >> 32))};
}

// One of at most seven digits on each side of its point, and of the type of its column.
inline const char* ShortNumber(const char* at, ColumnBuilder& column) {
  static constexpr std::array<int64_t, 8> kPowers = {1,      10,      100,       1'000,
                                                     10'000, 100'000, 1'000'000, 10'000'000};
  const bool is_negative = *at == '-';
  at += is_negative ? 1 : 0;
  const Digits whole = DigitsAt(at);
  if (whole.count % 8 == 0 || (*at == '0' && whole.count > 1)) return nullptr;
  at += whole.count;
  Digits fraction;
  if (*at == '.') {
    fraction = DigitsAt(at + 1);
    if (fraction.count % 8 == 0) return nullptr;
    at += 1 + fraction.count;
  }
  if ((*at | 0x20) == 'e') return nullptr;
  if (column.kind() == TypeKind::kLong && fraction.count == 0) {
    column.StoreInteger(is_negative ? -whole.value : whole.value);
    return at;
  }
  if (column.kind() != TypeKind::kDouble) return nullptr;
  // Both numbers are exact doubles, so one division gives the nearest.
  const int64_t power = kPowers[fraction.count];
  const double size =
      static_cast<double>(whole.value * power + fraction.value) / static_cast<double>(power);
  column.StoreFloating(std::bit_cast<double>(std::bit_cast<uint64_t>(size) |
                                             static_cast<uint64_t>(is_negative) << 63));
  return at;
}

// By the letter after the backslash; zero if there is none.
constexpr auto kMeaningsOfEscapes = [] {
  constexpr std::string_view kEscapes = R"("\/bfnrt)";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> meanings{};
  for (size_t i = 0; i < kEscapes.size(); ++i) meanings[kEscapes[i]] = kMeanings[i];
  return meanings;
}();

// In whole blocks, which need no call. Gives the end of the copy.
inline char* CopyInBlocks(const char* from, const char* end, char* to) {
  for (ptrdiff_t done = 0; done < end - from; done += kMarkedBytes)
    std::memcpy(to + done, from + done, kMarkedBytes);
  return to + (end - from);
}

inline bool StartsWith(const char* at, std::string_view word) {
  return std::memcmp(at, word.data(), word.size()) == 0;
}

}  // namespace

bool JsonShortcut::Read(std::string_view record, ColumnBuilder& root) {
  if (record.ends_with('\r')) record.remove_suffix(1);
  start_ = record.begin();
  end_ = record.end();
  MarkSpecials();
  return record.starts_with('{') && Members(record.data() + 1, root, 1) == end_;
}

// All at once, since each search in the bytes themselves would wait for the last.
inline void JsonShortcut::MarkSpecials() {
  const size_t blocks = (end_ - start_ + kMarkedBytes - 1) / kMarkedBytes;
  if (specials_.size() < blocks + 2) specials_.resize(blocks + 2);
  uint64_t* next = specials_.data();
  for (const char* at = start_; at < end_; at += kMarkedBytes) {
    __builtin_prefetch(at + 2048);  // The next records.
    *next++ = SpecialsOf(at);
  }
  *next = ~uint64_t{0};
}

// It may lie past the end, but `at` does so by one byte at most.
inline const char* JsonShortcut::FindSpecial(const char* at) const {
  constexpr size_t kLeastBits = 56;  // That a word has left after the shift.
  for (;; at += kLeastBits) {
    const size_t offset = at - start_;
    uint64_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const char*>(specials_.data()) + offset / 8, sizeof bits);
    bits >>= offset % 8;
    if (bits != 0) return at + std::countr_zero(bits);
  }
}

// Any key but the one that is expected, with its colon. `field` is the one before, and becomes
// this.
[[gnu::noinline]] const char* JsonShortcut::OtherKey(const char* at, ColumnBuilder& parent,
                                                     ColumnBuilder*& field) {
  if (at >= end_ || *at++ != '"') return nullptr;
  const char* special = FindSpecial(at);
  if (special >= end_) return nullptr;
  std::string_view name(at, special);
  at = *special == '"' ? special + 1 : OtherText(at, name);
  if (at == nullptr || *at != ':') return nullptr;
  field = parent.FieldAfter(field, name);
  return field != nullptr ? at + 1 : nullptr;
}

// With characters that are not ASCII, or with escapes other than \u.
[[gnu::noinline]] const char* JsonShortcut::OtherText(const char* at, std::string_view& text) {
  const size_t room = end_ - at + kRecordPadding;
  if (unescaped_.size() < room) unescaped_.resize(room);
  char* out = unescaped_.data();
  bool is_ascii = true;
  for (const char* next = FindSpecial(at); next < end_; next = FindSpecial(next)) {
    if (*next == '"') {
      text = out == unescaped_.data()
                 ? std::string_view(at, next)
                 : std::string_view(unescaped_.data(), CopyInBlocks(at, next, out));
      return is_ascii || IsUtf8(text) ? next + 1 : nullptr;
    }
    if (*next == '\\') {
      const char meaning = kMeaningsOfEscapes[static_cast<unsigned char>(next[1])];
      if (meaning == 0) return nullptr;
      out = CopyInBlocks(at, next, out);
      *out++ = meaning;
      at = next += 2;
      continue;
    }
    if (static_cast<signed char>(*next) >= 0) return nullptr;
    is_ascii = false;
    while (next < end_ && static_cast<signed char>(*next) < 0) ++next;
  }
  return nullptr;
}

[[gnu::noinline]] const char* JsonShortcut::OtherNumber(const char* at,
                                                        ColumnBuilder& column) const {
  const char* next = at;
  while (next < end_ && *next != ',' && *next != '}' && *next != ']') ++next;
  const std::string_view word(at, next);
  if (column.ShortNumber(word)) return next;
  const NumberForm form = ClassifyNumber(word);
  return form != NumberForm::kNone && column.Number(word, form) ? next : nullptr;
}

[[gnu::always_inline]] inline const char* JsonShortcut::Value(const char* at, ColumnBuilder& column,
                                                              int depth) {
  if (at >= end_) return nullptr;
  switch (*at) {
    case '"': {
      const char* special = FindSpecial(++at);
      if (special >= end_) return nullptr;
      if (*special == '"') return column.StringInRecord({at, special}) ? special + 1 : nullptr;
      std::string_view text;
      at = OtherText(at, text);
      return at != nullptr && column.StringInRecord(text) ? at : nullptr;
    }
    case '{':
      at = column.kind() == TypeKind::kStruct && depth < kMaxNesting
               ? Members(at + 1, column, depth + 1)
               : nullptr;
      if (at != nullptr) column.EndStruct();
      return at;
    case '[':
      at = column.kind() == TypeKind::kList && depth < kMaxNesting
               ? Elements(at + 1, column, depth + 1)
               : nullptr;
      if (at != nullptr) column.EndList();
      return at;
    case 'n':
      column.Null();
      return StartsWith(at, "null") ? at + 4 : nullptr;
    case 't':
    case 'f': {
      const bool value = *at == 't';
      at += value ? 0 : 1;
      return StartsWith(at, value ? "true" : "alse") && column.Boolean(value) ? at + 4 : nullptr;
    }
    default:
      const char* next = ShortNumber(at, column);
      return next != nullptr ? next : OtherNumber(at, column);
  }
}

[[gnu::flatten]] const char* JsonShortcut::Members(const char* at, ColumnBuilder& parent,
                                                   int depth) {
  if (*at == '}') return at + 1;
  for (ColumnBuilder* field = nullptr;; at = PastSpace(at + 1)) {
    ColumnBuilder* expected = parent.ExpectedAfter(field);
    if (expected != nullptr && expected->json_key().IsAt(at)) [[likely]] {
      at += expected->json_key().size();
      field = expected;
    } else {
      ColumnBuilder* found = field;
      at = OtherKey(at, parent, found);
      field = found;
    }
    if (at == nullptr || !parent.Claim(*field)) break;
    at = Value(PastSpace(at), *field, depth);
    if (at == nullptr || at >= end_) break;
    if (*at != ',') return *at == '}' ? at + 1 : nullptr;
  }
  return nullptr;
}

[[gnu::noinline]] const char* JsonShortcut::Elements(const char* at, ColumnBuilder& list,
                                                     int depth) {
  if (*at == ']') return at + 1;
  for (;; at = PastSpace(at + 1)) {
    at = Value(at, list.element(), depth);
    if (at == nullptr || at >= end_) return nullptr;
    if (*at != ',') return *at == ']' ? at + 1 : nullptr;
  }
}

}  // namespace frazil

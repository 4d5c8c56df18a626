#include "formats/json/compact_object.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "formats/records.h"
#include "formats/text/encoding.h"

namespace frazil {
namespace {

constexpr size_t kBlockBytes = 64;
static_assert(kRecordPadding >= kBlockBytes);

// A bit for each byte of a block.
struct Block {
  uint64_t quotes = 0;
  uint64_t brackets = 0;
  uint64_t commas = 0;
  uint64_t unusual = 0;  // Backslashes, control characters, and bytes that are not ASCII.
};

Block Classify(const char* at) {
  Block block;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (size_t i = 0; i < kBlockBytes; i += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + i));
    const auto is = [](__m128i some, char c) { return _mm_cmpeq_epi8(some, _mm_set1_epi8(c)); };
    const auto bits = [i](__m128i found) {
      return static_cast<uint64_t>(_mm_movemask_epi8(found)) << i;
    };
    // With this bit set, square brackets are curly ones.
    const __m128i folded = _mm_or_si128(bytes, _mm_set1_epi8('{' ^ '['));
    block.quotes |= bits(is(bytes, '"'));
    block.brackets |= bits(_mm_or_si128(is(folded, '{'), is(folded, '}')));
    block.commas |= bits(is(bytes, ','));
    block.unusual |= bits(_mm_or_si128(is(bytes, '\\'), _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
  }
#else
  block.unusual = ~uint64_t{0};
#endif
  return block;
}

// Sets the bits from each odd set bit up to the next.
uint64_t Between(uint64_t quotes) {
  for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
  return quotes;
}

bool IsWord(std::string_view text) {
  return std::ranges::none_of(
      text, [](char c) { return c == '"' || c == ' ' || c == ':' || c >= '{' || c == '['; });
}

// `"name":value`, in which the brackets and the quotes are known to pair up.
bool AddMember(std::string_view text, JsonMembers& members) {
  if (!text.starts_with('"')) return false;
  const auto* const quote = std::ranges::find(text.substr(1), '"');
  if (text.end() - quote < 3 || quote[1] != ':') return false;
  const std::string_view value(quote + 2, text.end());
  const bool is_one = value[0] == '"' ? value.find('"', 1) == value.size() - 1
                                      : value[0] == '{' || value[0] == '[' || IsWord(value);
  // In place, since a short string that was just written is slow to move.
  JsonMember& member = members.emplace_back();
  member.name.append(text.begin() + 1, quote);
  member.json = value;
  return is_one;
}

bool HasOnlyUtf8(const char* at, uint64_t unusual) {
  for (; unusual != 0; unusual &= unusual - 1) {
    if (static_cast<signed char>(at[std::countr_zero(unusual)]) >= 0) return false;
  }
  return true;
}

}  // namespace

bool OpenCompactObject(std::string_view json, JsonMembers& members) {
  if (!json.starts_with('{')) return false;
  const char* start = json.data() + 1;  // Of the member in hand.
  uint64_t in_string = 0;
  bool is_ascii = true;
  int depth = 0;
  for (const char* at = json.data(); at < json.end(); at += kBlockBytes) {
    const size_t left = json.end() - at;
    const uint64_t own = left < kBlockBytes ? (uint64_t{1} << left) - 1 : ~uint64_t{0};
    const Block block = Classify(at);
    if (!HasOnlyUtf8(at, block.unusual & own)) return false;
    is_ascii = is_ascii && (block.unusual & own) == 0;
    in_string =
        Between(block.quotes) ^ static_cast<uint64_t>(static_cast<int64_t>(in_string) >> 63);
    uint64_t rest = own & ~in_string;
    while (const uint64_t signs =
               rest & (depth > 1 ? block.brackets : block.brackets | block.commas)) {
      const char* sign = at + std::countr_zero(signs);
      rest &= ~(signs ^ (signs - 1));
      if (*sign == '{' || *sign == '[') {
        ++depth;
      } else if (depth > 1) {
        if (--depth == 1 && sign[1] != ',' && sign[1] != '}') return false;
      } else if (!AddMember({start, sign}, members)) {
        return false;
      } else if (*sign != ',') {
        return *sign == '}' && sign + 1 == json.end() && (is_ascii || IsUtf8(json));
      } else {
        start = sign + 1;
      }
    }
  }
  return false;
}

}  // namespace frazil

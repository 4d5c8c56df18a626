// Small string helpers. Letter case and white space mean ASCII's.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/util/string_util.h>

namespace frazil {

// Joins `parts` as a stream would print them.
template <typename... Parts>
std::string Concat(Parts&&... parts) {
  return arrow::internal::JoinToString(std::forward<Parts>(parts)...);
}

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// As ==, for hot loops over names: on those a call to memcmp costs more than the comparison.
inline bool EqualsShort(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto ends_agree = [&](size_t width) __attribute__((always_inline)) {
    return std::memcmp(a.data(), b.data(), width) == 0 &&
           std::memcmp(a.end() - width, b.end() - width, width) == 0;
  };
  if (size > 16 || size < 2) return a == b;
  if (size >= 8) return ends_agree(8);
  return size >= 4 ? ends_agree(4) : ends_agree(2);
}

std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
std::string_view Trim(std::string_view text);

void ReplaceAll(std::string& text, std::string_view old, std::string_view with);

// All of `text` as a decimal integer.
std::optional<int64_t> ParseInteger(std::string_view text);

// `parts` with `separator` between them.
std::string JoinWith(std::span<const std::string> parts, std::string_view separator);

// The longest start of `text`, which is UTF-8, that fits in `max_bytes` and splits no character.
std::string_view CutToBytes(std::string_view text, size_t max_bytes);

// `text` in double quotes for a message, cut short where it is long.
std::string Quoted(std::string_view text);

// Appends `text`, which is UTF-8, to `out` as a JSON string.
void AppendJsonString(std::string_view text, std::string& out);
std::string JsonString(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is near.
std::optional<std::string> Nearest(std::string_view word, std::span<const std::string> candidates);

}  // namespace frazil

// Numbers written as text. Nothing here allocates, and nothing rounds except to the nearest double.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "iceberg/literal.h"

namespace frazil {

inline constexpr int kMaxDecimalDigits = 38;  // The precision of Iceberg's widest decimal.

// JSON's grammar is the plain form: no plus sign, no leading zero, digits on both sides of a point.
enum class NumberForm : uint8_t {
  kNone,
  kInteger,
  kFraction,   // It has a point or an exponent.
  kNonFinite,  // NaN, Infinity or -Infinity, as Python and Java write them.
};
NumberForm ClassifyNumber(std::string_view text);

// Each takes the plain form, and gives nothing for other text or a value that would change.
// 3.0 and 3e2 are whole numbers.
std::optional<int64_t> ParseLong(std::string_view text);
// The unscaled value, of at most kMaxDecimalDigits.
std::optional<iceberg::Int128> ParseDecimal(std::string_view text, int scale);
int CountDigits(iceberg::Int128 value);

// A fraction becomes the nearest double. An integer must be exact, and neither may overflow or
// underflow to zero. NaN and the infinities are taken too.
std::optional<double> ParseDouble(std::string_view text);
// As ParseDouble, if the float is that value or prints as that value.
std::optional<float> ParseFloat(std::string_view text);

// Most numbers have few digits and no exponent. These take only such ones, in a single pass.

inline constexpr size_t kSafeLongDigits = 18;
inline constexpr size_t kSafeDoubleDigits = 15;

// Adds the digits from `at` on to `value`, and returns where they end.
inline size_t AccumulateDigits(std::string_view text, size_t at, int64_t& value) {
  for (; at < text.size() && IsDigit(text[at]); ++at) value = value * 10 + (text[at] - '0');
  return at;
}

inline std::optional<int64_t> ParseShortLong(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.empty() || text.size() > kSafeLongDigits) return std::nullopt;
  if (text.front() == '0' && text.size() > 1) return std::nullopt;
  int64_t value = 0;
  if (AccumulateDigits(text, 0, value) < text.size()) return std::nullopt;
  return is_negative ? -value : value;
}

// Both the digits and the power of ten are exact doubles, so one division gives the nearest double.
inline std::optional<double> ParseShortDouble(std::string_view text) {
  static constexpr std::array<double, kSafeDoubleDigits> kPowers = {
      1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = !text.empty() && text.front() == '-';
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.size() > kSafeDoubleDigits) return std::nullopt;
  int64_t digits = 0;
  const size_t whole = AccumulateDigits(text, 0, digits);
  if (whole == 0 || (whole > 1 && text.front() == '0')) return std::nullopt;
  size_t fraction = 0;
  if (whole < text.size()) {
    fraction = text.size() - whole - 1;
    if (text[whole] != '.' || fraction == 0) return std::nullopt;
    if (AccumulateDigits(text, whole + 1, digits) < text.size()) return std::nullopt;
  }
  // Signs may fall at random, so this computes rather than branches.
  const uint64_t bits = std::bit_cast<uint64_t>(static_cast<double>(digits) / kPowers[fraction]);
  return std::bit_cast<double>(bits | static_cast<uint64_t>(is_negative) << 63);
}

}  // namespace frazil

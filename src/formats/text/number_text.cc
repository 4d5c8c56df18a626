#include "formats/text/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <fast_float/fast_float.h>

namespace frazil {
namespace {

using iceberg::Int128;

// Larger than the length of any record, so an exponent that is cut to it changes no verdict.
constexpr int64_t kExponentLimit = int64_t{1} << 40;

struct Parts {
  NumberForm form = NumberForm::kNone;
  bool is_negative = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t exponent = 0;
};

inline bool Take(std::string_view& text, char c) {
  if (text.empty() || text.front() != c) return false;
  text.remove_prefix(1);
  return true;
}

inline std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

std::optional<int64_t> TakeExponent(std::string_view& text) {
  const bool is_negative = Take(text, '-');
  if (!is_negative) Take(text, '+');
  const std::string_view digits = TakeDigits(text);
  if (digits.empty()) return std::nullopt;
  int64_t value = 0;
  for (const char c : digits) value = std::min(value * 10 + (c - '0'), kExponentLimit);
  return is_negative ? -value : value;
}

[[gnu::always_inline]] inline Parts Split(std::string_view text) {
  Parts parts;
  parts.is_negative = Take(text, '-');
  parts.whole = TakeDigits(text);
  if (parts.whole.empty()) {
    if (text == "Infinity" || (text == "NaN" && !parts.is_negative)) {
      parts.form = NumberForm::kNonFinite;
    }
    return parts;
  }
  if (parts.whole.size() > 1 && parts.whole.front() == '0') return parts;
  if (text.empty()) {
    parts.form = NumberForm::kInteger;
    return parts;
  }
  if (Take(text, '.')) {
    parts.fraction = TakeDigits(text);
    if (parts.fraction.empty()) return parts;
  }
  if (Take(text, 'e') || Take(text, 'E')) {
    const std::optional<int64_t> exponent = TakeExponent(text);
    if (!exponent) return parts;
    parts.exponent = *exponent;
  }
  if (text.empty()) parts.form = NumberForm::kFraction;
  return parts;
}

bool IsZero(const Parts& parts) {
  return parts.whole == "0" && parts.fraction.find_first_not_of('0') == std::string_view::npos;
}

// Whether the integer `digits` is exactly `value`, which is finite and not negative.
bool IsExactly(std::string_view digits, double value) {
  std::array<char, std::numeric_limits<double>::max_exponent10 + 2> printed{};
  const auto end =
      std::to_chars(printed.begin(), printed.end(), value, std::chars_format::fixed, 0);
  return digits == std::string_view(printed.data(), end.ptr);
}

}  // namespace

NumberForm ClassifyNumber(std::string_view text) { return Split(text).form; }

std::optional<int64_t> ParseLong(std::string_view text) {
  if (const std::optional<int64_t> value = ParseShortLong(text)) return value;
  const std::optional<Int128> wide = ParseDecimal(text, 0);
  if (!wide || *wide != static_cast<int64_t>(*wide)) return std::nullopt;
  return static_cast<int64_t>(*wide);
}

std::optional<Int128> ParseDecimal(std::string_view text, int scale) {
  const Parts parts = Split(text);
  if (parts.form != NumberForm::kInteger && parts.form != NumberForm::kFraction) {
    return std::nullopt;
  }
  // This many of the written digits stand before the point of the unscaled value.
  int64_t places = std::ssize(parts.whole) + parts.exponent + scale;
  Int128 value = 0;
  int significant = 0;
  for (const std::string_view digits : {parts.whole, parts.fraction}) {
    for (const char c : digits) {
      if (places-- <= 0) {
        if (c != '0') return std::nullopt;
      } else if (value != 0 || c != '0') {
        if (++significant > kMaxDecimalDigits) return std::nullopt;
        value = value * 10 + (c - '0');
      }
    }
  }
  for (; value != 0 && places > 0; --places) {
    if (++significant > kMaxDecimalDigits) return std::nullopt;
    value *= 10;
  }
  return parts.is_negative ? -value : value;
}

int CountDigits(Int128 value) {
  // Counting on the negative side covers the smallest value too, and spares 128-bit divisions.
  const Int128 negative = value > 0 ? -value : value;
  int digits = 1;
  for (Int128 limit = -10; negative <= limit; limit *= 10) {
    if (++digits > kMaxDecimalDigits) break;
  }
  return digits;
}

std::optional<double> ParseDouble(std::string_view text) {
  if (const std::optional<double> value = ParseShortDouble(text)) return value;
  const Parts parts = Split(text);
  if (parts.form == NumberForm::kNone) return std::nullopt;
  double value = 0;
  fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (parts.form == NumberForm::kNonFinite) return value;
  if (std::isinf(value) || (value == 0 && !IsZero(parts))) return std::nullopt;
  if (parts.form == NumberForm::kInteger && parts.whole.size() > kSafeDoubleDigits &&
      !IsExactly(parts.whole, std::abs(value))) {
    return std::nullopt;
  }
  return value;
}

std::optional<float> ParseFloat(std::string_view text) {
  const std::optional<double> wide = ParseDouble(text);
  if (!wide) return std::nullopt;
  float value = 0;
  fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (std::isnan(value) || static_cast<double>(value) == *wide) return value;

  std::array<char, 32> printed{};
  const auto end =
      std::to_chars(printed.begin(), printed.end(), value, std::chars_format::scientific);
  double reread = 0;
  fast_float::from_chars(printed.data(), end.ptr, reread);
  if (reread != *wide) return std::nullopt;
  return value;
}

}  // namespace frazil

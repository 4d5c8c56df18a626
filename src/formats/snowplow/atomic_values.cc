#include "formats/snowplow/atomic_values.h"

#include <bit>
#include <format>
#include <string>
#include <utility>

#include <fast_float/fast_float.h>

#include "formats/text/byte_marks.h"
#include "formats/text/number_text.h"
#include "formats/text/time_text.h"

namespace frazil::snowplow {
namespace {

constexpr int kMoneyDigits = 18;
constexpr int kMoneyScale = 2;

std::string_view WithoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

}  // namespace

size_t SplitEvent(std::string_view line, EventFields& fields) {
  size_t count = 0;
  const char* start = line.data();
  for (const char* at = start; at < line.end(); at += kMarkedBytes) {
    for (uint64_t tabs = MarksOf('\t', at, line.end()); tabs != 0; tabs &= tabs - 1, ++count) {
      const char* tab = at + std::countr_zero(tabs);
      if (count < fields.size()) fields[count] = {start, tab};
      start = tab + 1;
    }
  }
  if (count < fields.size()) fields[count] = {start, line.end()};
  return count + 1;
}

iceberg::Type TypeOf(AtomicField::Kind kind) {
  using iceberg::TypeKind;
  switch (kind) {
    case AtomicField::Kind::kTime:
      return {TypeKind::kTimestampTz};
    case AtomicField::Kind::kInt:
      return {TypeKind::kInt};
    case AtomicField::Kind::kDouble:
      return {TypeKind::kDouble};
    case AtomicField::Kind::kMoney:
      return {TypeKind::kDecimal, kMoneyDigits, kMoneyScale};
    case AtomicField::Kind::kFlag:
      return {TypeKind::kBoolean};
    default:
      return {TypeKind::kString};
  }
}

bool IsUuid(std::string_view text) {
  constexpr std::string_view kForm = "00000000-0000-0000-0000-000000000000";
  if (text.size() != kForm.size()) return false;
  // Without branches, since digits and letters fall at random.
  uint8_t misfits = 0;
  for (size_t i = 0; i < kForm.size(); ++i) {
    const auto c = static_cast<uint8_t>(text[i]);
    const int is_digit = static_cast<uint8_t>(c - '0') < 10 ? 1 : 0;
    const int is_letter = static_cast<uint8_t>((c | 0x20) - 'a') < 6 ? 1 : 0;
    misfits |= kForm[i] == '-' ? c ^ '-' : (is_digit | is_letter) ^ 1;
  }
  return misfits == 0;
}

std::optional<int64_t> ParseOtherEventTime(std::string_view text) {
  int64_t time = 0;
  return ParseUtcMicroseconds(Concat(text, 'Z'), time) ? std::optional(time) : std::nullopt;
}

std::optional<int64_t> ParseOtherEventInt(std::string_view text) {
  const std::optional<int64_t> value = ParseInteger(WithoutPlus(text));
  return value && std::in_range<int32_t>(*value) ? value : std::nullopt;
}

std::optional<double> ParseEventDouble(std::string_view text) {
  if (const auto value = ParseShortDouble(text)) return value;
  text = WithoutPlus(text);
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.end(), value);
  if (end != text.end() || error == std::errc::invalid_argument) return std::nullopt;
  return value;
}

std::optional<iceberg::Int128> ParseMoney(std::string_view text) {
  std::optional<iceberg::Int128> cents = ParseDecimal(text, kMoneyScale);
  // Snowplow reads a double, so 0.10000000000000001 is ten cents.
  if (const auto value = cents ? std::nullopt : ParseEventDouble(text)) {
    cents = ParseDecimal(std::format("{}", *value), kMoneyScale);
  }
  return cents && CountDigits(*cents) <= kMoneyDigits ? cents : std::nullopt;
}

}  // namespace frazil::snowplow

// How ColumnBuilder reads single values: the type that each one shows, and what else it fits.
// docs/types.md states these rules for users.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include <arrow/util/base64.h>

#include "base/text.h"
#include "formats/column_builder.h"
#include "formats/text/time_text.h"

namespace frazil {
namespace {

using iceberg::TypeKind;
using enum TypeKind;

TypeKind KindOf(const DateTime& moment) {
  return moment.has_zone ? kTimestampTz : moment.has_time ? kTimestamp : kDate;
}

Need NeedOfString(std::string_view text, std::optional<DateOrder> order) {
  auto moment = ParseDateTime(text, order);
  if (!moment && !order) moment = ParseDateTime(text, DateOrder::kDayFirst);
  if (!moment && !order) moment = ParseDateTime(text, DateOrder::kMonthFirst);
  return {{.kind = moment && !moment->could_be_code ? KindOf(*moment) : kString}};
}

Need NeedOfNumber(std::string_view text, NumberForm form) {
  if (form != NumberForm::kInteger) return {{.kind = kDouble}};
  if (ParseLong(text)) return {{.kind = kLong}};
  if (ParseDecimal(text, 0)) return {{.kind = kDecimal, .precision = kMaxDecimalDigits}};
  return {{.kind = kString}};
}

// Digits around a bare E, as in 0E0 or 12e4, are far more often a code than a number.
NumberForm FormOfCell(std::string_view text) {
  const NumberForm form = ClassifyNumber(text);
  if (form != NumberForm::kFraction) return form;
  const auto is_mark = [](char c) { return c == '.' || c == '+' || c == '-'; };
  return std::ranges::any_of(text.substr(1), is_mark) ? form : NumberForm::kNone;
}

std::optional<bool> ParseTrueOrFalse(std::string_view text) {
  if (EqualsIgnoringCase(text, "true")) return true;
  if (EqualsIgnoringCase(text, "false")) return false;
  return std::nullopt;
}

std::optional<bool> ParseBoolean(std::string_view text) {
  for (const std::string_view word : {"1", "t", "y", "yes"}) {
    if (EqualsIgnoringCase(text, word)) return true;
  }
  for (const std::string_view word : {"0", "f", "n", "no"}) {
    if (EqualsIgnoringCase(text, word)) return false;
  }
  return ParseTrueOrFalse(text);
}

double ParseNonFinite(std::string_view text) {
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return (text.front() == '-' ? -1 : 1) * std::numeric_limits<double>::infinity();
}

std::string_view WithoutPlusAndZeros(std::string_view text) {
  const auto has_digit_next = [&] { return text.size() > 1 && text[1] >= '0' && text[1] <= '9'; };
  if (has_digit_next() && text.front() == '+') text.remove_prefix(1);
  while (has_digit_next() && text.front() == '0') text.remove_prefix(1);
  return text;
}

std::optional<std::array<char, 16>> ParseUuid(std::string_view text) {
  if (text.size() != 36 && text.size() != 32) return std::nullopt;
  std::array<char, 16> bytes{};
  size_t digits = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (text.size() == 36 && (i == 8 || i == 13 || i == 18 || i == 23)) {
      if (c != '-') return std::nullopt;
      continue;
    }
    const int letter = (c | 0x20) - 'a';
    const int value = c >= '0' && c <= '9' ? c - '0' : letter >= 0 && letter < 6 ? letter + 10 : -1;
    if (value < 0) return std::nullopt;
    char& byte = bytes[digits++ / 2];
    byte = static_cast<char>(byte * 16 + value);
  }
  return bytes;
}

std::optional<std::string> ParseBase64(std::string_view text) {
  Result<std::string> bytes = arrow::util::base64_decode(text);
  if (!bytes.ok() || arrow::util::base64_encode(*bytes) != text) return std::nullopt;
  return *std::move(bytes);
}

// A count since 1970, in whichever of seconds, milli-, micro- and nanoseconds puts it between 1980
// and 2200. No two of them do, and neither does a date written as digits, such as 202403011200.
std::optional<DateTime> MomentOfEpoch(std::string_view text) {
  constexpr int64_t kFirstSecond = 315'532'800;
  constexpr int64_t kEndSecond = 7'258'118'400;
  constexpr int64_t kNanosPerSecond = 1'000'000'000;
  constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;
  for (const int scale : {9, 6, 3, 0}) {
    const std::optional<iceberg::Int128> nanos = ParseDecimal(text, scale);
    if (!nanos || *nanos / kNanosPerSecond < kFirstSecond || *nanos / kNanosPerSecond >= kEndSecond)
      continue;
    DateTime moment;
    moment.days = static_cast<int32_t>(*nanos / kNanosPerDay);
    moment.nanoseconds = static_cast<int64_t>(*nanos % kNanosPerDay);
    moment.has_time = true;
    return moment;
  }
  return std::nullopt;
}

}  // namespace

bool ColumnBuilder::Boolean(bool value) {
  if (kind_ != kBoolean) {
    return StoreIfString(value ? "true" : "false") || Widen({{.kind = kBoolean}});
  }
  StoreInteger(value ? 1 : 0);
  return true;
}

bool ColumnBuilder::Number(std::string_view text, NumberForm form) {
  if (StoreNumber(text, form) || StoreIfString(text)) return true;
  return (is_provisional() && Widen(NeedOfNumber(text, form))) || ConvertNumber(text);
}

bool ColumnBuilder::OtherString(std::string_view text) {
  if (IsMoment(kind_)) return ConvertMoment(text, Syntax::kString);
  return (is_provisional() && Widen(NeedOfString(text, date_order_))) || Convert(text);
}

bool ColumnBuilder::OtherCell(std::string_view text) {
  if (IsMoment(kind_)) return ConvertMoment(text, Syntax::kCell);
  const NumberForm form = FormOfCell(text);
  if (StoreNumber(text, form)) return true;
  if (form == NumberForm::kNone) {
    if (const auto value = ParseTrueOrFalse(text)) return Boolean(*value);
    return OtherString(text);
  }
  return (is_provisional() && Widen(NeedOfNumber(text, form))) || Convert(text);
}

bool ColumnBuilder::NullWord(std::string_view text) {
  if (kind_ == kUnknown) return Widen({.type = {.kind = kString}, .is_empty = true});
  if (kind_ == kString) {
    data_.AppendBytes(text);
  } else {
    Null();
  }
  return true;
}

// A number of the very type that it would give its column.
bool ColumnBuilder::StoreNumber(std::string_view text, NumberForm form) {
  if (kind_ == kLong && form == NumberForm::kInteger) return StoreIfAny(ParseLong(text));
  if (kind_ != kDouble || form == NumberForm::kNone) return false;
  return StoreIfAny(form == NumberForm::kNonFinite ? ParseNonFinite(text) : ParseDouble(text));
}

bool ColumnBuilder::Convert(std::string_view text) {
  if (IsMoment(kind_)) return ConvertMoment(text, Syntax::kString);
  if (kind_ == kBoolean || kind_ == kTime) {
    std::optional<int64_t> value = ParseBoolean(text);
    if (kind_ == kTime) value = ParseTimeOfDay(text);
    if (value) StoreInteger(*value);
    return value.has_value();
  }
  // 007 is a code, unless the user has said that the column holds numbers.
  const bool is_fixed = column_.standing == Standing::kFixed;
  return StoreIfString(text) || ConvertBytes(text) ||
         ConvertNumber(is_fixed ? WithoutPlusAndZeros(text) : text);
}

bool ColumnBuilder::ConvertNumber(std::string_view text) {
  if (kind_ == kDecimal) return ConvertDecimal(text);
  if (IsMoment(kind_) && column_.standing == Standing::kFixed) {
    const std::optional<DateTime> moment = MomentOfEpoch(text);
    return moment && StoreMoment(*moment);
  }
  if (kind_ == kInt || kind_ == kLong) {
    const auto value = ParseLong(text);
    if (!value) return false;
    if (kind_ == kInt && !std::in_range<int32_t>(*value)) return Widen({{.kind = kLong}});
    StoreInteger(*value);
    return true;
  }
  if (kind_ != kFloat && kind_ != kDouble) return false;
  const bool is_finite = ClassifyNumber(text) != NumberForm::kNonFinite;
  const auto value = is_finite ? ParseDouble(text) : ParseNonFinite(text);
  if (!value) return false;
  if (kind_ == kDouble || !is_finite) {
    StoreFloating(*value);
    return true;
  }
  // Who asks for a float asks for its rounding.
  const bool may_round = column_.standing == Standing::kFixed &&
                         std::abs(*value) <= std::numeric_limits<float>::max() &&
                         std::abs(*value) >= std::numeric_limits<float>::min();
  const auto narrow = may_round ? static_cast<float>(*value) : ParseFloat(text);
  if (!narrow) return Widen({{.kind = kDouble}});
  data_.Append(*narrow);
  return true;
}

bool ColumnBuilder::ConvertDecimal(std::string_view text) {
  const auto value = ParseDecimal(text, column_.type.scale);
  if (!value) return false;
  const int digits = CountDigits(*value);
  if (digits > column_.type.precision) {
    return Widen({{.kind = kDecimal, .precision = digits, .scale = column_.type.scale}});
  }
  StoreDecimal(*value);
  return true;
}

bool ColumnBuilder::ConvertMoment(std::string_view text, Syntax syntax) {
  if (int64_t time = 0; kind_ == kTimestampTz && ParseUtcMicroseconds(text, time)) {
    data_.Append(time);
    return true;
  }
  if (const auto moment = ParseDateTime(text, date_order_)) return StoreMoment(*moment);
  if (ConvertNumber(text)) return true;
  if (!date_order_) return ConvertUnorderedDate(text, syntax);
  return Widen({{.kind = kString}});
}

// The first date that has only one reading settles the order for its whole column.
bool ColumnBuilder::ConvertUnorderedDate(std::string_view text, Syntax syntax) {
  const auto day_first = ParseDateTime(text, DateOrder::kDayFirst);
  const auto month_first = ParseDateTime(text, DateOrder::kMonthFirst);
  if (!day_first && !month_first) return Widen({{.kind = kString}});
  if (!day_first || !month_first) {
    Note({.date_order = day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst});
  } else if (day_first->days == month_first->days) {
    return StoreMoment(*day_first);
  } else if (column_.date_doubt == DateDoubt::kNone) {
    Note({.date_doubt = syntax == Syntax::kCell ? DateDoubt::kInCell : DateDoubt::kInString});
  } else {
    return false;
  }
  data_.AppendNulls(1);
  return true;
}

bool ColumnBuilder::StoreMoment(const DateTime& moment) {
  const TypeKind shown = moment.could_be_code ? kString : KindOf(moment);
  if (shown != kind_ && is_provisional() && Widen({{.kind = shown}})) return true;
  std::optional<int64_t> value;
  if (kind_ == kTimestamp || kind_ == kTimestampTz) {
    value = ToMicroseconds(moment);
  } else if (kind_ != kDate) {
    value = ToNanoseconds(moment);
  } else if (moment.nanoseconds == 0 && moment.offset_seconds == 0) {
    value = moment.days;
  }
  if (value) StoreInteger(*value);
  return value.has_value();
}

bool ColumnBuilder::ConvertBytes(std::string_view text) {
  if (kind_ == kUuid) {
    const auto bytes = ParseUuid(text);
    if (bytes) data_.Append(*bytes);
    return bytes.has_value();
  }
  if (kind_ != kBinary && kind_ != kFixed) return false;
  const auto bytes = ParseBase64(text);
  if (!bytes || (kind_ == kFixed && std::ssize(*bytes) != column_.type.length)) return false;
  StoreBytes(*bytes);
  return true;
}

void ColumnBuilder::StoreBytes(std::string_view bytes) {
  if (kind_ == kUuid || kind_ == kFixed) return data_.AppendFixed(bytes);
  data_.AppendBytes(bytes);
}

void ColumnBuilder::StoreLiteral(const iceberg::Literal& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return StoreInteger(*flag ? 1 : 0);
  if (const auto* integer = std::get_if<int64_t>(&value)) return StoreInteger(*integer);
  if (const auto* floating = std::get_if<double>(&value)) return StoreFloating(*floating);
  if (const auto* unscaled = std::get_if<iceberg::Int128>(&value)) return StoreDecimal(*unscaled);
  StoreBytes(std::get<std::string>(value));
}

}  // namespace frazil

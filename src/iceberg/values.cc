#include "iceberg/values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <nlohmann/json.hpp>

#include "base/hex.h"
#include "base/text.h"
#include "iceberg/calendar.h"

namespace frazil::iceberg {
namespace {

using enum TypeKind;

static_assert(std::endian::native == std::endian::little, "numbers are stored as memory has them");

template <typename Number>
std::string BytesOf(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <typename Number>
Number NumberOf(std::string_view bytes) {
  Number number{};
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

std::string ShortestDecimal(Int128 unscaled) {
  int width = 1;
  while (width < 16 && unscaled >> (8 * width - 1) != (unscaled < 0 ? -1 : 0)) ++width;
  return DecimalToFixed(unscaled, width);
}

Int128 DecimalOf(std::string_view bytes) {
  Int128 value = static_cast<uint8_t>(bytes[0]) >= 0x80 ? -1 : 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

bool HasZone(TypeKind kind) { return kind == kTimestampTz || kind == kTimestampTzNs; }

std::string Padded(int64_t value, size_t digits) {
  std::string text = std::to_string(value);
  return text.insert(0, digits - std::min(digits, text.size()), '0');
}

std::string DateText(int64_t days) {
  const CivilDate date = DateOf(days);
  std::string text = date.year < 0 ? "-" : "";
  if (date.year > 9999) text = "+";
  return text + Padded(std::abs(date.year), 4) + '-' + Padded(date.month, 2) + '-' +
         Padded(date.day, 2);
}

std::string TimeText(int64_t ticks, int64_t per_second) {
  const int64_t seconds = ticks / per_second;
  std::string text = Padded(seconds / 3600, 2) + ':' + Padded(seconds / 60 % 60, 2) + ':' +
                     Padded(seconds % 60, 2);
  if (ticks % per_second != 0)
    text += '.' + std::to_string(per_second + ticks % per_second).substr(1);
  return text;
}

std::string TimestampText(TypeKind kind, int64_t ticks) {
  const int64_t per_day = kSecondsPerDay * TicksPerSecond(kind);
  return DateText(FloorDivide(ticks, per_day)) + 'T' +
         TimeText(FloorRemainder(ticks, per_day), TicksPerSecond(kind)) +
         (HasZone(kind) ? "+00:00" : "");
}

std::string DecimalText(Int128 unscaled, int scale) {
  const arrow::Decimal128 value(static_cast<int64_t>(unscaled >> 64),
                                static_cast<uint64_t>(unscaled));
  std::string digits = value.ToIntegerString().substr(unscaled < 0 ? 1 : 0);
  if (scale > 0) {
    digits.insert(0, std::max(0, scale + 1 - static_cast<int>(digits.size())), '0');
    digits.insert(digits.size() - scale, ".");
  }
  return (unscaled < 0 ? "-" : "") + digits;
}

template <typename Real>
std::string RealText(Real value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string UuidText(std::string_view bytes) {
  std::string text = Hex(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(std::min(at, text.size()), "-");
  return text;
}

// Reads the ISO 8601 forms that the specification allows. A mistake is remembered, so that callers
// read straight through and ask once at the end.
class IsoReader {
 public:
  explicit IsoReader(std::string_view text) : text_(text) {}

  bool ReadAll() const { return is_valid_ && text_.empty(); }

  int64_t Date() {
    const bool is_negative = Skip('-');
    if (!is_negative) Skip('+');
    CivilDate date{.year = Number(7, 5'000'000) * (is_negative ? -1 : 1)};
    Expect('-');
    date.month = Number(2, 12);
    Expect('-');
    date.day = Number(2, 31);
    is_valid_ &= date.month > 0 && date.day > 0 && DateOf(DaysOf(date)) == date;
    return is_valid_ ? DaysOf(date) : 0;
  }

  int64_t Time(int64_t per_second) {
    int64_t seconds = HoursAndMinutes();
    if (Skip(':')) seconds += Number(2, 59);
    int64_t ticks = seconds * per_second;
    if (Skip('.')) {
      for (int64_t unit = per_second / 10; AtDigit(); unit /= 10) ticks += Number(1, 9) * unit;
    }
    return ticks;
  }

  int64_t Timestamp(TypeKind kind) {
    const int64_t per_second = TicksPerSecond(kind);
    Int128 ticks = Int128{Date()} * kSecondsPerDay * per_second;
    Expect('T');
    ticks += Time(per_second);
    if (HasZone(kind) && !Skip('Z')) {
      const bool is_west = Skip('-');
      if (!is_west) Expect('+');
      ticks += Int128{HoursAndMinutes()} * (is_west ? per_second : -per_second);
    }
    is_valid_ &= ticks == static_cast<int64_t>(ticks);
    return static_cast<int64_t>(ticks);
  }

 private:
  bool AtDigit() const { return !text_.empty() && text_[0] >= '0' && text_[0] <= '9'; }

  bool Skip(char expected) {
    if (!text_.starts_with(expected)) return false;
    text_.remove_prefix(1);
    return true;
  }

  void Expect(char expected) { is_valid_ &= Skip(expected); }

  int64_t Number(int max_digits, int64_t maximum) {
    is_valid_ &= AtDigit();
    int64_t value = 0;
    for (; max_digits > 0 && AtDigit(); --max_digits, text_.remove_prefix(1)) {
      value = value * 10 + (text_[0] - '0');
    }
    is_valid_ &= value <= maximum;
    return value;
  }

  int64_t HoursAndMinutes() {
    const int64_t hours = Number(2, 23);
    Expect(':');
    return hours * 3600 + Number(2, 59) * 60;
  }

  std::string_view text_;
  bool is_valid_ = true;
};

std::optional<Literal> ParseTemporal(TypeKind kind, std::string_view text) {
  IsoReader reader(text);
  int64_t value = 0;
  if (kind == kDate) {
    value = reader.Date();
  } else if (kind == kTime) {
    value = reader.Time(TicksPerSecond(kind));
  } else {
    value = reader.Timestamp(kind);
  }
  if (!reader.ReadAll()) return std::nullopt;
  return value;
}

std::optional<Literal> ParseUnscaled(const Type& type, std::string_view text) {
  arrow::Decimal128 value;
  int32_t precision = 0;
  int32_t scale = 0;
  if (!arrow::Decimal128::FromString(text, &value, &precision, &scale).ok() || precision > 38 ||
      std::abs(scale - type.scale) > 38) {
    return std::nullopt;
  }
  const auto scaled = value.Rescale(scale, type.scale);
  if (!scaled.ok() || !scaled->FitsInPrecision(type.precision)) return std::nullopt;
  return Int128{scaled->high_bits()} << 64 | scaled->low_bits();
}

std::optional<Literal> ParseHex(std::string_view text, std::optional<size_t> length) {
  if (text.size() != length.value_or(text.size() / 2) * 2) return std::nullopt;
  std::string bytes;
  for (const char* at = text.data(); at != text.data() + text.size(); at += 2) {
    uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::optional<Literal> FromJsonText(const Type& type, std::string text) {
  switch (type.kind) {
    case kFloat:
    case kDouble:
      if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
      if (text == "Infinity") return std::numeric_limits<double>::infinity();
      if (text == "-Infinity") return -std::numeric_limits<double>::infinity();
      return std::nullopt;
    case kDecimal:
      return ParseUnscaled(type, text);
    case kDate:
    case kTime:
    case kTimestamp:
    case kTimestampTz:
    case kTimestampNs:
    case kTimestampTzNs:
      return ParseTemporal(type.kind, text);
    case kString:
      return text;
    case kUuid:
      std::erase(text, '-');
      return ParseHex(text, 16);
    case kFixed:
      return ParseHex(text, type.length);
    case kBinary:
      return ParseHex(text, std::nullopt);
    default:
      return std::nullopt;
  }
}

std::optional<Literal> FromJsonNumber(TypeKind kind, const nlohmann::json& json) {
  if (kind == kDouble) return json.get<double>();
  if (kind == kFloat) return double{json.get<float>()};
  const auto value = ParseInteger(json.dump());
  if (!value || !(kind == kLong || (kind == kInt && std::in_range<int32_t>(*value)))) {
    return std::nullopt;
  }
  return *value;
}

}  // namespace

bool IsNaN(const Literal& value) {
  const auto* real = std::get_if<double>(&value);
  return real != nullptr && std::isnan(*real);
}

std::strong_ordering Compare(const Literal& a, const Literal& b) {
  if (a.index() != b.index()) return a.index() <=> b.index();
  // strong_order would put a NaN with its sign bit set first.
  if (IsNaN(a) || IsNaN(b)) return static_cast<int>(IsNaN(a)) <=> static_cast<int>(IsNaN(b));
  return std::visit(
      [&]<typename Value>(const Value& left) -> std::strong_ordering {
        if constexpr (std::is_same_v<Value, double>) {
          return std::strong_order(left, std::get<double>(b));
        } else {
          return left <=> std::get<Value>(b);
        }
      },
      a);
}

std::string ToBytes(const Type& type, const Literal& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return BytesOf<uint8_t>(*flag ? 1 : 0);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return BytesOf(*integer).substr(0, type.kind == kInt || type.kind == kDate ? 4 : 8);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return type.kind == kFloat ? BytesOf(static_cast<float>(*real)) : BytesOf(*real);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) return ShortestDecimal(*unscaled);
  return std::get<std::string>(value);
}

Result<Literal> FromBytes(const Type& type, std::string_view bytes) {
  const size_t size = bytes.size();
  switch (type.kind) {
    case kBoolean:
      if (size == 1) return Literal(bytes[0] != 0);
      break;
    case kInt:
    case kDate:
    case kLong:
    case kTime:
      if (size == 4) return Literal(int64_t{NumberOf<int32_t>(bytes)});
      if (size == 8) return Literal(NumberOf<int64_t>(bytes));
      break;
    case kTimestamp:
    case kTimestampTz:
    case kTimestampNs:
    case kTimestampTzNs:
      if (size == 8) return Literal(NumberOf<int64_t>(bytes));
      // Four bytes were written while the column was a date.
      if (int64_t ticks = 0; size == 4 && !__builtin_mul_overflow(
                                              NumberOf<int32_t>(bytes),
                                              kSecondsPerDay * TicksPerSecond(type.kind), &ticks)) {
        return Literal(ticks);
      }
      break;
    case kFloat:
    case kDouble:
      if (size == 4) return Literal(double{NumberOf<float>(bytes)});
      if (size == 8) return Literal(NumberOf<double>(bytes));
      break;
    case kDecimal:
      if (size >= 1 && size <= 16) return Literal(DecimalOf(bytes));
      break;
    default:
      return Literal(std::string(bytes));
  }
  return Error(ErrorKind::kFatal, size, " bytes are no value of type ", ToString(type));
}

int DecimalWidth(int precision) { return arrow::DecimalType::DecimalSize(precision); }

std::string DecimalToFixed(Int128 unscaled, int width) {
  std::string bytes = BytesOf(unscaled).substr(0, width);
  std::ranges::reverse(bytes);
  return bytes;
}

nlohmann::json ToJson(const Type& type, const Literal& value) {
  if (IsNull(value)) return nullptr;
  if (type.kind == kBoolean) return std::get<bool>(value);
  if (type.kind == kInt || type.kind == kLong) return std::get<int64_t>(value);
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && std::isfinite(*real)) return *real;
  return ToText(type, value);
}

Result<Literal> FromJson(const Type& type, const nlohmann::json& json) {
  if (json.is_null()) return Literal();
  std::optional<Literal> value;
  if (json.is_boolean() && type.kind == kBoolean) value = json.get<bool>();
  if (json.is_number()) value = FromJsonNumber(type.kind, json);
  if (json.is_string()) value = FromJsonText(type, json.get<std::string>());
  if (value) return *std::move(value);
  return Error(ErrorKind::kFatal, json.dump(), " is no value of type ", ToString(type));
}

std::string ToText(const Type& type, const Literal& value) {
  if (IsNull(value)) return "null";
  switch (type.kind) {
    case kBoolean:
      return std::get<bool>(value) ? "true" : "false";
    case kInt:
    case kLong:
      return std::to_string(std::get<int64_t>(value));
    case kFloat:
      return RealText(static_cast<float>(std::get<double>(value)));
    case kDouble:
      return RealText(std::get<double>(value));
    case kDecimal:
      return DecimalText(std::get<Int128>(value), type.scale);
    case kDate:
      return DateText(std::get<int64_t>(value));
    case kTime:
      return TimeText(std::get<int64_t>(value), TicksPerSecond(kTime));
    case kTimestamp:
    case kTimestampTz:
    case kTimestampNs:
    case kTimestampTzNs:
      return TimestampText(type.kind, std::get<int64_t>(value));
    case kString:
      return std::get<std::string>(value);
    case kUuid:
      return UuidText(std::get<std::string>(value));
    default:
      const auto* bytes = std::get_if<std::string>(&value);
      return bytes != nullptr ? Hex(*bytes) : "?";
  }
}

}  // namespace frazil::iceberg

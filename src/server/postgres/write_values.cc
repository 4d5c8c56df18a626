#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>
#include <vector>

#include <arrow/array.h>
#include <arrow/extension_type.h>

#include "iceberg/calendar.h"
#include "server/postgres/messages.h"
#include "server/postgres/types.h"
#include "server/postgres/values.h"
#include "sql/cells.h"

namespace frazil::server::postgres {
namespace {

using iceberg::FloorDivide;
using iceberg::FloorRemainder;

template <typename T>
T At(const arrow::Array& array, int64_t row) {
  return array.data()->GetValues<T>(1)[row];
}

// DuckDB's infinities are the largest value and its negative. Postgres has the least for the
// second.
template <typename Integer>
bool IsInfinite(Integer value) {
  return value == std::numeric_limits<Integer>::max() ||
         value <= -std::numeric_limits<Integer>::max();
}

template <typename Integer>
Integer Since2000(Integer value, int64_t epoch) {
  if (!IsInfinite(value)) return static_cast<Integer>(static_cast<uint64_t>(value) - epoch);
  return value > 0 ? value : std::numeric_limits<Integer>::min();
}

int64_t MicrosAt(const arrow::Array& array, int64_t row) {
  const auto value = At<int64_t>(array, row);
  const bool is_nanos =
      static_cast<const arrow::TimestampType&>(*array.type()).unit() == arrow::TimeUnit::NANO;
  return is_nanos && !IsInfinite(value) ? FloorDivide(value, 1000) : value;
}

// `time` goes before the era.
std::string DateText(int64_t days, std::string_view time) {
  const iceberg::CivilDate date = iceberg::DateOf(days);
  return std::format("{:04}-{:02}-{:02}{}{}", date.year > 0 ? date.year : 1 - date.year, date.month,
                     date.day, time, date.year > 0 ? "" : " BC");
}

template <typename Number>
void AppendNumber(Number value, std::string& out) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (!std::isfinite(value))
      return void(out += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  }
  std::array<char, 32> text{};
  out.append(text.data(), std::to_chars(text.begin(), text.end(), value).ptr);
}

// Without an exponent, which Arrow would give a small one.
std::string DecimalText(const arrow::Array& array, int64_t row) {
  const auto& decimals = static_cast<const arrow::Decimal128Array&>(array);
  const auto scale =
      static_cast<size_t>(static_cast<const arrow::DecimalType&>(*array.type()).scale());
  iceberg::Int128 value = 0;
  std::memcpy(&value, decimals.GetValue(row), sizeof value);
  std::string digits = std::format("{:0{}}", value < 0 ? -value : value, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return value < 0 ? "-" + digits : digits;
}

// Its digits are in groups of four, on both sides of the point.
void AppendBinaryNumeric(std::string text, std::string& out) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.erase(0, 1);
  const size_t whole = std::min(text.find('.'), text.size());
  std::erase(text, '.');
  const size_t scale = text.size() - whole;
  text = std::string((4 - whole % 4) % 4, '0') + text + std::string((4 - scale % 4) % 4, '0');
  auto weight = static_cast<int16_t>((whole + 3) / 4 - 1);
  for (; text.starts_with("0000"); --weight) text.erase(0, 4);
  while (text.ends_with("0000")) text.resize(text.size() - 4);
  AppendInteger(static_cast<int16_t>(text.size() / 4), out);
  AppendInteger<int16_t>(text.empty() ? int16_t{0} : weight, out);
  AppendInteger<int16_t>(is_negative ? 0x4000 : 0, out);
  AppendInteger(static_cast<int16_t>(scale), out);
  for (size_t at = 0; at < text.size(); at += 4) {
    AppendInteger(static_cast<int16_t>(ParseInteger(text.substr(at, 4)).value_or(0)), out);
  }
}

void AppendTextForm(const arrow::Array& array, int64_t row, int32_t oid, std::string& out) {
  switch (oid) {
    case kBool:
      out += static_cast<const arrow::BooleanArray&>(array).Value(row) ? 't' : 'f';
      break;
    case kInt4:
      AppendNumber(At<int32_t>(array, row), out);
      break;
    case kInt8:
      AppendNumber(At<int64_t>(array, row), out);
      break;
    case kFloat4:
      AppendNumber(At<float>(array, row), out);
      break;
    case kFloat8:
      AppendNumber(At<double>(array, row), out);
      break;
    case kNumeric:
      out += DecimalText(array, row);
      break;
    case kDate:
      out += postgres::DateText(At<int32_t>(array, row));
      break;
    case kTime:
      out += TimeText(At<int64_t>(array, row));
      break;
    case kTimestamp:
    case kTimestampTz:
      out += TimestampText(MicrosAt(array, row), oid == kTimestampTz);
      break;
    default:
      out += sql::CellOf(array, row).text;
  }
}

std::string_view BytesAt(const arrow::Array& array, int64_t row) {
  if (array.type_id() == arrow::Type::EXTENSION) {
    return BytesAt(*static_cast<const arrow::ExtensionArray&>(array).storage(), row);
  }
  return array.type_id() == arrow::Type::BINARY
             ? static_cast<const arrow::BinaryArray&>(array).GetView(row)
             : static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(row);
}

void AppendBinaryForm(const arrow::Array& array, int64_t row, int32_t oid, std::string& out) {
  switch (oid) {
    case kBool:
      out += static_cast<char>(static_cast<const arrow::BooleanArray&>(array).Value(row));
      break;
    case kInt4:
      AppendInteger(At<int32_t>(array, row), out);
      break;
    case kFloat4:
      AppendInteger(std::bit_cast<int32_t>(At<float>(array, row)), out);
      break;
    case kFloat8:
      AppendInteger(std::bit_cast<int64_t>(At<double>(array, row)), out);
      break;
    case kInt8:
    case kTime:
      AppendInteger(At<int64_t>(array, row), out);
      break;
    case kNumeric:
      AppendBinaryNumeric(DecimalText(array, row), out);
      break;
    case kDate:
      AppendInteger(Since2000(At<int32_t>(array, row), kEpochDays), out);
      break;
    case kTimestamp:
    case kTimestampTz:
      AppendInteger(Since2000(MicrosAt(array, row), kEpochDays * kMicrosPerDay), out);
      break;
    case kBytea:
    case kUuid:
      out += BytesAt(array, row);
      break;
    default:
      AppendTextForm(array, row, oid, out);
  }
}

}  // namespace

void AppendValue(const arrow::Array& array, int64_t row, int32_t oid, bool is_binary,
                 std::string& out) {
  const size_t at = out.size();
  AppendInteger<int32_t>(-1, out);
  if (array.IsNull(row)) return;
  (is_binary ? AppendBinaryForm : AppendTextForm)(array, row, oid, out);
  const uint32_t length = std::byteswap(static_cast<uint32_t>(out.size() - at - sizeof(uint32_t)));
  std::memcpy(out.data() + at, &length, sizeof length);
}

std::string DateText(int64_t days) {
  if (IsInfinite(static_cast<int32_t>(days))) return days > 0 ? "infinity" : "-infinity";
  return DateText(days, "");
}

std::string TimeText(int64_t micros) {
  const int64_t seconds = micros / 1'000'000;
  std::string text = std::format("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, micros % 1'000'000);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string TimestampText(int64_t micros, bool has_zone) {
  if (IsInfinite(micros)) return micros > 0 ? "infinity" : "-infinity";
  return DateText(FloorDivide(micros, kMicrosPerDay),
                  " " + TimeText(FloorRemainder(micros, kMicrosPerDay)) + (has_zone ? "+00" : ""));
}

}  // namespace frazil::server::postgres

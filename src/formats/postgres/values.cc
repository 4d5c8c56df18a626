#include "formats/postgres/values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <arrow/array/array_binary.h>

#include "formats/postgres/wire.h"
#include "formats/text/number_text.h"
#include "formats/text/time_text.h"
#include "formats/typed/value_writer.h"
#include "iceberg/calendar.h"

namespace frazil::postgres {
namespace {

using iceberg::Int128;
using iceberg::TypeKind;
using Kind = Scalar::Kind;
using enum TypeKind;

constexpr uint32_t kNumericOid = 1700;

// Postgres counts from 2000.
constexpr int64_t kEpochDay = iceberg::DaysOf({2000, 1, 1});
constexpr int64_t kMicrosPerDay = kNanosecondsPerDay / 1000;

struct Known {
  uint32_t oid;
  TypeKind kind;
};

constexpr auto kBinaryTypes = std::to_array<Known>({
    {16, kBoolean},        // bool
    {17, kBinary},         // bytea
    {19, kString},         // name
    {20, kLong},           // int8
    {21, kInt},            // int2
    {23, kInt},            // int4
    {25, kString},         // text
    {114, kString},        // json
    {700, kFloat},         // float4
    {701, kDouble},        // float8
    {1042, kString},       // char(n)
    {1043, kString},       // varchar
    {1082, kDate},         // date
    {1083, kTime},         // time
    {1114, kTimestamp},    // timestamp
    {1184, kTimestampTz},  // timestamptz
    {2950, kUuid},         // uuid
});

void Rescue(RowBuilder& rows, ColumnBuilder& column, std::string_view text) {
  rows.Rescue(column, JsonString(text));
}

Kind MomentKindOf(TypeKind kind) {
  return kind == kDate ? Kind::kDate : kind == kTimestamp ? Kind::kTimestamp : Kind::kTimestampTz;
}

// As the replication stream spells it, so that both ways rescue the same text.
std::string MomentText(TypeKind kind, int64_t day, int64_t micros) {
  const auto [year, month, day_of_month] = iceberg::DateOf(day);
  std::array<char, 64> buffer{};
  const auto seconds = static_cast<int>(micros / 1'000'000);
  std::snprintf(buffer.data(), buffer.size(), "%04d-%02d-%02d %02d:%02d:%02d.%06d",
                static_cast<int>(year > 0 ? year : 1 - year), static_cast<int>(month),
                static_cast<int>(day_of_month), seconds / 3600, seconds / 60 % 60, seconds % 60,
                static_cast<int>(micros % 1'000'000));
  std::string text = buffer.data();
  text.erase(kind == kDate ? text.find(' ') : text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + (kind == kTimestampTz ? "+00" : "") + (year > 0 ? "" : " BC");
}

void WriteBinaryMoment(RowBuilder& rows, ColumnBuilder& column, TypeKind kind, int64_t count) {
  const int64_t most =
      kind == kDate ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
  if (count == most || count == -most - 1)
    return Rescue(rows, column, count > 0 ? "infinity" : "-infinity");
  const int64_t day =
      kEpochDay + (kind == kDate ? count : iceberg::FloorDivide(count, kMicrosPerDay));
  const int64_t micros = kind == kDate ? 0 : iceberg::FloorRemainder(count, kMicrosPerDay);
  if (day < kFirstShownDay || day >= kEndShownDay)
    return Rescue(rows, column, MomentText(kind, day, micros));
  if (column.kind() == kind)
    return column.StoreInteger(kind == kDate ? day : day * kMicrosPerDay + micros);
  ValueWriter(rows).Write(column, Scalar{.kind = MomentKindOf(kind),
                                         .number = (Int128{day} * kMicrosPerDay + micros) * 1000});
}

// An array of one dimension that starts at 1, such as {1,NULL,"a b"}. Nothing for any other.
std::optional<std::vector<std::optional<std::string>>> ElementsOf(std::string_view text) {
  if (!text.starts_with('{') || text.starts_with("{{")) return std::nullopt;
  std::vector<std::optional<std::string>> elements;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] != '"') {
      const size_t end = std::min(text.find(',', at), text.size() - 1);
      const std::string_view word = text.substr(at, end - at);
      elements.push_back(word == "NULL" ? std::nullopt : std::optional<std::string>(word));
      at = end;
      continue;
    }
    std::string& element = elements.emplace_back("").value();
    for (++at; at + 1 < text.size() && text[at] != '"'; ++at)
      element += text[at] == '\\' ? text[++at] : text[at];
    ++at;
  }
  return elements;
}

bool WriteArray(RowBuilder& rows, ColumnBuilder& column, const iceberg::Type& type,
                std::string_view text) {
  const auto elements = ElementsOf(text);
  if (!elements || column.kind() != kList) return false;
  for (const std::optional<std::string>& element : *elements) {
    element ? WriteText(rows, column.element(), type.fields[0].type, *element)
            : column.element().Null();
  }
  column.EndList();
  return true;
}

// A date that is not one must not turn a new column into text, as it would in inference.
bool WriteMoment(RowBuilder& rows, ColumnBuilder& column, TypeKind kind, std::string_view text) {
  const std::optional<DateTime> moment =
      text.ends_with(" BC") ? std::nullopt : ParseDateTime(text, std::nullopt);
  if (moment)
    ValueWriter(rows).Write(column, Scalar{.kind = MomentKindOf(kind),
                                           .number = Int128{ToMicroseconds(*moment)} * 1000});
  return moment.has_value();
}

bool WriteHex(RowBuilder& rows, ColumnBuilder& column, std::string_view text) {
  if (!text.starts_with("\\x")) return false;
  std::string bytes(text.size() / 2 - 1, '\0');
  const auto digit = [&](size_t at) {
    return IsDigit(text[at]) ? text[at] - '0' : text[at] - 'a' + 10;
  };
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(digit(2 * i + 2) * 16 + digit(2 * i + 3));
  ValueWriter(rows).Write(column, Scalar{.kind = Kind::kBytes, .bytes = bytes});
  return true;
}

}  // namespace

ValueType TypeOf(uint32_t oid, int32_t modifier) {
  const auto* known = std::ranges::find(kBinaryTypes, oid, &Known::oid);
  if (known != kBinaryTypes.end()) return {{known->kind}, true};
  if (oid != kNumericOid || modifier < 4) return {{kString}};
  // The scale has 11 bits, and may be negative or above the precision.
  const int scale = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
  const int precision = std::max(((modifier - 4) >> 16) - std::min(scale, 0), scale);
  if (precision > kMaxDecimalDigits) return {{kString}};
  return {{.kind = kDecimal, .precision = precision, .scale = std::max(scale, 0)}};
}

ValueType ArrayOf(const ValueType& element) {
  return {{.kind = kList, .fields = {{.name = "element", .type = element.type}}}};
}

void WriteText(RowBuilder& rows, ColumnBuilder& column, const iceberg::Type& type,
               std::string_view text) {
  const TypeKind kind = type.kind;
  bool is_taken = false;
  if (kind == kString && column.holds_text()) {
    is_taken = column.String(text);
  } else if (kind == kList) {
    is_taken = WriteArray(rows, column, type, text);
  } else if (kind == kDate || kind == kTimestamp || kind == kTimestampTz) {
    is_taken = WriteMoment(rows, column, kind, text);
  } else {
    is_taken = kind == kBinary ? WriteHex(rows, column, text) : column.Convert(text);
  }
  if (!is_taken) Rescue(rows, column, text);
}

void WriteBinary(RowBuilder& rows, ColumnBuilder& column, const iceberg::Type& type,
                 std::string_view bytes) {
  const TypeKind kind = type.kind;
  if (kind == kString) return WriteText(rows, column, type, bytes);
  if (kind == kBinary || kind == kUuid) {
    return ValueWriter(rows).Write(
        column, Scalar{.kind = kind == kUuid ? Kind::kUuid : Kind::kBytes, .bytes = bytes});
  }
  Wire wire(bytes);
  const int64_t bits = bytes.size() == 8   ? wire.Take<int64_t>()
                       : bytes.size() == 4 ? wire.Take<int32_t>()
                       : bytes.size() == 2 ? wire.Take<int16_t>()
                                           : wire.Take<int8_t>();
  ValueWriter writer(rows);
  switch (kind) {
    case kFloat:
      return writer.Write(column,
                          Scalar{.kind = Kind::kFloat,
                                 .floating = std::bit_cast<float>(static_cast<int32_t>(bits))});
    case kDouble:
      return writer.Write(column,
                          Scalar{.kind = Kind::kDouble, .floating = std::bit_cast<double>(bits)});
    case kTime:
      if (bits >= kMicrosPerDay) return Rescue(rows, column, "24:00:00");
      return writer.Write(column, Scalar{.kind = Kind::kTime, .number = Int128{bits} * 1000});
    case kDate:
    case kTimestamp:
    case kTimestampTz:
      return WriteBinaryMoment(rows, column, kind, bits);
    default:
      if (column.kind() == kind) return column.StoreInteger(bits);
      return writer.Write(
          column, Scalar{.kind = kind == kBoolean ? Kind::kBoolean : Kind::kExact, .number = bits});
  }
}

// Rare, so it goes the long way round: through a column of text.
std::string BinaryAsText(const iceberg::Type& type, std::string_view bytes) {
  Layout layout;
  layout.root.children.push_back({.name = "text", .type = {kString}, .standing = Standing::kFixed});
  RowBuilder rows(layout);
  WriteBinary(rows, *rows.root().Field("text"), type, bytes);
  rows.EndRow({});
  const Decoded decoded = std::move(rows).Finish().ValueOrDie();
  return arrow::StringArray(decoded.rescued ? decoded.rescued : decoded.rows->child_data[0])
      .GetString(0);
}

}  // namespace frazil::postgres

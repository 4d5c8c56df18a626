#include <algorithm>
#include <format>
#include <limits>

#include "base/cause.h"
#include "base/hex.h"
#include "server/postgres/messages.h"
#include "server/postgres/types.h"
#include "server/postgres/values.h"

namespace frazil::server::postgres {
namespace {

constexpr int kMaxDigits = 38;

Status Malformed() { return Error(ErrorKind::kBadRecord, "it does not have the form of its type"); }

// An infinity stays one.
template <typename Integer>
int64_t Since1970(Integer value, int64_t epoch) {
  if (value == std::numeric_limits<Integer>::min()) return value;
  return std::min<int64_t>(value, std::numeric_limits<Integer>::max() - epoch) + epoch;
}

std::string NumericText(Reader& reader) {
  const int count = reader.Take<int16_t>();
  const int weight = reader.Take<int16_t>();
  const int sign = reader.Take<uint16_t>();
  const size_t scale = reader.Take<uint16_t>();
  if (sign >= 0xc000) return sign == 0xc000 ? "NaN" : sign == 0xd000 ? "Infinity" : "-Infinity";
  std::string digits(4 * std::max(-weight, 0), '0');
  for (int i = 0; i < count && !reader.is_short(); ++i)
    digits += std::format("{:04}", reader.Take<uint16_t>());
  const size_t whole = 4 * (std::max(weight, 0) + 1);
  digits.resize(whole + scale, '0');
  if (scale > 0) digits.insert(whole, ".");
  return (sign != 0 ? "-" : "") + digits.substr(std::min(digits.find_first_not_of('0'), whole - 1));
}

std::string IntervalText(Reader& reader) {
  const auto micros = reader.Take<int64_t>();
  const auto days = reader.Take<int32_t>();
  return Concat(reader.Take<int32_t>(), " months ", days, " days ", micros, " microseconds");
}

// To the text form.
std::string FromBinary(int32_t oid, Reader& reader) {
  switch (oid) {
    case kBool:
      return reader.Take<char>() != 0 ? "true" : "false";
    case kInt2:
      return Concat(reader.Take<int16_t>());
    case kInt4:
      return Concat(reader.Take<int32_t>());
    case kInt8:
      return Concat(reader.Take<int64_t>());
    case kFloat4:
      return std::format("{}", std::bit_cast<float>(reader.Take<int32_t>()));
    case kFloat8:
      return std::format("{}", std::bit_cast<double>(reader.Take<int64_t>()));
    case kNumeric:
      return NumericText(reader);
    case kDate:
      return DateText(Since1970(reader.Take<int32_t>(), kEpochDays));
    case kTime:
      return TimeText(reader.Take<int64_t>());
    case kTimestamp:
    case kTimestampTz:
      return TimestampText(Since1970(reader.Take<int64_t>(), kEpochDays * kMicrosPerDay),
                           oid == kTimestampTz);
    case kInterval:
      return IntervalText(reader);
    case kUuid:
      return Hex(reader.Bytes(16));
    case kBytea:
      return "\\x" + Hex(reader.Bytes(reader.rest().size()));
    case kJsonb:
      reader.Take<char>();
      [[fallthrough]];
    default:
      return std::string(reader.Bytes(reader.rest().size()));
  }
}

// The one that holds all of its digits, if any does.
std::string DecimalTypeOf(std::string_view text) {
  const auto digits = std::ranges::count_if(text, IsDigit);
  if (text.find_first_not_of("+-.0123456789") != std::string_view::npos || digits > kMaxDigits)
    return "DOUBLE";
  const size_t point = text.find('.');
  return Concat("DECIMAL(", kMaxDigits, ", ",
                point == std::string_view::npos ? 0 : text.size() - point - 1, ")");
}

Parameter FromText(const Type& type, std::string text) {
  Parameter parameter{.type = std::string(type.in_duckdb)};
  if (type.oid == kNumeric) parameter.type = DecimalTypeOf(text);
  if (type.oid == kBool && (text == "t" || text == "f")) text = text == "t" ? "true" : "false";
  if (type.oid == kBytea && text.starts_with("\\x")) {
    std::string escaped;
    for (size_t at = 2; at < text.size(); at += 2) escaped += "\\x" + text.substr(at, 2);
    text = std::move(escaped);
  }
  const bool is_dated = type.oid == kDate || type.oid == kTimestamp || type.oid == kTimestampTz;
  if (is_dated && text.ends_with(" BC")) {
    text.resize(text.size() - 3);
    text.insert(std::min(text.find(' '), text.size()), " (BC)");
  }
  parameter.text = std::move(text);
  return parameter;
}

// {1,NULL,"a \"b\""}
Result<std::vector<Parameter>> TextElements(const Type& type, std::string_view text) {
  if (!text.starts_with('{') || !text.ends_with('}')) return Malformed();
  std::vector<Parameter> elements;
  std::string element;
  bool is_in_quotes = false;
  bool had_quotes = false;
  for (size_t at = 1; at < text.size() && text != "{}"; ++at) {
    const char c = text[at];
    if (c == '"') {
      is_in_quotes = !is_in_quotes;
      had_quotes = true;
    } else if (c == '{' && !is_in_quotes) {
      return Refuse(Cause::kUnsupported, "an array has only one dimension here");
    } else if (is_in_quotes || (c != ',' && c != '}')) {
      element += c == '\\' && at + 1 < text.size() ? text[++at] : c;
    } else {
      const bool is_null = !std::exchange(had_quotes, false) && EqualsIgnoringCase(element, "NULL");
      elements.push_back(is_null ? Parameter() : FromText(type, element));
      element.clear();
    }
  }
  return elements;
}

Result<std::vector<Parameter>> BinaryElements(const Type& type, std::string_view bytes) {
  Reader reader(bytes);
  const auto dimensions = reader.Take<uint32_t>();
  if (dimensions > 1) return Refuse(Cause::kUnsupported, "an array has only one dimension here");
  reader.Bytes(8 + 8 * dimensions);  // Its flags, its type and its bounds.
  std::vector<Parameter> elements;
  while (!reader.rest().empty()) {
    ARROW_ASSIGN_OR_RAISE(elements.emplace_back(), ReadParameter(type.oid, true, reader.Value()));
  }
  if (reader.is_short()) return Malformed();
  return elements;
}

}  // namespace

Result<Parameter> ReadParameter(int32_t oid, bool is_binary,
                                std::optional<std::string_view> bytes) {
  const auto types = AllTypes();
  if (const auto item = std::ranges::find(types, oid, &Type::array_oid);
      item != types.end() && bytes) {
    if (bytes->size() > size_t{1} << 20)
      return Refuse(Cause::kTooLarge, "an array has at most 1 MiB");
    ARROW_ASSIGN_OR_RAISE(auto elements,
                          (is_binary ? BinaryElements : TextElements)(*item, *bytes));
    return Parameter{.elements = std::move(elements)};
  }
  const auto known = std::ranges::find(types, oid, &Type::oid);
  const Type type = known == types.end() ? Type() : *known;
  if (!bytes) return Parameter{.type = std::string(type.in_duckdb)};
  if (!is_binary) return FromText(type, std::string(*bytes));
  if (type.oid != oid)
    return Refuse(Cause::kUnsupported, "its type, ", oid, ", is taken only as text");
  Reader reader(*bytes);
  std::string text = FromBinary(oid, reader);
  if (!reader.Finish().ok()) return Malformed();
  return FromText(type, std::move(text));
}

}  // namespace frazil::server::postgres

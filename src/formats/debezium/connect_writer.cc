#include "formats/debezium/connect_writer.h"

#include <cstdint>

#include <arrow/util/base64.h>

#include "formats/typed/value_writer.h"

namespace frazil::debezium {
namespace {

using enum iceberg::TypeKind;

// Postgres allows 131,072 digits before the point and 16,383 after it.
constexpr size_t kMaxDecimalBytes = 64 << 10;
constexpr int64_t kMaxScale = 200'000;

// `bytes` are big-endian two's complement, of any length.
std::string DigitsOf(std::string bytes) {
  const bool is_negative = !bytes.empty() && (bytes[0] & 0x80) != 0;
  for (size_t i = bytes.size(), carry = 1; is_negative && i-- > 0; carry >>= 8) {
    carry += static_cast<uint8_t>(~bytes[i]);
    bytes[i] = static_cast<char>(carry);
  }
  constexpr uint64_t kStep = 10'000'000'000'000'000;
  std::string digits;
  while (!bytes.erase(0, bytes.find_first_not_of('\0')).empty()) {
    uint64_t rest = 0;
    for (char& byte : bytes) {
      rest = rest << 8 | static_cast<uint8_t>(byte);
      byte = static_cast<char>(rest / kStep);
      rest %= kStep;
    }
    for (uint64_t step = kStep; step > 1; step /= 10, rest /= 10)
      digits += static_cast<char>('0' + rest % 10);
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  if (is_negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

}  // namespace

void ConnectWriter::WriteFields(ColumnBuilder& column, const ConnectType& type,
                                std::span<const JsonMember> members) {
  ColumnBuilder* field = nullptr;
  for (size_t i = 0; i < members.size(); ++i) {
    const JsonMember& member = members[i];
    const bool is_in_order = i < type.children.size() && type.children[i].name == member.name;
    const ConnectType* field_type = is_in_order ? &type.children[i] : type.Find(member.name);
    field = column.FieldAfter(field, member.name);
    if (field != nullptr && field->is_ignored()) continue;
    if (field != nullptr && field_type != nullptr && column.Claim(*field)) {
      Write(*field, *field_type, member.json);
    } else if (member.json != "null") {
      rows_.RescueField(column, member.name, member.json, RescueCause::kNoColumn);
    }
  }
}

void ConnectWriter::Write(ColumnBuilder& column, const ConnectType& type, std::string_view json) {
  if (json == "null") return column.Null();
  bool is_taken = false;
  if (column.kind() == kUnknown && column.column().standing == Standing::kProvisional &&
      !rows_.layout().is_full) {
    // Its declaration is a surprise, so the record will be read again.
    return column.Null();
  }
  if (type.type.is_nested()) {
    is_taken = WriteNested(column, type, json);
  } else if (const std::optional<int64_t> units =
                 type.nanoseconds > 0 ? ParseInteger(json) : std::nullopt) {
    is_taken = WriteMoment(column, type, *units);
  } else if (const std::optional<std::string> text = TextOf(type, json)) {
    is_taken = column.Convert(*text);
  }
  if (!is_taken) rows_.Rescue(column, json);
}

bool ConnectWriter::WriteNested(ColumnBuilder& column, const ConnectType& type,
                                std::string_view json) {
  JsonMembers members;
  if (column.kind() != type.type.kind) return column.Nested({{type.type.kind}}, json);
  if (json.starts_with('[') != (column.kind() == kList) || !opener_.Open(json, members))
    return false;
  if (column.kind() == kStruct) {
    WriteFields(column, type, members);
    column.EndStruct();
    return true;
  }
  for (const JsonMember& member : members) {
    if (column.kind() == kList || column.key().Convert(member.name)) {
      Write(column.value(), type.children.back(), member.json);
    } else {
      rows_.RescueField(column, member.name, member.json, RescueCause::kNoColumn);
    }
  }
  column.EndList();
  return true;
}

// Debezium writes infinity as a number near the limit, which few engines could show.
bool ConnectWriter::WriteMoment(ColumnBuilder& column, const ConnectType& type, int64_t units) {
  const iceberg::Int128 nanoseconds = iceberg::Int128{units} * type.nanoseconds;
  if (nanoseconds < iceberg::Int128{kFirstShownDay} * kNanosecondsPerDay ||
      nanoseconds >= iceberg::Int128{kEndShownDay} * kNanosecondsPerDay)
    return false;
  const bool is_time = type.type.kind == kTime;
  if (is_time && (nanoseconds < 0 || nanoseconds >= kNanosecondsPerDay)) return false;
  const auto kind = is_time                   ? Scalar::Kind::kTime
                    : type.type.kind == kDate ? Scalar::Kind::kDate
                                              : Scalar::Kind::kTimestamp;
  ValueWriter(rows_).Write(column, Scalar{.kind = kind, .number = nanoseconds});
  return true;
}

std::optional<std::string> ConnectWriter::TextOf(const ConnectType& type, std::string_view json) {
  if (type.has_own_scale) {
    JsonMembers parts;
    const auto scale =
        opener_.Open(json, parts) ? ParseInteger(JsonOf(parts, "scale")) : std::nullopt;
    return scale ? DecimalText(JsonOf(parts, "value"), *scale) : std::nullopt;
  }
  if (json.starts_with('{') || json.starts_with('[')) return std::nullopt;
  if (!json.starts_with('"')) return std::string(json);
  return type.type.kind == kDecimal ? DecimalText(json, type.scale) : opener_.TextOf(json);
}

std::optional<std::string> ConnectWriter::DecimalText(std::string_view base64_json, int64_t scale) {
  const std::optional<std::string> base64 = opener_.TextOf(base64_json);
  if (!base64 || scale > kMaxScale || scale < -kMaxScale) return std::nullopt;
  const Result<std::string> bytes = arrow::util::base64_decode(*base64);
  if (!bytes.ok() || bytes->empty() || bytes->size() > kMaxDecimalBytes) return std::nullopt;
  return WithScale(DigitsOf(*bytes), scale);
}

}  // namespace frazil::debezium

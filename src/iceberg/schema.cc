#include "iceberg/schema.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/find_by_name.h"
#include "base/text.h"

namespace frazil::iceberg {
namespace {

// In the order of TypeKind.
constexpr std::array<std::string_view, 23> kTypeNames = {
    "boolean",  "int",       "long",      "float",       "double",       "decimal",
    "date",     "time",      "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns",
    "string",   "uuid",      "fixed",     "binary",      "unknown",      "variant",
    "geometry", "geography", "struct",    "list",        "map"};

Result<Type> ParseDecimal(std::string_view arguments) {
  const size_t comma = arguments.find(',');
  const auto precision = ParseInteger(Trim(arguments.substr(0, comma)));
  const auto scale = comma == std::string_view::npos
                         ? std::optional<int64_t>(0)
                         : ParseInteger(Trim(arguments.substr(comma + 1)));
  if (!precision || !scale || *precision < 1 || *precision > 38 || *scale < 0 ||
      *scale > *precision) {
    return Error(ErrorKind::kUsage, "decimal(", arguments,
                 ") needs a precision of 1 to 38 and a scale no larger, as in decimal(9, 2)");
  }
  return Type{.kind = TypeKind::kDecimal,
              .precision = static_cast<int>(*precision),
              .scale = static_cast<int>(*scale)};
}

Result<Type> ParseFixed(std::string_view argument) {
  constexpr int64_t kMaxLength = 1 << 20;
  const auto length = ParseInteger(Trim(argument));
  if (!length || *length < 1 || *length > kMaxLength) {
    return Error(ErrorKind::kUsage, "fixed[", argument, "] needs a length of 1 to ", kMaxLength);
  }
  return Type{.kind = TypeKind::kFixed, .length = static_cast<int>(*length)};
}

bool FindPath(std::span<const Field> fields, FieldId id, std::vector<const Field*>& path) {
  for (const Field& field : fields) {
    path.push_back(&field);
    if (field.id == id || FindPath(field.type.fields, id, path)) return true;
    path.pop_back();
  }
  return false;
}

bool FindPath(std::span<const Field> fields, std::string_view name,
              std::vector<const Field*>& path) {
  for (size_t end = name.size(); end != std::string_view::npos && end > 0;
       end = name.rfind('.', end - 1)) {
    const Field* field = FindField(fields, name.substr(0, end));
    if (field == nullptr) continue;
    path.push_back(field);
    if (end == name.size() || FindPath(field->type.fields, name.substr(end + 1), path)) return true;
    path.pop_back();
  }
  return false;
}

}  // namespace

Result<Type> ParsePrimitiveType(std::string_view name) {
  const size_t bracket = name.find_first_of("([");
  const bool has_arguments = bracket != std::string_view::npos;
  const auto* found = std::ranges::find(kTypeNames, ToLower(Trim(name.substr(0, bracket))));
  Type type{.kind = static_cast<TypeKind>(found - kTypeNames.begin())};
  const bool is_closed = !has_arguments || name.ends_with(name[bracket] == '(' ? ')' : ']');
  if (!type.is_nested() && is_closed) {
    const auto arguments = has_arguments ? name.substr(bracket + 1, name.size() - bracket - 2) : "";
    if (type.kind == TypeKind::kDecimal) return ParseDecimal(arguments);
    if (type.kind == TypeKind::kFixed) return ParseFixed(arguments);
    type.parameters = arguments;
    if (!has_arguments || type.kind == TypeKind::kGeometry || type.kind == TypeKind::kGeography) {
      return type;
    }
  }
  return Error(ErrorKind::kUsage, Quoted(name), " is not an Iceberg type");
}

std::string ToString(const Type& type) {
  std::string text(kTypeNames[std::to_underlying(type.kind)]);
  if (type.kind == TypeKind::kDecimal)
    return std::format("decimal({}, {})", type.precision, type.scale);
  if (type.kind == TypeKind::kFixed) return std::format("fixed[{}]", type.length);
  if (!type.parameters.empty()) return std::format("{}({})", text, type.parameters);
  if (!type.is_nested()) return text;
  text += '<';
  for (const Field& field : type.fields) {
    if (&field != &type.fields.front()) text += ", ";
    if (type.kind == TypeKind::kStruct) text += field.name + ": ";
    text += ToString(field.type);
  }
  return text + '>';
}

int MinimumFormatVersion(const Type& type) {
  using enum TypeKind;
  constexpr std::array kNewInVersion3 = {kTimestampNs, kTimestampTzNs, kUnknown,
                                         kVariant,     kGeometry,      kGeography};
  int version = std::ranges::contains(kNewInVersion3, type.kind) ? 3 : 1;
  for (const Field& field : type.fields)
    version = std::max(version, MinimumFormatVersion(field.type));
  return version;
}

bool IsPromotion(const Type& from, const Type& to) {
  using enum TypeKind;
  if (from.kind == kDecimal && to.kind == kDecimal) {
    return from.scale == to.scale && from.precision < to.precision;
  }
  return (from.kind == kInt && to.kind == kLong) || (from.kind == kFloat && to.kind == kDouble);
}

const Field* FindField(std::span<const Field> fields, std::string_view name) {
  return FindByName(fields, name);
}

std::vector<const Field*> PathTo(const Schema& schema, FieldId id) {
  std::vector<const Field*> path;
  FindPath(schema.fields, id, path);
  return path;
}

std::vector<const Field*> PathTo(const Schema& schema, std::string_view dotted_name) {
  std::vector<const Field*> path;
  FindPath(schema.fields, dotted_name, path);
  return path;
}

std::string DottedName(std::span<const Field* const> path) {
  std::string name;
  for (const Field* field : path) name += (field == path.front() ? "" : ".") + field->name;
  return name;
}

}  // namespace frazil::iceberg

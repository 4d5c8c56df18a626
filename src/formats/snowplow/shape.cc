#include "formats/snowplow/shape.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "formats/snowplow/constraints.h"
#include "formats/snowplow/schema_key.h"

namespace frazil::snowplow {
namespace {

using iceberg::Type;
using enum iceberg::TypeKind;

constexpr int kMaxFields = 10'000;

Type DecimalType(int whole_digits, int scale) {
  for (const int precision : {9, 18, 38}) {
    if (whole_digits + scale <= precision) return {kDecimal, precision, scale};
  }
  return {kDouble};
}

template <typename Integer>
bool AreWithin(const Number& minimum, const Number& maximum) {
  return minimum.value >= std::numeric_limits<Integer>::min() &&
         maximum.value <= std::numeric_limits<Integer>::max();
}

Type RangeType(const Number& minimum, const Number& maximum, int scale) {
  if (scale == 0 && AreWithin<int32_t>(minimum, maximum)) return {kInt};
  if (scale == 0 && AreWithin<int64_t>(minimum, maximum)) return {kLong};
  return DecimalType(std::max(minimum.whole_digits, maximum.whole_digits), scale);
}

Type NumberType(const Constraints& schema, bool is_integer) {
  const std::optional<Number>& step = schema.multiple_of;
  if (!is_integer && !step) return {kDouble};
  const int scale = is_integer || step->value == std::trunc(step->value) ? 0 : step->scale;
  if (!schema.minimum || !schema.maximum) return {scale == 0 ? kLong : kDouble};
  return RangeType(*schema.minimum, *schema.maximum, scale);
}

std::optional<Type> TypeByName(const Constraints& schema, unsigned types) {
  switch (types) {
    case Constraints::kString:
      if (schema.format == "date-time") return Type{kTimestampTz};
      return Type{schema.format == "date" ? kDate : kString};
    case Constraints::kBoolean:
      return Type{kBoolean};
    case Constraints::kInteger:
    case Constraints::kNumber:
    case Constraints::kInteger | Constraints::kNumber:
      return NumberType(schema, types == Constraints::kInteger);
    default:
      return std::nullopt;
  }
}

std::optional<Type> TypeByValues(std::set<std::string> values) {
  values.erase("null");
  if (values.empty()) return std::nullopt;
  if (std::ranges::all_of(values, [](const auto& json) { return json.front() == '"'; })) {
    return Type{kString};
  }
  Number minimum;
  Number maximum;
  int scale = 0;
  for (const std::string& json : values) {
    if (json.front() != '-' && !IsDigit(json.front())) return std::nullopt;
    const Number number = Number::Parse(json);
    if (number.value < minimum.value) minimum = number;
    if (number.value > maximum.value) maximum = number;
    scale = std::max(scale, number.scale);
  }
  return RangeType(minimum, maximum, scale);
}

Shape JsonShape(bool required) {
  return {.type = {kString}, .is_json = true, .required = required};
}

// In all that it gives, `required` says only that the schema allows no null.
class Shaper {
 public:
  bool is_exhausted() const { return fields_ > kMaxFields; }

  std::optional<Shape> Of(const Constraints& schema) {
    if (++fields_ > kMaxFields) return std::nullopt;
    const bool required = schema.types && (*schema.types & Constraints::kNull) == 0;
    const unsigned types = schema.types.value_or(0) & ~unsigned{Constraints::kNull};
    if (types == Constraints::kObject) return OfObject(schema, required);
    if (types == Constraints::kArray) return OfArray(schema, required);
    if (const auto type = TypeByName(schema, types))
      return Shape{.type = *type, .required = required};
    if (!schema.values) return JsonShape(required);
    Shape shape = JsonShape(!schema.values->contains("null"));
    if (const auto type = TypeByValues(*schema.values)) {
      shape.type = *type;
      shape.is_json = false;
    }
    return shape;
  }

 private:
  std::optional<Shape> OfObject(const Constraints& schema, bool required) {
    Shape object{.type = {kStruct}, .required = required};
    std::map<std::string, size_t> places;
    for (const auto& [key, property] : schema.properties) {
      std::optional<Shape> field = Of(*property);
      if (!field) continue;
      field->name = FieldName(key);
      field->required = field->required && schema.required.contains(key);
      const auto [place, is_new] = places.emplace(field->name, object.children.size());
      if (is_new) object.children.push_back(*std::move(field));
      object.children[place->second].keys.push_back(key);
    }
    if (!object.children.empty()) return object;
    return schema.is_closed ? std::nullopt : std::optional(JsonShape(required));
  }

  std::optional<Shape> OfArray(const Constraints& schema, bool required) {
    std::optional<Shape> element = schema.items ? Of(*schema.items) : JsonShape(false);
    if (!element) return std::nullopt;
    element->name = "element";
    return Shape{.type = {kList}, .required = required, .children = {*std::move(element)}};
  }

  int fields_ = 0;
};

}  // namespace

Result<std::optional<Shape>> ShapeOf(const SchemaTree& schema) {
  ARROW_ASSIGN_OR_RAISE(const Constraints::Ptr folded, Fold(schema));
  Shaper shaper;
  std::optional<Shape> shape = shaper.Of(*folded);
  if (!shaper.is_exhausted()) return shape;
  return Error(ErrorKind::kBadRecord, "it has more than ", kMaxFields, " fields");
}

std::optional<Shape> Merge(Shape older, const Shape& newer) {
  if (older.type != newer.type || older.is_json != newer.is_json) return std::nullopt;
  older.required = older.required && newer.required;
  for (const std::string& key : newer.keys) {
    if (!std::ranges::contains(older.keys, key)) older.keys.push_back(key);
  }
  for (Shape& field : older.children) {
    const auto same = std::ranges::find(newer.children, field.name, &Shape::name);
    if (same == newer.children.end()) {
      field.required = false;
      continue;
    }
    std::optional<Shape> merged = Merge(std::move(field), *same);
    if (!merged) return std::nullopt;
    field = *std::move(merged);
  }
  for (const Shape& field : newer.children) {
    if (std::ranges::contains(older.children, field.name, &Shape::name)) continue;
    older.children.emplace_back(field).required = false;
  }
  return older;
}

iceberg::Field ToField(const Shape& shape, bool respects_nullability) {
  iceberg::Field field{.name = shape.name, .type = shape.type, .required = shape.required};
  for (const Shape& child : shape.children) {
    iceberg::Field& inner = field.type.fields.emplace_back(ToField(child, respects_nullability));
    inner.required = inner.required && respects_nullability;
  }
  return field;
}

}  // namespace frazil::snowplow

// The column that a JSON Schema calls for, by the rules of Snowplow's Lake Loader.
// docs/snowplow.md states them for users.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "formats/snowplow/schema_tree.h"
#include "iceberg/schema.h"

namespace frazil::snowplow {

struct Shape {
  std::string name;
  iceberg::Type type;    // Without its fields.
  bool is_json = false;  // A string that holds any value, as JSON.
  bool required = false;
  std::vector<std::string> keys;  // The properties whose values it takes.
  std::vector<Shape> children;    // A struct's fields, or a list's element.
};

// Nothing if the schema allows only an empty object.
Result<std::optional<Shape>> ShapeOf(const SchemaTree& schema);

// One shape for the values of an older version and a newer one. Nothing if a type has changed.
std::optional<Shape> Merge(Shape older, const Shape& newer);

iceberg::Field ToField(const Shape& shape, bool respects_nullability);

}  // namespace frazil::snowplow

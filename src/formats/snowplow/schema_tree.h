// A JSON Schema as it is written. The order of its members and the digits of its numbers decide
// the names and types of columns, and a general JSON library keeps neither.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace frazil::snowplow {

struct SchemaTree {
  std::string name;  // Within the object that holds it.
  std::string json;  // Of a single value; "{" for an object, and "[" for an array.
  std::string text;  // Of a string.
  std::vector<SchemaTree> children;

  // `json` is valid. A kBadRecord if it is no object, or nests too deep for a table.
  static Result<SchemaTree> Parse(std::string_view json);

  bool is_object() const { return json == "{"; }
  bool is_array() const { return json == "["; }
  bool is_string() const { return json.starts_with('"'); }
  bool is_number() const { return json.starts_with('-') || IsDigit(json.front()); }
  const SchemaTree* Find(std::string_view member) const;  // Or null.
};

// The 8 hexadecimal digits that end the name of the schema's recovery column.
std::string RecoveryHash(const SchemaTree& schema);

}  // namespace frazil::snowplow

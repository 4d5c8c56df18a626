// What a JSON Schema says of a value, as far as a column's type depends on it, with all its
// alternatives folded into one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "formats/snowplow/schema_tree.h"

namespace frazil::snowplow {

struct Number {
  long double value = 0;  // Exact for every integer of 64 bits.
  int whole_digits = 0;
  int scale = 0;  // As written: 1.50 has 2.

  static Number Parse(const std::string& json);
};

struct Constraints {
  using Ptr = std::shared_ptr<const Constraints>;

  enum Type : uint8_t {
    kNull = 1,
    kBoolean = 2,
    kInteger = 4,
    kNumber = 8,
    kString = 16,
    kArray = 32,
    kObject = 64,
  };

  std::optional<unsigned> types;
  std::optional<std::set<std::string>> values;  // Of `enum`, as in SchemaTree::json.
  std::optional<Number> minimum;
  std::optional<Number> maximum;
  std::optional<Number> multiple_of;
  std::optional<std::string> format;
  Ptr items;
  std::map<std::string, Ptr> properties;
  std::set<std::string> required;
  bool is_closed = false;  // It allows no other properties.
  Ptr other_properties;
};

// A kBadRecord if the alternatives multiply past any reasonable size.
Result<Constraints::Ptr> Fold(const SchemaTree& schema);

}  // namespace frazil::snowplow

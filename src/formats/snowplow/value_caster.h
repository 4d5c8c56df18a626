// Reads one JSON value strictly as its shape says, and writes it to its column.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/tokens.h"
#include "formats/row_builder.h"
#include "formats/snowplow/shape.h"

namespace frazil::snowplow {

// A shape, bound to a column for one call of Decode.
struct Slot {
  struct Key {
    std::string name;
    uint32_t child = 0;
    uint32_t next = 0;  // The key that followed it last time.
  };

  // `column` may be null. `shape` outlives the slot.
  Slot(const Shape& shape, ColumnBuilder* column);

  const Shape& shape;
  ColumnBuilder* const column;
  const bool fits;  // The column has the shape's type, as it does unless somebody has changed it.
  // Of the shape, which is then seldom fetched from memory.
  const iceberg::TypeKind kind = shape.type.kind;
  const bool is_json = shape.is_json;
  const bool required = shape.required;
  const bool has_several_keys = shape.keys.size() > 1;
  const bool has_version = !shape.children.empty() && shape.children.front().keys.empty();
  std::vector<Slot> children;
  std::vector<Key> keys;  // Sorted.
  uint32_t first_key = 0;
  int required_children = 0;
  uint64_t entry = 0;         // Counts the objects that it has read.
  uint64_t parent_entry = 0;  // The last of its parent's for which it had a value.
};

class ValueCaster {
 public:
  // Why a value was not taken. Without `expected`, it is not JSON.
  struct Fault {
    std::string path;
    std::string json;
    std::string expected;
  };

  ValueCaster(JsonTokens& tokens, RowBuilder& rows) : tokens_(tokens), rows_(rows) {}

  // Each of these takes the next value, or gives false and leaves its row to be undone.

  // `slot` has a column, which has been claimed. `version`, if any, is added to an object.
  bool Write(Slot& slot, std::string_view version = {});
  // For a slot without a column: the value goes to `_rescued`.
  bool Rescue(Slot& slot, const ColumnBuilder& parent, std::string_view name,
              std::string_view version = {});
  bool Skip() { return Copy(nullptr, 0); }

  Fault TakeFault();

 private:
  // Where `writes` is false, they only check.
  bool Value(Slot& slot, bool writes, std::string_view version = {});
  bool Scalar(const Slot& slot, ColumnBuilder* column);
  bool Members(Slot& slot, bool writes, std::string_view version);
  bool Member(Slot& parent, Slot& field, bool writes);
  bool EndMembers(Slot& slot, int required_seen, bool writes, std::string_view version);
  bool Elements(Slot& slot, bool writes);
  bool JsonText(ColumnBuilder* column, std::string_view version);
  std::optional<Fault> FaultOfNext(Slot& slot);
  bool Convert(Slot& slot);
  bool Check(Slot& slot);
  bool Copy(std::string* json, int depth);
  bool Misfit(const Shape& shape);
  bool Within(std::string_view step);

  JsonTokens& tokens_;
  RowBuilder& rows_;
  std::string json_;
  Fault fault_;
};

// Says whether there is a value. `column` may be null.
inline bool StoreInteger(std::optional<int64_t> value, ColumnBuilder* column) {
  if (value && column != nullptr) column->StoreInteger(*value);
  return value.has_value();
}

inline constexpr std::string_view kVersionField = "_schema_version";

}  // namespace frazil::snowplow

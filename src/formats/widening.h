// How a column's type gives way to its values. Types only ever climb, so inference ends.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/layout.h"
#include "iceberg/schema.h"

namespace frazil {

// What some values ask of a column.
struct Need {
  iceberg::Type type;     // Without its fields. Nulls ask for `unknown`.
  bool is_empty = false;  // They are containers with no value at any depth, or words for null.

  bool operator==(const Need&) const = default;
};

// Something in the records that the layout should know of.
struct Surprise {
  std::vector<std::string> path;  // The last name may be a new one.
  Need need;
  std::optional<DateOrder> date_order;  // A date could be read in this order alone.
  DateDoubt date_doubt = DateDoubt::kNone;
  std::optional<iceberg::Field> described;  // In place of those: a top-level column, whole.
};

// A date, or a timestamp of any kind.
inline bool IsMoment(iceberg::TypeKind kind) {
  using enum iceberg::TypeKind;
  return kind == kDate || (kind >= kTimestamp && kind <= kTimestampTzNs);
}

// The narrowest type for the values of both. Where none holds both, a struct beats a map, a map a
// list, a list a single value, and that an empty container; the loser's values are rescued.
Need Join(const Need& a, const Need& b);

// What `column` becomes for `need`; nothing if it stays as it is.
std::optional<Need> Widened(const Column& column, const Need& need, bool is_layout_full);

}  // namespace frazil

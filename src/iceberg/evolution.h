// Schema evolution, as pure functions. Names match as FindField matches them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "iceberg/metadata.h"
#include "iceberg/schema.h"

namespace frazil::iceberg {

inline constexpr std::string_view kNameMappingProperty = "schema.name-mapping.default";

// `schema` numbered from 1 as Java does it: a struct's own fields first, then what is inside each.
// Its identifier fields follow their columns.
Schema WithFreshIds(Schema schema);

// The id in `to` of the field that has `id` in `from`, a schema of the same shape.
std::optional<FieldId> CounterpartOf(FieldId id, const Schema& from, const Schema& to);

// The highest id at any depth, or 0.
FieldId HighestFieldId(const Schema& schema);

enum class InnerFields : uint8_t {
  kOptional,
  kAsWanted,  // Those of a new field may be required, and known ones let go of that.
};

// `current` with what `wanted` has more, matched by name; the ids in `wanted` are ignored. New
// fields are optional, go last and are numbered after both `last_column_id` and all ids in
// `current`. A type is promoted where `wanted` has a promotion of it. Any other difference leaves
// it as it is.
Schema MergeByName(Schema current, const Schema& wanted, FieldId last_column_id,
                   InnerFields inner = InnerFields::kOptional);

// The table's schema with what files written with `written` need: their new fields, under the ids
// that they have, their promotions and the nulls in their structs. A kConflict if such files would
// be misread, because the table has since given an id or a name to something else, or requires what
// they may lack.
Result<Schema> MergeById(const TableMetadata& table, const Schema& written);

// A name mapping, in JSON, with the fields of `schema` that it lacks.
Result<std::string> ExtendNameMapping(std::string_view mapping, const Schema& schema);

}  // namespace frazil::iceberg

// The columns that a decoder fills: those of the table, and those that the input has shown so far.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/format_options.h"
#include "iceberg/schema.h"

namespace frazil {

// Holds, as a JSON object keyed by path, the values of a row that are in no other column.
inline constexpr std::string_view kRescuedColumn = "_rescued";

enum class Standing : uint8_t {
  kProvisional,  // Inferred and not yet committed: it takes whatever type its values need.
  kCommitted,    // It widens only as Iceberg allows.
  kFixed,        // The user gave its type.
  kRefused,      // No table can have a column of this name, so all its values are rescued.
};

// What came of dates, such as 01/02/2024, that could be read either way.
enum class DateDoubt : uint8_t {
  kNone,
  kInString,  // Open, for a format that can keep them as the text that they are.
  kInCell,    // Open, for a format in which everything is text.
  kRescued,   // Nothing settled it, and the user has been told.
};

struct Column {
  std::string name;
  iceberg::Type type;  // Without its fields. A provisional `unknown` has had nothing but nulls.
  Standing standing = Standing::kProvisional;
  bool required = false;
  bool is_key = false;  // Or a struct with a part of the key in it.
  iceberg::Literal write_default;
  std::vector<Column> children;  // As in iceberg::Type::fields.

  // A provisional container that has had no values, only [], {} and null; or a provisional string
  // that has had only words for null, such as NA.
  bool is_empty = false;
  bool was_written = false;  // Rows of the open batch were decoded with it as it is.
  std::optional<DateOrder> date_order;
  DateDoubt date_doubt = DateDoubt::kNone;

  bool operator==(const Column&) const = default;
};

// A top-level field that an input gives once for all its records. A record's own value wins.
struct SharedField {
  std::string name;
  std::optional<std::string> cell;  // As in ColumnBuilder::Cell; nothing for null.

  bool operator==(const SharedField&) const = default;
};

// Never changed once a decoder has it.
struct Layout {
  Column root{.type = {.kind = iceberg::TypeKind::kStruct}, .standing = Standing::kFixed};
  std::vector<std::string> key;  // Dotted names. Empty unless the sink upserts.
  bool takes_changes = false;    // It has the columns of changes.h, and the sink applies them.
  bool is_probe = false;         // Only these columns matter: other fields are passed over.
  bool wants_traces = false;     // Fill in Decoded::traces.
  bool is_full = false;          // It takes no more columns.
  std::optional<DateOrder> date_order;  // The user's, for every column.
  int format_version = 2;               // The table's, which says what types a new column may have.
  std::vector<SharedField> shared_fields;
  // Columns of the table that no record has needed, and so cost nothing. A surprise brings one in.
  std::shared_ptr<const std::vector<Column>> dormant;

  bool operator==(const Layout&) const = default;
};

// Whether the column is, or is to be, in the table. One that has no type yet is not.
bool IsStored(const Column& column);

Column ToColumn(const iceberg::Field& field, Standing standing);

// The one of this name, else of this name in another letter case; or null.
const Column* FindColumn(std::span<const Column> columns, std::string_view name);

// Makes room in `column` for the values of `described`, which is how a schema gives it: adds the
// fields that it lacks, and lets go of those that are no longer required. Says whether it changed.
bool Accommodate(Column& column, const iceberg::Field& described);

// The stored columns, in order and not numbered.
iceberg::Schema ToSchema(const Layout& layout);

// Appends one name to a path such as `items[2].price`, in quotes if it could be misread.
void AppendToPath(std::string_view name, std::string& path);

}  // namespace frazil

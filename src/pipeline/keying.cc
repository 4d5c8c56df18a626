#include "pipeline/keying.h"

#include <algorithm>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/type.h>

#include "formats/changes.h"
#include "table/upsert/keys.h"

namespace frazil {
namespace {

using Names = std::vector<std::string>;

std::string Listed(const Names& names) { return "(" + JoinWith(names, ", ") + ")"; }

bool Includes(const Names& all, const Names& some) {
  return std::ranges::all_of(some, [&](const std::string& name) {
    return std::ranges::any_of(
        all, [&](const std::string& other) { return EqualsIgnoringCase(name, other); });
  });
}

Status CheckUnique(const Names& key, const std::optional<Names>& upstream) {
  const bool has_one = upstream && !upstream->empty();
  // A wider key would be unique too, but a delete would not bring all of it.
  if (has_one && Includes(key, *upstream) && Includes(*upstream, key)) return Status::OK();
  return Error(ErrorKind::kUsage, "the key ", Listed(key),
               " is not known to be unique in the source, ",
               has_one ? "whose unique key is " + Listed(*upstream) + ". Use that, or add"
                       : "which has no unique key. Add",
               " NOT ENFORCED to let the last record of a key win");
}

ChangeKind ChangeKindOf(std::string_view code) {
  if (code.starts_with(operation::kDelete)) return ChangeKind::kDelete;
  if (code.starts_with(operation::kTruncate)) return ChangeKind::kTruncate;
  return code.starts_with(operation::kMovedFrom) ? ChangeKind::kMovedFrom : ChangeKind::kPut;
}

const arrow::ArrayData& ColumnNamed(const arrow::ArrayData& rows, std::string_view name) {
  return *rows.child_data[static_cast<const arrow::StructType&>(*rows.type)
                              .GetFieldIndex(std::string(name))];
}

}  // namespace

DeleteMode DeleteModeNamed(std::string_view name) {
  if (name == "none") return DeleteMode::kCopyOnWrite;
  return name == "equality" ? DeleteMode::kEquality : DeleteMode::kPosition;
}

Result<Names> ChooseKey(const UpsertOptions& options, const iceberg::TableMetadata* table,
                        const std::optional<Names>& upstream) {
  Names declared;
  if (table != nullptr) {
    for (const iceberg::FieldId id : table->schema().identifier_fields)
      declared.push_back(iceberg::DottedName(iceberg::PathTo(table->schema(), id)));
  }
  const bool has_upstream = upstream && !upstream->empty();
  const Names& key = !options.key.empty() ? options.key : has_upstream ? *upstream : declared;
  if (key.empty()) {
    if (upstream) return key;
    if (!options.fallback_key.empty()) return options.fallback_key;
    return Error(ErrorKind::kUsage,
                 "nothing in the input says which columns are its key. Name them with --key");
  }
  if (!declared.empty() && (!Includes(key, declared) || !Includes(declared, key))) {
    return Error(ErrorKind::kUsage, "the table's key is ", Listed(declared), ", not ", Listed(key),
                 ". Use that key, or a new table");
  }
  // Heartbeats show no key, nor do the last changes of a table that has been dropped. The table's
  // was checked when it was made.
  if (options.is_enforced && !options.key.empty() && (has_upstream || declared.empty()))
    ARROW_RETURN_NOT_OK(CheckUnique(key, upstream));
  return key;
}

void AdaptColumns(const UpsertOptions& options, const Layout& layout, iceberg::Schema& columns) {
  if (layout.key.empty()) return;
  std::erase_if(columns.fields, [&](const iceberg::Field& field) {
    return layout.takes_changes &&
           (field.name == kOperationColumn || field.name == kLogPositionColumn ||
            field.name == kUnchangedColumn);
  });
  if (options.has_soft_deletes &&
      iceberg::FindField(columns.fields, kDeletedFlagColumn) == nullptr) {
    columns.fields.push_back(
        {.name = std::string(kDeletedFlagColumn), .type = {iceberg::TypeKind::kBoolean}});
  }
}

Result<ChangeRules> RulesFor(const UpsertOptions& options, const Names& key,
                             const iceberg::Schema& schema) {
  const auto find = [&](const std::string& name,
                        std::string_view role) -> Result<iceberg::FieldId> {
    const auto path = iceberg::PathTo(schema, name);
    if (!path.empty()) return path.back()->id;
    return Error(ErrorKind::kUsage, "no record has a value for ", role, " ", Quoted(name),
                 ". Check the name, or declare the column with its type");
  };
  ChangeRules rules{.deletes = options.deletes.value_or(DeleteMode::kPosition)};
  for (const std::string& name : key) {
    ARROW_ASSIGN_OR_RAISE(const iceberg::FieldId id, find(name, "the key"));
    if (std::ranges::contains(rules.key.columns, id))
      return Error(ErrorKind::kUsage, "the key names ", Quoted(name), " twice");
    rules.key.columns.push_back(id);
  }
  if (options.version_column) {
    ARROW_ASSIGN_OR_RAISE(rules.key.version, find(*options.version_column, "the version column"));
  }
  ARROW_RETURN_NOT_OK(CheckKey(schema, rules.key));
  if (!options.has_soft_deletes) return rules;
  const iceberg::Field* flag = iceberg::FindField(schema.fields, kDeletedFlagColumn);
  if (flag == nullptr || flag->type.kind != iceberg::TypeKind::kBoolean) {
    return Error(ErrorKind::kUsage, "soft deletes need the column ", kDeletedFlagColumn,
                 " to be boolean");
  }
  rules.deleted_flag = flag->id;
  return rules;
}

Changes ChangesOf(const Decoded& decoded, const Layout& layout, const iceberg::Schema& schema,
                  BatchPtr rows) {
  Changes changes{.rows = std::move(rows)};
  if (!layout.takes_changes) return changes;
  const arrow::ArrayData& operations = ColumnNamed(*decoded.rows, kOperationColumn);
  const arrow::ArrayData& unchanged = ColumnNamed(*decoded.rows, kUnchangedColumn);
  const auto* ends = unchanged.GetValues<int32_t>(1);
  for (int64_t row = 0; row < decoded.rows->length; ++row) {
    changes.kinds.push_back(ChangeKindOf(ValueBytes(operations, row)));
    for (int32_t i = ends[row]; i < ends[row + 1]; ++i) {
      const iceberg::Field* field =
          iceberg::FindField(schema.fields, ValueBytes(*unchanged.child_data[0], i));
      if (field != nullptr) changes.unchanged[row].push_back(field->id);
    }
  }
  return changes;
}

}  // namespace frazil

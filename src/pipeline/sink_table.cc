#include "pipeline/sink_table.h"

#include <algorithm>
#include <string>
#include <utility>

#include "iceberg/evolution.h"
#include "pipeline/progress.h"
#include "pipeline/router.h"
#include "table/alter.h"
#include "table/maintain/policy.h"
#include "table/upsert/keys.h"
#include "table/write/write_options.h"

namespace frazil {
namespace {

Status Disagreement(std::string_view what, const std::string& has, std::string_view flag) {
  return Error(
      ErrorKind::kUsage, "the table exists and is ",
      has.empty() ? Concat("not ", what) : Concat(what, " by ", has), ", and ", flag,
      " asks for something else. Leave the flag out, or change the table with ALTER TABLE.");
}

Status CheckColumnVersions(const SinkOptions& options, int format_version) {
  for (const iceberg::Field& field : options.fixed_columns) {
    if (iceberg::MinimumFormatVersion(field.type) <= format_version) continue;
    return Error(ErrorKind::kUsage, "column ", Quoted(field.name), " is ", ToString(field.type),
                 ", which a table of format version ", format_version,
                 " cannot have. Create the table with --format-version 3, or in SQL with the "
                 "property 'format-version' = '3'.");
  }
  return Status::OK();
}

// What a table has had once, somebody has changed on purpose, and the sink follows that.
bool HasEverHad(std::span<const iceberg::Term> terms, const auto& layouts,
                const iceberg::TableMetadata& table) {
  return std::ranges::any_of(layouts, [&](const auto& layout) {
    return std::ranges::any_of(table.schemas, [&](const iceberg::Schema& schema) {
      return Matches(terms, layout, schema);
    });
  });
}

Status CheckAgreement(const SinkOptions& options, const iceberg::TableMetadata& table) {
  const iceberg::Schema& schema = table.schema();
  if (options.partition_by && !HasEverHad(*options.partition_by, table.specs, table)) {
    return Disagreement("partitioned", ToString(table.spec(), schema), "--partition-by");
  }
  if (options.sort_by && !HasEverHad(*options.sort_by, table.sort_orders, table)) {
    return Disagreement("sorted", ToString(table.sort_order(), schema), "--sort-by");
  }
  const int version = options.format_version.value_or(table.format_version);
  const bool is_own =
      table.properties.contains(ProgressPropertyKey(ProgressNameOf(options), options.branch));
  if (version > table.format_version || (version < table.format_version && !is_own)) {
    return Error(ErrorKind::kUsage, "the table exists and has format version ",
                 table.format_version, ", not ", version,
                 ". Leave --format-version out, or load into a new table.");
  }
  return CheckColumnVersions(options, table.format_version);
}

bool AreAlike(const iceberg::Type& a, const iceberg::Type& b) {
  return a.is_nested() ? a.kind == b.kind : a == b;
}

void DropAltered(std::vector<iceberg::Field>& declared, const std::string& prefix,
                 const iceberg::TableMetadata& table) {
  std::erase_if(declared, [&](const iceberg::Field& field) {
    const auto has_it = [&](const iceberg::Schema& schema) {
      const auto path = iceberg::PathTo(schema, prefix + field.name);
      return !path.empty() && AreAlike(path.back()->type, field.type);
    };
    return !iceberg::PathTo(table.schema(), prefix + field.name).empty() &&
           !has_it(table.schema()) && std::ranges::any_of(table.schemas, has_it);
  });
  for (iceberg::Field& field : declared) {
    DropAltered(field.type.fields, prefix + field.name + '.', table);
  }
}

}  // namespace

CommitterOptions CommitterOptionsOf(const SinkOptions& options, std::string source) {
  return {.table = ProgressHolderOf(options.table),
          .dead_letters = DeadLetterTableName(HomeOf(options.table)),
          .routes = IsRouted(options.table),
          .branch = options.branch,
          .sink = ProgressNameOf(options),
          .source = std::move(source),
          .replace = options.replace,
          .read_only = !options.commits(),
          .index_bytes = KeyIndexMemory(options)};
}

Result<iceberg::TableDefinition> DefineTable(const SinkOptions& options, iceberg::Schema columns) {
  const int format_version = options.format_version.value_or(iceberg::kDefaultFormatVersion);
  ARROW_RETURN_NOT_OK(CheckColumnVersions(options, format_version));
  ARROW_RETURN_NOT_OK(WriteOptions::From(options.properties, /*table_location=*/""));
  ARROW_RETURN_NOT_OK(UpkeepPolicy::From(options.properties));
  for (iceberg::Field& field : columns.fields) {
    field.required = field.required || std::ranges::contains(options.primary_key, field.name);
  }
  iceberg::TableDefinition table{
      .schema = iceberg::WithFreshIds(std::move(columns)),
      .properties = WithUpkeepDefaults(options.properties, options.keeps_tables)};
  table.properties.insert_range(options.conventions.properties);
  table.properties["format-version"] = std::to_string(format_version);
  for (const std::string& name : options.primary_key) {
    const iceberg::Field* field = iceberg::FindField(table.schema.fields, name);
    if (field == nullptr)
      return Error(ErrorKind::kUsage, "the key ", Quoted(name), " is no column");
    table.schema.identifier_fields.push_back(field->id);
  }
  if (!options.primary_key.empty()) {
    ARROW_RETURN_NOT_OK(CheckKey(table.schema, {table.schema.identifier_fields}));
  }
  const auto terms = options.partition_by.value_or(options.conventions.partition_by);
  ARROW_ASSIGN_OR_RAISE(table.spec, BindPartitionSpec(terms, table.schema));
  if (options.sort_by) {
    ARROW_ASSIGN_OR_RAISE(table.sort_order, BindSortOrder(*options.sort_by, table.schema));
  }
  return table;
}

Result<bool> ReconcileTable(const SinkOptions& options, Catalog& catalog, Clock& clock,
                            Table table) {
  ARROW_RETURN_NOT_OK(CheckAgreement(options, *table.metadata));
  if (!options.commits()) return false;
  const std::string before = table.metadata_location;
  ARROW_RETURN_NOT_OK(Commit(catalog, clock, table, [&](Draft& draft) {
    return SetTableProperties(draft, options.properties);
  }));
  return table.metadata_location != before;
}

std::vector<iceberg::Field> FixedColumns(const SinkOptions& options,
                                         const iceberg::TableMetadata& table) {
  std::vector<iceberg::Field> columns = options.fixed_columns;
  DropAltered(columns, "", table);
  return columns;
}

}  // namespace frazil

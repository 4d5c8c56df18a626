#include "pipeline/side_table.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "iceberg/evolution.h"
#include "table/commit.h"
#include "table/maintain/policy.h"

namespace frazil {

Result<Table> LoadOrCreateSideTable(Catalog& catalog, Clock& clock, const TableName& name,
                                    const iceberg::Schema& columns) {
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog.Load(name));
  if (table) return *std::move(table);

  Result<Table> staged = catalog.StageCreate(
      name, {.schema = iceberg::WithFreshIds(columns), .properties = WithUpkeepDefaults({})});
  const Status created = staged.ok()
                             ? Commit(catalog, clock, *staged, [](Draft&) { return Status::OK(); })
                             : staged.status();
  if (created.ok()) return staged;
  if (KindOf(created) != ErrorKind::kConflict) return created;
  ARROW_ASSIGN_OR_RAISE(table, catalog.Load(name));
  if (!table) return created;
  return *std::move(table);
}

Result<WriteTarget> SideTableTarget(const Table& table, const iceberg::Schema& columns) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  WriteTarget target{.table_location = metadata.location,
                     .properties = metadata.properties,
                     .schema = {.id = metadata.current_schema}};
  for (const iceberg::Field& column : columns.fields) {
    const iceberg::Field* field = iceberg::FindField(metadata.schema().fields, column.name);
    if (field == nullptr || field->type != column.type) {
      return Error(ErrorKind::kFatal, "it has no ", iceberg::ToString(column.type), " column ",
                   Quoted(column.name), ". Add that column, or give the table another name");
    }
    target.schema.fields.push_back(*field);
  }
  const auto unpartitioned = std::ranges::find_if(
      metadata.specs, [](const iceberg::PartitionSpec& spec) { return spec.fields.empty(); });
  if (unpartitioned == metadata.specs.end()) {
    return Error(ErrorKind::kFatal,
                 "it was created with partitions. Remove them, or give the table another name");
  }
  target.spec = *unpartitioned;
  return target;
}

NewData DataFor(const WriteTarget& target, std::vector<iceberg::DataFile> files) {
  return {.schema = target.schema,
          .spec = target.spec,
          .sort_order = target.sort_order,
          .files = std::move(files)};
}

Status SideTableFailure(const Status& status, const TableName& name) {
  if (status.ok()) return status;
  // A receipt tells the next attempt what became of one that is in doubt.
  const bool is_retryable =
      KindOf(status) == ErrorKind::kRetryable || KindOf(status) == ErrorKind::kCommitUnknown;
  const std::string table = "table " + ToString(name);
  return Error(is_retryable ? ErrorKind::kRetryable : ErrorKind::kFatal,
               status.message().contains(table) ? "" : table + ": ", status.message());
}

}  // namespace frazil

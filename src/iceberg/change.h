// A change to a table: updates, and what must hold for them to apply. These are the REST catalog's,
// so a REST server applies a change just as Apply does for the other catalogs.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/properties.h"
#include "iceberg/metadata.h"

namespace frazil::iceberg {

// clang-format off
struct AssignUuid { std::string uuid; };
struct UpgradeFormatVersion { int version = 0; };
struct SetLocation { std::string location; };
struct SetProperties { Properties properties; };
struct RemoveProperties { std::vector<std::string> keys; };
// The table numbers an added schema, spec or order, and reuses an equal one. In the three updates
// that choose among them, no id means the one that this change added last.
struct AddSchema { Schema schema; FieldId last_column_id{}; };
struct SetCurrentSchema { std::optional<SchemaId> id; };
struct AddSpec { PartitionSpec spec; };
struct SetDefaultSpec { std::optional<SpecId> id; };
struct AddSortOrder { SortOrder order; };
struct SetDefaultSortOrder { std::optional<SortOrderId> id; };
struct AddSnapshot { Snapshot snapshot; };
struct SetRef { std::string name; SnapshotRef ref; };  // Replaces the ref's retention too.
struct RemoveRef { std::string name; };
struct RemoveSnapshots { std::vector<SnapshotId> ids; };  // With their statistics. No ref has one.
// Only other engines ask for these three.
struct RemoveSchemas { std::vector<SchemaId> ids; };
struct RemoveSpecs { std::vector<SpecId> ids; };
struct SetStatistics { bool of_partitions = false; SnapshotId snapshot{}; std::string json; };  // Empty: none.

struct AssertCreate {};  // The table does not exist.
struct AssertUuid { std::string uuid; };
struct AssertRef { std::string name; std::optional<SnapshotId> snapshot; };  // None: no such ref.
struct AssertLastColumnId { FieldId id{}; };
struct AssertCurrentSchema { SchemaId id{}; };
struct AssertLastPartitionId { FieldId id{}; };
struct AssertDefaultSpec { SpecId id{}; };
struct AssertDefaultSortOrder { SortOrderId id{}; };
// clang-format on

using Update = std::variant<AssignUuid, UpgradeFormatVersion, SetLocation, SetProperties,
                            RemoveProperties, AddSchema, SetCurrentSchema, AddSpec, SetDefaultSpec,
                            AddSortOrder, SetDefaultSortOrder, AddSnapshot, SetRef, RemoveRef,
                            RemoveSnapshots, RemoveSchemas, RemoveSpecs, SetStatistics>;

using Requirement =
    std::variant<AssertCreate, AssertUuid, AssertRef, AssertLastColumnId, AssertCurrentSchema,
                 AssertLastPartitionId, AssertDefaultSpec, AssertDefaultSortOrder>;

struct TableChange {
  std::vector<Update> updates;
  std::vector<Requirement> requirements;

  bool creates_table() const;
};

// The change that creates `staged`, a table without snapshots.
TableChange Creation(const TableMetadata& staged);

// `updates` with the requirements that keep them from applying to anything but `base`.
TableChange ChangeTo(const TableMetadata& base, std::vector<Update> updates);

// Applies the updates of one change in turn. After a failure, discard it.
class Updater {
 public:
  Updater(TableMetadata base, Timestamp now);

  Status Apply(const Update& update);

  const TableMetadata& metadata() const { return table_; }
  TableMetadata Finish() && { return std::move(table_); }

 private:
  Status Do(const AssignUuid& update);
  Status Do(const UpgradeFormatVersion& update);
  Status Do(const SetLocation& update);
  Status Do(const SetProperties& update);
  Status Do(const RemoveProperties& update);
  Status Do(const AddSchema& update);
  Status Do(const SetCurrentSchema& update);
  Status Do(const AddSpec& update);
  Status Do(const SetDefaultSpec& update);
  Status Do(const AddSortOrder& update);
  Status Do(const SetDefaultSortOrder& update);
  Status Do(const AddSnapshot& update);
  Status Do(const SetRef& update);
  Status Do(const RemoveRef& update);
  Status Do(const RemoveSnapshots& update);
  Status Do(const RemoveSchemas& update);
  Status Do(const RemoveSpecs& update);
  Status Do(const SetStatistics& update);

  TableMetadata table_;
  std::optional<SchemaId> added_schema_;
  std::optional<SpecId> added_spec_;
  std::optional<SortOrderId> added_order_;
  std::optional<SnapshotId> added_snapshot_;
};

// The table after `change`; `base` is null where there is no table yet. A requirement that fails,
// or a snapshot whose sequence number or row ids are taken, is a kConflict. The metadata log is
// left to NextMetadataFile in metadata_file.h.
Result<TableMetadata> Apply(const TableMetadata* base, const TableChange& change, Timestamp now);

}  // namespace frazil::iceberg

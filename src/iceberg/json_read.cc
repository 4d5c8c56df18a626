#include <algorithm>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "iceberg/evolution.h"
#include "iceberg/json.h"
#include "iceberg/transform.h"
#include "iceberg/values.h"

namespace frazil::iceberg {
namespace {

using Json = nlohmann::json;

// Thrown and caught within this file alone. On its way up it gathers the path to the fault.
class Malformed : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

void Expect(bool holds, const char* what) {
  if (!holds) throw Malformed(Concat("expected ", what));
}

template <typename T>
T OrThrow(Result<T> result) {
  if (!result.ok()) throw Malformed(result.status().message());
  return std::move(result).ValueUnsafe();
}

void Decode(const Json& json, bool& value) {
  Expect(json.is_boolean(), "true or false");
  value = json.get<bool>();
}

void Decode(const Json& json, std::string& value) {
  Expect(json.is_string(), "a string");
  value = json.get<std::string>();
}

void Decode(const Json& json, int64_t& value) {
  Expect(json.is_number_integer() &&
             (!json.is_number_unsigned() || std::in_range<int64_t>(json.get<uint64_t>())),
         "an integer of 64 bits");
  value = json.get<int64_t>();
}

void Decode(const Json& json, int32_t& value) {
  int64_t wide = 0;
  Decode(json, wide);
  Expect(std::in_range<int32_t>(wide), "an integer of 32 bits");
  value = static_cast<int32_t>(wide);
}

template <typename Id>
  requires std::is_enum_v<Id>
void Decode(const Json& json, Id& id) {
  std::underlying_type_t<Id> number = 0;
  Decode(json, number);
  id = Id{number};
}

void Decode(const Json& json, Timestamp& time) {
  int64_t millis = 0;
  Decode(json, millis);
  time = Timestamp(std::chrono::milliseconds(millis));
}

// Some writers give a property as a number or a boolean.
void Decode(const Json& json, Properties& properties) {
  Expect(json.is_object(), "an object");
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    if (value.is_null()) continue;
    properties[key] = value.is_string() ? value.get<std::string>() : DumpJson(value);
  }
}

void Decode(const Json& json, Type& type);
void Decode(const Json& json, Field& field);
void Decode(const Json& json, Schema& schema);
void Decode(const Json& json, PartitionField& field);
void Decode(const Json& json, PartitionSpec& spec);
void Decode(const Json& json, SortField& field);
void Decode(const Json& json, SortOrder& order);
void Decode(const Json& json, Snapshot& snapshot);
void Decode(const Json& json, SnapshotLogEntry& entry);
void Decode(const Json& json, MetadataLogEntry& entry);
void Decode(const Json& json, decltype(TableMetadata::refs)& refs);
void Decode(const Json& json, Update& update);
void Decode(const Json& json, Requirement& requirement);

template <typename T>
void Decode(const Json& json, std::vector<T>& values) {
  Expect(json.is_array(), "an array");
  for (const Json& element : json) Decode(element, values.emplace_back());
}

template <typename T>
void Decode(const Json& json, std::optional<T>& value) {
  Decode(json, value.emplace());
}

// Reads an object's members, and remembers which so that the rest can be kept.
class Members {
 public:
  explicit Members(const Json& json) : object_(json) { Expect(json.is_object(), "an object"); }

  // Null where the member is absent or null.
  const Json* Take(std::string_view key) {
    taken_.push_back(key);
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  // Leaves `value` as it is, and returns false, where there is no such member.
  template <typename T>
  bool Optional(std::string_view key, T& value) {
    const Json* member = Take(key);
    try {
      if (member != nullptr) Decode(*member, value);
    } catch (const Malformed& fault) {
      throw Malformed(Concat(key, ": ", fault.what()));
    }
    return member != nullptr;
  }

  template <typename T>
  void Required(std::string_view key, T& value) {
    if (!Optional(key, value)) throw Malformed(Concat(key, " is missing"));
  }

  template <typename T>
  T Get(std::string_view key) {
    T value{};
    Required(key, value);
    return value;
  }

  std::string Text(std::string_view key) { return Get<std::string>(key); }

  std::string Rest() const {
    Json rest;
    for (const auto& [key, value] : object_.get_ref<const Json::object_t&>()) {
      if (std::ranges::find(taken_, key) == taken_.end()) rest[key] = value;
    }
    return rest.is_null() ? "" : DumpJson(rest);
  }

 private:
  const Json& object_;
  std::vector<std::string_view> taken_;
};

// A list's element, or a map's key or value.
Field DecodePart(Members& members, const char* name, const char* id_key, const char* required_key) {
  Field field{.name = name, .required = true};
  members.Required(id_key, field.id);
  members.Required(name, field.type);
  if (required_key != nullptr) members.Required(required_key, field.required);
  return field;
}

void Decode(const Json& json, Type& type) {
  if (json.is_string()) {
    type = OrThrow(ParsePrimitiveType(json.get_ref<const std::string&>()));
    return;
  }
  Members members(json);
  const std::string kind = members.Text("type");
  if (kind == "struct") {
    type.kind = TypeKind::kStruct;
    members.Required("fields", type.fields);
  } else if (kind == "list") {
    type.kind = TypeKind::kList;
    type.fields.push_back(DecodePart(members, "element", "element-id", "element-required"));
  } else {
    Expect(kind == "map", "a struct, a list or a map");
    type.kind = TypeKind::kMap;
    type.fields.push_back(DecodePart(members, "key", "key-id", nullptr));
    type.fields.push_back(DecodePart(members, "value", "value-id", "value-required"));
  }
  type.other_json = members.Rest();
}

Literal DecodeDefault(Members& members, std::string_view key, const Field& field) {
  const Json* json = field.type.is_nested() ? nullptr : members.Take(key);
  if (json == nullptr) return {};
  return OrThrow(WithContext(FromJson(field.type, *json), key, " of ", Quoted(field.name)));
}

void Decode(const Json& json, Field& field) {
  Members members(json);
  members.Required("id", field.id);
  members.Required("name", field.name);
  members.Required("required", field.required);
  members.Required("type", field.type);
  members.Optional("doc", field.doc);
  field.initial_default = DecodeDefault(members, "initial-default", field);
  field.write_default = DecodeDefault(members, "write-default", field);
  field.other_json = members.Rest();
}

void Decode(const Json& json, Schema& schema) {
  Members members(json);
  members.Take("type");
  members.Optional("schema-id", schema.id);
  members.Required("fields", schema.fields);
  members.Optional("identifier-field-ids", schema.identifier_fields);
  schema.other_json = members.Rest();
}

// A transform of several columns has "source-ids" instead, which stays among the unknown members.
FieldId DecodeSource(Members& members, const Json& json) {
  FieldId source{};
  if (members.Optional("source-id", source)) return source;
  std::vector<FieldId> sources;
  Members(json).Required("source-ids", sources);
  Expect(!sources.empty(), "a source column");
  return sources.front();
}

void Decode(const Json& json, PartitionField& field) {
  Members members(json);
  field.source = DecodeSource(members, json);
  members.Optional("field-id", field.id);
  members.Required("name", field.name);
  field.transform = ParseTransform(members.Text("transform"));
  field.other_json = members.Rest();
}

// Version 1 may leave the ids out, and then they count from 1000.
void NumberByPosition(std::vector<PartitionField>& fields) {
  int32_t id = std::to_underlying(kNoPartitionField);
  for (PartitionField& field : fields) {
    ++id;
    if (field.id == FieldId{}) field.id = FieldId{id};
  }
}

void Decode(const Json& json, PartitionSpec& spec) {
  Members members(json);
  members.Optional("spec-id", spec.id);  // A request for a new table may have none.
  members.Required("fields", spec.fields);
  NumberByPosition(spec.fields);
  spec.other_json = members.Rest();
}

void Decode(const Json& json, SortField& field) {
  Members members(json);
  field.source = DecodeSource(members, json);
  field.transform = ParseTransform(members.Text("transform"));
  field.descending = EqualsIgnoringCase(members.Text("direction"), "desc");
  field.nulls_first = EqualsIgnoringCase(members.Text("null-order"), "nulls-first");
  field.other_json = members.Rest();
}

void Decode(const Json& json, SortOrder& order) {
  Members members(json);
  members.Optional("order-id", order.id);
  members.Required("fields", order.fields);
  order.other_json = members.Rest();
}

void Decode(const Json& json, Snapshot& snapshot) {
  Members members(json);
  members.Required("snapshot-id", snapshot.id);
  members.Optional("parent-snapshot-id", snapshot.parent);
  if (snapshot.parent == SnapshotId{-1}) snapshot.parent.reset();
  members.Optional("sequence-number", snapshot.sequence);
  members.Required("timestamp-ms", snapshot.time);
  if (!members.Optional("manifest-list", snapshot.manifest_list)) {
    members.Required("manifests", snapshot.manifests);
  }
  members.Optional("summary", snapshot.summary);
  members.Optional("schema-id", snapshot.schema);
  members.Optional("first-row-id", snapshot.first_row_id);
  members.Optional("added-rows", snapshot.added_rows);
  snapshot.other_json = members.Rest();
}

SnapshotRef DecodeRef(Members& members) {
  SnapshotRef ref;
  members.Required("snapshot-id", ref.snapshot);
  ref.is_tag = EqualsIgnoringCase(members.Text("type"), "tag");
  members.Optional("max-ref-age-ms", ref.max_ref_age_ms);
  members.Optional("max-snapshot-age-ms", ref.max_snapshot_age_ms);
  members.Optional("min-snapshots-to-keep", ref.min_snapshots_to_keep);
  ref.other_json = members.Rest();
  return ref;
}

void Decode(const Json& json, decltype(TableMetadata::refs)& refs) {
  Expect(json.is_object(), "an object");
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    Members members(value);
    refs[name] = DecodeRef(members);
  }
}

void Decode(const Json& json, SnapshotLogEntry& entry) {
  Members members(json);
  members.Required("timestamp-ms", entry.time);
  members.Required("snapshot-id", entry.snapshot);
  entry.other_json = members.Rest();
}

void Decode(const Json& json, MetadataLogEntry& entry) {
  Members members(json);
  members.Required("timestamp-ms", entry.time);
  members.Required("metadata-file", entry.location);
  entry.other_json = members.Rest();
}

// Version 1 may have one schema and one spec in place of the lists, and no sort order.
void DecodeLayout(Members& members, TableMetadata& table) {
  if (members.Optional("schemas", table.schemas)) {
    members.Required("current-schema-id", table.current_schema);
    members.Take("schema");
  } else {
    members.Required("schema", table.schemas.emplace_back());
    table.current_schema = table.schemas.back().id;
  }
  members.Required("last-column-id", table.last_column_id);
  for (const Schema& schema : table.schemas) {
    table.last_column_id = std::max(table.last_column_id, HighestFieldId(schema));
  }

  if (members.Optional("partition-specs", table.specs)) {
    members.Required("default-spec-id", table.default_spec);
    members.Take("partition-spec");
  } else {
    members.Required("partition-spec", table.specs.emplace_back().fields);
    NumberByPosition(table.specs.back().fields);
  }
  members.Optional("last-partition-id", table.last_partition_id);
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& field : spec.fields) {
      table.last_partition_id = std::max(table.last_partition_id, field.id);
    }
  }

  members.Optional("sort-orders", table.sort_orders);
  members.Optional("default-sort-order-id", table.default_sort_order);
  if (table.sort_orders.empty()) table.sort_orders.emplace_back();
}

void DecodeHistory(Members& members, TableMetadata& table) {
  members.Optional("snapshots", table.snapshots);
  members.Optional("snapshot-log", table.snapshot_log);
  members.Optional("metadata-log", table.metadata_log);
  members.Optional("last-sequence-number", table.last_sequence);
  for (const Snapshot& snapshot : table.snapshots) {
    table.last_sequence = std::max(table.last_sequence, snapshot.sequence);
  }
  if (table.format_version >= 3) members.Required("next-row-id", table.next_row_id);

  members.Optional("refs", table.refs);
  SnapshotId current{-1};
  members.Optional("current-snapshot-id", current);
  if (current != SnapshotId{-1}) {
    const auto main = table.refs.emplace(kMainBranch, SnapshotRef{.snapshot = current}).first;
    Expect(main->second.snapshot == current, "current-snapshot-id to be the head of main");
  }
}

void Decode(const Json& json, TableMetadata& table) {
  Members members(json);
  members.Required("format-version", table.format_version);
  if (table.format_version < 1 || table.format_version > kMaxFormatVersion) {
    throw Malformed(Concat("it has format version ", table.format_version,
                           ", and this release of Frazil knows 1 to ", kMaxFormatVersion,
                           ". Use a newer release"));
  }
  members.Optional("table-uuid", table.uuid);
  members.Required("location", table.location);
  members.Required("last-updated-ms", table.last_updated);
  members.Optional("properties", table.properties);
  DecodeLayout(members, table);
  DecodeHistory(members, table);
  table.other_json = members.Rest();
}

template <typename Id>
std::optional<Id> IdOrLastAdded(Members& members, std::string_view key) {
  const Id id = members.Get<Id>(key);
  return id == Id{-1} ? std::nullopt : std::optional(id);
}

// `action` is "set-" or "remove-", and then the name of the list.
SetStatistics DecodeStatistics(Members& members, const std::string& action) {
  const bool of_partitions = action.contains("partition");
  if (action.starts_with("remove")) return {of_partitions, members.Get<SnapshotId>("snapshot-id")};
  const Json* const file = members.Take(of_partitions ? "partition-statistics" : "statistics");
  Expect(file != nullptr, "a file of statistics");
  return {of_partitions, Members(*file).Get<SnapshotId>("snapshot-id"), DumpJson(*file)};
}

Update DecodeUpdate(Members& m) {
  const std::string action = m.Text("action");
  if (action == "assign-uuid") return AssignUuid{m.Text("uuid")};
  if (action == "upgrade-format-version") return UpgradeFormatVersion{m.Get<int>("format-version")};
  if (action == "set-location") return SetLocation{m.Text("location")};
  if (action == "set-properties") return SetProperties{m.Get<Properties>("updates")};
  if (action == "remove-properties") {
    return RemoveProperties{m.Get<std::vector<std::string>>("removals")};
  }
  if (action == "add-schema") {
    AddSchema update{m.Get<Schema>("schema")};
    m.Optional("last-column-id", update.last_column_id);
    return update;
  }
  if (action == "set-current-schema")
    return SetCurrentSchema{IdOrLastAdded<SchemaId>(m, "schema-id")};
  if (action == "remove-schemas") return RemoveSchemas{m.Get<std::vector<SchemaId>>("schema-ids")};
  if (action == "add-spec") return AddSpec{m.Get<PartitionSpec>("spec")};
  if (action == "set-default-spec") return SetDefaultSpec{IdOrLastAdded<SpecId>(m, "spec-id")};
  if (action == "remove-partition-specs")
    return RemoveSpecs{m.Get<std::vector<SpecId>>("spec-ids")};
  if (action == "add-sort-order") return AddSortOrder{m.Get<SortOrder>("sort-order")};
  if (action == "set-default-sort-order") {
    return SetDefaultSortOrder{IdOrLastAdded<SortOrderId>(m, "sort-order-id")};
  }
  if (action == "add-snapshot") return AddSnapshot{m.Get<Snapshot>("snapshot")};
  if (action == "remove-snapshots") {
    return RemoveSnapshots{m.Get<std::vector<SnapshotId>>("snapshot-ids")};
  }
  if (action == "set-snapshot-ref") return SetRef{m.Text("ref-name"), DecodeRef(m)};
  if (action == "remove-snapshot-ref") return RemoveRef{m.Text("ref-name")};
  for (const std::string list : {"statistics", "partition-statistics"}) {
    if (action == "set-" + list || action == "remove-" + list) return DecodeStatistics(m, action);
  }
  throw Malformed(Concat("Frazil does not know the action ", Quoted(action)));
}

Requirement DecodeRequirement(Members& m) {
  const std::string type = m.Text("type");
  if (type == "assert-create") return AssertCreate{};
  if (type == "assert-table-uuid") return AssertUuid{m.Text("uuid")};
  if (type == "assert-ref-snapshot-id") {
    AssertRef wanted{m.Text("ref")};
    m.Optional("snapshot-id", wanted.snapshot);
    return wanted;
  }
  if (type == "assert-last-assigned-field-id") {
    return AssertLastColumnId{m.Get<FieldId>("last-assigned-field-id")};
  }
  if (type == "assert-current-schema-id")
    return AssertCurrentSchema{m.Get<SchemaId>("current-schema-id")};
  if (type == "assert-last-assigned-partition-id") {
    return AssertLastPartitionId{m.Get<FieldId>("last-assigned-partition-id")};
  }
  if (type == "assert-default-spec-id") return AssertDefaultSpec{m.Get<SpecId>("default-spec-id")};
  if (type == "assert-default-sort-order-id") {
    return AssertDefaultSortOrder{m.Get<SortOrderId>("default-sort-order-id")};
  }
  throw Malformed(Concat("Frazil does not know the requirement ", Quoted(type)));
}

void Decode(const Json& json, Update& update) {
  Members members(json);
  update = DecodeUpdate(members);
}

void Decode(const Json& json, Requirement& requirement) {
  Members members(json);
  requirement = DecodeRequirement(members);
}

void Decode(const Json& json, TableChange& change) {
  Members members(json);
  members.Required("requirements", change.requirements);
  members.Required("updates", change.updates);
}

void Decode(const Json& json, TableDefinition& definition) {
  Members members(json);
  members.Required("schema", definition.schema);
  members.Optional("partition-spec", definition.spec);
  members.Optional("write-order", definition.sort_order);
  members.Optional("properties", definition.properties);
}

template <typename T>
Result<T> DecodeOrFail(const Json& json, std::string_view what) {
  try {
    T value;
    Decode(json, value);
    return value;
  } catch (const Malformed& fault) {
    return Error(ErrorKind::kFatal, "cannot read the ", what, ": ", fault.what());
  }
}

}  // namespace

Result<Schema> SchemaFromJson(const Json& json) { return DecodeOrFail<Schema>(json, "schema"); }

Result<TableChange> ChangeFromJson(const Json& json) {
  return DecodeOrFail<TableChange>(json, "commit");
}

Result<TableDefinition> DefinitionFromJson(const Json& json) {
  return DecodeOrFail<TableDefinition>(json, "table's definition");
}

Result<TableMetadata> MetadataFromJson(const Json& json) {
  ARROW_ASSIGN_OR_RAISE(auto metadata, DecodeOrFail<TableMetadata>(json, "table's metadata"));
  ARROW_RETURN_NOT_OK(CheckWhole(metadata));
  return metadata;
}

}  // namespace frazil::iceberg

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "iceberg/json.h"
#include "iceberg/transform.h"
#include "iceberg/values.h"

namespace frazil::iceberg {
namespace {

using Json = nlohmann::json;

// An object to fill, which starts with the members that Frazil does not know.
Json ObjectWith(const std::string& other_json) {
  return other_json.empty() ? Json::object() : ParseJson(other_json).ValueOr(Json::object());
}

template <typename T>
void SetIfPresent(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

int64_t Millis(Timestamp time) { return time.time_since_epoch().count(); }

Json Encode(const Field& field);
Json Encode(const PartitionField& field);
Json Encode(const SortField& field);
Json Encode(const Snapshot& snapshot);
Json Encode(const SnapshotLogEntry& entry);
Json Encode(const MetadataLogEntry& entry);
Json Encode(const Schema& schema) { return ToJson(schema); }
Json Encode(const PartitionSpec& spec) { return ToJson(spec); }
Json Encode(const SortOrder& order) { return ToJson(order); }

template <typename T>
Json EncodeAll(const std::vector<T>& values) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(Encode(value));
  return array;
}

Json Encode(const Type& type) {
  if (!type.is_nested()) return ToString(type);
  Json json = ObjectWith(type.other_json);
  if (type.kind == TypeKind::kStruct) {
    json["type"] = "struct";
    json["fields"] = EncodeAll(type.fields);
    return json;
  }
  const bool is_map = type.kind == TypeKind::kMap;
  json["type"] = is_map ? "map" : "list";
  if (is_map) {
    json["key-id"] = type.fields.front().id;
    json["key"] = Encode(type.fields.front().type);
  }
  const std::string name = is_map ? "value" : "element";
  json[name + "-id"] = type.fields.back().id;
  json[name] = Encode(type.fields.back().type);
  json[name + "-required"] = type.fields.back().required;
  return json;
}

Json Encode(const Field& field) {
  Json json = ObjectWith(field.other_json);
  json["id"] = field.id;
  json["name"] = field.name;
  json["required"] = field.required;
  json["type"] = Encode(field.type);
  if (!field.doc.empty()) json["doc"] = field.doc;
  if (!IsNull(field.initial_default)) {
    json["initial-default"] = ToJson(field.type, field.initial_default);
  }
  if (!IsNull(field.write_default)) json["write-default"] = ToJson(field.type, field.write_default);
  return json;
}

Json Encode(const PartitionField& field) {
  Json json = ObjectWith(field.other_json);
  if (!json.contains("source-ids")) json["source-id"] = field.source;
  json["field-id"] = field.id;
  json["name"] = field.name;
  json["transform"] = ToString(field.transform);
  return json;
}

Json Encode(const SortField& field) {
  Json json = ObjectWith(field.other_json);
  if (!json.contains("source-ids")) json["source-id"] = field.source;
  json["transform"] = ToString(field.transform);
  json["direction"] = field.descending ? "desc" : "asc";
  json["null-order"] = field.nulls_first ? "nulls-first" : "nulls-last";
  return json;
}

Json Encode(const Snapshot& snapshot) {
  Json json = ObjectWith(snapshot.other_json);
  json["snapshot-id"] = snapshot.id;
  SetIfPresent(json, "parent-snapshot-id", snapshot.parent);
  if (snapshot.sequence != SequenceNumber{0}) json["sequence-number"] = snapshot.sequence;
  json["timestamp-ms"] = Millis(snapshot.time);
  if (snapshot.manifest_list.empty()) {
    json["manifests"] = snapshot.manifests;
  } else {
    json["manifest-list"] = snapshot.manifest_list;
  }
  if (!snapshot.summary.empty()) json["summary"] = snapshot.summary;
  SetIfPresent(json, "schema-id", snapshot.schema);
  SetIfPresent(json, "first-row-id", snapshot.first_row_id);
  SetIfPresent(json, "added-rows", snapshot.added_rows);
  return json;
}

Json Encode(const SnapshotRef& ref) {
  Json json = ObjectWith(ref.other_json);
  json["snapshot-id"] = ref.snapshot;
  json["type"] = ref.is_tag ? "tag" : "branch";
  SetIfPresent(json, "max-ref-age-ms", ref.max_ref_age_ms);
  SetIfPresent(json, "max-snapshot-age-ms", ref.max_snapshot_age_ms);
  SetIfPresent(json, "min-snapshots-to-keep", ref.min_snapshots_to_keep);
  return json;
}

Json Encode(const SnapshotLogEntry& entry) {
  Json json = ObjectWith(entry.other_json);
  json["timestamp-ms"] = Millis(entry.time);
  json["snapshot-id"] = entry.snapshot;
  return json;
}

Json Encode(const MetadataLogEntry& entry) {
  Json json = ObjectWith(entry.other_json);
  json["timestamp-ms"] = Millis(entry.time);
  json["metadata-file"] = entry.location;
  return json;
}

Json Action(const char* action, const char* key, Json value) {
  Json json;
  json["action"] = action;
  json[key] = std::move(value);
  return json;
}

template <typename Id>
Json IdOrLastAdded(std::optional<Id> id) {
  return id.value_or(Id{-1});
}

Json Encode(const AssignUuid& update) { return Action("assign-uuid", "uuid", update.uuid); }
Json Encode(const UpgradeFormatVersion& update) {
  return Action("upgrade-format-version", "format-version", update.version);
}
Json Encode(const SetLocation& update) {
  return Action("set-location", "location", update.location);
}
Json Encode(const SetProperties& update) {
  return Action("set-properties", "updates", update.properties);
}
Json Encode(const RemoveProperties& update) {
  return Action("remove-properties", "removals", update.keys);
}
Json Encode(const AddSchema& update) {
  Json json = Action("add-schema", "schema", ToJson(update.schema));
  json["last-column-id"] = update.last_column_id;  // Deprecated, but older servers need it.
  return json;
}
Json Encode(const SetCurrentSchema& update) {
  return Action("set-current-schema", "schema-id", IdOrLastAdded(update.id));
}
Json Encode(const AddSpec& update) { return Action("add-spec", "spec", ToJson(update.spec)); }
Json Encode(const SetDefaultSpec& update) {
  return Action("set-default-spec", "spec-id", IdOrLastAdded(update.id));
}
Json Encode(const AddSortOrder& update) {
  return Action("add-sort-order", "sort-order", ToJson(update.order));
}
Json Encode(const SetDefaultSortOrder& update) {
  return Action("set-default-sort-order", "sort-order-id", IdOrLastAdded(update.id));
}
Json Encode(const AddSnapshot& update) {
  return Action("add-snapshot", "snapshot", Encode(update.snapshot));
}
Json Encode(const SetRef& update) {
  Json json = Encode(update.ref);
  json.update(Action("set-snapshot-ref", "ref-name", update.name));
  return json;
}
Json Encode(const RemoveRef& update) {
  return Action("remove-snapshot-ref", "ref-name", update.name);
}

Json Encode(const RemoveSnapshots& update) {
  return Action("remove-snapshots", "snapshot-ids", update.ids);
}
Json Encode(const RemoveSchemas& update) {
  return Action("remove-schemas", "schema-ids", update.ids);
}
Json Encode(const RemoveSpecs& update) {
  return Action("remove-partition-specs", "spec-ids", update.ids);
}
Json Encode(const SetStatistics& update) {
  const std::string what = update.of_partitions ? "partition-statistics" : "statistics";
  if (update.json.empty())
    return Action(("remove-" + what).c_str(), "snapshot-id", update.snapshot);
  return Action(("set-" + what).c_str(), what.c_str(), ObjectWith(update.json));
}

Json Assertion(const char* type, const char* key = nullptr, Json value = {}) {
  Json json;
  json["type"] = type;
  if (key != nullptr) json[key] = std::move(value);
  return json;
}

Json Encode(const AssertCreate& /*unused*/) { return Assertion("assert-create"); }
Json Encode(const AssertUuid& wanted) {
  return Assertion("assert-table-uuid", "uuid", wanted.uuid);
}
Json Encode(const AssertRef& wanted) {
  Json json = Assertion("assert-ref-snapshot-id", "ref", wanted.name);
  json["snapshot-id"] = wanted.snapshot ? Json(*wanted.snapshot) : Json();
  return json;
}
Json Encode(const AssertLastColumnId& wanted) {
  return Assertion("assert-last-assigned-field-id", "last-assigned-field-id", wanted.id);
}
Json Encode(const AssertCurrentSchema& wanted) {
  return Assertion("assert-current-schema-id", "current-schema-id", wanted.id);
}
Json Encode(const AssertLastPartitionId& wanted) {
  return Assertion("assert-last-assigned-partition-id", "last-assigned-partition-id", wanted.id);
}
Json Encode(const AssertDefaultSpec& wanted) {
  return Assertion("assert-default-spec-id", "default-spec-id", wanted.id);
}
Json Encode(const AssertDefaultSortOrder& wanted) {
  return Assertion("assert-default-sort-order-id", "default-sort-order-id", wanted.id);
}

template <typename Variant>
Json EncodeAlternatives(const std::vector<Variant>& values) {
  Json array = Json::array();
  for (const Variant& value : values) {
    array.push_back(std::visit([](const auto& one) { return Encode(one); }, value));
  }
  return array;
}

void EncodeSnapshots(const TableMetadata& metadata, Json& json) {
  json["snapshots"] = EncodeAll(metadata.snapshots);
  json["snapshot-log"] = EncodeAll(metadata.snapshot_log);
  json["refs"] = Json::object();
  for (const auto& [name, ref] : metadata.refs) json["refs"][name] = Encode(ref);
  // Some engines hang if this member is left out. Java writes -1 for none, and null from version 3.
  const Json none = metadata.format_version < 3 ? Json(-1) : Json();
  const Snapshot* head = metadata.Head();
  json["current-snapshot-id"] = head == nullptr ? none : Json(head->id);
}

}  // namespace

Json ToJson(const Schema& schema) {
  Json json = ObjectWith(schema.other_json);
  json["type"] = "struct";
  json["schema-id"] = schema.id;
  json["fields"] = EncodeAll(schema.fields);
  if (!schema.identifier_fields.empty()) json["identifier-field-ids"] = schema.identifier_fields;
  return json;
}

Json ToJson(const PartitionSpec& spec) {
  Json json = ObjectWith(spec.other_json);
  json["spec-id"] = spec.id;
  json["fields"] = EncodeAll(spec.fields);
  return json;
}

Json ToJson(const SortOrder& order) {
  Json json = ObjectWith(order.other_json);
  json["order-id"] = order.id;
  json["fields"] = EncodeAll(order.fields);
  return json;
}

Json ToJson(const TableMetadata& metadata) {
  Json json = ObjectWith(metadata.other_json);
  json["format-version"] = metadata.format_version;
  if (!metadata.uuid.empty()) json["table-uuid"] = metadata.uuid;
  json["location"] = metadata.location;
  json["last-updated-ms"] = Millis(metadata.last_updated);
  if (metadata.format_version == 1) {
    json["schema"] = ToJson(metadata.schema());
    json["partition-spec"] = EncodeAll(metadata.spec().fields);
  } else {
    json["last-sequence-number"] = metadata.last_sequence;
  }
  if (metadata.format_version >= 3) json["next-row-id"] = metadata.next_row_id;
  json["schemas"] = EncodeAll(metadata.schemas);
  json["current-schema-id"] = metadata.current_schema;
  json["last-column-id"] = metadata.last_column_id;
  json["partition-specs"] = EncodeAll(metadata.specs);
  json["default-spec-id"] = metadata.default_spec;
  json["last-partition-id"] = metadata.last_partition_id;
  json["sort-orders"] = EncodeAll(metadata.sort_orders);
  json["default-sort-order-id"] = metadata.default_sort_order;
  json["properties"] = metadata.properties;
  json["metadata-log"] = EncodeAll(metadata.metadata_log);
  EncodeSnapshots(metadata, json);
  return json;
}

Json ToJson(const TableChange& change) {
  Json json;
  json["requirements"] = EncodeAlternatives(change.requirements);
  json["updates"] = EncodeAlternatives(change.updates);
  return json;
}

}  // namespace frazil::iceberg

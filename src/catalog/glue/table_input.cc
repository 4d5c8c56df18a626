#include "catalog/glue/table_input.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json_members.h"

namespace frazil::glue {
namespace {

using iceberg::TypeKind;
using Json = nlohmann::json;

// Glue refuses the whole update if one text is past its limits.
constexpr size_t kMaxTextBytes = 255;
constexpr size_t kMaxTypeBytes = 131'072;

constexpr const char* kFieldId = "iceberg.field.id";

std::string OnOneLine(std::string text, size_t max_bytes) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return std::string(CutToBytes(text, max_bytes));
}

Json ObjectIn(const Json& object, std::string_view name) {
  const Json& member = MemberOf(object, name);
  return member.is_object() ? member : Json::object();
}

// By its id, so that a comment follows a renamed column. Athena writes no ids for old tables.
Json OldColumn(const Json& columns, const iceberg::Field& field, const std::string& id) {
  for (const Json& column : columns) {
    const std::string old_id = TextOf(MemberOf(column, "Parameters"), kFieldId);
    if (old_id.empty() ? EqualsIgnoringCase(TextOf(column, "Name"), field.name) : old_id == id) {
      return column;
    }
  }
  return {};
}

// The type as Hive writes it, such as "array<struct<a:bigint>>".
std::string HiveType(const iceberg::Type& type) {
  switch (type.kind) {
    case TypeKind::kLong:
      return "bigint";
    case TypeKind::kDecimal:
      return Concat("decimal(", type.precision, ",", type.scale, ")");
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      return "timestamp";
    case TypeKind::kTime:
    case TypeKind::kUuid:
      return "string";
    case TypeKind::kFixed:
    case TypeKind::kGeometry:
    case TypeKind::kGeography:
      return "binary";
    case TypeKind::kList:
      return Concat("array<", HiveType(type.fields[0].type), ">");
    case TypeKind::kMap:
      return Concat("map<", HiveType(type.fields[0].type), ",", HiveType(type.fields[1].type), ">");
    case TypeKind::kStruct: {
      std::string fields;
      for (const iceberg::Field& field : type.fields) {
        fields += Concat(fields.empty() ? "" : ",", field.name, ":", HiveType(field.type));
      }
      return Concat("struct<", fields, ">");
    }
    default:
      return ToString(type);
  }
}

Json ColumnOf(const iceberg::Field& field, const Json& old_columns) {
  const std::string id = std::to_string(std::to_underlying(field.id));
  const Json old = OldColumn(old_columns, field, id);
  Json parameters = ObjectIn(old, "Parameters");
  parameters[kFieldId] = id;
  parameters["iceberg.field.optional"] = field.required ? "false" : "true";
  parameters["iceberg.field.current"] = "true";
  const std::string type = HiveType(field.type);
  Json column{{"Name", OnOneLine(field.name.empty() ? "_" : field.name, kMaxTextBytes)},
              {"Type", type.size() > kMaxTypeBytes ? "string" : OnOneLine(type, kMaxTypeBytes)},
              {"Parameters", std::move(parameters)}};
  const std::string comment =
      field.doc.empty() ? TextOf(old, "Comment") : OnOneLine(field.doc, kMaxTextBytes);
  if (!comment.empty()) column["Comment"] = comment;
  return column;
}

}  // namespace

Json TableInput(const Table& table, const Json& entry) {
  Json parameters = ObjectIn(entry, "Parameters");
  if (const std::string previous = TextOf(parameters, "metadata_location");
      !previous.empty() && previous != table.metadata_location) {
    parameters["previous_metadata_location"] = previous;
  }
  parameters["table_type"] = "ICEBERG";
  parameters["metadata_location"] = table.metadata_location;

  Json storage = ObjectIn(entry, "StorageDescriptor");
  Json columns = Json::array();
  for (const iceberg::Field& field : table.metadata->schema().fields) {
    columns.push_back(ColumnOf(field, MemberOf(storage, "Columns")));
  }
  storage["Columns"] = std::move(columns);
  storage["Location"] = table.metadata->location;

  Json input{{"Name", table.name.name},
             {"TableType", "EXTERNAL_TABLE"},
             {"Parameters", std::move(parameters)},
             {"StorageDescriptor", std::move(storage)}};
  for (const char* name : {"Description", "Owner", "Retention", "LastAccessTime",
                           "LastAnalyzedTime", "PartitionKeys"}) {
    const Json& value = MemberOf(entry, name);
    if (!value.is_null() && value != "") input[name] = value;
  }
  return input;
}

}  // namespace frazil::glue

#include "iceberg/evolution.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace frazil::iceberg {
namespace {

FieldId TakeId(FieldId& last) { return last = FieldId{std::to_underlying(last) + 1}; }

void Number(std::span<Field> fields, FieldId& last) {
  for (Field& field : fields) field.id = TakeId(last);
  for (Field& field : fields) Number(field.type.fields, last);
}

FieldId Highest(std::span<const Field> fields) {
  FieldId highest{};
  for (const Field& field : fields) {
    highest = std::max({highest, field.id, Highest(field.type.fields)});
  }
  return highest;
}

std::optional<FieldId> Counterpart(FieldId id, std::span<const Field> from,
                                   std::span<const Field> to) {
  for (size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    if (from[i].id == id) return to[i].id;
    if (auto inner = Counterpart(id, from[i].type.fields, to[i].type.fields)) return inner;
  }
  return std::nullopt;
}

// A column of type `unknown` holds only nulls, so it may become any primitive type.
bool MayBecome(const Type& from, const Type& to) {
  return IsPromotion(from, to) ||
         (from.kind == TypeKind::kUnknown && to.kind != TypeKind::kUnknown && !to.is_nested());
}

// Only a map's key stays required, as the format demands.
void MakeOptional(Field& field) {
  field.required = false;
  for (Field& inner : field.type.fields) MakeOptional(inner);
  if (field.type.kind == TypeKind::kMap) field.type.fields.front().required = true;
}

void LetGo(std::span<Field> fields, std::span<const Field> wanted) {
  for (Field& field : fields) {
    const Field* want = FindField(wanted, field.name);
    field.required = field.required && (want == nullptr || want->required);
  }
}

void MergeFieldsByName(std::vector<Field>& fields, std::span<const Field> wanted, InnerFields inner,
                       FieldId& last) {
  // Wanted names that differ in case alone from each other are distinct fields.
  const size_t known = fields.size();
  for (const Field& want : wanted) {
    const Field* found = FindField(std::span(fields).first(known), want.name);
    if (found == nullptr) {
      Field& added = fields.emplace_back(want);
      added.required = false;
      if (inner == InnerFields::kOptional) MakeOptional(added);
      Number({&added, 1}, last);
      continue;
    }
    Type& type = fields[found - fields.data()].type;
    if (MayBecome(type, want.type)) {
      type = want.type;
    } else if (type.is_nested() && type.kind == want.type.kind) {
      MergeFieldsByName(type.fields, want.type.fields, inner, last);
      if (inner == InnerFields::kAsWanted && type.kind != TypeKind::kMap)
        LetGo(type.fields, want.type.fields);
    }
  }
}

FieldId Lowest(const Field& field) {
  FieldId lowest = field.id;
  for (const Field& inner : field.type.fields) lowest = std::min(lowest, Lowest(inner));
  return lowest;
}

Status Clash(const Field& field, std::string_view how) {
  return Error(ErrorKind::kConflict, "another writer has changed the schema: field ",
               Quoted(field.name), " ", how);
}

// Otherwise somebody has made the field required since the files were begun.
bool MayLetGo(const TableMetadata& table, FieldId id) {
  return PathTo(table.schema(), id).size() > 1 &&
         std::ranges::all_of(table.schemas, [&](const Schema& schema) {
           const auto path = PathTo(schema, id);
           return path.empty() || path.back()->required;
         });
}

Status MergeFieldsById(std::vector<Field>& fields, std::span<const Field> written,
                       const TableMetadata& table) {
  const size_t known = fields.size();
  for (const Field& field : fields) {
    if (field.required && std::ranges::find(written, field.id, &Field::id) == written.end()) {
      return Clash(field, "is new and required");
    }
  }
  for (const Field& ours : written) {
    const auto theirs = std::ranges::find(fields, ours.id, &Field::id);
    if (theirs == fields.end()) {
      if (Lowest(ours) <= table.last_column_id) return Clash(ours, "has lost its id");
      if (FindField(std::span(fields).first(known), ours.name) != nullptr) {
        return Clash(ours, "has another id");
      }
      fields.push_back(ours);
      continue;
    }
    if (theirs->name != ours.name) return Clash(ours, "has lost its id");
    if (theirs->required && !ours.required) {
      if (!MayLetGo(table, ours.id)) return Clash(ours, "is now required");
      theirs->required = false;
    }
    if (ours.type.is_nested() && ours.type.kind == theirs->type.kind) {
      ARROW_RETURN_NOT_OK(MergeFieldsById(theirs->type.fields, ours.type.fields, table));
    } else if (MayBecome(theirs->type, ours.type)) {
      theirs->type = ours.type;
    } else if (ours.type != theirs->type && !MayBecome(ours.type, theirs->type)) {
      return Clash(ours, "is now " + ToString(theirs->type));
    }
  }
  return Status::OK();
}

// A name may lead to one id only, so a new field takes its name from whichever had it before. So
// does one that comes back. One that is renamed takes its new name only if that is free.
void ExtendMapping(nlohmann::json& mapping, std::span<const Field> fields) {
  for (const Field& field : fields) {
    const nlohmann::json id = std::to_underlying(field.id);
    auto entry = std::find_if(mapping.begin(), mapping.end(), [&](const nlohmann::json& one) {
      return one.value("field-id", nlohmann::json()) == id;
    });
    if (entry == mapping.end()) {
      entry = mapping.insert(entry,
                             nlohmann::json{{"field-id", id}, {"names", nlohmann::json::array()}});
    }
    const auto has_name = [&](const nlohmann::json& one) {
      return std::ranges::contains(one.at("names"), nlohmann::json(field.name));
    };
    if (entry->at("names").empty() || std::none_of(mapping.begin(), mapping.end(), has_name)) {
      for (nlohmann::json& other : mapping) {
        std::erase(other.at("names").get_ref<nlohmann::json::array_t&>(), field.name);
      }
      entry->at("names").push_back(field.name);
    }
    if (!field.type.is_nested()) continue;
    nlohmann::json& inner = (*entry)["fields"];
    if (inner.is_null()) inner = nlohmann::json::array();
    ExtendMapping(inner, field.type.fields);
  }
}

}  // namespace

Schema WithFreshIds(Schema schema) {
  const Schema old = schema;
  FieldId last{};
  Number(schema.fields, last);
  for (FieldId& id : schema.identifier_fields) id = CounterpartOf(id, old, schema).value_or(id);
  return schema;
}

std::optional<FieldId> CounterpartOf(FieldId id, const Schema& from, const Schema& to) {
  return Counterpart(id, from.fields, to.fields);
}

FieldId HighestFieldId(const Schema& schema) { return Highest(schema.fields); }

Schema MergeByName(Schema current, const Schema& wanted, FieldId last_column_id,
                   InnerFields inner) {
  FieldId last = std::max(last_column_id, HighestFieldId(current));
  MergeFieldsByName(current.fields, wanted.fields, inner, last);
  return current;
}

Result<Schema> MergeById(const TableMetadata& table, const Schema& written) {
  Schema merged = table.schema();
  if (merged.fields == written.fields) return merged;
  ARROW_RETURN_NOT_OK(MergeFieldsById(merged.fields, written.fields, table));
  return merged;
}

Result<std::string> ExtendNameMapping(std::string_view mapping, const Schema& schema) {
  const auto malformed = [] {
    return Error(ErrorKind::kUsage, "table property ", kNameMappingProperty,
                 " is not a name mapping; correct it or remove it");
  };
  auto json = ParseJson(mapping);
  if (!json.ok() || !json->is_array()) return malformed();
  try {
    ExtendMapping(*json, schema.fields);
  } catch (const nlohmann::json::exception&) {
    return malformed();
  }
  return DumpJson(*json);
}

}  // namespace frazil::iceberg

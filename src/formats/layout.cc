#include "formats/layout.h"

#include <algorithm>

#include "base/find_by_name.h"
#include "base/text.h"

namespace frazil {
namespace {

using iceberg::TypeKind;

iceberg::Field ToField(const Column& column) {
  iceberg::Field field{.name = column.name, .type = column.type, .required = column.required};
  for (const Column& child : column.children) {
    if (IsStored(child)) field.type.fields.push_back(ToField(child));
  }
  return field;
}

}  // namespace

bool IsStored(const Column& column) {
  if (column.standing == Standing::kRefused) return false;
  if (column.standing != Standing::kProvisional) return true;
  if (column.type.kind == TypeKind::kStruct) return std::ranges::any_of(column.children, IsStored);
  return column.type.kind != TypeKind::kUnknown && std::ranges::all_of(column.children, IsStored);
}

Column ToColumn(const iceberg::Field& field, Standing standing) {
  Column column{.name = field.name,
                .type = field.type,
                .standing = standing,
                .required = field.required,
                .write_default = field.write_default};
  column.type.fields.clear();
  for (const iceberg::Field& child : field.type.fields) {
    column.children.push_back(ToColumn(child, standing));
  }
  return column;
}

const Column* FindColumn(std::span<const Column> columns, std::string_view name) {
  return FindByName(columns, name);
}

bool Accommodate(Column& column, const iceberg::Field& described) {
  if (column.type.kind != described.type.kind) return false;
  bool has_changed = false;
  for (Column& child : column.children) {
    const iceberg::Field* field = iceberg::FindField(described.type.fields, child.name);
    const bool lets_go = child.required && !child.is_key && (field == nullptr || !field->required);
    if (lets_go) child.required = false;
    has_changed |= (field != nullptr && Accommodate(child, *field)) || lets_go;
  }
  for (const iceberg::Field& field : described.type.fields) {
    if (FindColumn(column.children, field.name) != nullptr) continue;
    column.children.emplace_back(ToColumn(field, Standing::kFixed)).required = false;
    has_changed = true;
  }
  return has_changed;
}

iceberg::Schema ToSchema(const Layout& layout) {
  return {.fields = ToField(layout.root).type.fields};
}

void AppendToPath(std::string_view name, std::string& path) {
  if (!path.empty()) path += '.';
  if (name.empty() || name.find_first_of(".[\"") != std::string_view::npos) {
    AppendJsonString(name, path);
  } else {
    path += name;
  }
}

}  // namespace frazil

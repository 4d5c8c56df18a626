#include "catalog/listing.h"

#include <algorithm>
#include <optional>
#include <string>

#include "base/cause.h"

namespace frazil {

Result<std::vector<Namespace>> NamespacesBelow(Catalog& catalog, const Namespace& parent) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Namespace> children, catalog.ListNamespaces(parent));
  std::vector<Namespace> all;
  for (const Namespace& child : children) {
    // A catalog without nesting may give its top level for any parent.
    if (child.size() <= parent.size() || !std::equal(parent.begin(), parent.end(), child.begin())) {
      continue;
    }
    all.push_back(child);
    ARROW_ASSIGN_OR_RAISE(const std::vector<Namespace> below, NamespacesBelow(catalog, child));
    all.append_range(below);
  }
  return all;
}

Result<std::vector<TableName>> TablesBelow(Catalog& catalog, const Namespace& parent) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Namespace> namespaces, NamespacesBelow(catalog, parent));
  if (!parent.empty()) namespaces.insert(namespaces.begin(), parent);
  std::vector<TableName> all;
  for (const Namespace& levels : namespaces) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<TableName> tables, catalog.ListTables(levels));
    all.append_range(tables);
  }
  return all;
}

Status NoSuchTable(Catalog& catalog, const TableName& name) {
  std::vector<std::string> others;
  for (const TableName& other : catalog.ListTables(name.namespace_levels).ValueOr({})) {
    others.push_back(other.name);
  }
  const std::optional<std::string> near = Nearest(name.name, others);
  return Refuse(Cause::kNoTable, "there is no table ", ToString(name), ". ",
                near ? Concat("Did you mean ", NamespaceOf(name), ".", *near, "?")
                     : "SHOW TABLES lists those that there are");
}

}  // namespace frazil

// For commands whose operands are tables, and which take whole namespaces too.
#pragma once

#include <functional>
#include <string_view>

#include "catalog/catalog.h"
#include "cli/arguments.h"

namespace frazil::cli {

inline constexpr Flag kNamespaceFlag{"--namespace", "NAME", "All the tables in it, at any depth.",
                                     true};

Status CheckNamesTables(const Arguments& arguments);

// One table's failure does not keep the others from their turn. `work` names it: "the upkeep".
Status ForEachTable(const Arguments& arguments, Catalog& catalog, std::string_view work,
                    const std::function<Status(Table table)>& visit);

}  // namespace frazil::cli

// SHOW NAMESPACES and SHOW TABLES, and what SHOW VIEWS shares with them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "sql/statement.h"
#include "sql/tables.h"

namespace frazil::sql {

using TextTable = std::vector<std::vector<std::string>>;
using Lister = std::function<Result<TextTable>(Catalog& catalog, const Namespace& within)>;
// Reads "[IN | FROM [connection.]namespace]".
Result<Statement> ParseListing(Parser& parser, NameParts columns, Lister list);

Result<Statement> ParseShowNamespaces(Parser& parser);
Result<Statement> ParseShowTables(Parser& parser);

}  // namespace frazil::sql

// How statements name and find Iceberg tables.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "catalog/catalog.h"
#include "catalog/open.h"
#include "pipeline/table_watch.h"
#include "sql/access/registry.h"
#include "sql/statement.h"
#include "sql/table_link.h"
#include "table/maintain/workplace.h"

namespace frazil::sql {

using NameParts = std::vector<std::string>;

// Reads `a`, or `a.b.c`. Letter case stays as it was written, for TableFinder to try both ways.
Result<std::string> ParseSpeltName(Parser& parser);
Result<NameParts> ParseNameParts(Parser& parser);

NameParts InLowerCase(NameParts parts);

// Takes the name of a connection off the front of `parts`, if `least_left` of them remain.
std::shared_ptr<const Connection> TakeConnection(const Objects& objects, NameParts& parts,
                                                 size_t least_left);

class Environment;

// Where the table of a name is, or would be: `[connection.][namespace.]table`, or the script's own
// name for one.
TableLink LinkOf(const Objects& objects, NameParts name);
// The same for `[connection.]namespace`. The table's own name is left empty.
TableLink LinkOfNamespace(const Objects& objects, NameParts name);
// Reads such a name in lower case, unless it has quotes, and gives it to `object`.
Result<TableLink> ParseNewName(Parser& parser, Object& object);

CatalogOptions CatalogOf(const TableLink& link, const Environment& environment);
Result<std::shared_ptr<Catalog>> OpenCatalogOf(const TableLink& link, Environment& environment);

// For queries on any thread. It awaits the tables that the sinks and views among `objects` write.
TableAccess AccessOf(Environment& environment, const Objects& objects);

// For one statement: it loads each table once.
class TableFinder {
 public:
  explicit TableFinder(const Session& session);
  TableFinder(Environment& environment, Objects objects)
      : environment_(environment), objects_(std::move(objects)) {}

  // `name` is that of a table or a view, as it is or in lower case, and may end with a metadata
  // table. The table keeps its catalog alive.
  Result<query::NamedTable> Find(const NameParts& name);
  // The same for one who is not going to read it, and needs these privileges instead of SELECT.
  Result<query::NamedTable> FindFor(const NameParts& name, const std::set<Privilege>& privileges);
  // By a table or a view.
  Result<bool> IsTaken(const TableLink& link);

  // For a statement that changes the table. It lasts as long as this finder.
  Result<std::optional<Workplace>> WorkOn(const NameParts& name, bool may_be_missing = false,
                                          Privilege privilege = Privilege::kAlter);

  // Where a table of that name would be.
  Result<std::pair<std::shared_ptr<Catalog>, TableName>> Resolve(const NameParts& name);

 private:
  Result<std::optional<Table>> Load(const std::shared_ptr<Catalog>& catalog, const TableName& name);

  Result<std::optional<query::NamedTable>> FindView(const std::shared_ptr<Catalog>& catalog,
                                                    const TableName& name);

  Environment& environment_;
  const Objects objects_;
  std::function<Status()> checkpoint_;
  std::map<std::pair<std::shared_ptr<Catalog>, TableName>, std::optional<Table>> loaded_;
};

// Every table of the command line's catalog.
Result<std::vector<TableName>> ListAllTables(Session& session);

}  // namespace frazil::sql

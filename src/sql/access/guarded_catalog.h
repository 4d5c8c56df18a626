// A catalog as a role that is no administrator may use it. Statements, sinks and the REST catalog
// all reach tables through this.
#pragma once

#include <memory>
#include <string>

#include "catalog/catalog.h"
#include "sql/access/caller.h"

namespace frazil::sql {

// It lists and loads the tables on which the caller has any privilege, so whoever shows their rows
// still has to ask for SELECT. A commit needs the privileges for what it changes. A table that the
// caller can write reaches no file outside its own folders. `name` is as in Securable::catalog.
std::shared_ptr<Catalog> Guard(std::shared_ptr<Catalog> catalog, Caller caller, std::string name);

// What a guard stands before, or else `catalog` itself. For one who has made the checks.
Catalog& Unguarded(Catalog& catalog);

// OK if `catalog` has no guard.
Status RequireOnTable(Catalog& catalog, Privilege privilege, const Table& table);
Status RequireOnNamespace(Catalog& catalog, Privilege privilege, const Namespace& levels);

}  // namespace frazil::sql

// Makes the names in a query read relations: tables at any snapshot, metadata tables, views and
// table_changes(). docs/select.md states the rules.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "query/syntax.h"
#include "query/workspace.h"

namespace frazil::query {

struct NamedTable {
  Table table;
  std::string metadata_table;  // One of MetadataTableNames(), or empty for the table's rows.
  std::string view;            // A query to read in place of the table, if not empty.
  std::shared_ptr<const Relation> rows;  // Or these, if not null.
};

struct Names {
  // Takes the parts of a name as the query has them. It should give the same state of a table
  // every time, so that one query sees one.
  std::function<Result<NamedTable>(const std::vector<std::string>& name)> find;
  // Reads a query as users write it.
  std::function<Result<Syntax>(Connection& connection, const std::string& text)> parse;
};

struct Read {
  size_t relation = 0;
  Table table;
  const iceberg::Snapshot* snapshot = nullptr;
};

struct Reads {
  std::vector<Read> tables;  // One for each mention.
  std::string other;         // Something else that it reads, whose changes cannot be followed.
};

// `temporary` are names to leave as they are.
Result<Reads> Resolve(Workspace& workspace, const Names& names, Syntax& query,
                      const std::set<std::string>& temporary = {});

// The same from text to text.
Result<std::string> ResolveText(Workspace& workspace, const Names& names, const std::string& text,
                                const std::set<std::string>& temporary = {});

// Calls `visit` for each table that the query names, but for those of its WITH clauses.
Status ForEachNamedTable(Syntax& query,
                         const std::function<Status(Syntax& table, Syntax& select)>& visit,
                         std::set<std::string> scope = {});

// As in Postgres, `count(*)` is called "count", and a cast keeps its column's name.
void NameColumns(Syntax& query);

}  // namespace frazil::query

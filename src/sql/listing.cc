#include "sql/listing.h"

#include <utility>

#include "catalog/listing.h"
#include "sql/session.h"
#include "sql/view_store.h"

namespace frazil::sql {
namespace {

Result<TextTable> NamespaceRows(Catalog& catalog, const Namespace& parent) {
  ARROW_ASSIGN_OR_RAISE(const auto all, NamespacesBelow(catalog, parent));
  TextTable rows;
  for (const Namespace& levels : all) rows.push_back({frazil::ToString(levels)});
  return rows;
}

Result<TextTable> TableRows(Catalog& catalog, const Namespace& parent) {
  ARROW_ASSIGN_OR_RAISE(const auto tables, TablesBelow(catalog, parent));
  TextTable rows;
  for (const TableName& name : tables) {
    if (name.name != kViewStoreName) rows.push_back({NamespaceOf(name), name.name});
  }
  return rows;
}

}  // namespace

Result<Statement> ParseListing(Parser& parser, NameParts columns, Lister list) {
  NameParts within;
  if (parser.Accept("IN") || parser.Accept("FROM")) {
    ARROW_ASSIGN_OR_RAISE(within, ParseNameParts(parser));
  }
  return Statement{.execute = [within, columns = std::move(columns),
                               list = std::move(list)](Session& session) -> Result<Rows> {
    NameParts parent = within;
    const TableLink link{TakeConnection(session.objects, parent, 0)};
    ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, session.environment));
    ARROW_ASSIGN_OR_RAISE(TextTable rows, list(*catalog, parent));
    if (rows.empty() && InLowerCase(parent) != parent) {
      ARROW_ASSIGN_OR_RAISE(rows, list(*catalog, InLowerCase(parent)));
    }
    return TextRows(columns, rows);
  }};
}

Result<Statement> ParseShowNamespaces(Parser& parser) {
  return ParseListing(parser, {"namespace"}, NamespaceRows);
}

Result<Statement> ParseShowTables(Parser& parser) {
  return ParseListing(parser, {"namespace", "name"}, TableRows);
}

}  // namespace frazil::sql

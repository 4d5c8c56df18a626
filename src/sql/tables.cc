#include "sql/tables.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "catalog/listing.h"
#include "pipeline/router.h"
#include "query/confinement.h"
#include "query/metadata_tables.h"
#include "sql/access/guarded_catalog.h"
#include "sql/connection.h"
#include "sql/connections/iceberg_catalog.h"
#include "sql/inputs.h"
#include "sql/landing.h"
#include "sql/query_text.h"
#include "sql/session.h"
#include "sql/view_store.h"

namespace frazil::sql {
namespace {

TableName NameOf(NameParts parts) {
  std::string name = std::move(parts.back());
  parts.pop_back();
  if (parts.empty()) parts.emplace_back("public");
  return {std::move(parts), std::move(name)};
}

NameParts PartsOf(const TableName& name) {
  NameParts parts = name.namespace_levels;
  parts.push_back(name.name);
  return parts;
}

Result<query::Syntax> ParseConfined(query::Connection& connection, const std::string& text) {
  ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryOn(connection, text));
  ARROW_RETURN_NOT_OK(query::CheckConfined(query));
  return query;
}

std::optional<TableLink> FindLink(const Objects& objects, const NameParts& name) {
  if (const auto source = FindObject<SourceDefinition>(objects, name)) return source->table;
  const auto table = FindObject<TableDefinition>(objects, name);
  if (table && table->is_connector) return table->link;
  return std::nullopt;
}

}  // namespace

NameParts InLowerCase(NameParts parts) {
  for (std::string& part : parts) part = ToLower(part);
  return parts;
}

std::shared_ptr<const Connection> TakeConnection(const Objects& objects, NameParts& parts,
                                                 size_t least_left) {
  for (const auto& connection : objects.All<Connection>()) {
    if (parts.size() > least_left && EqualsIgnoringCase(connection->name, parts[0]) &&
        connection->to->name == IcebergCatalogKind().name) {
      parts.erase(parts.begin());
      return connection;
    }
  }
  return nullptr;
}

TableLink LinkOf(const Objects& objects, NameParts name) {
  if (auto link = FindLink(objects, name)) return *std::move(link);
  auto connection = TakeConnection(objects, name, 2);
  if (name.size() == 3 && name[0] == "materialize") name.erase(name.begin());
  return {std::move(connection), NameOf(std::move(name))};
}

TableLink LinkOfNamespace(const Objects& objects, NameParts name) {
  auto connection = TakeConnection(objects, name, 1);
  return {std::move(connection), {std::move(name)}};
}

Result<TableLink> ParseNewName(Parser& parser, Object& object) {
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const NameParts parts, parser.IdentifiersJoinedBy("."));
  object.place = parser.Since(start);
  object.name = ObjectName(parts);
  if (object.kind == ObjectKind::kView && parser.objects().Find(ObjectKind::kSource, object.name)) {
    return ErrorAt(object.place, "a source has this name. Choose another");
  }
  TableLink link = LinkOf(parser.objects(), parts);
  if (link.catalog) parser.NoteUse(link.catalog);
  ARROW_RETURN_NOT_OK(Locate(object.place, ValidateTableName(link.name)));
  if (IsRouted(link.name) || link.name.name == kViewStoreName) {
    return ErrorAt(object.place, "a table's name has no { or }, and is not ", kViewStoreName);
  }
  return link;
}

CatalogOptions CatalogOf(const TableLink& link, const Environment& environment) {
  return link.catalog ? CatalogOptionsOf(*link.catalog, environment) : environment.catalog;
}

Result<std::shared_ptr<Catalog>> OpenCatalogOf(const TableLink& link, Environment& environment) {
  return environment.OpenCatalog(CatalogOf(link, environment), link.catalog.get());
}

TableAccess AccessOf(Environment& environment, const Objects& objects) {
  const auto names = [&environment, objects] {
    const auto finder = std::make_shared<TableFinder>(environment, objects);
    return query::Names{std::bind_front(&TableFinder::Find, finder),
                        environment.caller.is_administrator() ? ParseQueryOn : ParseConfined};
  };
  const auto open_workspace = [&environment] {
    return query::Workspace::Open(environment.memory_bytes, environment.may_read_files());
  };
  const auto is_awaited = [&environment, objects](const NameParts& name) {
    if (!environment.runs_sinks) return false;
    const std::string table = ToLower(ToString(LinkOf(objects, name).name));
    const auto sinks = AllSinks(objects).ValueOr({});
    return std::ranges::any_of(sinks, [&](const auto& sink) { return MayWrite(*sink, table); });
  };
  return {names, open_workspace, is_awaited};
}

Result<std::string> ParseSpeltName(Parser& parser) {
  const Place place = parser.Here();
  const bool is_word = parser.Peek().kind == TokenKind::kWord;
  ARROW_ASSIGN_OR_RAISE(std::string name, parser.Identifier());
  return is_word ? std::string(place.text()) : name;
}

Result<NameParts> ParseNameParts(Parser& parser) {
  NameParts parts;
  do {
    ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), ParseSpeltName(parser));
  } while (parser.Accept("."));
  return parts;
}

TableFinder::TableFinder(const Session& session)
    : TableFinder(session.environment, session.objects) {
  checkpoint_ = [&session] { return session.CheckNotCancelled(); };
}

Result<query::NamedTable> TableFinder::Find(const NameParts& name) {
  return FindFor(name, {Privilege::kSelect});
}

Result<query::NamedTable> TableFinder::FindFor(const NameParts& name,
                                               const std::set<Privilege>& privileges) {
  // Each reading is a table's name, and that of a metadata table or none.
  std::vector<std::pair<TableLink, std::string>> readings{{LinkOf(objects_, name), ""}};
  if (name.size() > 1 && std::ranges::contains(query::MetadataTableNames(), ToLower(name.back()))) {
    readings.emplace(
        readings[0].first.name.namespace_levels.size() == 1 ? readings.end() : readings.begin(),
        LinkOf(objects_, {name.begin(), name.end() - 1}), ToLower(name.back()));
  }
  for (const auto& [link, metadata_table] : readings) {
    ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, environment_));
    for (const TableName& spelling : {link.name, NameOf(InLowerCase(PartsOf(link.name)))}) {
      ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, Load(catalog, spelling));
      if (table) {
        for (const Privilege each : privileges)
          ARROW_RETURN_NOT_OK(RequireOnTable(*catalog, each, *table));
        return query::NamedTable{*std::move(table), metadata_table};
      }
      if (!metadata_table.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(std::optional<query::NamedTable> view, FindView(catalog, spelling));
      if (view) return *std::move(view);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(readings[0].first, environment_));
  if (environment_.host != nullptr && FindObject(objects_, ObjectKind::kView, name)) {
    return Refuse(Cause::kNoTable, "there is no table ", ToString(readings[0].first.name),
                  " yet. A materialized view gets one when its inputs have had their first commit");
  }
  return NoSuchTable(*catalog, readings[0].first.name);
}

Result<std::optional<query::NamedTable>> TableFinder::FindView(
    const std::shared_ptr<Catalog>& catalog, const TableName& name) {
  // A catalog may refuse a table that the user has no right to, even one that is not there.
  const std::optional<Table> store = Load(catalog, ViewStoreOf(name)).ValueOr(std::nullopt);
  if (!store) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const std::optional<SavedView> view, FindPlainView(*store, name.name));
  if (!view) return std::nullopt;
  return query::NamedTable{.table = *store, .view = view->query};
}

Result<bool> TableFinder::IsTaken(const TableLink& link) {
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, environment_));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, Load(catalog, link.name));
  if (table) return true;
  ARROW_ASSIGN_OR_RAISE(const auto view, FindView(catalog, link.name));
  return view.has_value();
}

Result<std::pair<std::shared_ptr<Catalog>, TableName>> TableFinder::Resolve(const NameParts& name) {
  const TableLink link = LinkOf(objects_, name);
  ARROW_ASSIGN_OR_RAISE(auto catalog, OpenCatalogOf(link, environment_));
  return std::pair(std::move(catalog), link.name);
}

Result<std::optional<Workplace>> TableFinder::WorkOn(const NameParts& name, bool may_be_missing,
                                                     Privilege privilege) {
  ARROW_ASSIGN_OR_RAISE(const auto resolved, Resolve(name));
  const auto& [catalog, own] = resolved;
  for (const TableName& spelling : {own, NameOf(InLowerCase(PartsOf(own)))}) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, Load(catalog, spelling));
    if (!table) continue;
    ARROW_RETURN_NOT_OK(RequireOnTable(*catalog, privilege, *table));
    return Workplace{.catalog = *catalog,
                     .clock = environment_.clock,
                     .table = *std::move(table),
                     .memory_bytes = environment_.memory_bytes / 2,
                     .checkpoint = checkpoint_};
  }
  if (may_be_missing) return std::nullopt;
  if (FindView(catalog, own).ValueOr(std::nullopt)) {
    return Error(ErrorKind::kUsage, ToString(own), " is a view, and not a table");
  }
  return NoSuchTable(*catalog, own);
}

Result<std::optional<Table>> TableFinder::Load(const std::shared_ptr<Catalog>& catalog,
                                               const TableName& name) {
  if (const auto known = loaded_.find({catalog, name}); known != loaded_.end())
    return known->second;
  ARROW_RETURN_NOT_OK(ValidateTableName(name));
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog->Load(name));
  if (table) {
    // Its storage may ask the catalog for fresh credentials.
    const auto both =
        std::make_shared<std::pair<std::shared_ptr<Catalog>, std::shared_ptr<Storage>>>(
            catalog, table->storage);
    table->storage = std::shared_ptr<Storage>(both, both->second.get());
  }
  return loaded_[{catalog, name}] = std::move(table);
}

Result<std::vector<TableName>> ListAllTables(Session& session) {
  ARROW_ASSIGN_OR_RAISE(const auto catalog,
                        session.environment.OpenCatalog(session.environment.catalog));
  return TablesBelow(*catalog, {});
}

}  // namespace frazil::sql

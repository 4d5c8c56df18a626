#include "sql/views.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "catalog/listing.h"
#include "iceberg/reserved_fields.h"
#include "pipeline/belongings.h"
#include "query/difference.h"
#include "sql/listing.h"
#include "sql/query_text.h"
#include "sql/refresh.h"
#include "sql/session.h"
#include "sql/sink_input.h"
#include "sql/tables.h"
#include "sql/view_store.h"

namespace frazil::sql {
namespace {

constexpr size_t kMaxQueryBytes = 256 << 10;  // Each commit's metadata repeats it.

std::string_view KindName(bool is_materialized) {
  return is_materialized ? "MATERIALIZED VIEW" : "VIEW";
}

struct Saved {
  TableName name;
  SavedView view;
  bool is_materialized = false;
};

// Those that are in `table`, or that it is.
Result<std::vector<Saved>> ViewsOf(const Table& table) {
  std::vector<Saved> all;
  ARROW_ASSIGN_OR_RAISE(const auto own, FindSavedView(*table.metadata));
  if (own) all.push_back({table.name, *own, true});
  if (table.name.name != kViewStoreName) return all;
  for (const std::string& name : PlainViewsIn(table)) {
    ARROW_ASSIGN_OR_RAISE(const auto view, FindPlainView(table, name));
    if (view) all.push_back({{table.name.namespace_levels, name}, *view});
  }
  return all;
}

// Only a table's metadata says that it is a materialized view, so each has to be loaded.
Result<std::vector<Saved>> ViewsAmong(Catalog& catalog, const std::vector<TableName>& tables) {
  std::vector<Saved> all;
  for (const TableName& name : tables) {
    const std::optional<Table> table = catalog.Load(name).ValueOr(std::nullopt);
    if (!table) continue;
    ARROW_ASSIGN_OR_RAISE(const std::vector<Saved> own, ViewsOf(*table));
    all.append_range(own);
  }
  return all;
}

// Nothing if the name is free, and an error if a table has it.
Result<std::optional<Saved>> FindView(Catalog& catalog, const TableName& name) {
  for (const TableName& holder : {name, ViewStoreOf(name)}) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog.Load(holder));
    if (!table) continue;
    ARROW_ASSIGN_OR_RAISE(const std::vector<Saved> views, ViewsOf(*table));
    const auto found = std::ranges::find(views, name, &Saved::name);
    if (found != views.end()) return *found;
    if (holder == name)
      return Error(ErrorKind::kUsage, ToString(name), " is a table, and not a view");
  }
  return std::nullopt;
}

Status WrongKind(const Saved& saved) {
  return Error(ErrorKind::kUsage, ToString(saved.name), " is a ",
               ToLower(KindName(saved.is_materialized)), ". To remove it, write DROP ",
               KindName(saved.is_materialized));
}

struct Creation {
  std::shared_ptr<ViewDefinition> view = std::make_shared<ViewDefinition>();
  SavedView saved;
  bool may_exist = false;
  bool may_replace = false;
  bool reads_streams = false;
};

Status CheckPlainView(const Session& session, const ViewDefinition& view) {
  const TableAccess access = AccessOf(session.environment, session.objects);
  ARROW_ASSIGN_OR_RAISE(const auto workspace, access.open_workspace());
  query::Names names = access.names();
  names.find = [&, find = names.find](const NameParts& name) -> Result<query::NamedTable> {
    if (FullNameOf(name) != ToLower(ToString(view.link.name))) return find(name);
    return Error(ErrorKind::kUsage, "the view would read itself, through another view");
  };
  ARROW_ASSIGN_OR_RAISE(const std::string sql, query::ResolveText(*workspace, names, view.query));
  return workspace->Describe(sql).status();
}

// One that was made without this server is the administrators'.
Status RequireOwnership(const Session& session, const TableName& name) {
  const Caller& caller = session.environment.caller;
  for (const auto& view : session.objects.All<ViewDefinition>()) {
    if (view->link.name == name) return caller.Require(Privilege::kOwnership, view->key());
  }
  return caller.RequireAdministrator(Concat("change the view ", ToString(name)));
}

// Whether a running sink has yet to make one of its tables.
bool AwaitsInput(const Session& session, const SinkDefinition& refresh) {
  if (!session.environment.runs_sinks) return false;
  const TableAccess access = AccessOf(session.environment, session.objects);
  return !refresh.landed.empty() ||
         std::ranges::any_of(FullNamesOf(refresh.tables), [&](const auto& table) {
           const NameParts name = SplitAtDots(table);
           return access.is_awaited(name) && !access.names().find(name).ok();
         });
}

Status Create(Session& session, const Creation& creation) {
  const ViewDefinition& view = *creation.view;
  // Its job makes it, once its inputs are there.
  if (view.refresh && session.is_pipeline) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(view.link, session.environment));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Saved> old, FindView(*catalog, view.link.name));
  if (old) {
    ARROW_RETURN_NOT_OK(RequireOwnership(session, old->name));
    if (old->is_materialized != (view.refresh != nullptr)) return WrongKind(*old);
    const bool is_same = old->view.query == view.query;
    if (creation.may_exist || (is_same && !creation.may_replace)) return Status::OK();
    if (!creation.may_replace && !session.is_pipeline) {
      return Refuse(Cause::kExists, ToString(old->name), " exists already, with another query. ",
                    "Write CREATE OR REPLACE, or choose another name");
    }
  }
  if (view.refresh && AwaitsInput(session, *view.refresh)) return Status::OK();
  if (view.refresh)
    return RefreshNow(session, *view.refresh, RefreshMode::kCheapest,
                      /*checks_first=*/old.has_value());
  if (!session.is_pipeline && !creation.reads_streams)
    ARROW_RETURN_NOT_OK(CheckPlainView(session, view));
  return SavePlainView(*catalog, session.environment.clock, view.link.name, creation.saved);
}

// A list of names makes the query a subquery.
Status ParseQuery(Parser& parser, const std::vector<std::string>& columns, ViewDefinition& view,
                  Inputs& inputs) {
  ARROW_RETURN_NOT_OK(parser.Expect("AS"));
  ARROW_ASSIGN_OR_RAISE(const Place place, parser.Rest());
  if (place.text().empty()) return parser.Unexpected("a query");
  if (place.text().size() > kMaxQueryBytes) {
    return ErrorAt(view.place, "a view's query has at most ", kMaxQueryBytes >> 10, " KiB");
  }
  ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryText(place));
  ARROW_ASSIGN_OR_RAISE(inputs, FindInputs(parser, query));
  if (FullNamesOf(inputs.tables).contains(ToLower(ToString(view.link.name)))) {
    return ErrorAt(view.place, "a view cannot read itself");
  }
  // Without comments, since whoever reads the table can read this.
  view.query = WithoutComments(place);
  if (columns.empty()) return Status::OK();
  const auto name = [&](size_t i) { return query::SqlName(columns[i]); };
  view.query =
      Concat("SELECT * FROM (", view.query, ") AS v(", query::Listed(columns.size(), name), ")");
  return Status::OK();
}

Result<Creation> ParseCreation(Parser& parser, bool is_materialized) {
  Creation creation{.may_exist = parser.Accept("IF NOT EXISTS")};
  ViewDefinition& view = *creation.view;
  ARROW_ASSIGN_OR_RAISE(view.link, ParseNewName(parser, view));
  view.type = ToLower(KindName(is_materialized));
  std::vector<std::string> columns;
  if (parser.Sees("(")) ARROW_RETURN_NOT_OK(parser.Identifiers().Value(&columns));
  SinkDefinition refresh = RefreshOf(view.link, "");
  if (is_materialized) {
    ARROW_RETURN_NOT_OK(ParseInCluster(parser, view));
    ARROW_ASSIGN_OR_RAISE(view.has_interval, ParseViewOptions(parser, refresh));
  }
  Inputs inputs;
  ARROW_RETURN_NOT_OK(ParseQuery(parser, columns, view, inputs));
  parser.Describe(view);
  ReadTables(view.query, inputs, refresh);
  creation.saved = {view.query, FullNamesOf(refresh.tables)};
  creation.reads_streams = !inputs.streams.empty();
  if (!is_materialized) return creation;
  refresh.refresh = {.query = view.query, .is_view = true};
  refresh.options.properties[std::string(iceberg::kViewProperty)] = FormatSavedView(creation.saved);
  refresh.place = view.place;
  refresh.cluster = view.cluster;
  refresh.text = view.text;
  refresh.uses = view.uses;
  refresh.origin = view.key();
  view.refresh = std::make_shared<SinkDefinition>(std::move(refresh));
  return creation;
}

Status Drop(Session& session, Catalog& catalog, const Saved& saved, bool cascades) {
  ARROW_ASSIGN_OR_RAISE(const auto tables, TablesBelow(catalog, {}));
  ARROW_ASSIGN_OR_RAISE(const std::vector<Saved> others, ViewsAmong(catalog, tables));
  std::vector<Saved> dropped{saved};
  for (size_t i = 0; i < dropped.size(); ++i) {
    const std::string name = ToLower(ToString(dropped[i].name));
    for (const Saved& other : others) {
      if (!other.view.reads.contains(name) ||
          std::ranges::contains(dropped, other.name, &Saved::name))
        continue;
      if (!cascades) {
        return Refuse(Cause::kInUse, "the view ", ToString(other.name),
                      " reads it. Drop that first, or add CASCADE to drop all that read it");
      }
      dropped.push_back(other);
    }
  }
  for (const Saved& each : dropped) ARROW_RETURN_NOT_OK(RequireOwnership(session, each.name));
  Clock& clock = session.environment.clock;
  for (const Saved& each : dropped | std::views::reverse) {
    if (!each.is_materialized) {
      ARROW_RETURN_NOT_OK(SavePlainView(catalog, clock, each.name, std::nullopt));
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog.Load(each.name));
    if (!table) continue;
    Workplace place{catalog, clock, *table};
    ARROW_RETURN_NOT_OK(DropTable(place, /*purges=*/true));
  }
  return Status::OK();
}

}  // namespace

const SinkDefinition* SinkOf(const Object& object) {
  const auto* const view = dynamic_cast<const ViewDefinition*>(&object);
  return view != nullptr ? view->refresh.get() : dynamic_cast<const SinkDefinition*>(&object);
}

Status PlainViewAsInput(const std::string& name) {
  return Error(ErrorKind::kUsage, name,
               " is a plain view, which keeps no rows and so has no changes to give. ",
               "Make it with CREATE MATERIALIZED VIEW, or write FROM (SELECT * FROM ", name, ")");
}

SinkDefinition RefreshOf(const TableLink& link, std::string query) {
  SinkDefinition sink;
  sink.name = sink.options.name = ObjectName(SplitAtDots(ToString(link.name)));
  sink.catalog = link.catalog;
  sink.refresh = {.query = std::move(query), .is_view = true};
  sink.options.table = link.name;
  sink.options.progress_name = kViewSink;
  sink.options.unlisted_columns = {iceberg::PartialsColumn()};
  sink.options.on_bad_record = BadRecordPolicy::kFail;
  sink.options.max_columns = kMaxColumns;
  return sink;
}

Result<Statement> ParseCreateView(Parser& parser, bool is_materialized, bool may_replace) {
  ARROW_ASSIGN_OR_RAISE(Creation creation, ParseCreation(parser, is_materialized));
  creation.may_replace = may_replace;
  const std::shared_ptr<const ViewDefinition> view = creation.view;
  if (const auto old = parser.objects().Find(ObjectKind::kView, view->name); old && !may_replace) {
    if (creation.may_exist) return Statement{};
    return Locate(view->place,
                  Refuse(Cause::kExists, "the view ", Quoted(view->name),
                         " exists already. Write CREATE OR REPLACE, or choose another name"));
  }
  return Statement{.execute = [creation](Session& session) -> Result<Rows> {
                     ARROW_RETURN_NOT_OK(Create(session, creation));
                     return Rows();
                   },
                   .define = [view](Objects& objects) { objects.Replace(view); }};
}

Result<Statement> ParseExplainCreateView(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const Creation creation, ParseCreation(parser, /*is_materialized=*/true));
  return Statement{.tag = "EXPLAIN", .execute = [creation](Session& session) {
                     return ExplainView(session, *creation.view->refresh);
                   }};
}

Result<Statement> ParseDropView(Parser& parser, bool is_materialized) {
  const bool may_be_missing = parser.Accept("IF EXISTS");
  Object named(ObjectKind::kView);
  ARROW_ASSIGN_OR_RAISE(const TableLink link, ParseNewName(parser, named));
  const bool cascades = parser.Accept("CASCADE");
  if (!cascades) parser.Accept("RESTRICT");
  const auto object = parser.objects().Find(ObjectKind::kView, named.name);
  if (object && !cascades && !parser.objects().DependentsOf(*object).empty()) {
    const auto user = parser.objects().DependentsOf(*object).front();
    return Locate(named.place,
                  Refuse(Cause::kInUse, "the ", ToString(user->kind), " ", Quoted(user->name),
                         " reads it. Drop that first, or add CASCADE to drop all that read it"));
  }
  const auto execute = [=](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, session.environment));
    ARROW_ASSIGN_OR_RAISE(const std::optional<Saved> saved, FindView(*catalog, link.name));
    if (!saved && (may_be_missing || object)) return Rows();
    if (!saved)
      return Error(ErrorKind::kUsage, "there is no view ", ToString(link.name), ". SHOW ",
                   KindName(is_materialized), "S lists those that there are");
    if (saved->is_materialized != is_materialized) return WrongKind(*saved);
    ARROW_RETURN_NOT_OK(Drop(session, *catalog, *saved, cascades));
    return Rows();
  };
  return Statement{.execute = execute, .define = [object](Objects& objects) {
                     if (object) objects.Drop(*object);
                   }};
}

Result<Statement> ParseShowViews(Parser& parser, bool is_materialized) {
  return ParseListing(
      parser, {"namespace", "name"},
      [=](Catalog& catalog, const Namespace& parent) -> Result<TextTable> {
        ARROW_ASSIGN_OR_RAISE(std::vector<TableName> tables, TablesBelow(catalog, parent));
        std::erase_if(tables, [&](const TableName& name) {
          return (name.name == kViewStoreName) == is_materialized;
        });
        ARROW_ASSIGN_OR_RAISE(const std::vector<Saved> views, ViewsAmong(catalog, tables));
        TextTable rows;
        for (const Saved& saved : views) rows.push_back({NamespaceOf(saved.name), saved.name.name});
        return rows;
      });
}

Result<Statement> ParseShowCreateView(Parser& parser) {
  Object named(ObjectKind::kView);
  ARROW_ASSIGN_OR_RAISE(const TableLink link, ParseNewName(parser, named));
  return Statement{.execute = [link](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, session.environment));
    ARROW_ASSIGN_OR_RAISE(const std::optional<Saved> saved, FindView(*catalog, link.name));
    const std::string name = ToString(link.name);
    if (!saved) return Error(ErrorKind::kUsage, "there is no view ", name);
    return TextRows({"name", "create_sql"},
                    {{name, Concat("CREATE ", KindName(saved->is_materialized), " ",
                                   NameInSql(SplitAtDots(name)), " AS ", saved->view.query)}});
  }};
}

}  // namespace frazil::sql

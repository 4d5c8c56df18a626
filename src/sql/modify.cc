#include "sql/modify.h"

#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "iceberg/evolution.h"
#include "iceberg/reserved_fields.h"
#include "pipeline/edit_source.h"
#include "pipeline/sink_table.h"
#include "pipeline/view_records.h"
#include "sql/inputs.h"
#include "sql/sink.h"

namespace frazil::sql {
namespace {

using EditPlanner = std::function<Result<query::Edit>(const TableAccess&)>;

// Each time that another writer gets in its way, it is planned anew.
Status RunEdit(Session& session, const TableLink& link, SinkOptions options,
               const EditPlanner& plan) {
  Environment& environment = session.environment;
  options.table = link.name;
  options.name = kStatementSink;
  options.unlisted_columns = {iceberg::RowIdColumn()};
  options.on_bad_record = BadRecordPolicy::kFail;
  options.max_columns = kMaxColumns;
  options.memory_bytes = environment.memory_bytes / 2;

  options.keeps_tables = false;  // A statement makes one snapshot.

  const TableAccess access = session.Access();
  int64_t removed = 0;
  bool removes_all = false;
  const auto plan_edit = [&](const Positions&) -> Result<std::optional<PlannedEdit>> {
    ARROW_ASSIGN_OR_RAISE(query::Edit edit, plan(access));
    removed = edit.removals.count();
    removes_all = edit.removals.removes_all;
    return PlannedEdit{std::move(edit)};
  };
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, environment));
  const auto source = OpenEditSource({std::string(kStatementSink), plan_edit}, environment.clock);
  Sink sink(*catalog, environment.clock, *source, std::move(options));
  ARROW_RETURN_NOT_OK(sink.Run());
  session.changed_rows = std::max(sink.report().committed.rows, removed);
  Log(LogLevel::kInfo,
      Concat(ToString(link.name), ": ", FormatCount(sink.report().committed.rows, "row"),
             " added and ", removes_all ? "all" : FormatCount(removed), " removed"));
  return Status::OK();
}

std::set<Privilege> PrivilegesFor(const query::Modification& modification) {
  using enum query::Action::Does;
  std::set<Privilege> needed;
  if (!modification.query.empty()) needed.insert(Privilege::kInsert);
  for (const query::Action& action : modification.actions) {
    if (action.does == kInsert) needed.insert(Privilege::kInsert);
    if (action.does == kUpdate) needed.insert(Privilege::kUpdate);
    if (action.does == kDelete) needed.insert(Privilege::kDelete);
    needed.insert(Privilege::kSelect);
  }
  return needed;
}

Result<Table> FindWritable(Result<query::NamedTable> found, const NameParts& name) {
  ARROW_ASSIGN_OR_RAISE(query::NamedTable named, std::move(found));
  const bool is_view =
      !named.view.empty() || FindProperty(named.table.metadata->properties, iceberg::kViewProperty);
  if (!is_view && named.metadata_table.empty()) return std::move(named.table);
  return Error(ErrorKind::kUsage, frazil::ToString(name), " is a ",
               is_view ? "view" : "metadata table",
               ", so its rows follow from others. Change those");
}

Result<TableLink> LinkToWritable(const Session& session, const NameParts& name,
                                 const std::set<Privilege>& privileges) {
  ARROW_ASSIGN_OR_RAISE(const Table table,
                        FindWritable(TableFinder(session).FindFor(name, privileges), name));
  return TableLink{LinkOf(session.objects, name).catalog, table.name};
}

Status Create(Session& session, const TableDefinition& table, const query::Modification& insert) {
  iceberg::Schema columns{.fields = table.options.fixed_columns};
  if (!columns.fields.empty()) {
    ARROW_ASSIGN_OR_RAISE(const iceberg::TableDefinition whole,
                          DefineTable(table.options, columns));
    columns = whole.schema;
  }
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(table.link, session.environment));
  return RunEdit(
      session, table.link, table.options, [&](const TableAccess& access) -> Result<query::Edit> {
        ARROW_ASSIGN_OR_RAISE(const std::optional<Table> rival, catalog->Load(table.link.name));
        if (rival) return Error(ErrorKind::kUsage, "another process has just created it");
        ARROW_ASSIGN_OR_RAISE(auto workspace, access.open_workspace());
        ARROW_ASSIGN_OR_RAISE(query::Edit edit,
                              query::PlanModification(std::move(workspace), access.names(),
                                                      std::nullopt, columns, insert));
        edit.removals.check = [&](const Table&, const iceberg::Snapshot*) {
          return NameIsTaken(table.link.name);
        };
        return edit;
      });
}

}  // namespace

Status ModifyTable(Session& session, const NameParts& name,
                   const query::Modification& modification) {
  const auto declared = FindObject<TableDefinition>(session.objects, name);
  if (declared && declared->is_connector && !modification.query.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(declared->link, session.environment));
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog->Load(declared->link.name));
    if (!table) return Create(session, *declared, modification);
  }
  ARROW_ASSIGN_OR_RAISE(const TableLink link,
                        LinkToWritable(session, name, PrivilegesFor(modification)));
  return RunEdit(session, link, {}, [&](const TableAccess& access) -> Result<query::Edit> {
    const query::Names names = access.names();
    // The queries have to see the same state of the table, unless they may not see it at all.
    Result<query::NamedTable> named = names.find(name);
    if (!named.ok() || !named->table.metadata) named = TableFinder(session).FindFor(name, {});
    ARROW_ASSIGN_OR_RAISE(const Table table, FindWritable(std::move(named), name));
    ARROW_ASSIGN_OR_RAISE(auto workspace, access.open_workspace());
    return query::PlanModification(std::move(workspace), names, table, table.metadata->schema(),
                                   modification);
  });
}

Status CreateTableAs(Session& session, const TableDefinition& table, const std::string& query) {
  return Create(session, table, {.query = query});
}

Status TruncateTable(Session& session, const NameParts& name) {
  ARROW_ASSIGN_OR_RAISE(const TableLink link, LinkToWritable(session, name, {Privilege::kDelete}));
  return RunEdit(session, link, {},
                 [](const TableAccess&) { return query::Edit{.removals = {.removes_all = true}}; });
}

}  // namespace frazil::sql

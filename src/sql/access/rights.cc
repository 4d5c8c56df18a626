#include "sql/access/rights.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "pipeline/router.h"
#include "query/resolver.h"
#include "sql/access/guarded_catalog.h"
#include "sql/inputs.h"
#include "sql/query_text.h"
#include "sql/session.h"
#include "sql/tables.h"
#include "sql/views.h"

namespace frazil::sql {
namespace {

using enum Privilege;

// Without keys or a role, a connection to a cloud is the server's own identity.
Status CheckHasOwnIdentity(const Caller& caller, const Object& object) {
  const auto* const connection = dynamic_cast<const Connection*>(&object);
  if (connection == nullptr || connection->to->name != "AWS") return Status::OK();
  if (connection->options.Has("ACCESS KEY ID") || connection->options.Has("ASSUME ROLE ARN")) {
    return Status::OK();
  }
  return caller.RequireAdministrator(
      Concat("use the connection ", object.name, ", which has neither keys nor a role of its own"));
}

Status RequireCreate(const Caller& caller, const TableLink& link) {
  Namespace levels = link.name.namespace_levels;
  // Rows may be routed to any namespace below the levels that are fixed.
  levels.erase(std::ranges::find_if(levels, [](const auto& level) { return level.contains('{'); }),
               levels.end());
  if (link.catalog) ARROW_RETURN_NOT_OK(RequireUsage(caller, *link.catalog));
  return caller.Require(kCreate, {ObjectKind::kNamespace, frazil::ToString(levels),
                                  link.catalog ? link.catalog->name : ""});
}

Status CheckUses(const Caller& caller, const Object& object) {
  for (const auto& used : object.uses) {
    if (used->kind == ObjectKind::kSource) {
      ARROW_RETURN_NOT_OK(used->is_draft() ? CheckUses(caller, *used)
                                           : caller.Require(kSelect, used->key()));
    } else if (used->kind < ObjectKind::kSource) {
      ARROW_RETURN_NOT_OK(RequireUsage(caller, *used) & CheckHasOwnIdentity(caller, *used));
    }
  }
  return Status::OK();
}

Status OnlyIfDenied(const Status& status) {
  return CauseOf(status) == Cause::kDenied ? status : Status::OK();
}

// So that the statement fails, and not only its sink. A table may yet be made.
Status CheckReads(const Session& session, const std::string& text) {
  if (text.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryText(text));
  TableFinder finder(session);
  return query::ForEachNamedTable(query, [&](query::Syntax& table, query::Syntax&) {
    const NameParts name = query::NameOf(table);
    return name.empty() ? Status::OK() : OnlyIfDenied(finder.Find(name).status());
  });
}

Status CheckWrites(const Session& session, const SinkDefinition& sink) {
  if (IsRouted(sink.options.table)) return Status::OK();
  const auto catalog = OpenCatalogOf({sink.catalog}, session.environment);
  if (!catalog.ok()) return OnlyIfDenied(catalog.status());
  const std::optional<Table> table =
      Unguarded(**catalog).Load(sink.options.table).ValueOr(std::nullopt);
  if (!table) return Status::OK();
  const bool removes = sink.options.upsert || sink.options.replace || sink.refresh;
  return RequireOnTable(**catalog, kInsert, *table) & RequireOnTable(**catalog, kAlter, *table) &
         (removes ? RequireOnTable(**catalog, kDelete, *table) : Status::OK());
}

Status CheckNewSink(const Session& session, const SinkDefinition& sink) {
  ARROW_RETURN_NOT_OK(CheckMayRun(session.environment.caller, sink));
  ARROW_RETURN_NOT_OK(CheckReads(session, sink.refresh ? sink.refresh->query : sink.query));
  return CheckWrites(session, sink);
}

// Queries find a source or a declared table before the table of its name, whoever runs them.
Status CheckNewName(const Session& session, const Object& object) {
  TableLink link;
  ARROW_ASSIGN_OR_RAISE(link.name, ParseTableName(object.name));
  ARROW_RETURN_NOT_OK(RequireCreate(session.environment.caller, link));
  if (object.kind < ObjectKind::kSource) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(link, session.environment));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog->Load(link.name));
  return table ? RequireOnTable(*catalog, kOwnership, *table) : Status::OK();
}

Status CheckNew(const Session& session, const Object& object) {
  const Caller& caller = session.environment.caller;
  ARROW_RETURN_NOT_OK(CheckUses(caller, object));
  if (const SinkDefinition* const sink = SinkOf(object)) return CheckNewSink(session, *sink);
  if (const auto* const view = dynamic_cast<const ViewDefinition*>(&object)) {
    return RequireCreate(caller, view->link) & CheckReads(session, view->query);
  }
  const auto* const table = dynamic_cast<const TableDefinition*>(&object);
  if (table != nullptr && !table->is_connector) return RequireCreate(caller, table->link);
  return CheckNewName(session, object);
}

Status CheckMayRemove(const Session& session, const Object& object) {
  const Caller& caller = session.environment.caller;
  const auto* const table = dynamic_cast<const TableDefinition*>(&object);
  if (table == nullptr || table->is_connector) return caller.Require(kOwnership, object.key());
  // The catalog guards the table itself. Its declaration matters only to the sinks that use it.
  Status status;
  for (const auto& user : session.objects.DependentsOf(object)) {
    status &= caller.Require(kOwnership, user->key());
  }
  return status;
}

}  // namespace

Status RequireUsage(const Caller& caller, const Object& object) {
  if (!object.is_draft()) ARROW_RETURN_NOT_OK(caller.Require(kUsage, object.key()));
  for (const auto& used : object.uses) ARROW_RETURN_NOT_OK(RequireUsage(caller, *used));
  return Status::OK();
}

Status CheckMayRun(const Caller& caller, const SinkDefinition& sink) {
  if (caller.is_administrator()) return Status::OK();
  return RequireCreate(caller, {sink.catalog, sink.options.table}) & CheckUses(caller, sink);
}

Status CheckMayDefine(const Session& session, const Objects& next) {
  if (session.environment.caller.is_administrator()) return Status::OK();
  for (const auto& object : session.objects.all()) {
    const auto successor = next.Find(object->kind, object->name);
    // One that has the same text was only linked anew to something that has changed.
    if (successor && successor->text == object->text) continue;
    ARROW_RETURN_NOT_OK(CheckMayRemove(session, *object));
  }
  for (const auto& object : next.all()) {
    const auto former = session.objects.Find(object->kind, object->name);
    if (!former || former->text != object->text) ARROW_RETURN_NOT_OK(CheckNew(session, *object));
  }
  return Status::OK();
}

}  // namespace frazil::sql

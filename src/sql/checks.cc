#include "sql/checks.h"

#include <algorithm>
#include <string>
#include <vector>

#include "catalog/check.h"
#include "pipeline/dead_letters.h"
#include "pipeline/position_archive.h"
#include "pipeline/router.h"
#include "sql/destination.h"
#include "sql/inputs.h"
#include "sql/jobs.h"
#include "sql/landing.h"
#include "sql/tables.h"
#include "sql/views.h"
#include "sql/wording.h"

namespace frazil::sql {
namespace {

void CheckSource(const SourceDefinition& source, Session& session, Checklist& checklist) {
  Environment& environment = session.environment;
  if (source.table) {
    return void(
        checklist.Require("table", TableFinder(session).Find(SplitAtDots(source.name)).status()));
  }
  for (const auto& sink : AllSinks(session.objects).ValueOr({})) {
    for (const auto& [name, used] : sink->sources) {
      if (used.get() != &source) continue;
      return source.connector->Check(
          ReadingOf(*sink, source, environment, environment.memory_bytes, true), checklist);
    }
  }
  source.connector->Check({.environment = environment,
                           .to_end = true,
                           .warehouse = WarehouseOf(environment.catalog),
                           .reader = "frazil-" + source.name},
                          checklist);
}

void CheckQuery(const SinkDefinition& sink, Session& session, Checklist& checklist) {
  const auto sinks = AllSinks(session.objects).ValueOr({});
  for (const std::string& table : FullNamesOf(sink.tables)) {
    const bool is_made_later =
        FindObject(session.objects, ObjectKind::kTable, SplitAtDots(table)) ||
        FindObject(session.objects, ObjectKind::kView, SplitAtDots(table)) ||
        std::ranges::any_of(sinks, [&](const auto& other) { return MayWrite(*other, table); });
    if (is_made_later && !TableFinder(session).Find(SplitAtDots(table)).ok()) {
      return checklist.Skip("query", Concat("the file has yet to make ", table));
    }
  }
  Environment& environment = session.environment;
  const auto options =
      RefreshOptionsOf(sink, environment, session.objects, environment.memory_bytes);
  checklist.Require("query", options.ok() ? ExplainRefresh(*options, environment.clock).status()
                                          : options.status());
}

void CheckSink(const SinkDefinition& sink, Session& session, Checklist& checklist) {
  Environment& environment = session.environment;
  // A routed sink's tables are not known yet, so its own stands in for them.
  const TableName table = ProgressHolderOf(sink.options.table);
  CheckCatalog(CatalogOf(sink, environment), table, environment.clock, checklist);
  if (sink.refresh && !checklist.FirstFailure()) CheckQuery(sink, session, checklist);
}

}  // namespace

void CheckObjects(Session& session,
                  const std::function<void(const Object&, const CheckResult&)>& report,
                  const ObjectFilter& is_wanted) {
  std::vector<const Object*> failed;
  for (const std::shared_ptr<const Object>& object : session.objects.all()) {
    if (is_wanted && !is_wanted(*object)) continue;
    const SinkDefinition* const sink = SinkOf(*object);
    const auto reword = sink != nullptr && !sink->catalog ? InSqlTerms : InConnectionTerms;
    Checklist checklist([&](CheckResult result) {
      for (std::string* text : {&result.note, &result.cause, &result.fix}) *text = reword(*text);
      report(*object, result);
    });
    const auto broken = std::ranges::find_if(object->uses, [&](const auto& used) {
      return used->kind == ObjectKind::kConnection && std::ranges::contains(failed, used.get());
    });
    if (broken != object->uses.end()) {
      checklist.Skip("settings", Concat("the connection ", (*broken)->name, " has failed"));
    } else if (const auto* connection = dynamic_cast<const Connection*>(object.get())) {
      connection->to->validate(*connection, session.environment, checklist);
    } else if (const auto* source = dynamic_cast<const SourceDefinition*>(object.get())) {
      CheckSource(*source, session, checklist);
    } else if (const auto* destination = dynamic_cast<const Destination*>(object.get())) {
      const TableLink link = destination->LinkTo("frazil_check");
      Environment& environment = session.environment;
      CheckCatalog(CatalogOf(link, environment), link.name, environment.clock, checklist);
    } else if (sink != nullptr) {
      CheckSink(*sink, session, checklist);
    }
    if (broken != object->uses.end() || checklist.FirstFailure()) failed.push_back(object.get());
  }
}

Result<IamPolicy> PolicyFor(const Session& session, const ObjectFilter& is_wanted) {
  const Environment& environment = session.environment;
  IamPolicy policy;
  ARROW_ASSIGN_OR_RAISE(auto sinks, AllSinks(session.objects));
  if (is_wanted) std::erase_if(sinks, [&](const auto& sink) { return !is_wanted(*sink); });
  for (const auto& destination : session.objects.All<Destination>()) {
    if (!sinks.empty() || (is_wanted && !is_wanted(*destination))) continue;
    const TableLink any = destination->LinkTo("{table}");
    policy.AllowTable(CatalogOf(any, environment), any.name, /*writes=*/true);
  }
  for (const auto& sink : sinks) {
    const TableName& own = sink->options.table;
    const TableName keeper = ProgressHolderOf(own);
    for (const TableName& table :
         {own, keeper, PositionTableName(keeper), DeadLetterTableName(HomeOf(own))}) {
      policy.AllowTable(CatalogOf(*sink, environment), table, /*writes=*/true);
    }
    for (const auto& [name, source] : sink->sources)
      source->connector->ListRights(environment, policy);
    for (const TableLink& link : sink->tables) {
      policy.AllowTable(CatalogOf(link, environment), link.name, /*writes=*/false);
    }
  }
  return policy;
}

}  // namespace frazil::sql

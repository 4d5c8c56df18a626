#include "sql/refresh.h"

#include <set>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "pipeline/view_records.h"
#include "sql/inputs.h"
#include "sql/jobs.h"
#include "sql/landing.h"
#include "sql/secret.h"
#include "sql/session.h"
#include "sql/tables.h"
#include "sql/views.h"

namespace frazil::sql {
namespace {

// Nothing if the name is anything else.
Result<std::optional<SinkDefinition>> SavedRefresh(const Session& session, const NameParts& name) {
  TableFinder finder(session);
  ARROW_ASSIGN_OR_RAISE(const query::NamedTable named, finder.Find(name));
  if (!named.view.empty() || !named.metadata_table.empty()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const auto saved, FindSavedView(*named.table.metadata));
  if (!saved) return std::nullopt;
  return RefreshOf({LinkOf(session.objects, name).catalog, named.table.name}, saved->query);
}

// For one statement, which does each thing once.
class Cascade {
 public:
  Cascade(Session& session, Environment& environment)
      : session_(session), environment_(environment) {}

  Status Refresh(const SinkDefinition& view, RefreshMode mode, bool checks_first) {
    if (!done_.insert("view " + view.name).second) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        RefreshOptions options,
        RefreshOptionsOf(view, environment_, session_.objects, environment_.memory_bytes));
    options.tables = session_.Interruptible(std::move(options.tables));
    // Where sinks run, it is they that keep its inputs fresh.
    if (!environment_.runs_sinks || session_.is_pipeline) {
      options.tables.names = std::bind_front(&Cascade::FreshNames, this, options.tables.names);
    }
    if (checks_first) ARROW_RETURN_NOT_OK(ExplainRefresh(options, environment_.clock));
    std::string outcome = "nothing has changed";
    int64_t removed = -1;
    options.mode = mode;
    options.to_end = true;
    options.on_planned = [&](std::string_view method, int64_t count) {
      outcome = method;
      removed = count;
    };
    ARROW_ASSIGN_OR_RAISE(const auto source, OpenRefreshSource(options, environment_.clock));
    Sink sink(*options.catalog, environment_.clock, *source, options.sink);
    ARROW_RETURN_NOT_OK(sink.Run());
    if (removed >= 0) {
      outcome = Concat(FormatCount(sink.report().committed.rows, "row"), " added and ",
                       FormatCount(removed), " removed (", outcome, ")");
    }
    Log(LogLevel::kInfo, Concat(ToString(view.options.table), ": ", outcome));
    return Status::OK();
  }

 private:
  query::Names FreshNames(const std::function<query::Names()>& plain) {
    query::Names names = plain();
    names.find = [this, find = names.find](const NameParts& name) -> Result<query::NamedTable> {
      ARROW_RETURN_NOT_OK(BringUpToDate(name));
      return find(name);
    };
    return names;
  }

  Status BringUpToDate(const NameParts& name) {
    if (!done_.insert("name " + FullNameOf(name)).second) return Status::OK();
    const auto source = FindObject<SourceDefinition>(session_.objects, name);
    if (source && !source->table) return Land(*source);
    // What is wrong with the name shows when the query reads it.
    const auto view = SavedRefresh(session_, name).ValueOr(std::nullopt);
    return view ? Refresh(*view, RefreshMode::kCheapest, false) : Status::OK();
  }

  Status Land(const SourceDefinition& source) const {
    Environment& environment = session_.environment;
    ARROW_ASSIGN_OR_RAISE(const auto landing, LandingOf(source, session_.objects));
    ARROW_ASSIGN_OR_RAISE(const SinkJob job,
                          JobOf(landing, environment, session_.objects, environment.memory_bytes));
    ARROW_ASSIGN_OR_RAISE(const auto catalog, job.open_catalog());
    ARROW_ASSIGN_OR_RAISE(const auto input, job.open_source(/*to_end=*/true));
    return WithContext(Sink(*catalog, environment.clock, *input, job.options).Run(), "source ",
                       source.name);
  }

  Session& session_;
  Environment& environment_;
  std::set<std::string> done_;
};

Result<SinkDefinition> FindRefresh(const Session& session, const NameParts& name) {
  ARROW_ASSIGN_OR_RAISE(std::optional<SinkDefinition> view, SavedRefresh(session, name));
  if (view) return *std::move(view);
  return Error(ErrorKind::kUsage, frazil::ToString(name),
               " is no materialized view, so it has nothing to refresh");
}

// Whoever asks, a view's query runs with the rights of the role that wrote it.
Result<Environment*> EnvironmentOfOwner(const Session& session, const NameParts& name) {
  Host* const host = session.environment.host;
  if (host == nullptr) return &session.environment;
  ARROW_ASSIGN_OR_RAISE(const auto named, TableFinder(session).FindFor(name, {Privilege::kAlter}));
  const std::string owner = OwnerOf(named.table);
  return &host->EnvironmentOf(owner.empty() ? std::string(kAdministrator) : owner);
}

Result<std::pair<NameParts, RefreshMode>> ParseNameAndMode(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(NameParts name, ParseNameParts(parser));
  const RefreshMode mode = parser.Accept("INCREMENTAL") ? RefreshMode::kIncremental
                           : parser.Accept("FULL")      ? RefreshMode::kFull
                                                        : RefreshMode::kCheapest;
  return std::pair(std::move(name), mode);
}

}  // namespace

Status RefreshNow(Session& session, const SinkDefinition& view, RefreshMode mode,
                  bool checks_first) {
  return Cascade(session, session.environment).Refresh(view, mode, checks_first);
}

Result<Rows> ExplainView(Session& session, const SinkDefinition& view) {
  Environment& environment = session.environment;
  ARROW_ASSIGN_OR_RAISE(
      const RefreshOptions options,
      RefreshOptionsOf(view, environment, session.objects, environment.memory_bytes));
  ARROW_ASSIGN_OR_RAISE(const auto lines, ExplainRefresh(options, environment.clock));
  return PlanRows(lines);
}

Result<Statement> ParseRefresh(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const auto named, ParseNameAndMode(parser));
  return Statement{.execute = [named](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const SinkDefinition view, FindRefresh(session, named.first));
    ARROW_ASSIGN_OR_RAISE(Environment* const owner, EnvironmentOfOwner(session, named.first));
    ARROW_RETURN_NOT_OK(
        WithoutSecretsOf(owner->caller, session.objects,
                         Cascade(session, *owner).Refresh(view, named.second, false)));
    return Rows();
  }};
}

Result<Statement> ParseExplainRefresh(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const auto named, ParseNameAndMode(parser));
  return Statement{.tag = "EXPLAIN", .execute = [named](Session& session) -> Result<Rows> {
                     ARROW_ASSIGN_OR_RAISE(const SinkDefinition view,
                                           FindRefresh(session, named.first));
                     return ExplainView(session, view);
                   }};
}

}  // namespace frazil::sql

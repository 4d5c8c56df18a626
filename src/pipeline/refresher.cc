#include "pipeline/refresher.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/log.h"
#include "formats/changes.h"
#include "iceberg/reserved_fields.h"
#include "pipeline/edit_source.h"
#include "pipeline/progress.h"
#include "pipeline/router.h"
#include "pipeline/view_inputs.h"
#include "pipeline/view_table.h"
#include "query/view/refresh.h"
#include "table/snapshot_writer.h"

namespace frazil {
namespace {

using query::Manner;
using query::Method;
using Columns = std::vector<size_t>;

constexpr std::string_view kIdentity = "tables";

std::string NamesOf(const iceberg::Schema& schema, const Columns& key) {
  return "(" + query::Listed(key.size(), [&](size_t i) { return schema.fields[key[i]].name; }) +
         ")";
}

Result<Columns> ColumnsNamed(const iceberg::Schema& schema, const std::vector<std::string>& names) {
  Columns columns;
  for (const std::string& name : names) {
    const iceberg::Field* field = iceberg::FindField(schema.fields, name);
    if (field == nullptr) {
      return Error(ErrorKind::kUsage, "the input has no column ", Quoted(name), " for the key");
    }
    columns.push_back(field - schema.fields.data());
  }
  return columns;
}

class Refresher {
 public:
  Refresher(RefreshOptions options, Clock& clock)
      : options_(std::move(options)),
        rules_(options_.rules),
        sink_(options_.sink),
        clock_(clock),
        watch_(options_.tables) {}

  Result<std::optional<PlannedEdit>> Plan(const Positions& positions) {
    if (std::exchange(settled_, std::nullopt) == positions) {
      ARROW_ASSIGN_OR_RAISE(const bool has_changed, watch_.HasChanged());
      if (!has_changed) return Rest(positions);
    }
    if (const Status prepared = Prepare(positions); !prepared.ok()) {
      if (watch_.awaited().empty()) return prepared;
      Log(LogLevel::kInfo, Concat("there is no table ", watch_.awaited(), " yet to read"));
      return Rest(positions);
    }
    // The engine goes with the edit, and takes no memory between refreshes.
    const Work work = std::exchange(work_, {});
    return PlanEdit(work, positions);
  }

  Result<std::vector<std::string>> Explain() {
    Positions positions;
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table,
                          options_.catalog->Load(ProgressHolderOf(sink_.table)));
    if (table) {
      ARROW_ASSIGN_OR_RAISE(const auto progress,
                            FindProgress(*table->metadata, ProgressNameOf(sink_), sink_.branch));
      for (const auto& [key, text] : progress.value_or(Progress()).positions) {
        if (text) positions[key] = *text;
      }
    }
    ARROW_RETURN_NOT_OK(Prepare(positions));
    const query::ViewPlan& plan = work_.view.plan;
    std::vector<std::string> lines{Concat("Plan: ", ToString(plan.method)),
                                   "  because " + plan.reason};
    for (const auto& key : plan.unique_keys) {
      lines.push_back(Concat("Unique key: (",
                             query::Listed(key.size(), [&](size_t i) { return key[i]; }), ")"));
    }
    for (const auto& [relation, input, snapshot] : work_.view.reads.tables) {
      const std::string line = "Reads " + ToString(input.name);
      if (!std::ranges::contains(lines, line)) lines.push_back(line);
    }
    const std::string why = WhyInFull(work_);
    lines.push_back("Next refresh: " + (!why.empty()       ? "in full, because " + why
                                        : IsCurrent(work_) ? "nothing has changed"
                                                           : "by the plan"));
    return lines;
  }

 private:
  struct Work {
    PlannedView view;
    query::Destination destination;
    std::optional<ViewPosition> last;
  };

  std::nullopt_t Rest(const Positions& positions) {
    settled_ = positions;
    return std::nullopt;
  }

  Result<std::optional<Table>> LoadTable() const {
    if (IsRouted(sink_.table)) return std::nullopt;
    return options_.catalog->Load(sink_.table);
  }

  Status Prepare(const Positions& positions) {
    work_ = {};
    const query::Names names = watch_.Look();
    ARROW_ASSIGN_OR_RAISE(const auto workspace, options_.tables.open_workspace());
    ARROW_ASSIGN_OR_RAISE(work_.view,
                          PlanQueryOverTables(workspace, names, rules_.query, rules_.is_view));
    const query::ViewPlan& plan = work_.view.plan;
    if (options_.mode == RefreshMode::kIncremental && plan.method == Method::kRecompute) {
      return Error(ErrorKind::kUsage, "it cannot be refreshed incrementally, because ", plan.reason,
                   ". Without INCREMENTAL, it is recomputed and only the difference is written");
    }
    if (!positions.empty()) {
      ARROW_ASSIGN_OR_RAISE(
          work_.last, WithContext(ParseViewPosition(positions.begin()->second), "its position"));
    }
    query::Destination& to = work_.destination;
    to = {.workspace = workspace, .columns = plan.schema};
    to.manner = sink_.upsert ? Manner::kUpserts : rules_.is_log ? Manner::kLog : Manner::kRows;
    to.has_soft_deletes = sink_.upsert && sink_.upsert->has_soft_deletes;
    to.log_position = std::format("{:012}", work_.last.value_or(ViewPosition()).refresh + 1);
    ARROW_RETURN_NOT_OK(NameColumns(to));
    ARROW_RETURN_NOT_OK(ChooseKey(plan, to));
    to.is_routed = IsRouted(sink_.table);
    to.result = plan.sql;
    if (plan.partials) to.columns.fields.push_back(iceberg::PartialsColumn());
    return FindTable(work_);
  }

  Status NameColumns(query::Destination& to) const {
    std::vector<iceberg::Field>& fields = to.columns.fields;
    const std::vector<std::string>& names = rules_.column_names;
    if (!names.empty() && names.size() != fields.size()) {
      return Error(ErrorKind::kUsage, "the query gives ", fields.size(), " columns for ",
                   names.size(), ". Give one for each, or name the columns in brackets");
    }
    for (size_t i = 0; i < names.size(); ++i) fields[i].name = names[i];
    for (const std::string_view name : {kOperationColumn, kLogPositionColumn}) {
      if (to.manner == Manner::kRows || iceberg::FindField(fields, name) == nullptr) continue;
      return Error(ErrorKind::kUsage, "the input's column ", name, " is in the way of the sink's ",
                   "own. Rename it in a query, or leave out KEY and ENVELOPE");
    }
    return query::CheckResultColumns(to.columns);
  }

  Status ChooseKey(const query::ViewPlan& plan, query::Destination& to) const {
    std::vector<Columns> unique;
    for (const auto& names : plan.unique_keys) {
      if (auto key = ColumnsNamed(plan.schema, names); key.ok()) unique.push_back(*std::move(key));
    }
    if (!unique.empty()) to.key = std::ranges::min(unique, {}, &Columns::size);
    if (!sink_.upsert) return Status::OK();
    const std::string known = to.key.empty() ? "" : NamesOf(to.columns, to.key);
    if (!sink_.upsert->key.empty()) {
      ARROW_ASSIGN_OR_RAISE(to.key, ColumnsNamed(to.columns, sink_.upsert->key));
    }
    if (to.key.empty()) {
      return Error(ErrorKind::kUsage,
                   "the input has no unique key. Give the sink a KEY, or leave out its ENVELOPE");
    }
    to.is_key_unique = std::ranges::any_of(unique, [&](const Columns& key) {
      return std::ranges::all_of(key, [&](size_t i) { return std::ranges::contains(to.key, i); });
    });
    if (to.is_key_unique || !rules_.is_key_enforced) return Status::OK();
    return Error(ErrorKind::kUsage, "the key ", NamesOf(to.columns, to.key),
                 " is not known to be unique in the input, ",
                 known.empty() ? "which has no primary key, GROUP BY or DISTINCT to prove one. Add"
                               : "whose unique key is " + known + ". Use that, or add",
                 " NOT ENFORCED to let the last row of a key win");
  }

  Status FindTable(Work& work) const {
    query::Destination& to = work.destination;
    ARROW_ASSIGN_OR_RAISE(to.table, LoadTable());
    if (!to.table) return Status::OK();
    if (work.view.position.upstream.contains(to.table->metadata->uuid)) {
      return Error(ErrorKind::kUsage, "it would be made from its own rows. Write to another table");
    }
    const iceberg::Snapshot* head = ParentOn(*to.table->metadata, sink_.branch);
    // The rows that a sink finds at its start are somebody else's.
    if (work.last || rules_.is_view) to.snapshot = head;
    if (head == nullptr || rules_.is_view) return Status::OK();
    work.view.position.seen = head->id;
    work.view.position.shares_table =
        work.last
            ? work.last->shares_table || HaveOthersAdded(*to.table->metadata, head, *work.last)
            : !sink_.replace && FindProperty(head->summary, "total-records") != "0";
    return Status::OK();
  }

  bool HaveOthersAdded(const iceberg::TableMetadata& table, const iceberg::Snapshot* snapshot,
                       const ViewPosition& last) const {
    while (snapshot != nullptr && snapshot->id != last.seen) {
      const auto operation = FindProperty(snapshot->summary, "operation");
      const bool is_own = snapshot->summary.contains(ProgressSummaryKey(ProgressNameOf(sink_)));
      if (!is_own && operation != "replace" && operation != "delete") return true;
      snapshot = snapshot->parent ? table.FindSnapshot(*snapshot->parent) : nullptr;
    }
    return false;
  }

  // Empty if the plan can be followed.
  std::string WhyInFull(const Work& work) const {
    if (!work.last) return "it is the first";
    if (options_.mode == RefreshMode::kFull) return "that was asked for";
    const std::optional<Table>& table = work.destination.table;
    const std::string why = WhyNotFrom(*work.last, work.view);
    const bool is_changed = rules_.is_view && table && !IsAsRefreshed(*table->metadata);
    return why.empty() && is_changed ? "the view's table has been changed" : why;
  }

  static bool IsCurrent(const Work& work) {
    return work.last && work.last->inputs == work.view.position.inputs &&
           !work.view.plan.is_unsteady;
  }

  // A sink's table outlasts its input, so it is not emptied by one that was dropped or swapped.
  Status CheckMayCompare(const Work& work, const std::string& why) const {
    const bool will_compare = work.last || work.view.plan.method == Method::kRecompute;
    if (rules_.is_view || sink_.replace || !will_compare) return Status::OK();
    std::string obstacle;
    const auto is_read = [&](const ViewInput& input) {
      return work.view.position.upstream.contains(input.uuid);
    };
    if (work.last && !std::ranges::all_of(work.last->inputs, is_read))
      obstacle = "the sink was filled from another table";
    if (IsRouted(sink_.table))
      obstacle = "a sink that routes rows cannot compare its tables with its input";
    if (work.view.position.shares_table) obstacle = "the table has other writers' rows too";
    if (obstacle.empty()) return Status::OK();
    return Error(ErrorKind::kFatal, "all rows have to be compared, because ", why, "; but ",
                 obstacle,
                 ". Run the sink once with WRITE MODE = 'replace' to make the input's rows the "
                 "table's only ones");
  }

  // Nothing if it has to be done in full, and `why` then says so.
  Result<std::optional<query::Edit>> FollowPlan(const Work& work, const ViewPosition& last,
                                                std::string& why) const {
    const query::ViewPlan& plan = work.view.plan;
    ARROW_ASSIGN_OR_RAISE(const query::ChangedRelations changed, ChangesSince(last, work.view));
    if (changed.empty() && !plan.is_unsteady) return work.destination.Keep();
    if (plan.method == Method::kRecompute) return std::nullopt;
    Result<std::optional<query::Edit>> edit = query::Update(plan, work.destination, changed);
    if (edit.ok() && *edit) return edit;
    // The changes pair rows that were never there together, so a failure need not be the query's.
    const bool may_pass = edit.ok() || KindOf(edit.status()) == ErrorKind::kUsage ||
                          KindOf(edit.status()) == ErrorKind::kBadRecord;
    if (!may_pass) return edit;
    why = edit.ok() ? "the table does not hold the rows that have to go"
                    : Concat("its changes could not be worked out (", edit.status().message(), ")");
    ARROW_RETURN_NOT_OK(plan.workspace->StartOver());
    return std::nullopt;
  }

  Result<query::Edit> MakeEdit(const Work& work, std::string why) const {
    std::optional<query::Edit> edit;
    if (why.empty() && work.last)
      ARROW_RETURN_NOT_OK(FollowPlan(work, *work.last, why).Value(&edit));
    const Method method = edit ? work.view.plan.method : Method::kRecompute;
    if (!edit) {
      ARROW_RETURN_NOT_OK(
          CheckMayCompare(work, why.empty() || !work.last ? work.view.plan.reason : why));
      if (!why.empty() && work.last && options_.mode != RefreshMode::kFull) {
        Log(LogLevel::kInfo, Concat("recomputing all rows, because ", why));
      }
      ARROW_ASSIGN_OR_RAISE(edit, query::Recompute(work.view.plan, work.destination));
    }
    if (options_.on_planned) options_.on_planned(ToString(method), edit->removals.count());
    return *std::move(edit);
  }

  Result<std::optional<PlannedEdit>> PlanEdit(const Work& work, const Positions& positions) {
    const query::Destination& to = work.destination;
    if (rules_.is_view && to.table) {
      ARROW_ASSIGN_OR_RAISE(const bool has_changed, FitColumns(*options_.catalog, clock_, *to.table,
                                                               work.view.plan.schema));
      if (has_changed) return Error(ErrorKind::kConflict, "the view's columns have changed");
    }
    const std::string why = WhyInFull(work);
    if (why.empty() && IsCurrent(work)) return Rest(positions);
    PlannedEdit planned;
    ARROW_ASSIGN_OR_RAISE(planned.edit, MakeEdit(work, why));
    planned.key.emplace();
    for (const size_t column : to.key) planned.key->push_back(to.columns.fields[column].name);

    ViewPosition position = work.view.position;
    position.refresh = work.last.value_or(ViewPosition()).refresh + 1;
    planned.is_void_without_rows = why.empty() && work.last && work.last->inputs == position.inputs;
    const std::string key = Concat("inputs of ", ProgressNameOf(sink_));
    const Positions next{{key, FormatViewPosition(position)}};
    for (const auto& [old_key, text] : positions) planned.advances[old_key].from = text;
    planned.advances[key].to = next.at(key);
    if (!work.view.plan.is_unsteady) settled_ = next;
    return planned;
  }

  const RefreshOptions options_;
  const RefreshRules& rules_;
  const SinkOptions& sink_;
  Clock& clock_;
  TableWatch watch_;
  std::optional<Positions> settled_;  // With these, there is nothing to do until a table changes.
  Work work_;
};

}  // namespace

Result<std::unique_ptr<Source>> OpenRefreshSource(RefreshOptions options, Clock& clock) {
  if (options.rules.is_view) {
    // Before the sink gives the table the view's properties.
    ARROW_ASSIGN_OR_RAISE(const auto table, options.catalog->Load(options.sink.table));
    if (table) ARROW_RETURN_NOT_OK(CheckIsView(*table));
  }
  std::optional<Duration> interval;
  if (!options.to_end) interval = options.sink.commit_interval;
  const auto refresher = std::make_shared<Refresher>(std::move(options), clock);
  return OpenEditSource(
      {std::string(kIdentity), std::bind_front(&Refresher::Plan, refresher), interval}, clock);
}

Result<std::vector<std::string>> ExplainRefresh(RefreshOptions options, Clock& clock) {
  return Refresher(std::move(options), clock).Explain();
}

}  // namespace frazil

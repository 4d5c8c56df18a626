// frazil run: the sinks and materialized views of a SQL file, side by side.
#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/log_context.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/common_flags.h"
#include "cli/network_flags.h"
#include "cli/rows.h"
#include "cli/signals.h"
#include "cli/status_lines.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "pipeline/replay.h"
#include "pipeline/router.h"
#include "pipeline/runner.h"
#include "sql/jobs.h"
#include "sql/landing.h"
#include "sql/wording.h"

namespace frazil::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 20ms;
constexpr Duration kStatusInterval = 30s;
constexpr int64_t kMinSinkMemoryBytes = int64_t{4} << 20;

using SinkPtr = std::shared_ptr<const sql::SinkDefinition>;

// Those that write a table come before those that read it.
void PutInOrder(std::vector<SinkPtr>& sinks) {
  for (auto next = sinks.begin(); next != sinks.end(); ++next) {
    const auto ready = std::find_if(next, sinks.end(), [&](const SinkPtr& sink) {
      return std::none_of(next, sinks.end(),
                          [&](const SinkPtr& other) { return Feeds(*other, *sink); });
    });
    if (ready != sinks.end()) std::rotate(next, ready, ready + 1);
  }
}

struct PlannedJob {
  SinkPtr sink;
  SinkJob job;
};

Status KeepOnlyCluster(const std::string& cluster, std::vector<SinkPtr>& sinks) {
  std::vector<std::string> labels;
  for (const auto& sink : sinks) labels.push_back(sink->cluster);
  std::erase(labels, "");
  const std::string label = std::ranges::contains(labels, cluster) ? cluster : ToLower(cluster);
  std::erase_if(sinks, [&](const auto& sink) { return sink->cluster != label; });
  if (!sinks.empty()) return Status::OK();
  const std::optional<std::string> nearest = Nearest(label, labels);
  return Error(ErrorKind::kUsage, "no sink is IN CLUSTER ", cluster, ". ",
               nearest ? "Did you mean " + *nearest + "?" : "Leave --cluster out to run all");
}

Result<std::vector<PlannedJob>> PlanReplay(const std::string& name,
                                           const std::vector<SinkPtr>& sinks,
                                           sql::Environment& environment,
                                           const sql::Objects& objects) {
  const auto sink = std::ranges::find_if(
      sinks, [&](const SinkPtr& each) { return EqualsIgnoringCase(each->name, name); });
  if (sink == sinks.end()) {
    return Error(ErrorKind::kUsage, "--replay takes a sink's name, and there is no sink ", name);
  }
  ARROW_ASSIGN_OR_RAISE(SinkJob job,
                        sql::ReplayJobOf(*sink, environment, objects, environment.memory_bytes));
  return std::vector<PlannedJob>{{*sink, std::move(job)}};
}

// What the file leaves defined, before any of it has run.
Result<std::vector<PlannedJob>> PlanJobs(const std::vector<sql::Statement>& statements,
                                         sql::Environment& environment,
                                         const Arguments& arguments) {
  const sql::Objects objects = sql::DefinedBy(statements);
  ARROW_ASSIGN_OR_RAISE(std::vector<SinkPtr> sinks, sql::AllSinks(objects));
  if (sinks.empty()) {
    return Error(ErrorKind::kUsage, arguments.operands().front(),
                 " has no CREATE SINK or materialized view, so there ",
                 "is nothing to run. For other statements, use frazil sql -f FILE");
  }
  if (const std::optional<std::string> cluster = arguments.Text("--cluster")) {
    ARROW_RETURN_NOT_OK(KeepOnlyCluster(*cluster, sinks));
  }
  if (const std::optional<std::string> name = arguments.Text("--replay")) {
    return PlanReplay(*name, sinks, environment, objects);
  }
  const int64_t share = environment.memory_bytes / std::ssize(sinks);
  if (share < kMinSinkMemoryBytes) {
    return Error(ErrorKind::kUsage, "--memory is too little for ", sinks.size(), " sinks. Give at ",
                 "least ", (kMinSinkMemoryBytes >> 20) * sinks.size(), "MiB");
  }
  std::vector<PlannedJob> jobs;
  PutInOrder(sinks);
  for (const auto& sink : sinks) {
    ARROW_ASSIGN_OR_RAISE(SinkJob job, sql::JobOf(sink, environment, objects, share));
    job.once = arguments.Has("--once");
    for (size_t i = 0; job.once && i < jobs.size(); ++i) {
      if (Feeds(*sinks[i], *sink)) job.after.push_back(i);
    }
    jobs.push_back({sink, std::move(job)});
  }
  return jobs;
}

std::string Introduction(const SinkJob& job) {
  const std::string table = ToString(job.options.table);
  if (job.schedule) {
    return Concat("writing to ", table, " on its schedule, first at ",
                  FormatTime(job.schedule->Next(SystemClock().Now())));
  }
  if (job.options.replace) return Concat("replacing the rows of ", table);
  return Concat("writing to ", table, ", and committing new rows within ",
                FormatDuration(job.options.commit_interval));
}

void AwaitEnd(std::deque<SinkRunner>& runners, StatusLines& lines, Clock& clock) {
  bool is_stopping = false;
  for (size_t ended = 0; ended < runners.size();) {
    if (StopOnSignal::has_fired() && !std::exchange(is_stopping, true)) {
      Log(LogLevel::kInfo, kStoppingNotice);
      for (SinkRunner& runner : runners) runner.RequestStop();
    }
    if (runners[ended].state() >= SinkState::kFailed) {
      ++ended;
    } else {
      lines.Update();
      clock.Sleep(kTick);
    }
  }
}

// One line for each table.
std::string Summary(const SinkRunner& runner, bool as_json) {
  const SinkOptions& options = runner.job().options;
  SinkStatus status = runner.status();
  if (status.tables.empty() && status.state == SinkState::kFailed) return "";
  // A routed sink's dead letters belong to none of its tables.
  if (const int64_t count = status.committed.dead_letters; count > 0 && IsRouted(options.table)) {
    status.tables[HomeOf(options.table)].counts += {.records = count, .dead_letters = count};
  }
  if (status.tables.empty() && !IsRouted(options.table)) status.tables[options.table] = {};
  if (status.tables.empty() && !as_json) return Concat(options.name, ": no new rows.\n");
  std::string text;
  for (const auto& [table, tally] : status.tables) {
    const TableOutcome outcome{options, table, tally, status.source, status.duration};
    text += as_json ? SummaryJson(outcome) : SummaryLine(outcome);
  }
  return text;
}

Status Conclude(const std::deque<SinkRunner>& runners, bool as_json) {
  std::string summary;
  std::string failed;
  for (const SinkRunner& runner : runners) {
    summary += Summary(runner, as_json);
    if (runner.state() != SinkState::kFailed) continue;
    failed += (failed.empty() ? "" : ", ") + runner.job().options.name;
  }
  const Status printed = Print(summary);
  if (failed.empty()) return printed;
  return Error(ErrorKind::kFatal, failed.contains(", ") ? "the sinks " : "the sink ", failed,
               " failed");
}

Result<std::optional<Duration>> StatusInterval(const Arguments& arguments) {
  std::optional<Duration> interval;
  ARROW_RETURN_NOT_OK(arguments.Read("--status-interval", ParseDuration, interval));
  if (interval == Duration{}) return Error(ErrorKind::kUsage, "--status-interval must be above 0");
  const bool can_draw = IsTerminal() && arguments.Text("--log-format") != "json";
  return interval || can_draw ? interval : kStatusInterval;
}

Result<std::optional<server::NetworkOptions>> MonitorFlags(const Arguments& arguments) {
  if (arguments.Has("--http-port")) return ReadNetworkFlags(arguments);
  for (const Flag& flag : NetworkFlags({}).flags) {
    if (arguments.Has(flag.name)) return Error(ErrorKind::kUsage, flag.name, " needs --http-port");
  }
  return std::nullopt;
}

std::vector<server::SinkFacts> FactsOf(const std::vector<PlannedJob>& jobs,
                                       const std::deque<SinkRunner>& runners) {
  std::vector<server::SinkFacts> all;
  for (size_t i = 0; i < jobs.size(); ++i) {
    all.push_back({jobs[i].sink->name, jobs[i].sink, {}, runners[i].status(), jobs[i].job.history});
  }
  return all;
}

void StartRunners(const std::vector<PlannedJob>& jobs, Clock& clock,
                  std::deque<SinkRunner>& runners) {
  for (const auto& [sink, job] : jobs) {
    const LogScope scope(job.options.name);
    if (!job.once) Log(LogLevel::kInfo, Introduction(job));
    std::vector<const SinkRunner*> earlier;
    for (const size_t index : job.after) earlier.push_back(&runners[index]);
    runners.emplace_back(job, clock, std::move(earlier));
  }
}

// Shows how the runners are doing, on the port and in status lines, until all have ended.
Status Attend(const std::vector<PlannedJob>& jobs, std::deque<SinkRunner>& runners,
              const std::optional<server::NetworkOptions>& network,
              std::optional<Duration> interval, Clock& clock) {
  std::unique_ptr<server::Listener> monitor;
  if (network) {
    ARROW_ASSIGN_OR_RAISE(monitor, server::StartMonitor(
                                       *network, [&] { return FactsOf(jobs, runners); },
                                       [] { return !StopOnSignal::has_fired(); }));
  }
  StatusLines lines(runners, interval, clock);
  AwaitEnd(runners, lines, clock);
  return Status::OK();
}

Status RunSinks(const Arguments& arguments) {
  const bool logs_json = arguments.Text("--log-format") == "json";
  if (logs_json) SetLogFormat(LogFormat::kJson);
  if (arguments.operands().size() != 1) {
    return Error(ErrorKind::kUsage, "name one file of statements, as in frazil run pipeline.sql");
  }
  ARROW_ASSIGN_OR_RAISE(const CommonOptions common, ApplyCommonFlags(arguments));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Duration> interval, StatusInterval(arguments));
  Clock& clock = SystemClock();
  sql::Environment environment(common.catalog, common.memory_bytes, clock);
  environment.runs_sinks = true;
  ARROW_RETURN_NOT_OK(arguments.Read("--shards", kinesis::ParseShare, environment.shards));
  sql::Session session(environment);
  session.is_pipeline = true;
  ARROW_ASSIGN_OR_RAISE(sql::Script script, sql::ReadScript(arguments.operands().front()));
  ARROW_ASSIGN_OR_RAISE(const auto statements, session.Prepare({std::move(script)}));
  ARROW_ASSIGN_OR_RAISE(const std::vector<PlannedJob> jobs,
                        PlanJobs(statements, environment, arguments));
  ARROW_ASSIGN_OR_RAISE(const auto network, MonitorFlags(arguments));

  SetLogFilter(sql::InSqlTerms);
  const bool as_json = arguments.Has("--json");
  for (const sql::Statement& statement : statements) {
    ARROW_ASSIGN_OR_RAISE(const sql::Rows rows, session.Execute(statement));
    if (rows && !as_json) ARROW_RETURN_NOT_OK(PrintRows(*rows, Output::kTable));
  }

  if (!logs_json && !jobs.front().job.once) SetLogFormat(LogFormat::kTimedText);
  const StopOnSignal stop;
  std::deque<SinkRunner> runners;
  StartRunners(jobs, clock, runners);
  ARROW_RETURN_NOT_OK(Attend(jobs, runners, network, interval, clock));
  ARROW_RETURN_NOT_OK(Conclude(runners, as_json));
  if (!arguments.Has("--replay")) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto catalog, runners.front().job().open_catalog());
  return DropReplayedLetters(*catalog, clock, runners.front().job().options);
}

}  // namespace

Command RunCommand() {
  return {
      .name = "run",
      .summary = "Run the sinks and views that a SQL file declares.",
      .usage = "FILE.sql [FLAGS]",
      .description =
          "It checks the whole file, and then runs each sink until it is stopped. A sink waits out "
          "an outage, and one that fails holds no other back. Run the same file again and it goes "
          "on where it stopped.",
      .groups = {{"Running",
                  {
                      {"--once", "", "Take what the sources hold now, commit and exit."},
                      {"--cluster", "NAME", "Run only the sinks that are IN CLUSTER NAME."},
                      {"--shards", "I/N", "Of each Kinesis stream, read only the I-th of N parts."},
                      {"--replay", "SINK",
                       "Put that sink's dead letters through it again, and exit."},
                      {"--json", "", "Print the summary as one JSON object for each table."},
                      {"--log-format", "text|json", "How to write the log. Default: text."},
                      {"--status-interval", "TIME",
                       "How often to log a status line for each sink. Default: 30s. A terminal "
                       "shows them in place."},
                  }},
                 NetworkFlags({{"--http-port", "PORT",
                                "Serve /metrics, /healthz and /readyz on this port."}}),
                 CommonFlags()},
      .examples =
          {
              {"Keep the tables of a pipeline fresh", "frazil run pipeline.sql"},
              {"Catch up and exit, for a scheduler", "frazil run pipeline.sql --once --json"},
          },
      .run = RunSinks,
  };
}

}  // namespace frazil::cli

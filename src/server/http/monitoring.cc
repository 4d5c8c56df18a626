// /metrics, /healthz and /readyz. docs/status.md lists the metrics.
#include <fstream>
#include <utility>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/version.h"
#include "server/http/routes.h"

namespace frazil::server::http {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Metrics {
 public:
  // One whose name ends in "_total" is a counter.
  template <typename Number>
  void Add(const std::string& name, std::string_view help, const Labels& labels, Number value) {
    prometheus::MetricFamily& family = families_[name];
    family.name = name;
    family.help = help;
    family.type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = labels;
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::string Text() && {
    std::vector<prometheus::MetricFamily> all;
    for (auto& [name, family] : families_) all.push_back(std::move(family));
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

void AddSink(const SinkFacts& facts, Metrics& metrics) {
  const SinkStatus& status = facts.status;
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    metrics.Add(Concat("frazil_sink_", name), help, {{"sink", facts.name}}, value);
  };
  for (int i = 0; i <= std::to_underlying(SinkState::kPaused); ++i) {
    const auto state = static_cast<SinkState>(i);
    metrics.Add("frazil_sink_status", "1 for the status that the sink has.",
                {{"sink", facts.name}, {"status", std::string(ToString(state))}},
                state == status.state);
  }
  add("has_error", "1 while it is stalled or failed, or its last scheduled run has failed.",
      !status.error.ok());
  add("records_total", "Records that it has committed.", status.committed.records);
  add("input_bytes_total", "Bytes of input that it has committed.", status.committed.input_bytes);
  add("rows_total", "Rows that it has written.", status.committed.rows);
  add("dead_letters_total", "Records that could not be rows.", status.committed.dead_letters);
  add("rescued_values_total", "Values that did not fit their column.", status.committed.rescued);
  add("commits_total", "Snapshots that it has made.", status.snapshots);
  add("restarts_total", "Times that it has started again after a failure.", status.restarts);
  add("uncommitted_records", "Records that it has read and not committed.",
      status.records_read - status.committed.records);
  if (const auto lag = status.source.lag_records)
    add("lag_records", "Records that it has yet to read.", *lag);
  if (const auto lag = status.lag_bytes) add("lag_bytes", "Bytes that it has yet to read.", *lag);
  if (const auto lag = status.source.lag_time)
    add("lag_seconds", "The age of the oldest unread record.", Seconds(*lag));
  if (const auto time = CommittedProgress::Of(facts).time) {
    add("last_commit_timestamp_seconds", "When it last committed.",
        Seconds(time->time_since_epoch()));
  }
  const auto upkeep = facts.history->upkeep();
  add("upkeep_failing", "1 if the last upkeep of its tables has failed.",
      !upkeep.empty() && !upkeep.back().error.empty());
}

void AddSpool(const std::string& source, const webhook::SpoolStatus& spool, Metrics& metrics) {
  const Labels labels{{"source", source}};
  metrics.Add("frazil_webhook_records_total", "Records that it has ever taken.", labels,
              spool.end.record);
  metrics.Add("frazil_webhook_spool_bytes", "What its spool holds.", labels, spool.bytes);
  metrics.Add("frazil_webhook_spool_limit_bytes", "What its spool may hold.", labels,
              spool.max_bytes);
}

void AddProcess(Metrics& metrics) {
  metrics.Add("frazil_build_info", "1, with the release.", {{"version", std::string(Version())}},
              1);
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  metrics.Add("process_cpu_seconds_total", "User and system time.", {},
              static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9);
  metrics.Add("frazil_allocated_bytes", "Memory that is allocated and not freed.", {},
              AllocatedBytes());
  int64_t pages = 0;
  if (std::ifstream("/proc/self/statm") >> pages >> pages) {
    metrics.Add("process_resident_memory_bytes", "Resident memory.", {},
                pages * sysconf(_SC_PAGESIZE));
  }
}

Reply MetricsFor(const Monitored& monitored, const sql::Caller& caller) {
  Metrics metrics;
  for (const SinkFacts& facts : monitored.sinks(caller)) AddSink(facts, metrics);
  if (monitored.spools) {
    for (const auto& [source, spool] : monitored.spools(caller)) AddSpool(source, spool, metrics);
  }
  AddProcess(metrics);
  return {200, std::move(metrics).Text(), "text/plain; version=0.0.4; charset=utf-8"};
}

Reply Plain(int status, std::string text) {
  return {status, std::move(text), "text/plain; charset=utf-8"};
}

}  // namespace

std::vector<Route> MonitoringRoutes(const Monitored& monitored) {
  return {
      {.method = "GET",
       .path = "/metrics",
       .summary = "Metrics for Prometheus, of what the role may see.",
       .answer = [monitored](Call& call) { return MetricsFor(monitored, *call.caller); },
       .reply_schema = "Text"},
      {.method = "GET",
       .path = "/healthz",
       .summary = "200 while the process answers.",
       .answer = [](Call&) { return Plain(200, "ok\n"); },
       .is_for_anyone = true,
       .reply_schema = "Text"},
      {.method = "GET",
       .path = "/readyz",
       .summary = "200 while it takes work, and 503 once it is stopping.",
       .answer =
           [monitored](Call&) {
             return monitored.is_ready() ? Plain(200, "ready\n") : Plain(503, "stopping\n");
           },
       .is_for_anyone = true,
       .reply_schema = "Text"},
  };
}

}  // namespace frazil::server::http

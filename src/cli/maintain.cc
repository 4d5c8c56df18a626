// frazil maintain: does the upkeep that is due, and prints each table's health.
#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/common_flags.h"
#include "cli/each_table.h"
#include "cli/signals.h"
#include "table/maintain/checkup.h"

namespace frazil::cli {
namespace {

struct Figure {
  std::string_view key;  // In JSON. For people, with spaces.
  int64_t Health::* value;
};

constexpr std::array kFigures = {
    Figure{"data_files", &Health::data_files},     Figure{"small_files", &Health::small_files},
    Figure{"data_bytes", &Health::data_bytes},     Figure{"rows", &Health::rows},
    Figure{"deleted_rows", &Health::deleted_rows}, Figure{"delete_files", &Health::delete_files},
    Figure{"manifests", &Health::manifests},       Figure{"snapshots", &Health::snapshots}};

std::string Row(std::string label, const std::vector<std::string>& cells) {
  constexpr size_t kWidth = 14;
  std::ranges::replace(label, '_', ' ');
  label.resize(kWidth, ' ');
  for (const std::string& cell : cells) {
    label.append(kWidth - std::min(kWidth - 1, cell.size()), ' ').append(cell);
  }
  return "  " + label + "\n";
}

std::string AsText(const TableName& name, const Checkup& checkup, bool is_dry_run) {
  const std::string done = Describe(checkup.report);
  const std::string& skipped = checkup.report.skipped;
  std::string text = Concat(ToString(name), ": ", is_dry_run && !done.empty() ? "would have " : "",
                            done.empty() && skipped.empty() ? "nothing is due" : done,
                            done.empty() || skipped.empty() ? "" : "; ", skipped, "\n",
                            Row("", {"before", "after"}));
  for (const auto& [key, value] : kFigures) {
    const auto shown = [&](const Health& health) {
      return value == &Health::data_bytes ? FormatSize(health.*value) : FormatCount(health.*value);
    };
    text += Row(std::string(key), {shown(checkup.before), shown(checkup.after)});
  }
  return text;
}

std::string AsJson(const Health& health) {
  std::string json;
  for (const auto& [key, value] : kFigures) {
    json += Concat(json.empty() ? "{\"" : ",\"", key, "\":", health.*value);
  }
  return json + "}";
}

std::string AsJson(const TableName& name, const Checkup& checkup) {
  const RoundReport& report = checkup.report;
  std::string json = "{\"table\":";
  AppendJsonString(ToString(name), json);
  json += Concat(",\"before\":", AsJson(checkup.before), ",\"after\":", AsJson(checkup.after),
                 ",\"compacted_files\":", report.data.rewritten_files,
                 ",\"gathered_delete_files\":", report.deletes.rewritten_files,
                 ",\"merged_manifests\":", report.manifests.rewritten,
                 ",\"expired_snapshots\":", report.expired_snapshots,
                 ",\"deleted_files\":", report.deleted_files + report.orphans, ",\"skipped\":");
  AppendJsonString(report.skipped, json);
  return json + "}\n";
}

Status Maintain(Catalog& catalog, Table table, const Arguments& arguments, int64_t memory_bytes) {
  const TableName name = table.name;
  Workplace place{.catalog = catalog,
                  .clock = SystemClock(),
                  .table = std::move(table),
                  .branch = arguments.Text("--branch").value_or("main"),
                  .memory_bytes = memory_bytes / 2,
                  .checkpoint = [] {
                    return StopOnSignal::has_fired() ? Status::Cancelled("") : Status::OK();
                  }};
  const bool is_dry_run = arguments.Has("--dry-run");
  ARROW_ASSIGN_OR_RAISE(const Checkup checkup,
                        WithContext(RunCheckup(place, is_dry_run), ToString(name)));
  ARROW_RETURN_NOT_OK(
      Print(arguments.Has("--json") ? AsJson(name, checkup) : AsText(name, checkup, is_dry_run)));
  const Status& failure = checkup.report.failure;
  return failure.IsCancelled() ? Status::OK() : WithContext(failure, ToString(name));
}

Status RunMaintain(const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(CheckNamesTables(arguments));
  std::optional<Duration> interval;
  ARROW_RETURN_NOT_OK(arguments.Read("--every", ParseDuration, interval));
  ARROW_ASSIGN_OR_RAISE(const CommonOptions common, ApplyCommonFlags(arguments));
  Clock& clock = SystemClock();
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalog(common.catalog, clock));
  const auto maintain_all = [&] {
    return ForEachTable(arguments, *catalog, "the upkeep", [&](Table table) {
      return Maintain(*catalog, std::move(table), arguments, common.memory_bytes);
    });
  };
  const StopOnSignal stop;
  if (!interval) return maintain_all();
  for (bool is_first = true; !StopOnSignal::has_fired(); is_first = false) {
    const Duration next = clock.Elapsed() + *interval;
    if (const Status status = maintain_all(); !status.ok()) {
      if (is_first && KindOf(status) == ErrorKind::kUsage) return status;
      Log(LogLevel::kError, status.message());
    }
    do {
      clock.Sleep(std::chrono::milliseconds(100));
    } while (clock.Elapsed() < next && !StopOnSignal::has_fired());
  }
  return Status::OK();
}

}  // namespace

Command MaintainCommand() {
  return {
      .name = "maintain",
      .summary = "Compact and clean up Iceberg tables, whoever wrote them.",
      .usage = "[TABLE...] [--namespace NAME] [FLAGS]",
      .description =
          "It does what is due by each table's properties: it compacts files, merges manifests, "
          "expires snapshots, and deletes what no snapshot needs. Tables that Frazil writes get "
          "this without being asked.",
      .groups = {{"Upkeep",
                  {
                      kNamespaceFlag,
                      {"--every", "DURATION",
                       "Do it again at this interval, such as 1h, until stopped."},
                      {"--branch", "NAME", "The branch to compact. Default: main."},
                      {"--dry-run", "", "Say what is due, and change nothing."},
                      {"--json", "", "Print one object for each table."},
                  }},
                 CommonFlags()},
      .examples =
          {
              {"See what a table needs", "frazil maintain shop.orders --dry-run"},
              {"Keep a namespace tidy", "frazil maintain --namespace shop --every 1h"},
          },
      .run = RunMaintain,
  };
}

}  // namespace frazil::cli

// frazil serve: many pipelines in one process, changed and watched while they run.
#include <utility>

#include "base/log_context.h"
#include "base/units.h"
#include "cli/common_flags.h"
#include "cli/network_flags.h"
#include "cli/signals.h"
#include "sql/wording.h"

namespace frazil::cli {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(100);
constexpr int64_t kMinQueryMemoryBytes = int64_t{64} << 20;

Result<server::ServiceOptions> ReadServiceFlags(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const CommonOptions common, ApplyCommonFlags(arguments));
  server::ServiceOptions options{.catalog = common.catalog, .memory_bytes = common.memory_bytes};
  options.state = arguments.Text("--state").value_or(options.state);
  options.key_file = arguments.Text("--key-file").value_or("");
  ARROW_RETURN_NOT_OK(arguments.Read("--query-memory", ParseSize, options.query_memory_bytes) &
                      arguments.Read("--query-timeout", ParseDuration, options.query_timeout));
  if (options.query_memory_bytes < kMinQueryMemoryBytes) {
    return Error(ErrorKind::kUsage, "--query-memory is at least ", kMinQueryMemoryBytes >> 20,
                 "MiB");
  }
  if (arguments.operands().size() > 1)
    return Error(ErrorKind::kUsage, "name at most one file of statements");
  for (const std::string& file : arguments.operands()) {
    ARROW_ASSIGN_OR_RAISE(options.file, sql::ReadScript(file));
  }
  return options;
}

Status Serve(const Arguments& arguments) {
  const bool logs_json = arguments.Text("--log-format") == "json";
  if (logs_json) SetLogFormat(LogFormat::kJson);
  ARROW_ASSIGN_OR_RAISE(server::ServiceOptions options, ReadServiceFlags(arguments));
  ARROW_ASSIGN_OR_RAISE(const server::NetworkOptions network, ReadNetworkFlags(arguments));
  SetLogFilter(sql::InSqlTerms);
  if (!logs_json) SetLogFormat(LogFormat::kTimedText);
  const StopOnSignal stop;
  ARROW_ASSIGN_OR_RAISE(const auto server, server::Server::Start(std::move(options), network));
  while (!StopOnSignal::has_fired()) SystemClock().Sleep(kTick);
  Log(LogLevel::kInfo, kStoppingNotice);
  return Status::OK();
}

}  // namespace

Command ServeCommand() {
  return {
      .name = "serve",
      .summary = "Run pipelines as a service, with SQL, webhooks, metrics and a REST catalog.",
      .usage = "[FILE.sql] [FLAGS]",
      .description =
          "It takes statements from psql or any Postgres driver, saves what they define, and runs "
          "the sinks and views. The file's statements run at each start. SIGTERM commits and "
          "exits.",
      .groups = {{"Serving",
                  {
                      {"--state", "DIR",
                       "Where definitions and webhooks' spools are kept. Default: ./frazil-state."},
                      {"--key-file", "FILE",
                       "The key that seals the state. Default: $FRAZIL_STATE_KEY, or "
                       "~/.config/frazil/state.key."},
                      {"--query-memory", "SIZE",
                       "For each statement, beside --memory for the sinks. Default: 512MiB."},
                      {"--query-timeout", "TIME",
                       "How long a statement may run; 0s for no limit. Default: 10m."},
                      {"--log-format", "text|json", "How to write the log. Default: text."},
                  }},
                 NetworkFlags(
                     {{"--sql-port", "PORT",
                       "For Postgres's protocol; 0 takes any. Default: 6875."},
                      {"--http-port", "PORT", "For all else; 0 takes any. Default: 6876."}}),
                 CommonFlags()},
      .examples =
          {
              {"Start a server, and then talk to it with psql -h 127.0.0.1 -p 6875",
               "frazil serve"},
              {"Serve a pipeline to other machines",
               "frazil serve pipeline.sql --listen 0.0.0.0 --password-file password.txt"},
          },
      .run = Serve,
  };
}

}  // namespace frazil::cli

// frazil verify: audits tables, and prints what is wrong with them.
#include "pipeline/verify.h"

#include <string>

#include <arrow/util/string.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/common_flags.h"
#include "cli/each_table.h"

namespace frazil::cli {
namespace {

std::string AsText(const TableName& name, const Verification& result) {
  std::string text =
      Concat(ToString(name), ": checked ", FormatCount(result.metadata.snapshots, "snapshot"), ", ",
             FormatCount(result.metadata.manifests, "manifest"), ", ",
             FormatCount(result.metadata.files, "file"));
  if (result.rows) text += ", " + FormatCount(*result.rows, "row");
  if (!result.key.empty())
    text += Concat(", the key (", arrow::internal::JoinStrings(result.key, ", "), ")");
  if (!result.sinks.empty())
    text += ", the progress of " + FormatCount(std::ssize(result.sinks), "sink");
  text += result.findings.empty() ? ". All is well.\n" : ".\n";
  for (const Finding& finding : result.findings) {
    text += Concat("  ", finding.place, ": ", finding.problem, "\n");
  }
  return text;
}

std::string AsJson(const TableName& name, const Verification& result) {
  nlohmann::json findings = nlohmann::json::array();
  for (const Finding& finding : result.findings) {
    findings.push_back(
        {{"check", finding.check}, {"place", finding.place}, {"problem", finding.problem}});
  }
  return DumpJson({{"table", ToString(name)},
                   {"snapshots", result.metadata.snapshots},
                   {"manifests", result.metadata.manifests},
                   {"files", result.metadata.files},
                   {"rows", result.rows ? nlohmann::json(*result.rows) : nlohmann::json()},
                   {"key", result.key},
                   {"sinks", result.sinks},
                   {"findings", findings}}) +
         "\n";
}

Status RunVerify(const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(CheckNamesTables(arguments));
  ARROW_RETURN_NOT_OK(arguments.Exclude("--key", "--metadata-only"));
  ARROW_ASSIGN_OR_RAISE(const CommonOptions common, ApplyCommonFlags(arguments));
  VerifyOptions options{.branch = arguments.Text("--branch").value_or("main"),
                        .reads_rows = !arguments.Has("--metadata-only"),
                        .memory_bytes = common.memory_bytes / 2};
  ARROW_RETURN_NOT_OK(arguments.Read("--key", ParseColumnNames, options.key));
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalog(common.catalog, SystemClock()));
  return ForEachTable(arguments, *catalog, "the check", [&](const Table& table) -> Status {
    ARROW_ASSIGN_OR_RAISE(
        const Verification result,
        WithContext(Verify(*catalog, SystemClock(), table, options), ToString(table.name)));
    ARROW_RETURN_NOT_OK(
        Print(arguments.Has("--json") ? AsJson(table.name, result) : AsText(table.name, result)));
    if (result.findings.empty()) return Status::OK();
    return Error(ErrorKind::kFatal, ToString(table.name), " has ",
                 result.findings.size() == Findings::kMaxKept ? "at least " : "",
                 FormatCount(std::ssize(result.findings), "fault"),
                 ". Put the files back, or roll back to a snapshot from before the fault");
  });
}

}  // namespace

Command VerifyCommand() {
  return {
      .name = "verify",
      .summary = "Check that Iceberg tables are whole, whoever wrote them.",
      .usage = "[TABLE...] [--namespace NAME] [FLAGS]",
      .description =
          "It checks the metadata against the files and the bounds against the rows, that no key "
          "is there twice, and that each sink's commits follow each other with no gap. It changes "
          "nothing, and exits with 1 if it finds a fault.",
      .groups = {{"Checks",
                  {
                      kNamespaceFlag,
                      {"--branch", "NAME", "The branch or tag whose rows to read. Default: main."},
                      {"--key", "COLUMNS",
                       "No two rows may agree in these. Default: the table's primary key."},
                      {"--metadata-only", "", "Read no rows."},
                      {"--json", "", "Print one object for each table."},
                  }},
                 CommonFlags()},
      .examples =
          {
              {"Check a table", "frazil verify shop.orders"},
              {"Look for events that came twice", "frazil verify web.events --key event_id"},
          },
      .run = RunVerify,
  };
}

}  // namespace frazil::cli

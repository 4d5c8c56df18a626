// frazil check: what is wrong with a catalog or its storage, and how to fix it.
#include "catalog/check.h"

#include <optional>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/checklist.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/common_flags.h"
#include "sql/checks.h"

namespace frazil::cli {
namespace {

constexpr size_t kOutcomeWidth = 9;
constexpr size_t kStepWidth = 12;

std::string Padded(std::string_view text, size_t width) {
  return Concat(text, std::string(width > text.size() ? width - text.size() : 1, ' '));
}

// Skipped steps are left to --json: the eye should land on the failure.
std::string ResultText(const CheckResult& result) {
  if (result.outcome == CheckOutcome::kSkipped) return "";
  const std::string line = Concat(Padded(ToString(result.outcome), kOutcomeWidth),
                                  Padded(result.step, kStepWidth), result.note, result.cause);
  std::string text = Concat(Trim(line), "\n");
  if (!result.fix.empty()) {
    text += Concat(Padded("", kOutcomeWidth), Padded("fix", kStepWidth), result.fix, "\n");
  }
  return text;
}

nlohmann::json ResultJson(const CheckResult& result) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> members = {
      {"step", result.step}, {"outcome", ToString(result.outcome)},
      {"note", result.note}, {"cause", result.cause},
      {"fix", result.fix},   {"property", result.property}};
  nlohmann::json object;
  for (const auto& [name, value] : members) {
    object[name] = value.empty() ? nlohmann::json() : nlohmann::json(value);
  }
  return object;
}

std::string ReportJson(bool is_ok, nlohmann::json steps) {
  return DumpJson({{"ok", is_ok}, {"steps", std::move(steps)}}) + "\n";
}

std::string ChecklistJson(const Checklist& checklist) {
  nlohmann::json steps = nlohmann::json::array();
  for (const CheckResult& result : checklist.results()) steps.push_back(ResultJson(result));
  return ReportJson(checklist.FirstFailure() == nullptr, std::move(steps));
}

Status PrintPolicy(const sql::Session& session) {
  ARROW_ASSIGN_OR_RAISE(const sql::IamPolicy policy, sql::PolicyFor(session));
  for (const std::string& note : policy.notes()) Log(LogLevel::kInfo, "note: " + note);
  if (!policy.empty()) return Print(policy.Json() + "\n");
  return Error(ErrorKind::kUsage,
               "no sink in the file uses Kinesis, Glue or S3, so it needs no policy");
}

Status CheckFile(const Arguments& arguments, const CommonOptions& common) {
  if (arguments.operands().size() > 1 || arguments.Has("--table")) {
    return Error(ErrorKind::kUsage, "check takes one SQL file, or a table with --table");
  }
  sql::Environment environment(common.catalog, common.memory_bytes, SystemClock());
  sql::Session session(environment);
  ARROW_ASSIGN_OR_RAISE(sql::Script script, sql::ReadScript(arguments.operands().front()));
  ARROW_ASSIGN_OR_RAISE(const auto statements, session.Prepare({std::move(script)}));
  session.objects = sql::DefinedBy(statements);
  if (arguments.Has("--policy")) return PrintPolicy(session);

  const bool as_json = arguments.Has("--json");
  nlohmann::json steps = nlohmann::json::array();
  std::string heading;
  Status printed;
  Status failure;
  sql::CheckObjects(session, [&](const sql::Object& object, const CheckResult& result) {
    const std::string title = Concat(ToString(object.kind), " ", object.name);
    if (result.outcome == CheckOutcome::kFailed) {
      failure &= Error(ErrorKind::kFatal, "the check of ", title, " failed at the step ",
                       Quoted(result.step));
    }
    steps.push_back(ResultJson(result));
    steps.back().update({{"kind", ToString(object.kind)}, {"name", object.name}});
    if (as_json || result.outcome == CheckOutcome::kSkipped) return;
    if (heading != title)
      printed &= Print(Concat(std::exchange(heading, title).empty() ? "" : "\n", title, "\n"));
    printed &= Print(ResultText(result));
  });
  if (as_json) printed &= Print(ReportJson(failure.ok(), std::move(steps)));
  return failure & printed;
}

Status RunCheck(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(CommonOptions common, ApplyCommonFlags(arguments));
  if (!arguments.operands().empty()) return CheckFile(arguments, common);
  if (arguments.Has("--policy")) {
    return Error(ErrorKind::kUsage,
                 "--policy needs a SQL file, as in frazil check --policy pipeline.sql");
  }
  std::optional<TableName> table;
  ARROW_RETURN_NOT_OK(arguments.Read("--table", ParseTableName, table));

  const bool as_json = arguments.Has("--json");
  Status printed;
  Checklist checklist([&](const CheckResult& result) {
    if (!as_json) printed &= Print(ResultText(result));
  });
  CheckCatalog(std::move(common.catalog), table, SystemClock(), checklist);
  if (as_json) printed &= Print(ChecklistJson(checklist));
  if (const CheckResult* const failure = checklist.FirstFailure()) {
    return Error(ErrorKind::kFatal, "the check failed at the step ", Quoted(failure->step));
  }
  return printed;
}

}  // namespace

Command CheckCommand() {
  return {
      .name = "check",
      .summary = "Try a catalog and its storage, and say how to fix what fails.",
      .usage = "[FILE.sql | --table NS.NAME] [FLAGS]",
      .description =
          "Tries the connection, the login and the catalog, and then writes, reads, lists and "
          "deletes a small file. It changes no table, and removes whatever it makes. Given a SQL "
          "file, it tries each connection, source and sink in it.",
      .groups = {{"Checking",
                  {
                      {"--table", "NS.NAME",
                       "Try the rights and the storage of this table, which need not exist. "
                       "Default: a new table in a new namespace."},
                      {"--policy", "",
                       "Try nothing, and print the least IAM policy that runs the SQL file."},
                      {"--json", "", "Print the results as one JSON object."},
                  }},
                 CommonFlags()},
      .examples =
          {
              {"Try a REST catalog",
               "frazil check --catalog https://lake.example.com/api/catalog \\\n"
               "    --warehouse analytics --set credential=\"$ID:$SECRET\""},
              {"Try all that a pipeline needs", "frazil check pipeline.sql"},
              {"See what to allow it on AWS", "frazil check --policy pipeline.sql"},
              {"Try one table in Glue",
               "frazil check --catalog glue --warehouse s3://lake/tables --table shop.orders"},
          },
      .run = RunCheck,
  };
}

}  // namespace frazil::cli

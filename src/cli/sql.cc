// frazil sql: runs statements and prints their rows.
#include <optional>
#include <string>
#include <utility>

#include <unistd.h>

#include "base/log.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/common_flags.h"
#include "cli/prompt.h"
#include "cli/rows.h"
#include "sql/session.h"

namespace frazil::cli {
namespace {

Output OutputNamed(const std::string& name) {
  if (name == "csv") return Output::kCsv;
  if (name == "arrow") return Output::kArrow;
  return name == "json" ? Output::kJson : Output::kTable;
}

Status Execute(sql::Session& session, const std::vector<sql::Statement>& statements,
               Output output) {
  for (const sql::Statement& statement : statements) {
    ARROW_ASSIGN_OR_RAISE(const sql::Rows rows, session.Execute(statement));
    if (rows) ARROW_RETURN_NOT_OK(PrintRows(*rows, output));
  }
  return Status::OK();
}

Status RunSql(const Arguments& arguments) {
  if (arguments.operands().size() > 1) {
    return Error(ErrorKind::kUsage,
                 "put the statements in one pair of quotes, or in a file for -f");
  }
  ARROW_ASSIGN_OR_RAISE(const CommonOptions common, ApplyCommonFlags(arguments));
  const Output output = OutputNamed(arguments.Text("--output").value_or(""));
  sql::Environment environment(common.catalog, common.memory_bytes, SystemClock());
  environment.lets_queries_read_files = true;
  sql::Session session(environment);

  std::vector<std::string> files = arguments.Texts("-f");
  if (files.empty() && arguments.operands().empty()) {
    if (isatty(STDIN_FILENO) != 0) {
      Prompt(session, [&](const auto& statements) { return Execute(session, statements, output); });
      return Status::OK();
    }
    files.emplace_back("-");
  }
  std::vector<sql::Script> scripts;
  for (const std::string& file : files) {
    ARROW_ASSIGN_OR_RAISE(scripts.emplace_back(), sql::ReadScript(file));
  }
  for (const std::string& text : arguments.operands()) {
    if (text.ends_with(".sql") && !text.contains(' ')) {
      return Error(ErrorKind::kUsage, "to run the statements of a file, write frazil sql -f ",
                   text);
    }
    scripts.push_back({.text = text});
  }
  ARROW_ASSIGN_OR_RAISE(const auto statements, session.Prepare(std::move(scripts)));
  ARROW_RETURN_NOT_OK(Execute(session, statements, output));
  if (!statements.empty() && statements.back().tag == "CREATE SINK") {
    Log(LogLevel::kInfo, "The statements are valid. Sinks run under frazil run, and not here.");
  }
  return Status::OK();
}

}  // namespace

Command SqlCommand() {
  return {
      .name = "sql",
      .summary = "Run SQL statements, and print their rows.",
      .usage = "[TEXT] [-f FILE] [FLAGS]",
      .description =
          "The files come first, and then TEXT. With neither, it reads standard input, or prompts "
          "at a terminal. Secrets, connections, sources and sinks last until it exits.",
      .groups =
          {{"Statements",
            {
                {"-f", "FILE", "A file of statements, or - for standard input.", true},
                {"--output", "table|csv|json|arrow",
                 "How to print rows. json is one object a row, and arrow an IPC stream for each "
                 "statement. Default: table."},
            }},
           CommonFlags()},
      .examples =
          {
              {"Query a table", "frazil sql 'SELECT count(*) FROM shop.orders'"},
              {"List the sinks of a pipeline", "frazil sql -f pipeline.sql 'SHOW SINKS'"},
              {"Try one of its connections",
               "frazil sql -f pipeline.sql 'VALIDATE CONNECTION lake'"},
          },
      .run = RunSql,
  };
}

}  // namespace frazil::cli

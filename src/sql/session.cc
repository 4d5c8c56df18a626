#include "sql/session.h"

#include <algorithm>
#include <functional>

#include "base/small_file.h"
#include "formats/text/encoding.h"
#include "sql/alter.h"
#include "sql/call.h"
#include "sql/connection.h"
#include "sql/create_table.h"
#include "sql/dml.h"
#include "sql/refresh.h"
#include "sql/secret.h"
#include "sql/select.h"
#include "sql/sink.h"
#include "sql/source.h"
#include "sql/tables.h"
#include "sql/views.h"
#include "sql/wording.h"

namespace frazil::sql {
namespace {

constexpr size_t kMaxScriptBytes = size_t{16} << 20;

struct Syntax {
  std::string name;  // The words that a statement begins with. The longest that match win.
  std::function<Result<Statement>(Parser&)> parse;
};

std::vector<Syntax> AllStatements() {
  std::vector<Syntax> all = {
      {"CREATE SECRET", ParseCreateSecret},   {"CREATE CONNECTION", ParseCreateConnection},
      {"CREATE SOURCE", ParseCreateSource},   {"CREATE SINK", ParseCreateSink},
      {"CREATE CLUSTER", ParseCreateCluster}, {"VALIDATE CONNECTION", ParseValidateConnection},
  };
  for (const char* word :
       {"SELECT", "FROM", "VALUES", "TABLE", "SUMMARIZE", "PIVOT", "UNPIVOT", "("}) {
    all.push_back({word, ParseSelect});
  }
  for (const bool is_materialized : {false, true}) {
    const std::string kind = is_materialized ? "MATERIALIZED VIEW" : "VIEW";
    all.push_back({"CREATE " + kind, std::bind_back(ParseCreateView, is_materialized, false)});
    all.push_back(
        {"CREATE OR REPLACE " + kind, std::bind_back(ParseCreateView, is_materialized, true)});
    all.push_back({"DROP " + kind, std::bind_back(ParseDropView, is_materialized)});
    all.push_back({"SHOW " + kind + "S", std::bind_back(ParseShowViews, is_materialized)});
    all.push_back({"SHOW CREATE " + kind, ParseShowCreateView});
  }
  all.insert(all.end(), {{"WITH", ParseWith},
                         {"CREATE TABLE", ParseCreateTable},
                         {"CREATE TEMPORARY TABLE", ParseCreateTemporaryTable},
                         {"SHOW CREATE TABLE", ParseShowCreateTable},
                         {"INSERT", ParseInsert},
                         {"UPDATE", ParseUpdate},
                         {"DELETE", ParseDelete},
                         {"MERGE", ParseMerge},
                         {"TRUNCATE", ParseTruncate},
                         {"REFRESH MATERIALIZED VIEW", ParseRefresh},
                         {"EXPLAIN REFRESH MATERIALIZED VIEW", ParseExplainRefresh},
                         {"EXPLAIN MATERIALIZED VIEW", ParseExplainRefresh},
                         {"EXPLAIN CREATE MATERIALIZED VIEW", ParseExplainCreateView},
                         {"EXPLAIN", ParseExplain},
                         {"DESCRIBE", ParseDescribe},
                         {"DESC", ParseDescribe},
                         {"ALTER TABLE", ParseAlterTable},
                         {"DROP TABLE", ParseDropTable},
                         {"CALL", ParseCall},
                         {"SHOW PROPERTIES", ParseShowProperties},
                         {"SHOW TBLPROPERTIES", ParseShowProperties},
                         {"SHOW NAMESPACES", ParseShowNamespaces},
                         {"SHOW SCHEMAS", ParseShowNamespaces},
                         {"SHOW TABLES", ParseShowTables}});
  using enum ObjectKind;
  for (const ObjectKind kind : {kSecret, kConnection, kSource, kSink}) {
    const std::string word = ToUpper(ToString(kind));
    all.push_back({"DROP " + word, std::bind_back(ParseDrop, kind)});
    all.push_back({"SHOW " + word + "S", std::bind_back(ParseShow, kind)});
    all.push_back({"SHOW CREATE " + word, std::bind_back(ParseShowCreate, kind)});
  }
  return all;
}

Result<Statement> ParseStatement(Parser& parser) {
  static const std::vector<Syntax> statements = AllStatements();
  parser.BeginStatement();
  const Syntax* const syntax = parser.AcceptOneOf(statements);
  if (syntax == nullptr) return parser.Unexpected();
  ARROW_ASSIGN_OR_RAISE(Statement statement, syntax->parse(parser));
  if (statement.tag.empty()) statement.tag = syntax->name;
  statement.place = parser.statement();
  if (!parser.Accept(";") && parser.Peek().kind != TokenKind::kEnd) return parser.Unexpected();
  return statement;
}

Status CheckText(Script& script) {
  const std::string name = script.name.empty() ? "the text" : script.name;
  if (script.text.size() > kMaxScriptBytes) {
    return Error(ErrorKind::kUsage, name, " is longer than the limit of ", kMaxScriptBytes >> 20,
                 " MiB for statements");
  }
  if (script.text.contains('\0') || !IsUtf8(script.text)) {
    return Error(ErrorKind::kUsage, name, " is not UTF-8 text. Save it in that encoding");
  }
  if (script.text.starts_with("\xef\xbb\xbf")) script.text.erase(0, 3);
  return Status::OK();
}

Status ParseScript(Script script, Objects& foreseen, std::vector<Statement>& statements) {
  Parser parser(std::make_shared<const Script>(std::move(script)), foreseen);
  while (parser.Peek().kind != TokenKind::kEnd) {
    if (parser.Accept(";")) continue;
    ARROW_ASSIGN_OR_RAISE(statements.emplace_back(), ParseStatement(parser));
    if (statements.back().define) statements.back().define(foreseen);
  }
  return Status::OK();
}

}  // namespace

Result<std::shared_ptr<Catalog>> Environment::OpenCatalog(const CatalogOptions& options) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(catalogs_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [known, weak] : catalogs_) {
    const bool is_same = known.catalog == options.catalog && known.warehouse == options.warehouse &&
                         known.properties == options.properties;
    if (auto shared = is_same ? weak.lock() : nullptr) return shared;
  }
  ARROW_ASSIGN_OR_RAISE(auto opened, frazil::OpenCatalog(options, clock));
  catalogs_.emplace_back(options, opened);
  return opened;
}

Result<std::vector<Statement>> Session::Prepare(std::vector<Script> scripts) const {
  Objects foreseen = objects;
  std::vector<Statement> statements;
  for (Script& script : scripts) {
    ARROW_RETURN_NOT_OK(CheckText(script));
    ARROW_RETURN_NOT_OK(ParseScript(std::move(script), foreseen, statements));
  }
  return statements;
}

TableAccess Session::Interruptible(TableAccess access) {
  access.open_workspace = [this, open = access.open_workspace] {
    Result<std::shared_ptr<query::Workspace>> workspace = open();
    interrupt =
        std::make_shared<std::function<void()>>([weak = std::weak_ptr(workspace.ValueOr(nullptr))] {
          if (const auto running = weak.lock()) running->connection().Interrupt();
        });
    return workspace;
  };
  return access;
}

Result<Rows> Session::Execute(const Statement& statement) {
  Result<Rows> rows = statement.execute ? statement.execute(*this) : Rows();
  if (!rows.ok()) {
    return Locate(statement.place, rows.status().WithMessage(InSqlTerms(rows.status().message())));
  }
  if (statement.define) statement.define(objects);
  return rows;
}

Objects DefinedBy(const std::vector<Statement>& statements) {
  Objects objects;
  for (const Statement& statement : statements) {
    if (statement.define) statement.define(objects);
  }
  return objects;
}

Result<std::shared_ptr<const Object>> DefineLike(const Place& place, std::string text,
                                                 Objects objects) {
  std::vector<Statement> statements;
  const Status status = ParseScript({.text = std::move(text)}, objects, statements);
  if (status.ok()) return objects.all().back();
  const std::string_view first_line =
      std::string_view(status.message()).substr(0, status.message().find('\n'));
  return Locate(place, status.WithMessage(first_line.substr(first_line.find(": ") + 2)));
}

Result<Script> ReadScript(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(std::string text, ReadSmallFile(path, kMaxScriptBytes));
  return Script{path == "-" ? "" : path, std::move(text)};
}

}  // namespace frazil::sql

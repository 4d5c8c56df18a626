#include "sql/session.h"

#include <algorithm>
#include <functional>

#include "base/cause.h"
#include "base/log.h"
#include "base/small_file.h"
#include "formats/text/encoding.h"
#include "sql/access/statements.h"
#include "sql/alter.h"
#include "sql/alter_object.h"
#include "sql/call.h"
#include "sql/connection.h"
#include "sql/create_table.h"
#include "sql/destination.h"
#include "sql/dml.h"
#include "sql/listing.h"
#include "sql/refresh.h"
#include "sql/secret.h"
#include "sql/select.h"
#include "sql/sink.h"
#include "sql/source.h"
#include "sql/tables.h"
#include "sql/trials.h"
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
                         {"CREATE OR REPLACE SINK", ParseReplaceSink},
                         {"CREATE DESTINATION", ParseCreateDestination},
                         {"CHECK", ParseCheck},
                         {"PREVIEW SINK", ParsePreview},
                         {"SHOW IAM POLICY", ParseShowPolicy},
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
  for (const std::string role : {"ROLE", "USER"}) {
    all.insert(all.end(), {{"CREATE " + role, ParseCreateRole},
                           {"ALTER " + role, ParseAlterRole},
                           {"DROP " + role, ParseDropRole}});
  }
  using enum ObjectKind;
  all.insert(all.end(), {{"SHOW ROLES", ParseShowRoles},
                         {"CREATE TOKEN", ParseCreateToken},
                         {"DROP TOKEN", ParseDropToken},
                         {"SHOW TOKENS", ParseShowTokens},
                         {"GRANT", std::bind_back(ParseGrant, false)},
                         {"REVOKE", std::bind_back(ParseGrant, true)},
                         {"SHOW GRANTS", ParseShowGrants},
                         {"SHOW PRIVILEGES ON", ParseShowPrivileges},
                         {"ALTER VIEW", std::bind_back(ParseAlterObject, kView)},
                         {"ALTER MATERIALIZED VIEW", std::bind_back(ParseAlterObject, kView)}});
  for (const ObjectKind kind : {kSecret, kConnection, kDestination, kSource, kSink}) {
    const std::string word = ToUpper(ToString(kind));
    all.push_back({"ALTER " + word, std::bind_back(ParseAlterObject, kind)});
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
  // Only a mark is sure enough for statements. Windows PowerShell saves UTF-16 with one.
  if (DetectEncoding(script.text, /*is_whole=*/true, std::nullopt)->mark_bytes > 0) {
    script.text = RecodeAsUtf8(script.text).value_or(script.text);
  }
  if (script.text.contains('\0') || !IsUtf8(script.text)) {
    return Error(ErrorKind::kUsage, name, " is not UTF-8 text. Save it in that encoding");
  }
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

Status CheckStatementSizes(const Script& script) {
  constexpr int kMaxTokens = 1'000'000;
  constexpr int kMaxDepth = 1000;
  int tokens = 0;
  int depth = 0;
  for (Token token = FirstToken(script.text); token.kind != TokenKind::kEnd;
       token = FirstToken(script.text, token.end)) {
    const char sign = token.kind == TokenKind::kSign ? token.value[0] : ' ';
    tokens = sign == ';' ? 0 : tokens + 1;
    if (std::string_view("([{").contains(sign)) ++depth;
    if (std::string_view(")]}").contains(sign) && depth > 0) --depth;
    if (tokens <= kMaxTokens && depth <= kMaxDepth) continue;
    const Place place{std::make_shared<Script>(script), token.begin, token.end};
    if (depth > kMaxDepth) return ErrorAt(place, "brackets nest at most ", kMaxDepth, " deep");
    return ErrorAt(place,
                   "a statement has at most a million words and signs. Split it, or load its "
                   "values from a file");
  }
  return Status::OK();
}

Result<std::vector<Statement>> Session::Prepare(std::vector<Script> scripts) const {
  Objects foreseen = objects;
  std::vector<Statement> statements;
  for (Script& script : scripts) {
    script.is_confined = !environment.caller.is_administrator();
    ARROW_RETURN_NOT_OK(CheckText(script));
    ARROW_RETURN_NOT_OK(CheckStatementSizes(script));
    ARROW_RETURN_NOT_OK(ParseScript(std::move(script), foreseen, statements));
  }
  return statements;
}

Status Session::CheckNotCancelled() const {
  return is_cancelled ? Refuse(Cause::kCancelled, "the statement was cancelled") : Status::OK();
}

TableAccess Session::Access() {
  TableAccess access = Interruptible(AccessOf(environment, objects));
  if (!system_tables) return access;
  access.names = [this, plain = access.names] {
    query::Names names = plain();
    names.find = [this, find = names.find](const NameParts& name) -> Result<query::NamedTable> {
      ARROW_ASSIGN_OR_RAISE(std::optional<query::NamedTable> own, system_tables(name));
      return own ? *std::move(own) : find(name);
    };
    return names;
  };
  return access;
}

TableAccess Session::Interruptible(TableAccess access) {
  access.open_workspace =
      [this, open = access.open_workspace]() -> Result<std::shared_ptr<query::Workspace>> {
    ARROW_RETURN_NOT_OK(CheckNotCancelled());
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
  if (statement.amend && environment.host == nullptr) {
    if (!is_pipeline) return Locate(statement.place, RegistryOf(*this).status());
    Log(LogLevel::kWarning, statement.tag + " has an effect only under frazil serve");
    return Rows();
  }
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
  const Status status = ParseScript({.text = std::move(text),
                                     .is_confined = place.script->is_confined,
                                     .was_accepted = place.script->was_accepted},
                                    objects, statements);
  if (status.ok()) return objects.all().back();
  const std::string_view first_line =
      std::string_view(status.message()).substr(0, status.message().find('\n'));
  return Locate(place, status.WithMessage(first_line.substr(first_line.find(": ") + 2)));
}

Status Restore(std::string text, Objects& objects) {
  std::vector<Statement> statements;
  return ParseScript({.text = std::move(text), .was_accepted = true}, objects, statements);
}

Result<Objects> Relinked(const Objects& objects) {
  Objects linked;
  for (const std::shared_ptr<const Object>& object : objects.all()) {
    const bool is_stale = std::ranges::any_of(object->uses, [&](const auto& used) {
      const auto newest = linked.Find(used->kind, used->name);
      return newest && newest != used;
    });
    if (!is_stale) {
      linked.Add(object);
      continue;
    }
    ARROW_RETURN_NOT_OK(WithContext(Restore(object->text, linked), "that would break the ",
                                    ToString(object->kind), " ", object->name));
  }
  return linked;
}

Result<Script> ReadScript(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(std::string text, ReadSmallFile(path, kMaxScriptBytes));
  return Script{path == "-" ? "" : path, std::move(text)};
}

}  // namespace frazil::sql

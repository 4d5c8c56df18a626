#include "sql/call.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "query/confinement.h"
#include "query/engine.h"
#include "query/pushdown.h"
#include "query/syntax.h"
#include "query/workspace.h"
#include "sql/query_text.h"

namespace frazil::sql {
namespace {

// The parts of `text` between the commas that are in no brackets.
std::vector<Place> SplitAtCommas(const Place& text) {
  std::vector<Place> parts;
  bool is_new = true;
  int depth = 0;
  for (const Token& token : Tokenize(text.text())) {
    if (token.kind == TokenKind::kEnd) break;
    if (std::exchange(is_new, false)) {
      parts.push_back({text.script, text.begin + token.begin, text.begin + token.begin});
    }
    if (token.Is("(") || token.Is("[") || token.Is("{")) ++depth;
    if (token.Is(")") || token.Is("]") || token.Is("}")) --depth;
    is_new = depth == 0 && token.Is(",");
    if (!is_new) parts.back().end = text.begin + token.end;
  }
  return parts;
}

Status NoSuchName(const Place& place, std::string_view what, const std::string& name,
                  const std::vector<std::string>& known) {
  const auto nearest = Nearest(name, known);
  return ErrorAt(place, "there is no such ", what, ". ",
                 nearest ? "Did you mean " + *nearest + "?" : "Use " + Alternatives(known));
}

Result<const Procedure*> FindProcedure(const Place& place, const std::string& name) {
  std::vector<std::string> names;
  for (const Procedure& procedure : Procedures()) {
    if (procedure.name == name) return &procedure;
    names.push_back(procedure.name);
  }
  return NoSuchName(place, "procedure", name, names);
}

Result<Call::Arguments> BindArguments(const Procedure& procedure, const Place& text) {
  const std::vector<std::string>& parameters = procedure.parameters;
  Call::Arguments arguments;
  bool has_names = false;
  for (Place argument : SplitAtCommas(text)) {
    const std::vector<Token> tokens = Tokenize(argument.text());
    std::string name;
    if (tokens.size() > 2 && tokens[1].Is("=>")) {
      has_names = true;
      name = tokens[0].value;
      if (!std::ranges::contains(parameters, name)) {
        return NoSuchName(argument, "argument", name, parameters);
      }
      argument.begin += tokens[2].begin;
    } else if (!has_names && arguments.size() < parameters.size()) {
      name = parameters[arguments.size()];
    } else {
      return ErrorAt(argument, "this argument needs a name, as in ", parameters.back(), " => ...");
    }
    if (argument.begin == argument.end) return ErrorAt(argument, name, " has no value");
    if (!arguments.emplace(name, argument).second)
      return ErrorAt(argument, name, " is given twice");
  }
  for (const std::string& name : std::span(parameters).first(procedure.required)) {
    if (arguments.contains(name)) continue;
    return ErrorAt(text, procedure.name, " needs the argument ", name);
  }
  return arguments;
}

}  // namespace

Result<Statement> ParseCall(Parser& parser) {
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(NameParts parts, ParseNameParts(parser));
  const Place name = parser.Since(start);
  ARROW_ASSIGN_OR_RAISE(const Procedure* procedure, FindProcedure(name, ToLower(parts.back())));
  parts.pop_back();
  if (!parts.empty() && EqualsIgnoringCase(parts.back(), "system")) parts.pop_back();
  if (parts.size() > 1) return ErrorAt(name, "write system.", procedure->name);
  if (!parts.empty()) {
    const auto connection = parser.objects().Get(ObjectKind::kConnection, ToLower(parts[0]));
    ARROW_RETURN_NOT_OK(Locate(name, connection.status()));
  }
  ARROW_ASSIGN_OR_RAISE(const Place text, parser.Bracketed());
  ARROW_ASSIGN_OR_RAISE(const Call::Arguments arguments, BindArguments(*procedure, text));
  return Statement{.execute = [=](Session& session) {
    Call call(session, parts, arguments);
    return procedure->run(call);
  }};
}

Call::Call(Session& session, NameParts connection, const Arguments& arguments)
    : connection_name_(std::move(connection)), arguments_(arguments), finder_(session) {}

Call::~Call() = default;

Result<NameParts> Call::TableParts() {
  std::optional<std::string> text;
  ARROW_RETURN_NOT_OK(Read("table", text));
  NameParts parts(1);
  char quote = 0;
  char closed = 0;  // A quote that opens again at once is a doubled one.
  for (const char c : text.value_or("")) {
    const bool is_doubled = std::exchange(closed, c == quote ? c : '\0') == c;
    if (c == quote || (quote == 0 && (c == '`' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
      if (is_doubled) parts.back() += c;
    } else if (c == '.' && quote == 0) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  if (connection_name_.empty()) return parts;
  if (parts.size() == 1) parts.insert(parts.begin(), "public");
  if (parts.size() == 2 || !EqualsIgnoringCase(parts[0], connection_name_[0])) {
    parts.insert(parts.begin(), connection_name_[0]);
  }
  return parts;
}

Result<Workplace> Call::OpenTable() {
  ARROW_ASSIGN_OR_RAISE(const NameParts parts, TableParts());
  ARROW_ASSIGN_OR_RAISE(std::optional<Workplace> place, finder_.WorkOn(parts));
  FRAZIL_CHECK(place.has_value());
  return *std::move(place);
}

Result<std::pair<std::shared_ptr<Catalog>, TableName>> Call::NameTable() {
  ARROW_ASSIGN_OR_RAISE(const NameParts parts, TableParts());
  return finder_.Resolve(parts);
}

Result<query::Connection*> Call::Connect() {
  if (!connection_) {
    ARROW_ASSIGN_OR_RAISE(engine_, query::Engine::Open({}));
    ARROW_ASSIGN_OR_RAISE(connection_, engine_->Connect());
  }
  return connection_.get();
}

// A plain value spares loading DuckDB.
Result<std::optional<std::string>> Call::Evaluate(const Place& expression) {
  const std::vector<Token> tokens = Tokenize(expression.text());
  const Token& first = tokens[0];
  if (tokens.size() == 2 && (first.kind == TokenKind::kString || first.kind == TokenKind::kNumber ||
                             first.Is("true") || first.Is("false"))) {
    return first.value;
  }
  if (std::ranges::any_of(tokens, [](const Token& token) { return token.Is("SELECT"); })) {
    return Error(ErrorKind::kUsage, "it cannot be a query. Run that first, and give its value");
  }
  if (expression.script->is_confined) ARROW_RETURN_NOT_OK(ParseQueryText(expression, "SELECT "));
  ARROW_ASSIGN_OR_RAISE(query::Connection* const connection, Connect());
  return connection->Evaluate(WithoutComments(expression));
}

Status Call::Read(std::string_view name, std::optional<std::string>& value) {
  const auto argument = arguments_.find(name);
  if (argument == arguments_.end()) return Status::OK();
  const auto text = Evaluate(argument->second);
  if (text.ok() && *text) value = *text;
  return Blame(name, text.status());
}

Status Call::Read(std::string_view name, std::optional<int64_t>& value) {
  std::optional<std::string> text;
  ARROW_RETURN_NOT_OK(Read(name, text));
  if (!text) return Status::OK();
  value = ParseInteger(*text);
  return value.value_or(-1) >= 0 ? Status::OK() : Fail(name, "expected a whole number from 0");
}

Status Call::Read(std::string_view name, std::optional<iceberg::Timestamp>& value) {
  std::optional<std::string> text;
  ARROW_RETURN_NOT_OK(Read(name, text));
  if (!text) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(query::Connection* const connection, Connect());
  const auto micros = connection->Evaluate("epoch_us(" + query::SqlText(*text) + "::TIMESTAMPTZ)");
  const auto count = ParseInteger(micros.ValueOr(std::nullopt).value_or(""));
  if (!count) {
    return Fail(name, "expected a time, such as TIMESTAMP '2024-03-01 12:00:00' or ",
                "now() - INTERVAL 3 DAYS");
  }
  value = std::chrono::floor<std::chrono::milliseconds>(WallTime(Duration(*count)));
  return Status::OK();
}

Status Call::Read(std::string_view name, bool& value) {
  std::optional<std::string> text;
  ARROW_RETURN_NOT_OK(Read(name, text));
  if (!text) return Status::OK();
  return BooleanProperty({{std::string(name), *text}}, name, value).Value(&value);
}

// Of `function(a, b)`, as Spark writes it, or of `[a, b]`.
Result<std::vector<std::string>> Call::Items(std::string_view name, std::string_view function) {
  std::vector<std::string> items;
  const auto argument = arguments_.find(name);
  if (argument == arguments_.end()) return items;
  const Place& text = argument->second;
  const std::vector<Token> tokens = Tokenize(text.text());
  if (tokens.size() == 2 && tokens[0].Is("null")) return items;
  const size_t open = tokens[0].Is(function) ? 1 : 0;
  const Token& close = tokens[tokens.size() - 2];
  if (!(tokens[open].Is("(") && close.Is(")")) && !(tokens[open].Is("[") && close.Is("]"))) {
    return Fail(name, "write it as ", function, function == "map" ? "('key', 'value')" : "(1, 2)");
  }
  for (const Place& item :
       SplitAtCommas({text.script, text.begin + tokens[open].end, text.begin + close.begin})) {
    const auto value = Evaluate(item);
    ARROW_RETURN_NOT_OK(Blame(name, value.status()));
    items.push_back(value->value_or(""));
  }
  return items;
}

Status Call::Read(std::string_view name, Properties& value) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> items, Items(name, "map"));
  if (items.size() % 2 != 0) return Fail(name, "the key ", Quoted(items.back()), " has no value");
  for (size_t i = 0; i < items.size(); i += 2) value[items[i]] = items[i + 1];
  return Status::OK();
}

Status Call::Read(std::string_view name, std::vector<iceberg::SnapshotId>& value) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> items, Items(name, "array"));
  for (const std::string& item : items) {
    const auto id = ParseInteger(item);
    if (!id) return Fail(name, Quoted(item), " is no snapshot's id");
    value.push_back(iceberg::SnapshotId{*id});
  }
  return Status::OK();
}

Status Call::Read(std::string_view name, const iceberg::Schema& schema, Predicate& value) {
  std::optional<std::string> text;
  ARROW_RETURN_NOT_OK(Read(name, text));
  if (!text) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(query::Connection* const connection, Connect());
  connection->SetRelations({std::make_shared<query::BatchRelation>(schema)});
  const std::string sql = Concat("FROM ", query::ScanOf(0), " WHERE (", *text, "\n)");
  // First, since it takes exactly one SELECT.
  ARROW_RETURN_NOT_OK(Blame(name, query::ParseSelect(*connection, sql).status()));
  if (arguments_.find(name)->second.script->is_confined) {
    ARROW_ASSIGN_OR_RAISE(const auto condition, ParseQueryText("SELECT (" + *text + "\n)"));
    ARROW_RETURN_NOT_OK(Blame(name, query::CheckConfined(condition)));
  }
  ARROW_RETURN_NOT_OK(Blame(name, connection->Prepare(sql).status()));
  ARROW_ASSIGN_OR_RAISE(auto filters, query::FindFilters(*connection, sql, {&schema, 1}));
  value = filters.contains(0) ? std::move(filters[0]) : AnyOf({});
  if (!value.is_true()) return Status::OK();
  return Fail(name, "no file can be ruled out by this. Compare columns with constants, as in ",
              "'ts >= ''2024-03-01'''");
}

}  // namespace frazil::sql

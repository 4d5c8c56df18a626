#include "query/syntax.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "base/json.h"
#include "query/engine.h"
#include "query/nodes.h"

namespace frazil::query {
namespace {

std::string Enclose(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

// DuckDB's parser counts characters.
size_t OffsetOfCharacter(std::string_view sql, int64_t number) {
  size_t offset = 0;
  for (; offset < sql.size(); ++offset) {
    if ((sql[offset] & 0xc0) != 0x80 && number-- == 0) break;
  }
  return offset;
}

Status SyntaxError(const Syntax& reply, std::string_view sql, std::optional<size_t>* offset) {
  if (TextOf(reply, "error_type") == "not implemented") {
    return Error(ErrorKind::kUsage,
                 "expected a SELECT. (A PIVOT has to list its values: ON column IN (…).)");
  }
  const auto position = ParseInteger(TextOf(reply, "position"));
  if (offset != nullptr && position) *offset = OffsetOfCharacter(sql, *position);
  const std::string_view message = TextOf(reply, "error_message");
  if (message.starts_with("Max expression depth")) {
    return Refuse(Cause::kTooLarge,
                  "expressions nest at most 1000 deep, and each operator of a chain counts");
  }
  return Refuse(Cause::kSyntax, message);
}

// Spark writes bucket(4, id), and Arroyo bucket(id, 4).
void PutWidthFirst(Syntax& call) {
  const std::string_view name = TextOf(call, "function_name");
  if (!name.ends_with("bucket") && !name.ends_with("truncate")) return;
  if (name == "time_bucket" || !Has(call, "children") || call["children"].size() != 2) return;
  const auto is_width = [](const Syntax& argument) {
    return TextOf(argument, "class") == "CONSTANT" &&
           TextOf(argument["value"]["type"], "id") == "INTEGER";
  };
  Syntax& arguments = call["children"];
  if (!is_width(arguments[0]) && is_width(arguments[1])) arguments[0].swap(arguments[1]);
}

}  // namespace

std::string SqlText(std::string_view text) { return Enclose(text, '\''); }
std::string SqlName(std::string_view name) { return Enclose(name, '"'); }

Result<Syntax> ParseSelect(Connection& connection, std::string_view sql,
                           std::optional<size_t>* error_offset) {
  ARROW_ASSIGN_OR_RAISE(const auto text,
                        connection.Evaluate(Concat("json_serialize_sql(", SqlText(sql), ")")));
  Result<Syntax> reply = ParseJson(text.value_or(""));
  if (!reply.ok()) {
    return Error(ErrorKind::kUsage, "the query nests too deeply, or has a number out of range");
  }
  if (reply->value("error", false)) return SyntaxError(*reply, sql, error_offset);
  Syntax& statements = (*reply)["statements"];
  if (statements.size() != 1) return Error(ErrorKind::kUsage, "expected exactly one SELECT");
  return std::move(statements[0]["node"]);
}

Result<std::string> ToSql(Connection& connection, Syntax node) {
  Walk(node, [](Syntax& part) {
    // DuckDB prints `"a b".*` without its quotes, and 1e3 as 1000.0, which would be a decimal.
    if (const auto relation = TextOf(part, "relation_name"); !relation.empty()) {
      part["relation_name"] = SqlName(relation);
    }
    PutWidthFirst(part);
    if (TextOf(part, "class") != "CONSTANT") return true;
    if (TextOf(part["value"]["type"], "id") == "DOUBLE") {
      const Syntax alias = std::exchange(part["alias"], "");
      part = Cast(std::move(part), "DOUBLE");
      part["alias"] = alias;
    }
    return false;
  });
  const Syntax request{{"error", false},
                       {"statements", Syntax::array({Syntax{{"node", std::move(node)}}})}};
  ARROW_ASSIGN_OR_RAISE(
      const auto sql,
      connection.Evaluate(Concat("json_deserialize_sql(", SqlText(DumpJson(request)), ")")));
  return sql.value_or("");
}

Result<std::string> ExpressionToSql(Connection& connection, const Syntax& expression) {
  constexpr std::string_view kSelect = "SELECT ";
  ARROW_ASSIGN_OR_RAISE(Syntax node, ParseSelect(connection, Concat(kSelect, 1)));
  node["select_list"][0] = expression;
  ARROW_ASSIGN_OR_RAISE(const std::string sql, ToSql(connection, std::move(node)));
  return sql.substr(kSelect.size());
}

std::string_view TextOf(const Syntax& node, const char* member) {
  const auto found = node.find(member);
  if (found == node.end() || !found->is_string()) return {};
  return found->get_ref<const std::string&>();
}

bool Has(const Syntax& node, const char* member) {
  const auto found = node.find(member);
  return found != node.end() && !found->empty();
}

void Walk(Syntax& node, const std::function<bool(Syntax&)>& visit) {
  if (!node.is_structured() || (node.is_object() && !visit(node))) return;
  for (Syntax& child : node) Walk(child, visit);
}

bool AnyOwn(const Syntax& parts, const std::function<bool(const Syntax&)>& test) {
  if (!parts.is_structured() || IsQuery(parts)) return false;
  if (parts.is_object() && test(parts)) return true;
  return std::ranges::any_of(parts, [&](const Syntax& part) { return AnyOwn(part, test); });
}

void WalkOwn(Syntax& parts, const std::function<void(Syntax&)>& visit) {
  Walk(parts, [&](Syntax& node) {
    if (IsQuery(node)) return false;
    visit(node);
    return true;
  });
}

bool IsQuery(const Syntax& node) { return TextOf(node, "type").ends_with("_NODE"); }

std::string ColumnNameOf(const Syntax& expression) {
  if (TextOf(expression, "class") == "CAST") return ColumnNameOf(expression["child"]);
  if (TextOf(expression, "class") == "COLUMN_REF") return expression["column_names"].back();
  if (TextOf(expression, "type") != "STRUCT_EXTRACT") return "";
  return expression["children"][1]["value"]["value"];
}

std::vector<std::string> NameOf(const Syntax& table) {
  std::vector<std::string> parts;
  for (const char* member : {"catalog_name", "schema_name", "table_name"}) {
    for (const auto part : std::views::split(TextOf(table, member), kNameJoint)) {
      parts.emplace_back(part.begin(), part.end());
    }
  }
  return parts;
}

}  // namespace frazil::query

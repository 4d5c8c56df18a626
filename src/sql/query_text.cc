#include "sql/query_text.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "query/confinement.h"
#include "query/engine.h"
#include "sql/lexer.h"

namespace frazil::sql {
namespace {

using Tokens = std::span<const Token>;

// What may follow a table in FROM.
constexpr auto kTableEnds = std::to_array<std::string_view>(
    {",",      "where",      "group", "having",      "window",  "qualify", "order", "limit",
     "offset", "fetch",      "union", "intersect",   "except",  "select",  "join",  "inner",
     "left",   "right",      "full",  "cross",       "natural", "semi",    "anti",  "asof",
     "on",     "positional", "using", "tablesample", "pivot",   "unpivot"});

// Where the expression that starts at `first` ends, with any alias after it.
size_t EndOfTable(Tokens tokens, size_t first) {
  int depth = 0;
  size_t at = first;
  for (; tokens[at].kind != TokenKind::kEnd; ++at) {
    const Token& token = tokens[at];
    if (token.Is("(") || token.Is("[")) ++depth;
    if (token.Is(")") || token.Is("]")) --depth;
    const bool is_end = std::ranges::any_of(kTableEnds, [&](auto word) { return token.Is(word); });
    if (depth < 0 || (depth == 0 && at > first && is_end)) break;
  }
  return at;
}

// Rewrites the last `t [FOR] VERSION AS OF 7 x` as DuckDB's `t x AT(VERSION=>7)`, in as many bytes
// so that errors keep their places. Says whether there was one.
bool RewriteAsOf(query::Connection& connection, std::string& text) {
  const std::vector<Token> tokens = Tokenize(text);
  for (size_t at = tokens.size(); at-- > 4;) {
    const Token& unit = tokens[at - 3];
    const bool is_version = unit.Is("version") || unit.Is("system_version");
    if (!tokens[at - 2].Is("as") || !tokens[at - 1].Is("of") ||
        !(is_version || unit.Is("timestamp") || unit.Is("system_time"))) {
      continue;
    }
    const size_t end = EndOfTable(tokens, at);
    const auto between = [&](size_t first, size_t last) {
      if (first == last) return std::string();
      return text.substr(tokens[first].begin, tokens[last - 1].end - tokens[first].begin);
    };
    // Only DuckDB can tell `INTERVAL 1 hour` from an alias.
    const auto parsed = query::ParseSelect(connection, "SELECT " + between(at, end));
    const bool has_alias = parsed.ok() && query::Has(*parsed, "select_list") &&
                           !query::TextOf((*parsed)["select_list"][0], "alias").empty();
    const size_t value_end = !has_alias ? end : end - (tokens[end - 2].Is("as") ? 2 : 1);
    std::string clause =
        Concat(between(value_end, end), has_alias ? " " : "", "AT(",
               is_version ? "VERSION" : "TIMESTAMP", "=>", between(at, value_end), ")");
    const size_t begin = tokens[at - 4].Is("for") ? tokens[at - 4].begin : unit.begin;
    const size_t size = tokens[end - 1].end - begin;
    clause.resize(std::max(clause.size(), size), ' ');
    text.replace(begin, size, clause);
    return true;
  }
  return false;
}

// Makes three parts of every name that has more.
void JoinLongNames(std::string& text) {
  const std::vector<Token> tokens = Tokenize(text);
  for (size_t last = tokens.size() - 1; last-- > 0;) {
    if (!tokens[last].is_name()) continue;
    size_t first = last;
    while (first >= 2 && tokens[first - 1].Is(".") && tokens[first - 2].is_name()) first -= 2;
    const bool is_whole = !(first > 0 && tokens[first - 1].Is(".")) && !tokens[last + 1].Is("(") &&
                          !tokens[last + 1].Is(".");
    if (is_whole && last - first > 4) {
      std::string joined;
      for (size_t i = first; i + 4 <= last; i += 2) {
        const Token& part = tokens[i];
        if (i > first) joined += query::kNameJoint;
        joined += part.kind == TokenKind::kWord ? text.substr(part.begin, part.end - part.begin)
                                                : part.value;
      }
      text.replace(tokens[first].begin, tokens[last - 4].end - tokens[first].begin,
                   query::SqlName(joined));
    }
    last = first;
  }
}

Result<query::Syntax> Parse(query::Connection& connection, std::string sql,
                            std::optional<size_t>* offset) {
  while (RewriteAsOf(connection, sql)) continue;
  JoinLongNames(sql);
  return query::ParseSelect(connection, sql, offset);
}

// A script may have thousands of expressions, and an engine takes milliseconds to start.
Result<std::unique_ptr<query::Connection>> ConnectToParser() {
  static const auto* const engine =
      new Result<std::unique_ptr<query::Engine>>(query::Engine::Open({}));
  ARROW_RETURN_NOT_OK(engine->status());
  return engine->ValueUnsafe()->Connect();
}

}  // namespace

Result<query::Syntax> ParseQueryText(const Place& text, std::string_view before) {
  ARROW_ASSIGN_OR_RAISE(const auto connection, ConnectToParser());
  std::optional<size_t> offset;
  Result<query::Syntax> parsed = Parse(*connection, Concat(before, text.text()), &offset);
  if (offset) offset = std::max(*offset, before.size()) - before.size();
  ARROW_RETURN_NOT_OK(Locate(PlaceInQuery(text, offset), parsed.status()));
  if (text.script->is_confined) ARROW_RETURN_NOT_OK(Locate(text, query::CheckConfined(*parsed)));
  return parsed;
}

Result<query::Syntax> ParseQueryText(const std::string& text) {
  ARROW_ASSIGN_OR_RAISE(const auto connection, ConnectToParser());
  return ParseQueryOn(*connection, text);
}

Result<query::Syntax> ParseQueryOn(query::Connection& connection, const std::string& text) {
  return Parse(connection, text, nullptr);
}

Result<std::string> QueryToText(query::Syntax query) {
  ARROW_ASSIGN_OR_RAISE(const auto connection, ConnectToParser());
  return query::ToSql(*connection, std::move(query));
}

Place PlaceInQuery(const Place& query, std::optional<size_t> offset) {
  if (!offset) return query;
  for (const Token& token : Tokenize(query.text())) {
    if (token.end > *offset)
      return {query.script, query.begin + token.begin, query.begin + token.end};
  }
  return {query.script, query.end, query.end};
}

}  // namespace frazil::sql

#include "server/statement_text.h"

#include <algorithm>
#include <array>
#include <optional>

#include "sql/lexer.h"

namespace frazil::server {

using sql::Token;
using sql::TokenKind;

std::vector<std::string> SplitStatements(std::string_view text) {
  std::vector<std::string> statements;
  std::optional<size_t> begin;
  for (Token token{.kind = TokenKind::kSign}; token.kind != TokenKind::kEnd;) {
    token = sql::FirstToken(text, token.end);
    if (token.kind != TokenKind::kEnd && !token.Is(";")) {
      begin = begin.value_or(token.begin);
    } else if (begin) {
      statements.emplace_back(text.substr(*begin, token.begin - *begin));
      begin.reset();
    }
  }
  return statements;
}

bool TakesExpressions(std::string_view text) {
  const Token first = sql::FirstToken(text);
  return std::ranges::any_of(
      std::array{"SELECT", "WITH", "FROM", "VALUES", "TABLE", "(", "SUMMARIZE", "PIVOT", "UNPIVOT",
                 "EXPLAIN", "INSERT", "UPDATE", "DELETE", "MERGE", "DECLARE"},
      [&](std::string_view word) { return first.Is(word); });
}

}  // namespace frazil::server

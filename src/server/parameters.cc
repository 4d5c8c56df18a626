#include "server/parameters.h"

#include <algorithm>
#include <utility>

#include "base/cause.h"
#include "query/syntax.h"
#include "server/execution.h"
#include "server/statement_text.h"
#include "sql/lexer.h"

namespace frazil::server {
namespace {

struct Slot {
  size_t number = 0;
  size_t begin = 0;
  size_t end = 0;
  bool is_in_query = false;  // That is part of another statement, or among a procedure's arguments.
};

// A token at a time: the statement's size has yet to be checked, and all of its tokens at once
// could take fifty times its bytes.
std::vector<Slot> SlotsOf(std::string_view statement) {
  std::vector<Slot> slots;
  bool is_in_query = false;
  for (sql::Token next = sql::FirstToken(statement); next.kind != sql::TokenKind::kEnd;) {
    const sql::Token token = std::exchange(next, sql::FirstToken(statement, next.end));
    const bool begins_query = token.Is("SELECT") || token.Is("VALUES") || token.Is("CALL") ||
                              (token.Is("AS") && next.Is("FROM"));
    is_in_query = begins_query || (is_in_query && !token.Is("INTO"));
    if (!token.Is("$") || next.kind != sql::TokenKind::kNumber || token.end != next.begin) continue;
    const auto number = static_cast<size_t>(ParseInteger(next.value).value_or(0));
    slots.push_back({std::min(number, kMaxParameters + 1), token.begin, next.end, is_in_query});
  }
  return slots;
}

// Frazil's own statements take plain values, and no casts.
std::string LiteralOf(const Parameter& parameter, bool may_cast) {
  std::string literal = parameter.text.transform(query::SqlText).value_or("NULL");
  if (parameter.elements) {
    literal.clear();
    for (const Parameter& element : *parameter.elements) {
      literal += (literal.empty() ? "" : ", ") + LiteralOf(element, may_cast);
    }
    return "[" + literal + "]";
  }
  if (parameter.type.empty()) return literal;
  if (may_cast) return Concat("CAST(", literal, " AS ", parameter.type, ")");
  const std::string text = parameter.text.value_or("");
  const bool is_word = text == "true" || text == "false";
  return is_word || (!text.empty() && std::ranges::all_of(text, IsDigit)) ? text : literal;
}

}  // namespace

size_t CountParameters(std::string_view statement) {
  size_t count = 0;
  for (const Slot& slot : SlotsOf(statement)) count = std::max(count, slot.number);
  return count;
}

Result<std::string> WithParameters(std::string_view statement,
                                   std::span<const Parameter> parameters) {
  const bool may_cast = TakesExpressions(statement);
  std::string text;
  size_t at = 0;
  for (const Slot& slot : SlotsOf(statement)) {
    if (slot.number == 0 || slot.number > parameters.size()) {
      return Refuse(Cause::kSyntax, "no value is given for ",
                    statement.substr(slot.begin, slot.end - slot.begin));
    }
    // The blanks keep it from joining what stands beside it.
    text += Concat(statement.substr(at, slot.begin - at), " ",
                   LiteralOf(parameters[slot.number - 1], may_cast || slot.is_in_query), " ");
    at = slot.end;
    if (text.size() > kMaxRequestBytes) {
      return Refuse(Cause::kTooLarge, "with its values, a statement has at most ",
                    kMaxRequestBytes >> 20, " MiB");
    }
  }
  return text.append(statement.substr(at));
}

}  // namespace frazil::server

#include "server/status/dialect.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "base/version.h"
#include "query/syntax.h"
#include "server/statement_text.h"
#include "sql/lexer.h"

namespace frazil::server {
namespace {

using sql::Token;
using sql::TokenKind;
using Words = std::initializer_list<std::string_view>;

// No tool asks more of a server, and a function's form may repeat its arguments.
constexpr int kMaxDepth = 2;
constexpr size_t kMaxIntrospectionBytes = size_t{64} << 10;

// "#1" and "#2" stand for the arguments.
constexpr auto kFunctions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"format_type",
     "((SELECT typshown FROM pg_type WHERE oid = #1) || coalesce(if(#2 > 0, '(' || "
     "((#2 - 4) >> 16) || ',' || ((#2 - 4) & 65535) || ')', ''), ''))"},
    {"pg_table_is_visible", "(#1 >= 16384)"},
    {"pg_get_userbyid", "#1"},
    {"col_description",
     "(SELECT attcomment FROM pg_attribute WHERE attrelid = #1 AND attnum = #2)"},
    {"obj_description", "NULL::TEXT"},
    {"shobj_description", "NULL::TEXT"},
    {"pg_get_expr", "NULL::TEXT"},
    {"pg_get_viewdef", "NULL::TEXT"},
    {"pg_table_size", "NULL::BIGINT"},
    {"pg_size_pretty", "NULL::TEXT"},
    {"pg_encoding_to_char", "'UTF8'"},
    {"current_schemas", "['pg_catalog', 'public']"},
});

bool IsOneOf(const Token& token, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

// Frazil has none of what these list, so psql's questions about them need not be understood.
bool ListsNothing(const Token& token) {
  return IsOneOf(token,
                 {"pg_policy", "pg_statistic_ext", "pg_publication", "pg_inherits", "pg_trigger",
                  "pg_constraint", "pg_index", "pg_rewrite", "pg_proc", "pg_extension"});
}

class Translator {
 public:
  Translator(const std::string& text, const std::string& role)
      : text_(text), role_(role), tokens_(sql::Tokenize(text)) {}

  std::string Run() {
    for (size_t i = 0; i < tokens_.size(); ++i) {
      const bool is_table = i > 0 && IsOneOf(tokens_[i - 1], {"from", "join"});
      const bool is_word = tokens_[i].kind == TokenKind::kWord;
      const std::string& word = tokens_[i].value;
      is_postgres_ |=
          tokens_[i].Is("pg_catalog") || (is_word && is_table && word.starts_with("pg_"));
      is_materialize_ |= is_word && word.starts_with("mz_");
    }
    if (is_postgres_ && std::ranges::any_of(tokens_, ListsNothing))
      return "SELECT NULL WHERE false";
    return Translate(0, tokens_.size() - 1, 0);
  }

 private:
  const Token& At(size_t i) const { return tokens_[std::min(i, tokens_.size() - 1)]; }

  // It keeps what stands between tokens, so that an error shows the user's own lines.
  std::string Translate(size_t first, size_t end, int depth) const {
    std::string out;
    for (size_t i = first; i < end;) {
      if (i > first) out.append(text_, tokens_[i - 1].end, tokens_[i].begin - tokens_[i - 1].end);
      size_t next = i + 1;
      const std::optional<std::string> other = Replacement(i, next, depth);
      out += other.value_or(text_.substr(tokens_[i].begin, tokens_[i].end - tokens_[i].begin));
      i = next;
    }
    return out;
  }

  // For the tokens from `i` up to `next`, which it may move on.
  std::optional<std::string> Replacement(size_t i, size_t& next, int depth) const {
    if (i > 0 && At(i - 1).Is(".")) return std::nullopt;
    const size_t name = At(i).Is("pg_catalog") && At(i + 1).Is(".") ? i + 2 : i;
    if (auto fact = Fact(i, name, next)) return fact;
    if (is_materialize_ && IsBareColumn(i)) return query::SqlName(At(i).value);
    if (!is_postgres_) return std::nullopt;
    if (At(i).Is("collate") && At(i + 1).Is("pg_catalog")) return Upto(i + 4, next, "");
    if (At(i).Is("operator") && At(i + 2).Is("pg_catalog")) return Operator(i + 4, next);
    if (i > 1 && At(i - 1).Is(":") && At(i - 2).Is(":"))
      return Upto(name + 1, next, TypeName(At(name)));
    if (!At(name + 1).Is("(")) return std::nullopt;
    const auto function =
        std::ranges::find(kFunctions, At(name).value, &decltype(kFunctions)::value_type::first);
    if (At(name).kind == TokenKind::kWord && function != kFunctions.end() && depth < kMaxDepth) {
      return Expand(std::string(function->second), name + 2, next, depth);
    }
    if (name == i) return std::nullopt;
    return Upto(name + 1, next, query::SqlName(At(name).value));
  }

  static std::string Upto(size_t end, size_t& next, std::string text) {
    next = end;
    return text;
  }

  std::optional<std::string> Fact(size_t i, size_t name, size_t& next) const {
    const bool is_call = At(name + 1).Is("(") && At(name + 2).Is(")");
    std::string value;
    if (is_call && At(name).Is("version")) value = "PostgreSQL " + PostgresVersion();
    if (is_call && At(name).Is("current_database")) value = "frazil";
    if (At(name).Is("current_schema")) value = "public";
    if (IsOneOf(At(name), {"current_user", "session_user", "current_role"})) value = role_;
    if (value.empty() || (i > 0 && At(i - 1).Is("as"))) return std::nullopt;
    next = name + (is_call ? 3 : 1);
    // Where it is a whole item of a SELECT, its column is named after it.
    const bool is_item =
        i > 0 && IsOneOf(At(i - 1), {"select", ","}) && Depth(i) == 0 &&
        (At(next).kind == TokenKind::kEnd || IsOneOf(At(next), {",", "from"})) &&
        std::none_of(&tokens_[0], &tokens_[i], [](const Token& each) { return each.Is("from"); });
    return query::SqlText(value) + (is_item ? " AS " + query::SqlName(At(name).value) : "");
  }

  int Depth(size_t end) const {
    int depth = 0;
    for (size_t i = 0; i < end; ++i)
      depth += IsOneOf(At(i), {"(", "[", "{"}) - IsOneOf(At(i), {")", "]", "}"});
    return depth;
  }

  // Materialize lets these two words name a column wherever an expression may begin.
  bool IsBareColumn(size_t i) const {
    if (i == 0 || !IsOneOf(At(i), {"table", "offset"})) return false;
    return IsOneOf(At(i - 1), {"select", "distinct", ",",  "(",   "by",   "where", "having",
                               "on",     "and",      "or", "not", "case", "when",  "then",
                               "else",   "=",        "<",  ">",   "+",    "-",     "||"});
  }

  std::string Operator(size_t first, size_t& next) const {
    std::string sign;
    for (next = first; At(next).kind == TokenKind::kSign && !At(next).Is(")"); ++next)
      sign += At(next).value;
    ++next;
    return sign;
  }

  static std::string TypeName(const Token& token) {
    if (IsOneOf(token, {"regclass", "regtype", "regproc", "regnamespace", "name"})) return "TEXT";
    return token.Is("oid") ? "BIGINT" : query::SqlName(token.value);
  }

  std::string Expand(std::string form, size_t first, size_t& next, int depth) const {
    std::vector<std::string> arguments;
    next = first;
    for (int brackets = 0; brackets >= 0 && At(next).kind != TokenKind::kEnd; ++next) {
      brackets += At(next).Is("(") - At(next).Is(")");
      if (brackets > 0 || (brackets == 0 && !At(next).Is(","))) continue;
      arguments.push_back("(" + Translate(std::exchange(first, next + 1), next, depth + 1) + ")");
    }
    arguments.resize(2, "NULL");
    for (size_t at = form.find('#'); at != std::string::npos; at = form.find('#', at)) {
      const std::string& argument = arguments[form[at + 1] - '1'];
      form.replace(at, 2, argument);
      at += argument.size();
    }
    return form;
  }

  const std::string& text_;
  const std::string& role_;
  const std::vector<Token> tokens_;
  bool is_postgres_ = false;
  bool is_materialize_ = false;
};

}  // namespace

std::string InDuckTerms(const std::string& statement, const std::string& role) {
  if (!TakesExpressions(statement) || statement.size() > kMaxIntrospectionBytes) return statement;
  return Translator(statement, role).Run();
}

std::string PostgresVersion() { return Concat("16.0 (Frazil ", Version(), ")"); }

}  // namespace frazil::server

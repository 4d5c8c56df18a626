// SQL text as tokens. It follows Postgres, so that a query for DuckDB is delimited rightly too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace frazil::sql {

enum class TokenKind : uint8_t {
  kWord,
  kQuotedName,  // "name" or `name`
  kString,      // 'text', E'text\n' or $$text$$
  kNumber,
  kSign,      // One character, or || or =>
  kUnclosed,  // A quote or a comment that runs to the end of the text.
  kEnd,
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  size_t begin = 0;
  size_t end = 0;
  std::string value;  // Without quotes and escapes. A word is in lower case.

  // Whether it is this word, in any letter case, or this sign.
  bool Is(std::string_view word_or_sign) const;
  bool is_name() const { return kind == TokenKind::kWord || kind == TokenKind::kQuotedName; }
};

// Leaves out white space and comments. The last token is kEnd.
std::vector<Token> Tokenize(std::string_view text);
Token FirstToken(std::string_view text, size_t from = 0);

}  // namespace frazil::sql

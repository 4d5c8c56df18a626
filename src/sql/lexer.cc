#include "sql/lexer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace frazil::sql {
namespace {

bool StartsWord(char c) {
  const auto byte = static_cast<uint8_t>(c);
  return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || c == '_' || byte >= 0x80;
}

char Unescaped(char c) {
  constexpr std::string_view kLetters = "bfnrt";
  const size_t at = kLetters.find(c);
  return at == std::string_view::npos ? c : "\b\f\n\r\t"[at];
}

class Lexer {
 public:
  explicit Lexer(std::string_view text, size_t from = 0) : text_(text), at_(from) {}

  Token Next() {
    const bool are_comments_closed = SkipBlanks();
    Token token{.begin = at_};
    token.kind = are_comments_closed ? Read(token.value) : TokenKind::kUnclosed;
    if (token.kind == TokenKind::kUnclosed) at_ = text_.size();
    token.end = at_;
    return token;
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }

  bool SkipBlanks() {
    while (true) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n\f\v", at_), text_.size());
      if (rest().starts_with("--")) {
        at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
      } else if (!rest().starts_with("/*")) {
        return true;
      } else if (!SkipBlockComment()) {
        return false;
      }
    }
  }

  bool SkipBlockComment() {
    size_t depth = 0;
    for (size_t at = at_; at + 1 < text_.size(); ++at) {
      const std::string_view pair = text_.substr(at, 2);
      if (pair != "/*" && pair != "*/") continue;
      depth = pair == "/*" ? depth + 1 : depth - 1;
      ++at;
      if (depth > 0) continue;
      at_ = at + 1;
      return true;
    }
    return false;
  }

  TokenKind Read(std::string& value) {
    if (rest().empty()) return TokenKind::kEnd;
    const char first = text_[at_];
    if (first == '\'') return ReadQuoted(TokenKind::kString, /*has_escapes=*/false, value);
    if (first == '"' || first == '`') return ReadQuoted(TokenKind::kQuotedName, false, value);
    if (rest().starts_with("E'") || rest().starts_with("e'")) {
      ++at_;
      return ReadQuoted(TokenKind::kString, /*has_escapes=*/true, value);
    }
    if (const std::string_view tag = DollarTag(); !tag.empty()) return ReadDollarQuoted(tag, value);
    if (StartsWord(first)) {
      value = ToLower(TakeWhile([](char c) { return StartsWord(c) || IsDigit(c) || c == '$'; }));
      return TokenKind::kWord;
    }
    if (IsDigit(first)) {
      value = TakeWhile([](char c) { return IsDigit(c) || c == '.'; });
      return TokenKind::kNumber;
    }
    value = rest().substr(0, rest().starts_with("||") || rest().starts_with("=>") ? 2 : 1);
    at_ += value.size();
    return TokenKind::kSign;
  }

  std::string_view TakeWhile(bool (*belongs)(char)) {
    const size_t start = at_;
    while (at_ < text_.size() && belongs(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  TokenKind ReadQuoted(TokenKind kind, bool has_escapes, std::string& value) {
    const char quote = text_[at_++];
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote && !rest().starts_with(quote)) return kind;
      const bool is_escape = c == quote || (has_escapes && c == '\\' && !rest().empty());
      value += is_escape ? Unescaped(text_[at_++]) : c;
    }
    return TokenKind::kUnclosed;
  }

  // "$$" or "$name$", if one is next.
  std::string_view DollarTag() const {
    if (text_[at_] != '$') return {};
    size_t end = at_ + 1;
    while (end < text_.size() &&
           (StartsWord(text_[end]) || (end > at_ + 1 && IsDigit(text_[end])))) {
      ++end;
    }
    return text_.substr(end).starts_with('$') ? text_.substr(at_, end + 1 - at_) : "";
  }

  TokenKind ReadDollarQuoted(std::string_view tag, std::string& value) {
    const size_t start = at_ + tag.size();
    const size_t end = text_.find(tag, start);
    if (end == std::string_view::npos) return TokenKind::kUnclosed;
    value = text_.substr(start, end - start);
    at_ = end + tag.size();
    return TokenKind::kString;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

bool Token::Is(std::string_view word_or_sign) const {
  return (kind == TokenKind::kWord || kind == TokenKind::kSign) &&
         EqualsIgnoringCase(value, word_or_sign);
}

Token FirstToken(std::string_view text, size_t from) { return Lexer(text, from).Next(); }

std::vector<Token> Tokenize(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd);
  return tokens;
}

}  // namespace frazil::sql

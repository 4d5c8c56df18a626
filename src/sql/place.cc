#include "sql/place.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <vector>

#include "sql/lexer.h"

namespace frazil::sql {
namespace {

constexpr size_t kMaxBytesBefore = 100;
constexpr size_t kMaxBytesAfter = 60;

bool IsOneOf(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

// Decides, token by token, what an error may show. It cannot rely on the parser, since the
// statement is broken: so it hides all strings until it knows that a statement is of a harmless
// kind, and wherever a secret may stand without its quotes it hides words too.
class Censor {
 public:
  bool Hides(const Token& token) {
    was_hidden_ = Decide(token);
    previous_ = &token;
    return was_hidden_;
  }

 private:
  // How far words are hidden too.
  enum class Veil : uint8_t { kNone, kValue, kStatement, kToNextCreate };

  bool Decide(const Token& token) {
    if (token.kind == TokenKind::kUnclosed) return true;
    if (ContinuesHiddenText(token)) {
      veil_ = Veil::kToNextCreate;
    } else if (LiftsVeil(token)) {
      veil_ = Veil::kNone;
    }
    if (veil_ != Veil::kNone) return veil_ == Veil::kToNextCreate || !IsSyntax(token);
    Watch(token);
    return token.kind == TokenKind::kString && (hides_strings_ || IsPrivateUrl(token.value));
  }

  // As in 'it's', where a quote was not doubled, or in a password with no quotes at all.
  bool ContinuesHiddenText(const Token& token) const {
    if (!was_hidden_ || previous_->end != token.begin) return false;
    return previous_->kind != TokenKind::kString ||
           !IsOneOf(token, {",", ")", "]", ";", "||", "=", "=>"});
  }

  bool LiftsVeil(const Token& token) const {
    if (veil_ == Veil::kToNextCreate) return token.Is("CREATE");
    return IsOneOf(token, {";", "CREATE", "SELECT"}) ||
           (veil_ == Veil::kValue && IsOneOf(token, {",", ")"}));
  }

  bool IsSyntax(const Token& token) const {
    return IsOneOf(token, {"=", "||", "(", ")", ",", "AS", "FROM", "ENV", "FILE", "DECODE",
                           "SECRET", "IF", "NOT", "EXISTS", "ID", "URL", "PASSWORD"}) ||
           (token.kind == TokenKind::kWord && IsOneOf(*previous_, {"SECRET", "EXISTS"}));
  }

  void Watch(const Token& token) {
    static const std::array<std::string, 3> kPrivateOptions = {"password", "credential", "token"};
    if (IsOneOf(token, {";", "CREATE", "PROPERTIES", "WEBHOOK"})) hides_strings_ = true;
    if (!hides_strings_ || token.kind != TokenKind::kWord) return;
    const bool follows_verb = previous_ != nullptr && IsOneOf(*previous_, {"CREATE", "ALTER"});
    const bool is_name = previous_ != nullptr && IsOneOf(*previous_, {"CONNECTION", "SECRET"});
    const bool is_first = previous_ == nullptr || previous_->Is(";");
    const bool begins_query = token.Is("SELECT") || (is_first && IsOneOf(token, {"WITH", "FROM"}));
    if (begins_query || (follows_verb && IsOneOf(token, {"SINK", "SOURCE"}))) {
      hides_strings_ = false;
    } else if (token.Is("AS") || (follows_verb && token.Is("SECRET"))) {
      veil_ = Veil::kStatement;
    } else if (!is_name && (token.Is("KEY") ||
                            (token.value.size() >= 5 && Nearest(token.value, kPrivateOptions)))) {
      veil_ = Veil::kValue;
    }
  }

  const Token* previous_ = nullptr;
  bool was_hidden_ = false;
  bool hides_strings_ = true;
  Veil veil_ = Veil::kNone;
};

bool IsContinuation(char c) { return (c & 0xc0) == 0x80; }

size_t Width(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuation);
}

struct Excerpt {
  std::string line;
  size_t begin = 0;  // Of the place, in the line.
  size_t end = 0;
};

// The line is made of tokens alone, since a comment may hold an old password.
Excerpt Censored(const Place& place, size_t line_begin, size_t line_end) {
  // Far enough for any line that is shown. A quote that is cut off here is hidden.
  constexpr size_t kLookedAhead = 64 << 10;
  const auto text = std::string_view(place.script->text).substr(0, place.begin + kLookedAhead);
  Excerpt excerpt;
  Censor censor;
  size_t at = line_begin;
  bool was_hidden = false;
  for (const Token& token : Tokenize(text)) {
    const bool is_hidden = censor.Hides(token);
    if (token.begin >= line_end) break;
    if (token.end <= line_begin) continue;
    const size_t begin = std::max(token.begin, line_begin);
    const std::string_view gap = text.substr(at, begin - at);
    at = std::min(token.end, line_end);
    const bool is_merged = std::exchange(was_hidden, is_hidden) && is_hidden;
    const std::string_view shown = is_hidden ? kHiddenText : text.substr(begin, at - begin);
    if (!is_merged)
      excerpt.line += Concat(std::string(Trim(gap).empty() ? gap.size() : 1, ' '), shown);
    if (token.begin <= place.begin) {
      excerpt.begin = excerpt.line.size() - (place.begin < token.end ? shown.size() : 0);
    }
    if (token.begin < place.end) excerpt.end = excerpt.line.size();
  }
  std::ranges::replace(excerpt.line, '\t', ' ');
  return excerpt;
}

void Shorten(Excerpt& excerpt) {
  std::string& line = excerpt.line;
  if (size_t cut = excerpt.begin + kMaxBytesAfter; cut < line.size()) {
    while (IsContinuation(line[cut])) --cut;
    line.replace(cut, std::string::npos, "...");
    excerpt.end = std::min(excerpt.end, cut);
  }
  if (excerpt.begin <= kMaxBytesBefore) return;
  size_t cut = excerpt.begin - kMaxBytesBefore + 3;
  while (IsContinuation(line[cut])) ++cut;
  line.replace(0, cut, "...");
  excerpt.begin -= cut - 3;
  excerpt.end -= cut - 3;
}

bool HoldsAnyOf(std::string_view key, std::initializer_list<std::string_view> words) {
  const std::string lower = ToLower(key);
  return std::ranges::any_of(words, [&](std::string_view word) { return lower.contains(word); });
}

}  // namespace

bool NamesSecret(std::string_view key) {
  return HoldsAnyOf(key, {"secret", "password", "token", "credential"});
}

bool MayNameSecret(std::string_view key) {
  return NamesSecret(key) ||
         HoldsAnyOf(key, {"key", "jaas", "config", "header.", "connection-string"});
}

bool IsPrivateUrl(std::string_view text) {
  return text.contains("://") && (text.contains('@') || (text.contains('?') && text.contains('=')));
}

Status Locate(const Place& place, const Status& status) {
  if (status.ok()) return status;
  const std::string_view text = place.script->text;
  const std::string_view before = text.substr(0, place.begin);
  const size_t line_begin = before.rfind('\n') + 1;
  const size_t line_end = std::min(text.find_first_of("\r\n", place.begin), text.size());
  const std::string number = std::to_string(std::ranges::count(before, '\n') + 1);

  Excerpt excerpt = Censored(place, line_begin, line_end);
  excerpt.end = std::max(excerpt.begin, excerpt.end);
  Shorten(excerpt);
  const std::string_view line = excerpt.line;
  const size_t carets = Width(line.substr(excerpt.begin, excerpt.end - excerpt.begin));
  return status.WithMessage(place.script->name.empty() ? "line " : place.script->name + ":", number,
                            ": ", status.message(), "\n  ", number, " | ", line, "\n  ",
                            std::string(number.size(), ' '), " | ",
                            std::string(Width(line.substr(0, excerpt.begin)), ' '),
                            std::string(std::max<size_t>(carets, 1), '^'));
}

}  // namespace frazil::sql

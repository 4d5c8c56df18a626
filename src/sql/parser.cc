#include "sql/parser.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/cause.h"

namespace frazil::sql {
namespace {

constexpr size_t kMaxNameBytes = 255;
constexpr size_t kMaxPhraseWords = 5;
// Beside a suggestion, a longer list of what was expected would only be in the way.
constexpr size_t kMaxAlternativesWithSuggestion = 6;

// Signs get quotes. Of all the ways to begin a statement, the first words are enough.
std::vector<std::string> Shown(const std::vector<std::string>& phrases, bool only_first_words) {
  std::vector<std::string> shown;
  for (std::string phrase : phrases) {
    if (only_first_words) phrase = phrase.substr(0, phrase.find(' '));
    if (ToLower(phrase) == ToUpper(phrase)) phrase = Quoted(phrase);
    if (!std::ranges::contains(shown, phrase)) shown.push_back(std::move(phrase));
  }
  return shown;
}

}  // namespace

Parser::Parser(std::shared_ptr<const Script> script, const Objects& objects)
    : script_(std::move(script)), objects_(objects), tokens_(Tokenize(script_->text)) {}

const Token& Parser::Peek(size_t ahead) const {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

const Token& Parser::Take() {
  const Token& token = Peek();
  if (token.kind != TokenKind::kEnd) ++at_;
  return token;
}

// What is missing at the end belongs after the last token, and not on some empty line below it.
Place Parser::PlaceOf(size_t token) const {
  if (tokens_[token].kind != TokenKind::kEnd) {
    return {script_, tokens_[token].begin, tokens_[token].end};
  }
  const size_t end = token == 0 ? 0 : tokens_[token - 1].end;
  return {script_, end, end};
}

Place Parser::Here() const { return PlaceOf(at_); }

Place Parser::Since(const Place& start) const {
  return {script_, start.begin, std::max(start.begin, at_ == 0 ? 0 : tokens_[at_ - 1].end)};
}

bool Parser::Sees(std::string_view phrase) {
  for (size_t ahead = 0; !phrase.empty(); ++ahead) {
    const std::string_view word = phrase.substr(0, phrase.find(' '));
    if (!Peek(ahead).Is(word)) {
      NoteExpected(at_ + ahead, phrase);
      return false;
    }
    phrase.remove_prefix(std::min(word.size() + 1, phrase.size()));
  }
  return true;
}

bool Parser::Accept(std::string_view phrase) {
  if (!Sees(phrase)) return false;
  at_ += std::ranges::count(phrase, ' ') + 1;
  return true;
}

void Parser::NoteExpected(size_t at, std::string_view phrase) {
  if (at < furthest_) return;
  if (std::exchange(furthest_, at) != at) expected_.clear();
  if (!phrase.empty() && !std::ranges::contains(expected_, phrase)) expected_.emplace_back(phrase);
}

std::optional<std::string> Parser::Suggestion() const {
  std::vector<std::string> runs;  // The next word, the next two words, and so on.
  for (size_t at = furthest_; tokens_[at].kind == TokenKind::kWord && runs.size() < kMaxPhraseWords;
       ++at) {
    runs.push_back((runs.empty() ? "" : runs.back() + " ") + ToUpper(tokens_[at].value));
  }
  std::vector<std::string> phrases = expected_;
  std::erase_if(phrases,
                [](const std::string& phrase) { return phrase[0] < 'A' || phrase[0] > 'Z'; });
  for (; !runs.empty(); runs.pop_back()) {
    // A run is no misspelling of fewer words: "S TO" is near TO only because it ends with it.
    const auto has_enough_words = [&](const std::string& phrase) {
      return std::ranges::count(phrase, ' ') + 1 >= std::ssize(runs);
    };
    std::vector<std::string> candidates;
    std::ranges::copy_if(phrases, std::back_inserter(candidates), has_enough_words);
    if (auto nearest = Nearest(runs.back(), candidates)) return nearest;
  }
  return std::nullopt;
}

Status Parser::Unexpected(std::string_view what) {
  NoteExpected(at_, what);
  return Because(Cause::kSyntax, Explain());
}

Status Parser::Explain() {
  const Place place = PlaceOf(furthest_);
  if (tokens_[furthest_].kind == TokenKind::kUnclosed) {
    return ErrorAt(place, place.text().starts_with("/*")
                              ? "this comment has no end. Close it with */"
                              : "this quote has no end. A quote inside it is written twice");
  }
  const Token& found = tokens_[furthest_];
  if (furthest_ > 0 && tokens_[furthest_ - 1].kind == TokenKind::kString &&
      tokens_[furthest_ - 1].end == found.begin && found.kind == TokenKind::kWord) {
    return ErrorAt(place, "the text has ended before this. A quote inside it is written twice");
  }
  const std::string expected =
      "expected " + Alternatives(Shown(expected_, place.begin == statement_.begin));
  const std::optional<std::string> suggestion = Suggestion();
  if (!suggestion) return ErrorAt(place, expected);
  return ErrorAt(
      place,
      expected_.size() > kMaxAlternativesWithSuggestion ? "this word is not known here" : expected,
      ". Did you mean ", *suggestion, "?");
}

Status Parser::RequireAdministrator(std::string_view deed) const {
  if (!script_->is_confined) return Status::OK();
  return Refuse(Cause::kDenied, "permission denied: only an administrator may ", deed);
}

Result<std::string> Parser::Identifier() {
  const Token& token = Peek();
  if (!token.is_name()) {
    return Unexpected(token.kind == TokenKind::kString ? "a name, without single quotes"
                                                       : "a name");
  }
  const bool has_control =
      std::ranges::any_of(token.value, [](char c) { return c >= 0 && c < ' '; });
  if (token.value.empty() || token.value.size() > kMaxNameBytes || has_control) {
    return ErrorAt(Here(), "a name has 1 to ", kMaxNameBytes, " bytes, on one line");
  }
  return Take().value;
}

Result<std::string> Parser::Name() {
  std::vector<std::string> parts;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), Identifier());
    if (!Peek().Is(".")) return ObjectName(std::move(parts));
    Take();
  }
}

Result<std::string> Parser::String() {
  if (Peek().kind != TokenKind::kString) return Unexpected("text in single quotes");
  return Take().value;
}

Result<std::vector<std::string>> Parser::Identifiers() {
  ARROW_RETURN_NOT_OK(Expect("("));
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> names, IdentifiersJoinedBy(","));
  ARROW_RETURN_NOT_OK(Expect(")"));
  return names;
}

Result<std::vector<std::string>> Parser::IdentifiersJoinedBy(std::string_view sign) {
  std::vector<std::string> names;
  do {
    ARROW_ASSIGN_OR_RAISE(names.emplace_back(), Identifier());
  } while (Accept(sign));
  return names;
}

Result<Place> Parser::Bracketed() {
  const Place bracket = Here();
  ARROW_RETURN_NOT_OK(Expect("("));
  const Place start = Here();
  for (size_t depth = 0; depth > 0 || !Peek().Is(")"); Take()) {
    if (Peek().kind == TokenKind::kUnclosed) return Unexpected();
    if (at_statement_end()) {
      return ErrorAt(bracket, "this bracket is never closed");
    }
    if (Peek().Is("(")) ++depth;
    if (Peek().Is(")")) --depth;
  }
  const Place inside = Since(start);
  Take();
  return inside;
}

Result<Place> Parser::Rest() {
  const Place start = Here();
  for (; !at_statement_end(); Take()) {
    if (Peek().kind == TokenKind::kUnclosed) return Unexpected();
  }
  return Since(start);
}

Result<std::shared_ptr<const Object>> Parser::Use(ObjectKind kind) {
  const Place start = Here();
  ARROW_ASSIGN_OR_RAISE(const std::string name, Name());
  Result<std::shared_ptr<const Object>> object = objects_.Get(kind, name);
  ARROW_RETURN_NOT_OK(Locate(Since(start), object.status()));
  NoteUse(*object);
  return object;
}

void Parser::NoteUse(std::shared_ptr<const Object> object) {
  if (!std::ranges::contains(uses_, object)) uses_.push_back(std::move(object));
}

void Parser::BeginStatement() {
  statement_ = Here();
  furthest_ = at_;
  expected_.clear();
  uses_.clear();
  hidden_.clear();
}

void Parser::Describe(Object& object) const {
  const Place whole = statement();
  object.uses = uses_;
  object.text = whole.text();
  // Comments are left out, since one may hold an old password.
  std::string shown = WithoutComments(whole);
  for (auto value = hidden_.rbegin(); value != hidden_.rend(); ++value) {
    shown.replace(value->begin - whole.begin, value->end - value->begin, kHiddenText);
  }
  object.shown_text.clear();
  size_t at = 0;
  for (const Token& token : Tokenize(shown)) {
    const std::string_view gap = std::string_view(shown).substr(at, token.begin - at);
    object.shown_text += gap.substr(gap.contains('\n') ? gap.rfind('\n') : 0);
    object.shown_text.append(shown, token.begin, token.end - token.begin);
    at = token.end;
  }
}

std::string WithoutComments(const Place& place) {
  std::string text(place.text());
  size_t at = 0;
  for (const Token& token : Tokenize(place.text())) {
    for (; at < token.begin; ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
    at = token.end;
  }
  return text;
}

// Those parsers say where they are by quoting the rest of their text. A caret says it better.
Status LocateInDefinition(const Place& place, const Status& status) {
  if (status.ok()) return status;
  const std::string text = WithoutComments(place);
  for (const Token& token : Tokenize(text)) {
    const std::string where =
        token.kind == TokenKind::kEnd
            ? Concat("at the end of ", Quoted(text), ": ")
            : Concat("at ", Quoted(std::string_view(text).substr(token.begin)), ": ");
    if (!status.message().starts_with(where)) continue;
    return Locate({place.script, place.begin + token.begin, place.begin + token.end},
                  status.WithMessage(status.message().substr(where.size())));
  }
  return Locate(place, status);
}

std::string Alternatives(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    text += (text.empty() ? "" : &word == &words.back() ? " or " : ", ") + word;
  }
  return text;
}

}  // namespace frazil::sql

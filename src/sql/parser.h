// Reads the tokens of a script for the functions that parse statements, and looks up the objects
// that they name. It remembers what was tried in vain, so Unexpected() can say what belongs there.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "sql/lexer.h"
#include "sql/objects.h"
#include "sql/place.h"

namespace frazil::sql {

// No error quotes the token that it found, which may be part of a secret.
class Parser {
 public:
  // `objects` outlives the parser, and may change between statements.
  Parser(std::shared_ptr<const Script> script, const Objects& objects);

  const Token& Peek(size_t ahead = 0) const;
  const Token& Take();
  bool at_statement_end() const { return Peek().kind == TokenKind::kEnd || Peek().Is(";"); }
  Place Here() const;                     // Of the next token.
  Place Since(const Place& start) const;  // From `start` to the last token taken.

  // A phrase is words or signs with spaces between, such as "IF NOT EXISTS".
  bool Sees(std::string_view phrase);
  bool Accept(std::string_view phrase);
  Status Expect(std::string_view phrase) { return Accept(phrase) ? Status::OK() : Unexpected(); }

  // The item of `items` with the longest `name` that is next, or null.
  template <typename Items>
  const typename Items::value_type* AcceptOneOf(const Items& items) {
    const typename Items::value_type* best = nullptr;
    for (const auto& item : items) {
      if (Sees(item.name) && (!best || item.name.size() > best->name.size())) best = &item;
    }
    if (best) Accept(best->name);
    return best;
  }

  // The error for the next token. `what` adds to the phrases that were tried, as in "a name".
  Status Unexpected(std::string_view what = "");

  Result<std::string> Identifier();
  Result<std::string> Name();  // Of an object.
  Result<std::string> String();
  Result<std::vector<std::string>> Identifiers();  // (a, b)
  Result<std::vector<std::string>> IdentifiersJoinedBy(std::string_view sign);

  // What stands between "(" and its ")", for another parser.
  Result<Place> Bracketed();
  // The rest of the statement, for another parser.
  Result<Place> Rest();

  const Objects& objects() const { return objects_; }
  const Script& script() const { return *script_; }

  // Fails in a confined script. `deed` is like "create a connection".
  Status RequireAdministrator(std::string_view deed) const;

  // Reads the name of an object, which the statement then depends on.
  template <typename T>
  Result<std::shared_ptr<const T>> Use() {
    ARROW_ASSIGN_OR_RAISE(auto object, Use(T::kKind));
    return std::static_pointer_cast<const T>(std::move(object));
  }
  void NoteUse(std::shared_ptr<const Object> object);

  // Keeps a value out of the statement's shown text. Call it in the order of the text.
  void Hide(Place value) { hidden_.push_back(std::move(value)); }

  void BeginStatement();
  Place statement() const { return Since(statement_); }
  // Gives `object` the text and the dependencies of the statement, which has been read to its end.
  void Describe(Object& object) const;

 private:
  Result<std::shared_ptr<const Object>> Use(ObjectKind kind);
  void NoteExpected(size_t at, std::string_view phrase);
  Status Explain();
  std::optional<std::string> Suggestion() const;
  Place PlaceOf(size_t token) const;

  std::shared_ptr<const Script> script_;
  const Objects& objects_;
  std::vector<Token> tokens_;
  size_t at_ = 0;

  size_t furthest_ = 0;  // The last token at which a phrase did not match.
  std::vector<std::string> expected_;

  Place statement_;
  std::vector<std::shared_ptr<const Object>> uses_;
  std::vector<Place> hidden_;
};

// The text of `place` with blanks for its comments.
std::string WithoutComments(const Place& place);

// Locates the failure of a parser of iceberg/definitions.h that was given WithoutComments(place).
Status LocateInDefinition(const Place& place, const Status& status);

// "a, b or c".
std::string Alternatives(const std::vector<std::string>& words);

}  // namespace frazil::sql

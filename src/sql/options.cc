#include "sql/options.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/split.h"
#include "sql/connection.h"
#include "sql/secret.h"
#include "sql/wording.h"

namespace frazil::sql {

// Reads the value of one option.
class Options::Reader {
 public:
  Reader(Parser& parser, Option& option) : parser_(parser), option_(option) {}

  Status Read() {
    const bool has_equals = parser_.Accept("=");
    option_.place = parser_.Here();
    ARROW_RETURN_NOT_OK(ReadValue(has_equals));
    if (option_.spec->takes != Takes::kTerms) option_.place = parser_.Since(option_.place);
    return Status::OK();
  }

  static std::string Reveal(const Value& value, const OptionSpec& spec) {
    const auto text_of = spec.is_only_compared ? &Secret::Value : &Secret::Reveal;
    std::string text;
    for (const Part& part : value) text += part.secret ? (*part.secret.*text_of)() : part.text;
    return text;
  }

 private:
  Status ReadValue(bool has_equals) {
    switch (option_.spec->takes) {
      case Takes::kText:
      case Takes::kPrivateText:
        return ReadText(option_.spec->takes == Takes::kPrivateText);
      case Takes::kTexts:
        return parser_.Sees("(") || parser_.Peek().Is("[")
                   ? ReadList([&] { return ReadText(false); })
                   : ReadText(false);
      case Takes::kChoice:
        return ReadChoice(SplitIntoStrings(option_.spec->detail, '|'));
      case Takes::kBoolean:
        if (!has_equals && (parser_.Sees(",") || parser_.Sees(")"))) return Set("true");
        return ReadChoice({"true", "false"});
      case Takes::kProperties:
        return ReadList([&] { return ReadProperty(); });
      case Takes::kConnection:
        return UseConnection(parser_, option_.spec->detail).Value(&option_.connection);
      case Takes::kTerms:
        if (!parser_.Sees("(")) return ReadText(false);
        ARROW_RETURN_NOT_OK(parser_.Bracketed().Value(&option_.place));
        return Set(WithoutComments(option_.place));
      case Takes::kRefused:
        break;
    }
    std::unreachable();
  }

  Status Set(std::string text) {
    option_.values = {{{.text = std::move(text)}}};
    return Status::OK();
  }

  Status ReadText(bool is_private) {
    Value& value = option_.values.emplace_back();
    bool follows_url = false;  // 'postgresql://user:password' || '@host'
    do {
      const Place place = parser_.Here();
      Part& part = value.emplace_back();
      if (parser_.Peek().Is("-") && parser_.Peek(1).kind == TokenKind::kNumber) {
        part.text = parser_.Take().value;
      }
      if (parser_.Peek().kind == TokenKind::kString || parser_.Peek().kind == TokenKind::kNumber) {
        part.text += parser_.Take().value;
        follows_url = follows_url || (part.text.contains("://") && parser_.Peek().Is("||"));
        if (is_private || follows_url || IsPrivateUrl(part.text))
          parser_.Hide(parser_.Since(place));
      } else if (parser_.Accept("SECRET")) {
        // Elsewhere its text could come back, as the name of a table for one.
        if (!is_private || option_.spec->takes == Takes::kProperties) {
          ARROW_RETURN_NOT_OK(
              parser_.RequireAdministrator(Concat("put a secret in ", option_.spec->name)));
        }
        ARROW_ASSIGN_OR_RAISE(part.secret, parser_.Use<Secret>());
      } else {
        return parser_.Unexpected("text in single quotes");
      }
    } while (parser_.Peek().Is("||") && parser_.Accept("||"));
    return Status::OK();
  }

  Status ReadChoice(const std::vector<std::string>& choices) {
    const Place place = parser_.Here();
    const bool is_bare = parser_.Peek().kind == TokenKind::kWord && !parser_.Peek().Is("SECRET");
    ARROW_RETURN_NOT_OK(is_bare ? Set(parser_.Take().value) : ReadText(false));
    const std::string word = Reveal(option_.values.front(), *option_.spec);
    for (const std::string& choice : choices) {
      if (EqualsIgnoringCase(word, choice)) return Set(choice);
    }
    std::vector<std::string> quoted;
    for (const std::string& choice : choices) quoted.push_back("'" + choice + "'");
    const std::optional<std::string> nearest = Nearest(word, choices);
    return ErrorAt(parser_.Since(place), option_.spec->name, " is one of ", Alternatives(quoted),
                   nearest ? ". Did you mean '" + *nearest + "'?" : "");
  }

  Status ReadList(const std::function<Status()>& read_item) {
    const bool is_square = parser_.Peek().Is("[");
    const std::string_view closing = is_square ? "]" : ")";
    ARROW_RETURN_NOT_OK(parser_.Expect(is_square ? "[" : "("));
    while (!parser_.Accept(closing)) {
      ARROW_RETURN_NOT_OK(read_item());
      if (!parser_.Accept(",")) return parser_.Expect(closing);
    }
    return Status::OK();
  }

  Status ReadProperty() {
    const Place place = parser_.Here();
    ARROW_ASSIGN_OR_RAISE(std::string key, parser_.String());
    if (key.empty()) return ErrorAt(place, "a property needs a name");
    if (std::ranges::contains(option_.keys, key)) {
      return ErrorAt(place, "this property is given twice. Keep one");
    }
    if (!parser_.Accept("=") && parser_.Peek().Is("=>")) parser_.Take();
    const bool is_private = MayNameSecret(option_.keys.emplace_back(std::move(key)));
    if (!parser_.Peek().Is("TRUE") && !parser_.Peek().Is("FALSE")) return ReadText(is_private);
    option_.values.push_back({{.text = parser_.Take().value}});
    return Status::OK();
  }

  Parser& parser_;
  Option& option_;
};

Result<Options> Options::Parse(Parser& parser, std::span<const OptionSpec> specs) {
  Options list;
  list.specs_ = specs;
  list.place_ = parser.Here();
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  while (!parser.Accept(")")) {
    const Place start = parser.Here();
    const OptionSpec* const spec = parser.AcceptOneOf(specs);
    if (spec == nullptr) return parser.Unexpected();
    if (spec->takes == Takes::kRefused) {
      return ErrorAt(parser.Since(start), "Frazil has no ", spec->name, ". ", spec->detail);
    }
    if (list.Has(spec->name)) {
      return ErrorAt(parser.Since(start), spec->name, " is given twice. Keep one");
    }
    ARROW_RETURN_NOT_OK(Reader(parser, list.options_.emplace_back(spec)).Read());
    if (!parser.Accept(",") && !parser.Sees(")")) return parser.Unexpected();
  }
  return list;
}

Result<Options> Options::ParseWith(Parser& parser, std::span<const OptionSpec> specs) {
  if (parser.Accept("WITH")) return Parse(parser, specs);
  Options list;
  list.specs_ = specs;
  list.place_ = parser.Here();
  return list;
}

const Options::Option* Options::Find(std::string_view name) const {
  FRAZIL_CHECK(std::ranges::contains(specs_, name, &OptionSpec::name));
  const auto found = std::ranges::find_if(
      options_, [&](const Option& option) { return option.spec->name == name; });
  return found == options_.end() ? nullptr : &*found;
}

std::vector<std::string> Options::Texts(std::string_view name) const {
  std::vector<std::string> texts;
  if (const Option* const option = Find(name)) {
    for (const Value& value : option->values) texts.push_back(Reader::Reveal(value, *option->spec));
  }
  return texts;
}

std::optional<std::string> Options::Text(std::string_view name) const {
  std::vector<std::string> texts = Texts(name);
  if (texts.empty()) return std::nullopt;
  return std::move(texts.front());
}

std::string Options::TextOr(std::string_view name, std::string_view fallback) const {
  return Text(name).value_or(std::string(fallback));
}

std::optional<bool> Options::Boolean(std::string_view name) const {
  return Text(name).transform([](const std::string& text) { return text == "true"; });
}

Properties Options::PropertiesOf(std::string_view name) const {
  const std::vector<std::string> texts = Texts(name);
  Properties properties;
  for (size_t i = 0; i < texts.size(); ++i) properties[Find(name)->keys[i]] = texts[i];
  return properties;
}

const Connection* Options::ConnectionOf(std::string_view name) const {
  const Option* const option = Find(name);
  return option == nullptr ? nullptr : option->connection.get();
}

bool Options::HoldsSecret(std::string_view name) const {
  const Option* const option = Find(name);
  return option != nullptr && std::ranges::any_of(option->values, [](const Value& value) {
           return std::ranges::any_of(value,
                                      [](const Part& part) { return part.secret != nullptr; });
         });
}

Result<std::optional<int64_t>> Options::Integer(std::string_view name, int64_t minimum,
                                                int64_t maximum) const {
  const std::optional<int64_t> number = Text(name).and_then(ParseInteger);
  if (!Has(name) || (number && *number >= minimum && *number <= maximum)) return number;
  return Fail(name, name, " is a whole number from ", minimum, " to ", maximum);
}

Status Options::Require(std::string_view name, std::string_view example) const {
  if (!TextOr(name).empty()) return Status::OK();
  return Fail(name, name, Has(name) ? " is empty" : " is missing", ". Write it as ", name, " = '",
              example, "'");
}

Status Options::Need(std::string_view name, std::string_view other) const {
  if (!Has(name) || Has(other)) return Status::OK();
  return Fail(name, name, " needs ", other, ". Add that, or leave this out");
}

Status Options::AtMostOneOf(std::initializer_list<std::string_view> names) const {
  std::string_view given;
  for (const std::string_view name : names) {
    if (!Has(name)) continue;
    if (!given.empty()) return Fail(name, name, " cannot go with ", given, ". Keep one");
    given = name;
  }
  return Status::OK();
}

Status Options::Blame(const Status& status) const {
  return status.ok() ? status : Locate(place_, status.WithMessage(InSqlTerms(status.message())));
}

Status Options::Blame(std::string_view name, const Status& status) const {
  if (status.ok()) return status;
  const Option* const option = Find(name);
  if (option == nullptr) return Blame(status);
  if (option->spec->takes == Takes::kTerms) return LocateInDefinition(option->place, status);
  return Locate(option->place, status.WithMessage(InSqlTerms(status.message())));
}

}  // namespace frazil::sql

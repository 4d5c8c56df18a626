// Lists of options in brackets: (COMMIT INTERVAL = '30s', PASSWORD SECRET pw). A table of
// OptionSpec gives the parsing, the suggestions and what SHOW CREATE hides.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/properties.h"
#include "sql/parser.h"

namespace frazil::sql {

struct Connection;
struct Secret;

enum class Takes : uint8_t {
  kText,         // 'text', SECRET name, a number, or those joined by ||
  kPrivateText,  // The same, and never shown.
  kTexts,        // One, or (several, in, brackets)
  kChoice,       // One of the words in `detail`, in quotes or not.
  kBoolean,      // The name alone means true.
  kProperties,   // ('key' = 'value', ...)
  kConnection,   // The name of one whose kind is `detail`.
  kTerms,        // (day(ts), region), or the same in quotes.
  kRefused,      // Another product's option. `detail` says what to do without it.
};

struct OptionSpec {
  std::string_view name;  // "COMMIT INTERVAL"
  Takes takes = Takes::kText;
  std::string_view detail;        // Choices are written "a|b".
  bool is_only_compared = false;  // It goes to no server, so no message can quote it.
};

// Secrets are revealed only as a value is asked for. Every failure points at the option.
class Options {
 public:
  // Reads "(option, ...)". `specs` outlives the result.
  static Result<Options> Parse(Parser& parser, std::span<const OptionSpec> specs);
  // Reads "WITH (option, ...)", if that is next.
  static Result<Options> ParseWith(Parser& parser, std::span<const OptionSpec> specs);

  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  // A choice is spelt as in its spec, and a boolean is "true" or "false".
  std::optional<std::string> Text(std::string_view name) const;
  std::string TextOr(std::string_view name, std::string_view fallback = "") const;
  std::optional<bool> Boolean(std::string_view name) const;
  std::vector<std::string> Texts(std::string_view name) const;
  Properties PropertiesOf(std::string_view name) const;
  const Connection* ConnectionOf(std::string_view name) const;  // Or null.
  bool HoldsSecret(std::string_view name) const;

  // These leave `value` as it is if the option is absent.
  template <typename Value, typename TextParser>
  Status Read(std::string_view name, TextParser parse, Value& value) const {
    const std::optional<std::string> text = Text(name);
    return text ? Blame(name, parse(*text).Value(&value)) : Status::OK();
  }
  template <typename Value>
  Status ReadInteger(std::string_view name, int64_t minimum, int64_t maximum, Value& value) const {
    ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> number, Integer(name, minimum, maximum));
    if (number) value = static_cast<int>(*number);
    return Status::OK();
  }

  Status Require(std::string_view name, std::string_view example) const;
  Status Need(std::string_view name, std::string_view other) const;  // If `name` is given.
  Status AtMostOneOf(std::initializer_list<std::string_view> names) const;

  // Locates a failure at an option's value, or at the list if the option is absent.
  Status Blame(std::string_view name, const Status& status) const;
  Status Blame(const Status& status) const;  // At the list.
  template <typename... Parts>
  Status Fail(std::string_view name, Parts&&... parts) const {
    return Blame(name, Error(ErrorKind::kUsage, std::forward<Parts>(parts)...));
  }

 private:
  class Reader;

  struct Part {
    std::string text;
    std::shared_ptr<const Secret> secret;
  };
  using Value = std::vector<Part>;

  struct Option {
    const OptionSpec* spec = nullptr;
    Place place;  // Of its value.
    std::vector<Value> values;
    std::vector<std::string> keys;  // Of properties, one for each value.
    std::shared_ptr<const Connection> connection;
  };

  const Option* Find(std::string_view name) const;
  Result<std::optional<int64_t>> Integer(std::string_view name, int64_t minimum,
                                         int64_t maximum) const;

  std::span<const OptionSpec> specs_;
  std::vector<Option> options_;
  Place place_;
};

}  // namespace frazil::sql

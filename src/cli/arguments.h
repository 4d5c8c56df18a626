// The words after a command's name, sorted into flags and operands.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/properties.h"
#include "cli/command.h"

namespace frazil::cli {

// Every failure is a usage error that names the flag.
class Arguments {
 public:
  // A value follows its flag as the next word or after "=". After "--" all words are operands.
  // Flags cannot be abbreviated, so that a new one never breaks a script.
  static Result<Arguments> Parse(const Command& command, std::span<const std::string> words);

  const std::vector<std::string>& operands() const { return operands_; }

  bool Has(std::string_view flag) const { return values_.contains(flag); }
  std::optional<std::string> Text(std::string_view flag) const;
  std::vector<std::string> Texts(std::string_view flag) const;

  // These leave `value` as it is if the flag is absent.
  template <typename Value, typename Parser>
  Status Read(std::string_view flag, Parser parse, Value& value) const {
    if (const std::optional<std::string> text = Text(flag)) {
      ARROW_ASSIGN_OR_RAISE(value, WithContext(parse(*text), flag));
    }
    return Status::OK();
  }
  Status ReadProperties(std::string_view flag, Properties& value) const;

  // Fails if both are given.
  Status Exclude(std::string_view flag, std::string_view other) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

// A parser for Arguments::Read().
struct IntegerBetween {
  Result<int> operator()(std::string_view text) const;

  int minimum;
  int maximum;
};

// Another, for "id,region".
Result<std::vector<std::string>> ParseColumnNames(std::string_view text);

// A usage error unless `word` is one of `choices`.
Status CheckChoice(const std::string& word, const std::vector<std::string>& choices);

}  // namespace frazil::cli

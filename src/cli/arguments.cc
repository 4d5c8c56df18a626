#include "cli/arguments.h"

#include <algorithm>

#include "base/split.h"

namespace frazil::cli {
namespace {

Status UnknownFlag(const Command& command, const std::string& name) {
  std::vector<std::string> names;
  for (const Flag& flag : command.flags()) names.emplace_back(flag.name.substr(2));
  const std::string bare = name.substr(std::min(name.find_first_not_of('-'), name.size()));
  const auto nearest = Nearest(bare, names);
  return Error(ErrorKind::kUsage, "unknown flag ", name, ". ",
               nearest ? "Did you mean --" + *nearest + "?"
                       : Concat("See frazil ", command.name, " --help."));
}

}  // namespace

Result<Arguments> Arguments::Parse(const Command& command, std::span<const std::string> words) {
  const std::vector<Flag> flags = command.flags();
  Arguments arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      arguments.operands_.insert(arguments.operands_.end(), word + 1, words.end());
      break;
    }
    if (*word == "-" || !word->starts_with('-')) {
      arguments.operands_.push_back(*word);
      continue;
    }
    const std::string name = *word == "-h" ? "--help" : word->substr(0, word->find('='));
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end()) return UnknownFlag(command, name);

    std::string value;
    if (word->contains('=')) {
      if (flag->value.empty()) return Error(ErrorKind::kUsage, name, " takes no value");
      value = word->substr(name.size() + 1);
    } else if (!flag->value.empty()) {
      if (++word == words.end() || std::ranges::contains(flags, *word, &Flag::name)) {
        return Error(ErrorKind::kUsage, name, " needs a value: ", name, " ", flag->value);
      }
      value = *word;
    }
    if (const std::vector<std::string> choices = flag->choices(); !choices.empty()) {
      value = ToLower(value);
      if (!std::ranges::contains(SplitChoices(flag->other_choices), value)) {
        ARROW_RETURN_NOT_OK(WithContext(CheckChoice(value, choices), name));
      }
    }
    std::vector<std::string>& values = arguments.values_[name];
    if (!flag->repeats && !values.empty() && values.front() != value) {
      return Error(ErrorKind::kUsage, name, " is given twice, with different values");
    }
    values.push_back(std::move(value));
  }
  return arguments;
}

std::optional<std::string> Arguments::Text(std::string_view flag) const {
  const auto found = values_.find(flag);
  if (found == values_.end()) return std::nullopt;
  return found->second.front();
}

std::vector<std::string> Arguments::Texts(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

Status Arguments::ReadProperties(std::string_view flag, Properties& value) const {
  for (const std::string& setting : Texts(flag)) {
    const size_t equals = setting.find('=');
    // The text is left out of the message, since it may be a secret.
    if (equals == 0 || equals == std::string::npos) {
      return Error(ErrorKind::kUsage, flag, " takes KEY=VALUE");
    }
    value[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return Status::OK();
}

Status Arguments::Exclude(std::string_view flag, std::string_view other) const {
  if (!Has(flag) || !Has(other)) return Status::OK();
  return Error(ErrorKind::kUsage, flag, " and ", other, " do not go together. Leave one out");
}

Result<int> IntegerBetween::operator()(std::string_view text) const {
  const std::optional<int64_t> number = ParseInteger(text);
  if (number && *number >= minimum && *number <= maximum) return static_cast<int>(*number);
  return Error(ErrorKind::kUsage, Quoted(text), " is not a whole number from ", minimum, " to ",
               maximum);
}

Result<std::vector<std::string>> ParseColumnNames(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view name : Split(text, ',')) {
    if (names.emplace_back(Trim(name)).empty()) {
      return Error(ErrorKind::kUsage, "give the names of columns, with commas between them");
    }
  }
  return names;
}

Status CheckChoice(const std::string& word, const std::vector<std::string>& choices) {
  if (std::ranges::contains(choices, word)) return Status::OK();
  std::string message = Quoted(word) + " is not one of ";
  for (const std::string& choice : choices) {
    message += choice + (&choice == &choices.back() ? "." : ", ");
  }
  const auto nearest = word.size() > 2 ? Nearest(word, choices) : std::nullopt;
  return Error(ErrorKind::kUsage, message, nearest ? " Did you mean " + *nearest + "?" : "");
}

}  // namespace frazil::cli

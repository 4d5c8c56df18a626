// A command is a table of flags and a function. Parsing, --help and shell completion all come from
// that table. To add a command, give it a file and list it in Commands().
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace frazil::cli {

class Arguments;

struct Flag {
  std::string_view name;  // With its dashes.
  // What follows it, as --help shows it. Empty for a switch. "a|b" allows just those words, and
  // "DIR" completes to folders.
  std::string_view value;
  std::string_view help;  // Whole sentences, of which completion shows the first.
  bool repeats = false;
  std::string_view other_choices;  // As in "c|d": allowed too, but not shown.

  std::vector<std::string> choices() const;
};

struct FlagGroup {
  std::string_view title;
  std::vector<Flag> flags;
};

struct Example {
  std::string_view purpose;
  std::string_view line;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view usage;  // What follows the name.
  std::string_view description;
  std::vector<FlagGroup> groups;
  std::vector<Example> examples;
  std::string_view operand_choices;  // As in "a|b". If empty, the operands are files.
  Status (*run)(const Arguments& arguments) = nullptr;

  // Those of all groups, and --help.
  std::vector<Flag> flags() const;
};

std::span<const Command> Commands();

Command LoadCommand();
Command RunCommand();
Command ServeCommand();
Command SqlCommand();
Command MaintainCommand();
Command VerifyCommand();
Command CheckCommand();
Command CompletionCommand();

// The words of "a|b"; none if it is empty.
std::vector<std::string> SplitChoices(std::string_view choices);

// Writes a result to standard output.
Status Print(std::string_view text);

// Runs the program on the words after its name, and gives its exit status.
int Main(std::vector<std::string> words);

}  // namespace frazil::cli

#include "cli/command.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/log.h"
#include "base/split.h"
#include "base/version.h"
#include "cli/arguments.h"
#include "cli/common_flags.h"
#include "cli/help.h"

namespace frazil::cli {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;

Result<const Command*> FindCommand(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : Commands()) {
    if (command.name == name) return &command;
    names.emplace_back(command.name);
  }
  names.insert(names.end(), {"--help", "--version"});
  const bool is_flag = name.starts_with('-');
  const std::string shown = is_flag ? name.substr(0, name.find('=')) : name;
  const auto nearest = Nearest(shown, names);
  return Error(ErrorKind::kUsage, is_flag ? "unknown flag " : "unknown command ", shown, ". ",
               nearest ? "Did you mean " + *nearest + "?" : "See frazil --help for the commands.");
}

// The flags that every command has may also come before its name.
size_t FindCommandName(const std::vector<std::string>& words) {
  const FlagGroup common = CommonFlags();
  size_t at = 0;
  while (at < words.size()) {
    const std::string name = words[at].substr(0, words[at].find('='));
    if (!std::ranges::contains(common.flags, name, &Flag::name)) break;
    at += words[at].contains('=') ? 1 : 2;
  }
  return at;
}

Status Run(std::vector<std::string> words) {
  const size_t at = FindCommandName(words);
  if (at >= words.size()) {
    std::fputs((ProgramHelp() + "\n").c_str(), stderr);
    return Error(ErrorKind::kUsage, "no command is given");
  }
  const std::string name = words[at];
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
  if (name == "--version" || name == "-V" || name == "version") {
    return Print(Concat("frazil ", Version(), "\n"));
  }
  if (name == "--help" || name == "-h" || name == "help") {
    if (at == words.size()) return Print(ProgramHelp());
    ARROW_ASSIGN_OR_RAISE(const Command* command, FindCommand(words[at]));
    return Print(CommandHelp(*command));
  }
  ARROW_ASSIGN_OR_RAISE(const Command* command, FindCommand(name));
  ARROW_ASSIGN_OR_RAISE(const Arguments arguments, Arguments::Parse(*command, words));
  return arguments.Has("--help") ? Print(CommandHelp(*command)) : command->run(arguments);
}

}  // namespace

std::span<const Command> Commands() {
  static const std::vector<Command> commands = {LoadCommand(),  RunCommand(),       ServeCommand(),
                                                SqlCommand(),   MaintainCommand(),  VerifyCommand(),
                                                CheckCommand(), CompletionCommand()};
  return commands;
}

std::vector<std::string> SplitChoices(std::string_view choices) {
  return choices.empty() ? std::vector<std::string>() : SplitIntoStrings(choices, '|');
}

std::vector<std::string> Flag::choices() const {
  const bool names_words = value.contains('|') && ToLower(value) == value;
  return names_words ? SplitChoices(value) : std::vector<std::string>();
}

std::vector<Flag> Command::flags() const {
  std::vector<Flag> all;
  for (const FlagGroup& group : groups) all.append_range(group.flags);
  all.push_back({"--help", "", "Show the flags and examples."});
  return all;
}

Status Print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  // A reader that has seen enough, as `head` does, is no failure.
  if (std::fflush(stdout) == 0 || errno == EPIPE) return Status::OK();
  return Error(ErrorKind::kFatal,
               "cannot write to standard output: ", std::system_category().message(errno));
}

int Main(std::vector<std::string> words) {
  const Status status = Run(std::move(words));
  if (status.ok()) return 0;
  Log(LogLevel::kError, status.message());
  return KindOf(status) == ErrorKind::kUsage ? kExitUsage : kExitFailed;
}

}  // namespace frazil::cli

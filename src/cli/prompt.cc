#include "cli/prompt.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include <editline/readline.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/terminal.h"
#include "query/metadata_tables.h"
#include "sql/lexer.h"
#include "sql/tables.h"

namespace frazil::cli {
namespace {

constexpr int kHistoryLines = 1000;
constexpr auto kInterruptPoll = std::chrono::milliseconds(20);

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"ANALYZE", "BETWEEN",    "CONNECTION", "CREATE",  "DESCRIBE",  "DISTINCT", "DROP",
     "EXCLUDE", "EXPLAIN",    "FROM",       "GROUP",   "HAVING",    "INTERVAL", "JOIN",
     "LIMIT",   "NAMESPACES", "ORDER",      "QUALIFY", "SECRET",    "SELECT",   "SHOW",
     "SINK",    "SOURCE",     "SUMMARIZE",  "TABLES",  "TIMESTAMP", "UNION",    "VALIDATE",
     "VERSION", "WHERE",      "WITH"});

std::atomic<bool> is_interrupted = false;

// Keywords, tables, and the columns of the tables that the statement names.
class Completer {
 public:
  Completer(sql::Session& session, const std::string& earlier_lines)
      : session_(session), earlier_lines_(earlier_lines) {
    current_ = this;
    rl_completion_entry_function = Next;
  }
  Completer(const Completer&) = delete;
  Completer& operator=(const Completer&) = delete;
  ~Completer() { current_ = nullptr; }

  // Other programs add tables too.
  void Forget() { tables_.reset(); }

 private:
  // The library asks for one match at a time, and frees each.
  static char* Next(const char* start, int state) {
    if (state == 0) current_->matches_ = current_->Matches(start);
    if (current_->matches_.empty()) return nullptr;
    return strdup(current_->matches_.extract(current_->matches_.begin()).value().c_str());
  }

  std::set<std::string> Matches(std::string_view start) {
    std::set<std::string> matches;
    const auto offer = [&](std::string_view word) {
      if (EqualsIgnoringCase(word.substr(0, start.size()), start)) matches.emplace(word);
    };
    const bool is_lower = !start.empty() && start == ToLower(start);
    for (const std::string_view word : kKeywords)
      offer(is_lower ? ToLower(word) : std::string(word));
    if (!tables_) tables_ = sql::ListAllTables(session_).ValueOr({});
    const std::string statement = ToLower(earlier_lines_ + rl_line_buffer);
    for (const TableName& table : *tables_) {
      const std::string name = ToString(table);
      offer(name);
      if (!statement.contains(ToLower(name))) continue;
      if (start.size() > name.size()) {
        for (const std::string& kind : query::MetadataTableNames()) offer(Concat(name, ".", kind));
      }
      std::vector<std::string> parts = table.namespace_levels;
      parts.push_back(table.name);
      const auto found = sql::TableFinder(session_).Find(parts);
      if (!found.ok()) continue;
      for (const iceberg::Field& field : found->table.metadata->schema().fields) offer(field.name);
    }
    // A column's name comes from the data, and must not steer the terminal.
    std::erase_if(matches,
                  [](const std::string& word) { return std::ranges::any_of(word, IsControl); });
    return matches;
  }

  static inline Completer* current_ = nullptr;
  sql::Session& session_;
  const std::string& earlier_lines_;
  std::optional<std::vector<TableName>> tables_;
  std::set<std::string> matches_;
};

class History {
 public:
  History() {
    const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    if (home != nullptr) path_ = Concat(home, "/.frazil_history");
    using_history();
    stifle_history(kHistoryLines);
    if (!path_.empty()) read_history(path_.c_str());
  }

  // As one line, without comments. Whatever may hold a secret is left out.
  void Add(const std::string& statements) const {
    std::string line;
    size_t end = 0;
    for (const sql::Token& token : sql::Tokenize(statements)) {
      if (token.Is("secret") || token.Is("connection") || token.Is("password") ||
          sql::IsPrivateUrl(token.value)) {
        return;
      }
      if (token.kind == sql::TokenKind::kEnd) break;
      if (!line.empty() && token.begin > end) line += ' ';
      line.append(statements, token.begin, token.end - token.begin);
      end = token.end;
    }
    if (line.empty()) return;
    add_history(line.c_str());
    const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0 && close(file) == 0) write_history(path_.c_str());
  }

 private:
  std::string path_;
};

bool EndsStatement(const std::string& text) {
  const std::vector<sql::Token> tokens = sql::Tokenize(text);
  return tokens.size() == 1 || tokens[tokens.size() - 2].Is(";");
}

// Nothing at the end of the input, or after Ctrl-C.
std::optional<std::string> ReadLine(const char* prompt) {
  char* line = readline(prompt);
  if (line == nullptr) return std::nullopt;
  std::string text = line;
  std::free(line);
  return text;
}

Status RunInterruptibly(sql::Session& session, const std::function<Status()>& run) {
  const std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kInterruptPoll)) {
      const auto interrupt = session.interrupt.load();
      if (is_interrupted && interrupt) (*interrupt)();
    }
  });
  return run();
}

}  // namespace

void Prompt(sql::Session& session,
            const std::function<Status(const std::vector<sql::Statement>&)>& execute) {
  std::setlocale(LC_CTYPE, "");  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  rl_readline_name = "frazil";
  rl_outstream = stderr;
  struct sigaction action{};
  action.sa_handler = [](int) { is_interrupted = true; };
  sigaction(SIGINT, &action, nullptr);

  std::string text;
  Completer completer(session, text);
  const History history;
  std::fputs("End each statement with a semicolon. Tab completes, and Ctrl-D leaves.\n", stderr);
  while (true) {
    is_interrupted = false;
    const std::optional<std::string> line = ReadLine(text.empty() ? "frazil> " : "   ...> ");
    if (!line) {
      std::fputs("\n", stderr);
      if (!is_interrupted) return;
      text.clear();
      continue;
    }
    if (text.empty() && (line == "\\q" || line == "exit" || line == "quit")) return;
    text += *line + "\n";
    if (!EndsStatement(text)) continue;
    history.Add(text);
    const Status status = RunInterruptibly(session, [&] {
      ARROW_ASSIGN_OR_RAISE(const auto statements, session.Prepare({{.text = text}}));
      return execute(statements);
    });
    if (!status.ok()) Log(LogLevel::kError, is_interrupted ? "interrupted" : status.message());
    text.clear();
    completer.Forget();
  }
}

}  // namespace frazil::cli

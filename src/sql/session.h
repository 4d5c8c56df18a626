// What statements run in: the objects defined so far, and the process's catalog and resources.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "pipeline/table_watch.h"
#include "sql/environment.h"
#include "sql/objects.h"
#include "sql/statement.h"

namespace frazil::sql {

// Finds one of a server's own tables; or nothing if the name is none of those.
using SystemTables =
    std::function<Result<std::optional<query::NamedTable>>(const std::vector<std::string>& name)>;

// One thread at a time.
class Session {
 public:
  explicit Session(Environment& environment) : environment(environment) {}

  // Parses and checks all the statements of `scripts`, each as if those before it had run. It
  // connects to nothing and changes nothing.
  Result<std::vector<Statement>> Prepare(std::vector<Script> scripts) const;

  // For those of one Prepare(), in order, until one fails. It leaves `amend` to a server.
  Result<Rows> Execute(const Statement& statement);

  // For a statement's queries: they see the system tables too, and `interrupt` ends them.
  TableAccess Access();
  TableAccess Interruptible(TableAccess access);

  Environment& environment;
  Objects objects;
  bool is_pipeline = false;      // Its statements are a file's, which runs again at each start.
  bool came_with_token = false;  // An API token, and not the role's password.
  SystemTables system_tables;

  // What statements leave for their caller.
  std::optional<int64_t> changed_rows;
  std::vector<std::string> warnings;

  // Any thread may use these two. The first ends the latest query, if it still runs. The second
  // keeps any more from starting, and ends a procedure.
  std::atomic<std::shared_ptr<const std::function<void()>>> interrupt;
  std::atomic<bool> is_cancelled = false;
  Status CheckNotCancelled() const;
};

// The objects that the statements would leave in a new session.
Objects DefinedBy(const std::vector<Statement>& statements);

// The last object that `text` defines, for a statement that is another way to say the same. An
// error points at `place`, since the user has never seen that text.
Result<std::shared_ptr<const Object>> DefineLike(const Place& place, std::string text,
                                                 Objects objects);

// Adds the object that once had this text. It executes nothing.
Status Restore(std::string text, Objects& objects);

// An object holds those that it uses. This makes anew all that hold one which has been replaced.
Result<Objects> Relinked(const Objects& objects);

// Reads a file of statements. "-" is standard input.
Result<Script> ReadScript(const std::string& path);

// Prepare() does this before it holds any tokens, which take many times the memory of their text.
Status CheckStatementSizes(const Script& script);

}  // namespace frazil::sql

// What statements run in: the objects defined so far, and the process's catalog and resources.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/open.h"
#include "pipeline/table_watch.h"
#include "sources/kinesis/share.h"
#include "sql/objects.h"
#include "sql/statement.h"

namespace frazil::sql {

// Safe to share between threads. It outlives the sinks that run in it.
class Environment {
 public:
  Environment(CatalogOptions catalog, int64_t memory_bytes, Clock& clock)
      : catalog(std::move(catalog)), memory_bytes(memory_bytes), clock(clock) {}

  // Those who give the same options share one catalog, and so one login and its connections.
  Result<std::shared_ptr<Catalog>> OpenCatalog(const CatalogOptions& options);

  const CatalogOptions catalog;  // The command line's.
  const int64_t memory_bytes;
  Clock& clock;
  bool lets_queries_read_files = false;  // With read_csv() and its like.
  std::optional<kinesis::Share> shards;  // In place of the SHARDS of each source.
  bool runs_sinks = false;               // And views, once the statements have been executed.

 private:
  std::mutex mutex_;
  std::vector<std::pair<CatalogOptions, std::weak_ptr<Catalog>>> catalogs_;
};

// One thread at a time.
class Session {
 public:
  explicit Session(Environment& environment) : environment(environment) {}

  // Parses and checks all the statements of `scripts`, each as if those before it had run. It
  // connects to nothing and changes nothing.
  Result<std::vector<Statement>> Prepare(std::vector<Script> scripts) const;

  // For those of one Prepare(), in order, until one fails.
  Result<Rows> Execute(const Statement& statement);

  // Has `interrupt` end the queries of its workspaces.
  TableAccess Interruptible(TableAccess access);

  Environment& environment;
  Objects objects;
  // Ends the latest query, if it still runs. Any thread may call it.
  std::atomic<std::shared_ptr<const std::function<void()>>> interrupt;
};

// The objects that the statements would leave in a new session.
Objects DefinedBy(const std::vector<Statement>& statements);

// The last object that `text` defines, for a statement that is another way to say the same. An
// error points at `place`, since the user has never seen that text.
Result<std::shared_ptr<const Object>> DefineLike(const Place& place, std::string text,
                                                 Objects objects);

// Reads a file of statements. "-" is standard input.
Result<Script> ReadScript(const std::string& path);

}  // namespace frazil::sql

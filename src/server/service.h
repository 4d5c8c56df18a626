// A server without its ports: its definitions, their store, and the sinks that they make it run.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "server/definitions.h"
#include "server/spools.h"
#include "server/state/store.h"
#include "server/supervisor.h"
#include "server/watchdog.h"
#include "sql/session.h"

namespace frazil::server {

struct ServiceOptions {
  CatalogOptions catalog;
  int64_t memory_bytes = 0;  // For all the sinks.
  int64_t query_memory_bytes = int64_t{512} << 20;
  Duration query_timeout = std::chrono::minutes(10);
  std::filesystem::path state = "frazil-state";
  std::filesystem::path key_file;       // Empty for the default.
  std::optional<std::string> password;  // The administrator's, from now on.
  bool needs_password = false;
  std::optional<sql::Script> file;
};

// Any thread may call it.
class Service final : public sql::Host {
 public:
  // Restores the state, and runs the file's statements. `clock` outlives it.
  static Result<std::unique_ptr<Service>> Open(ServiceOptions options, Clock& clock);

  Service(ServiceOptions options, Clock& clock);

  void StartSinks();  // Before any statement.

  sql::Environment& EnvironmentOf(const std::string& role) override;
  Result<std::shared_ptr<webhook::Spool>> SpoolOf(const std::string& source) override {
    return spools_.Get(source);
  }

  Status RunNow(const sql::ObjectKey& object) override { return supervisor_.RunNow(object); }

  const ServiceOptions& options() const { return options_; }
  std::shared_ptr<const Definitions> definitions() const { return definitions_; }
  std::shared_ptr<const sql::Registry> registry() const;
  Watchdog& watchdog() { return watchdog_; }

  // Those that the caller may see.
  std::vector<SinkFacts> SinksFor(const sql::Caller& caller) const;
  std::map<std::string, webhook::SpoolStatus> SpoolsFor(const sql::Caller& caller);

  // `statement` is what `session` has prepared from `text`. Once this returns, what it has defined
  // is saved, and the sinks have been told.
  Result<sql::Rows> Execute(sql::Session& session, const sql::Statement& statement,
                            const std::string& text);

  // Cancels all statements, and waits until all sinks have committed and ended.
  void Stop();
  bool is_stopping() const { return is_stopping_; }

 private:
  Status Restore();
  Result<Definitions> Plan(const sql::Session& session, const sql::Statement& statement) const;
  // Nothing if the objects are no longer the session's.
  Result<std::optional<sql::Rows>> Commit(sql::Session& session, const sql::Statement& statement,
                                          Definitions next);
  Status Publish(Definitions definitions);

  const ServiceOptions options_;
  sql::Environment process_;
  std::shared_ptr<Catalog> catalog_;  // Held, so that statements share its connections.
  std::unique_ptr<StateStore> store_;
  std::atomic<bool> is_stopping_ = false;

  std::mutex change_mutex_;  // Held to save and publish.
  std::atomic<std::shared_ptr<const Definitions>> definitions_;

  std::mutex environments_mutex_;
  std::map<std::string, sql::Environment> environments_;

  Spools spools_;
  Watchdog watchdog_;
  Supervisor supervisor_;
};

// The error of a server that others could reach without one.
Status PasswordIsNeeded();

}  // namespace frazil::server

// What a client of the Postgres port has set up, and the statements that are about just that:
// transactions, settings and cursors.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/properties.h"
#include "server/execution.h"
#include "server/postgres/portal.h"

namespace frazil::server::postgres {

// One thread at a time, but for `cancel`.
class Client {
 public:
  // `service` outlives it. `startup` has the settings that the client came with.
  Client(Service& service, std::string role, const Properties& startup);

  // Runs one statement of any kind, or with `only_describes` finds its columns.
  Result<Outcome> Run(const std::string& text, bool only_describes = false);

  // Those that a client is told of as it logs in, by their usual spelling.
  Properties ReportedSettings() const;

  bool is_in_transaction() const { return is_in_transaction_; }
  void CloseCursors();  // That do not outlast a transaction.

  Portals portals;
  std::map<std::string, std::shared_ptr<Prepared>> prepared;
  const std::shared_ptr<std::atomic<bool>> cancel = std::make_shared<std::atomic<bool>>();

 private:
  using Parser = sql::Parser;

  // Each begins after its first word.
  Result<Outcome> Begin(Parser& parser);
  Result<Outcome> Commit(Parser& parser);
  Result<Outcome> Rollback(Parser& parser);
  Result<Outcome> Set(Parser& parser);
  Result<Outcome> Reset(Parser& parser);
  Result<Outcome> Deallocate(Parser& parser);
  Result<Outcome> Discard(Parser& parser);
  Result<Outcome> Declare(Parser& parser);
  Result<Outcome> Fetch(Parser& parser);
  Result<Outcome> Close(Parser& parser);
  // Nothing if it is one of Frazil's own, such as SHOW SINKS.
  std::optional<Result<Outcome>> Show(Parser& parser) const;

  Status Change(const std::string& name, const std::optional<std::string>& value);

  Service& service_;
  const std::string role_;
  Properties settings_;  // By names in lower case.
  std::optional<Duration> timeout_;
  bool is_in_transaction_ = false;
  bool has_changed_something_ = false;  // In this transaction.
};

}  // namespace frazil::server::postgres

// The parts of libpq that stream: COPY, and the commands of a replication connection.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/postgres.h"

namespace frazil::postgres {

// Every failure that may pass is kRetryable. One thread at a time.
class CopyStream {
 public:
  explicit CopyStream(PostgresConnection connection) : connection_(std::move(connection)) {}

  // Runs a command in the simple protocol, and gives its first row, if it has one. It may start a
  // copy.
  Result<std::vector<std::string>> Run(const std::string& command);
  // An older server would refuse a connection that set it.
  Status LiftTransactionTimeout();

  // The next message, which lasts until the next call. Nothing if none came within `wait`.
  Result<std::optional<std::string_view>> Receive(Duration wait);
  bool has_ended() const { return has_ended_; }

  Status Send(std::string_view message);
  // Waits a moment for the server to take what was sent, and to let go of the slot.
  void HangUp();

 private:
  struct Freer {
    void operator()(char* message) const;
  };

  Status Failure(const pg_result* result) const;
  Status Finish();

  PostgresConnection connection_;
  std::unique_ptr<char, Freer> message_;
  bool has_ended_ = false;
};

}  // namespace frazil::postgres

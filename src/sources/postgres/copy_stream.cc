#include "sources/postgres/copy_stream.h"

#include <algorithm>
#include <array>
#include <chrono>

#include <libpq-fe.h>
#include <poll.h>

namespace frazil::postgres {
namespace {

using OwnedResult = std::unique_ptr<PGresult, decltype(&PQclear)>;

// By class or in full: connections, conflicts, resources, shutdowns, and a slot that is in use.
constexpr std::array<std::string_view, 5> kPassingStates = {"08", "40", "53", "57", "55006"};

}  // namespace

void CopyStream::Freer::operator()(char* message) const { PQfreemem(message); }

Status CopyStream::Failure(const pg_result* result) const {
  const auto field = [&](int code) -> std::string_view {
    const char* text = result != nullptr ? PQresultErrorField(result, code) : nullptr;
    return text != nullptr ? text : "";
  };
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  if (state.empty()) {
    return Error(ErrorKind::kRetryable, "the connection to ", connection_.name(), " was lost");
  }
  const bool may_pass = std::ranges::any_of(
      kPassingStates, [&](std::string_view start) { return state.starts_with(start); });
  const std::string_view hint = field(PG_DIAG_MESSAGE_HINT);
  return Error(may_pass ? ErrorKind::kRetryable : ErrorKind::kFatal, connection_.name(), ": ",
               field(PG_DIAG_MESSAGE_PRIMARY), hint.empty() ? "" : ". ", hint);
}

Result<std::vector<std::string>> CopyStream::Run(const std::string& command) {
  const OwnedResult result(PQexec(connection_.get(), command.c_str()), PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) return Failure(result.get());
  has_ended_ = false;
  std::vector<std::string> row;
  for (int i = 0; PQntuples(result.get()) > 0 && i < PQnfields(result.get()); ++i)
    row.emplace_back(PQgetvalue(result.get(), 0, i));
  return row;
}

Status CopyStream::LiftTransactionTimeout() {
  constexpr int kFirstVersion = 170000;
  return PQserverVersion(connection_.get()) < kFirstVersion
             ? Status::OK()
             : Run("SET transaction_timeout = 0").status();
}

Result<std::optional<std::string_view>> CopyStream::Receive(Duration wait) {
  for (bool has_waited = false; !has_ended_; has_waited = true) {
    char* bytes = nullptr;
    const int size = PQgetCopyData(connection_.get(), &bytes, /*async=*/1);
    message_.reset(bytes);
    if (size > 0) return std::string_view(bytes, size);
    if (size == -2) return Failure(nullptr);
    if (size == -1) ARROW_RETURN_NOT_OK(Finish());
    pollfd socket{PQsocket(connection_.get()), POLLIN, 0};
    const auto milliseconds =
        has_waited ? 0 : std::chrono::ceil<std::chrono::milliseconds>(wait).count();
    if (has_ended_ || poll(&socket, 1, static_cast<int>(milliseconds)) <= 0) break;
    if (PQconsumeInput(connection_.get()) == 0) return Failure(nullptr);
  }
  return std::nullopt;
}

Status CopyStream::Finish() {
  has_ended_ = true;
  const OwnedResult result(PQgetResult(connection_.get()), PQclear);
  if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) return Failure(result.get());
  const OwnedResult end(PQgetResult(connection_.get()), PQclear);
  return Status::OK();
}

Status CopyStream::Send(std::string_view message) {
  const bool is_sent =
      PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) == 1 &&
      PQflush(connection_.get()) == 0;
  return is_sent ? Status::OK() : Failure(nullptr);
}

void CopyStream::HangUp() {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) return;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (!has_ended_ && std::chrono::steady_clock::now() < deadline &&
         Receive(std::chrono::milliseconds(100)).ok()) {
  }
}

}  // namespace frazil::postgres

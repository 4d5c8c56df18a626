#include "sources/postgres/change_stream.h"

#include <bit>
#include <chrono>
#include <utility>

namespace frazil::postgres {
namespace {

using namespace std::chrono_literals;

std::string QuotedText(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + '\'';
}

}  // namespace

Result<std::unique_ptr<ChangeStream>> ChangeStream::Start(
    const Endpoint& endpoint, const std::string& slot, const std::string& publication, Lsn from,
    Server& server, const CopiedTables& tables, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(PostgresConnection connection, endpoint.Connect(/*replicates=*/true));
  CopyStream stream(std::move(connection));
  const std::string command =
      Concat("START_REPLICATION SLOT ", QuotedName(slot), " LOGICAL ", FormatLsn(from),
             " (proto_version '1', publication_names ", QuotedText(QuotedName(publication)), ")");
  // The server takes a moment to notice that the slot's last reader has gone.
  Status started = stream.Run(command).status();
  for (int attempt = 0; attempt < 20 && !started.ok() && KindOf(started) == ErrorKind::kRetryable;
       ++attempt) {
    clock.Sleep(100ms);
    started = stream.Run(command).status();
  }
  ARROW_RETURN_NOT_OK(started);
  return std::make_unique<ChangeStream>(std::move(stream), from, server, tables, clock);
}

ChangeStream::ChangeStream(CopyStream stream, Lsn from, Server& server, const CopiedTables& tables,
                           Clock& clock)
    : stream_(std::move(stream)),
      parser_(
          from,
          {std::bind_front(&Server::KeyOf, &server), std::bind_front(&Server::Resolve, &server)},
          tables),
      clock_(clock) {}

ChangeStream::~ChangeStream() { stream_.HangUp(); }

Status ChangeStream::Read(int64_t max_bytes, Duration wait, std::optional<Lsn> until,
                          std::deque<Chunk>& chunks) {
  const Duration deadline = clock_.Elapsed() + wait;
  // Asking shows how far the log goes, and whether the server is still there.
  if (clock_.Elapsed() - last_report_ >= (until ? 100ms : 1s))
    ARROW_RETURN_NOT_OK(Report(/*wants_reply=*/true));
  // A little more is taken where that ends the transaction, since only then may a commit follow.
  while (parser_.pending_bytes() < max_bytes + (is_in_transaction() ? max_bytes / 2 : 0)) {
    const Duration left = deadline - clock_.Elapsed();
    if (!is_in_transaction() && (left <= Duration{} || (until && reached() >= *until))) break;
    ARROW_ASSIGN_OR_RAISE(const std::optional<std::string_view> message,
                          stream_.Receive(is_in_transaction() ? wait : left));
    if (stream_.has_ended())
      return Error(ErrorKind::kRetryable, "Postgres has ended the replication");
    if (!message) break;
    ARROW_ASSIGN_OR_RAISE(const bool wants_answer, parser_.Take(*message, chunks));
    if (wants_answer) ARROW_RETURN_NOT_OK(Report(/*wants_reply=*/false));
  }
  parser_.Flush(chunks);
  return Status::OK();
}

Status ChangeStream::Confirm(Lsn lsn) {
  if (lsn <= confirmed_) return Status::OK();
  confirmed_ = lsn;
  return Report(/*wants_reply=*/false);
}

Status ChangeStream::Report(bool wants_reply) {
  constexpr auto kPostgresEpoch = std::chrono::seconds(946'684'800);
  const auto now =
      static_cast<uint64_t>((clock_.Now().time_since_epoch() - kPostgresEpoch).count());
  std::string message = "r";
  for (const uint64_t number : {confirmed_, confirmed_, confirmed_, now}) {
    const uint64_t big_endian = std::byteswap(number);
    message.append(reinterpret_cast<const char*>(&big_endian), sizeof big_endian);
  }
  if (wants_reply) last_report_ = clock_.Elapsed();
  return stream_.Send(message + (wants_reply ? '\1' : '\0'));
}

}  // namespace frazil::postgres

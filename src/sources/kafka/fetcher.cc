// This uses librdkafka's simple consumer, which needs no group. Its start and stop take effect
// before they return, so no message of an earlier fetcher can turn up in a later one.
#include "sources/kafka/fetcher.h"

#include <algorithm>
#include <utility>

#include "sources/kafka/message_copy.h"

namespace frazil::kafka {
namespace {

// librdkafka goes on fetching after any other error, and these it would meet for ever or skip.
bool IsLasting(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__BAD_MSG || code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
         code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED || code == RD_KAFKA_RESP_ERR_INVALID_MSG ||
         code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE;
}

// librdkafka reports a truncation as any other reset of the offset, and tells of it only in words.
std::optional<int64_t> CutIn(std::string_view error, int64_t next) {
  if (!error.contains("truncation")) return std::nullopt;
  constexpr std::string_view kBeforeEnd = "end offset is ";
  const size_t at = error.find(kBeforeEnd);
  error.remove_prefix(at == error.npos ? error.size() : at + kBeforeEnd.size());
  return std::min(next, ParseInteger(error.substr(0, error.find(' '))).value_or(next));
}

}  // namespace

Fetcher::Fetcher(Client& client, Clock& clock)
    : client_(client), clock_(clock), queue_(rd_kafka_queue_new(client.handle())) {}

Fetcher::~Fetcher() {
  for (auto& [_, stream] : streams_) {
    for (int32_t i = 0; i < std::ssize(stream.cursors); ++i) Halt(stream, i);
  }
}

void Fetcher::Halt(Stream& stream, int32_t partition) {
  if (std::exchange(stream.cursors[partition].is_started, false)) {
    rd_kafka_consume_stop(stream.handle.get(), partition);
  }
}

Status Fetcher::Start(const Partition& partition, std::optional<int64_t> offset,
                      std::optional<int64_t> end) {
  const auto failure = [&] {
    return Error(ErrorKind::kFatal, "cannot read topic ", partition.topic, ", partition ",
                 partition.number, ": ", rd_kafka_err2str(rd_kafka_last_error()));
  };
  decltype(Stream::handle) handle(
      rd_kafka_topic_new(client_.handle(), partition.topic.c_str(), nullptr));
  if (!handle) return failure();
  Stream& stream = streams_[handle.get()];
  if (!stream.handle) stream = {.topic = partition.topic, .handle = std::move(handle)};
  if (std::ssize(stream.cursors) <= partition.number) stream.cursors.resize(partition.number + 1);

  Halt(stream, partition.number);
  Cursor& cursor = stream.cursors[partition.number];
  cursor.state == State::kStray ? --strays_ : ++unfinished_;
  cursor = {.state = State::kFetching, .end = end};
  // A piece then tells of the start, even if no message comes. The fetch is what checks it.
  if (offset) Move(stream, cursor, *offset);
  if (cursor.state == State::kDone) return Status::OK();
  if (rd_kafka_consume_start_queue(stream.handle.get(), partition.number,
                                   offset.value_or(RD_KAFKA_OFFSET_BEGINNING), queue_.get()) != 0) {
    return failure();
  }
  cursor.is_started = true;
  return Status::OK();
}

Status Fetcher::Fill(int64_t max_bytes, Duration wait) {
  max_bytes_ = max_bytes;
  const Duration deadline = clock_.Elapsed() + wait;
  const auto accept = [](rd_kafka_message_t* message, void* self) {
    static_cast<Fetcher*>(self)->Accept(*message);
  };
  // The queue is emptied only when nothing is ready, which bounds what the two hold together.
  while (ready_.empty() && failure_.ok() && strays_ == 0) {
    const Duration left = std::max(deadline - clock_.Elapsed(), Duration{});
    if (unfinished_ > 0) rd_kafka_consume_callback_queue(queue_.get(), Millis(left), accept, this);
    const bool is_over = unfinished_ == 0 || strays_ > 0 || !failure_.ok();
    const Duration now = clock_.Elapsed();
    const bool has_ended_one = std::exchange(has_ended_one_, false);
    for (auto& [_, stream] : streams_) {
      if (stream.open && (is_over || now >= stream.opened_at + wait)) Seal(stream);
      for (int32_t i = 0; has_ended_one && i < std::ssize(stream.cursors); ++i) {
        if (stream.cursors[i].state == State::kDone) Halt(stream, i);
      }
    }
    if (is_over || now >= deadline) break;
  }
  return ready_.empty() ? failure_ : Status::OK();
}

void Fetcher::Accept(const rd_kafka_message_t& message) {
  const auto found = streams_.find(message.rkt);
  if (found == streams_.end() || !failure_.ok()) return;
  Stream& stream = found->second;
  if (message.partition < 0 || message.partition >= std::ssize(stream.cursors)) return;
  Cursor& cursor = stream.cursors[message.partition];
  if (cursor.state != State::kFetching) return;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) return AcceptError(message, stream, cursor);
  if (message.offset < cursor.next) return;

  const bool is_wanted = !cursor.end || message.offset < *cursor.end;
  Move(stream, cursor, is_wanted ? message.offset + 1 : *cursor.end);
  if (is_wanted) CopyMessage(message, *stream.open);
  if (stream.open->bytes() >= max_bytes_) Seal(stream);
}

void Fetcher::AcceptError(const rd_kafka_message_t& message, Stream& stream, Cursor& cursor) {
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    // Markers and aborted records have offsets too. A position before them would show as lag, and
    // as a loss once they have expired.
    const int64_t next = std::min(message.offset, cursor.end.value_or(message.offset));
    if (next > cursor.next.value_or(-1)) Move(stream, cursor, next);
  } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
             message.err == RD_KAFKA_RESP_ERR__LOG_TRUNCATION) {
    cursor.state = State::kStray;
    cursor.cut_at = CutIn(rd_kafka_message_errstr(&message), cursor.next.value_or(0));
    ++strays_;
  } else if (message.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
    failure_ = Error(ErrorKind::kUsage, "topic ", stream.topic,
                     ": the brokers refuse access. Allow Describe and Read to the user");
  } else if (IsLasting(message.err)) {
    failure_ = Error(ErrorKind::kFatal, "cannot read topic ", stream.topic, ", partition ",
                     message.partition, ": ", rd_kafka_message_errstr(&message));
  }
}

void Fetcher::Move(Stream& stream, Cursor& cursor, int64_t next) {
  if (!stream.open) {
    stream.open = std::make_shared<MessageBuffer>();
    stream.opened_at = clock_.Elapsed();
  }
  cursor.next = next;
  cursor.has_moved = true;
  if (cursor.end && next >= *cursor.end) {
    cursor.state = State::kDone;
    --unfinished_;
    has_ended_one_ = true;
  }
}

void Fetcher::Seal(Stream& stream) {
  Piece& piece = ready_.emplace_back(stream.topic, std::move(stream.open));
  for (int32_t i = 0; i < std::ssize(stream.cursors); ++i) {
    Cursor& cursor = stream.cursors[i];
    if (std::exchange(cursor.has_moved, false)) piece.next_offsets[i] = cursor.next.value_or(0);
  }
}

Fetcher::Piece Fetcher::Take() {
  Piece piece = std::move(ready_.front());
  ready_.pop_front();
  return piece;
}

std::optional<Fetcher::Stray> Fetcher::stray() const {
  if (strays_ == 0) return std::nullopt;
  for (const auto& [_, stream] : streams_) {
    const auto found = std::ranges::find(stream.cursors, State::kStray, &Cursor::state);
    if (found == stream.cursors.end()) continue;
    return Stray{{stream.topic, static_cast<int32_t>(found - stream.cursors.begin())},
                 found->next,
                 found->cut_at};
  }
  return std::nullopt;
}

std::optional<int64_t> Fetcher::CountLag() const {
  std::optional<int64_t> lag;
  if (unfinished_ == 0) lag = 0;
  for (const auto& [_, stream] : streams_) {
    for (int32_t i = 0; i < std::ssize(stream.cursors); ++i) {
      const Cursor& cursor = stream.cursors[i];
      if (cursor.state != State::kFetching || !cursor.next) continue;
      int64_t low = -1;
      int64_t high = cursor.end.value_or(-1);
      if (high < 0)
        rd_kafka_get_watermark_offsets(client_.handle(), stream.topic.c_str(), i, &low, &high);
      if (high >= 0) lag = lag.value_or(0) + std::max<int64_t>(high - *cursor.next, 0);
    }
  }
  if (!lag) return std::nullopt;
  for (const Piece& piece : ready_) *lag += std::ssize(piece.messages->messages());
  return lag;
}

}  // namespace frazil::kafka

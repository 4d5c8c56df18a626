// Fetches some partitions from given offsets, and cuts their messages into pieces of one topic.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "sources/kafka/client.h"
#include "sources/message_buffer.h"

namespace frazil::kafka {

// One thread at a time. Dropping it drops all that it has fetched.
class Fetcher {
 public:
  struct Piece {
    std::string topic;
    std::shared_ptr<const MessageBuffer> messages;  // There may be none, as after a marker.
    std::map<int32_t, int64_t> next_offsets;        // Of the partitions that have moved.
  };

  // A partition that has stopped, because its log does not hold the offset to read next.
  struct Stray {
    Partition partition;
    std::optional<int64_t> offset;
    std::optional<int64_t> cut_at;  // If the leaders' epochs show that the log was cut back.
  };

  // Both outlive the fetcher. No other fetcher may use `client` meanwhile.
  Fetcher(Client& client, Clock& clock);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

  // Reads from `offset`, or else from the log's start, up to `end` if there is one. It also
  // restarts a stray partition.
  Status Start(const Partition& partition, std::optional<int64_t> offset,
               std::optional<int64_t> end);

  // Waits for a piece to be ready: one that has `max_bytes`, or has been open for `wait`. After a
  // failure, the pieces before it are ready.
  Status Fill(int64_t max_bytes, Duration wait);

  const std::deque<Piece>& ready() const { return ready_; }
  Piece Take();

  // Set only when all the pieces before it are ready.
  std::optional<Stray> stray() const;
  bool at_end() const { return unfinished_ == 0 && ready_.empty(); }
  // How far behind the last offsets that the brokers have told of. Nothing before they have.
  std::optional<int64_t> CountLag() const;

 private:
  enum class State : uint8_t { kIdle, kFetching, kStray, kDone };
  struct Cursor {
    State state = State::kIdle;
    bool is_started = false;  // In librdkafka.
    bool has_moved = false;   // Within the open piece.
    std::optional<int64_t> next;
    std::optional<int64_t> end;
    std::optional<int64_t> cut_at;
  };
  struct Stream {
    std::string topic;
    Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle;
    std::vector<Cursor> cursors;  // By partition.
    std::shared_ptr<MessageBuffer> open;
    Duration opened_at{};
  };

  void Accept(const rd_kafka_message_t& message);
  void AcceptError(const rd_kafka_message_t& message, Stream& stream, Cursor& cursor);
  void Move(Stream& stream, Cursor& cursor, int64_t next);
  void Seal(Stream& stream);
  static void Halt(Stream& stream, int32_t partition);

  Client& client_;
  Clock& clock_;
  const Queue queue_;
  std::unordered_map<const rd_kafka_topic_t*, Stream> streams_;
  std::deque<Piece> ready_;
  int64_t max_bytes_ = 0;
  int64_t unfinished_ = 0;
  int64_t strays_ = 0;
  bool has_ended_one_ = false;  // Since librdkafka was last told.
  Status failure_;
};

}  // namespace frazil::kafka

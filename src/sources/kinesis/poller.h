// Polls many shards side by side, within Kinesis's limits and a budget of memory.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "sources/kinesis/shard_reader.h"
#include "sources/outage.h"

namespace frazil::kinesis {

// One thread at a time. Its end waits for the calls that are under way.
class Poller {
 public:
  struct Reply {
    std::string shard;
    Page page;
    Position position;  // After the page.
  };

  using Readers = std::map<std::string, ShardReader>;

  // The references outlive the poller. A shard is left once it has been read up to `until`.
  // `earlier` are used where they stand at the right place: a new iterator would have to cross any
  // stretch of empty pages again.
  Poller(const Client& client, const KinesisSourceOptions& options, WallTime until, Readers earlier,
         Clock& clock);

  // After this, it can only be destroyed.
  Readers End();

  // Does nothing for a shard that it has been given before.
  void Add(const std::string& shard, const Position& position, const Shard& listed);
  bool Has(const std::string& shard) const { return lanes_.contains(shard); }

  // The next page of any shard, if one comes within `wait`. It tries again after transient faults.
  Result<std::optional<Reply>> Take(Duration retention, Duration wait);

  bool is_done() const;
  Duration lag() const;  // Of the shard that is furthest behind.

 private:
  struct Lane {
    ShardReader reader;
    Duration due{};
    Duration pause{};  // After the last failure; zero after a success.
    Duration lag{};
    std::optional<Duration> answered;  // When it last gave a page.
    int64_t page_bytes = 0;
    int64_t expected_bytes = 0;  // Of the call that is under way.
    bool is_closed = false;  // A single run reads it to its end, since its children wait for that.
    bool is_done = false;
    bool has_reply = false;          // Guarded by `mutex_`.
    std::future<Result<Page>> call;  // While it is valid, `reader` is another thread's.
  };

  ShardReader ReaderFor(const std::string& shard, HashRange range, const Position& position);
  void StartCalls(Duration retention);
  Result<std::optional<Reply>> EndCall(const std::string& shard, Lane& lane);
  void PauseAfter(const Status& failure, Lane& lane);

  const Client& client_;
  const KinesisSourceOptions& options_;
  const WallTime until_;
  Readers earlier_;
  Clock& clock_;
  Outage outage_;
  std::mutex mutex_;
  std::condition_variable replied_;
  std::map<std::string, Lane> lanes_;  // Last, so that its calls end before what they use.
};

}  // namespace frazil::kinesis

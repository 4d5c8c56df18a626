#include "sources/kinesis/kinesis_source.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "sources/kinesis/lineage.h"
#include "sources/kinesis/poller.h"
#include "sources/outage.h"

namespace frazil {
namespace kinesis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kListInterval = 60s;
constexpr Duration kRetryPause = 1s;
// Looking at the table for another process's progress costs a commit.
constexpr Duration kFirstLookAtTable = 1s;
constexpr Duration kSlowestLookAtTable = 30s;
// How stale an idle shard's stored time may get. It tells a later run that nothing has expired.
constexpr Duration kHeartbeat = 1h;

// All work with Kinesis happens in Read(), so that an outage only makes it give nothing.
class KinesisSource final : public Source {
 public:
  KinesisSource(KinesisSourceOptions options, Client client, Clock& clock)
      : options_(std::move(options)),
        client_(std::move(client)),
        prefix_(client_.name() + '/'),
        clock_(clock),
        opened_(clock.Now()) {}

  std::string identity() const override { return "kinesis"; }

  Status Seek(Positions committed) override {
    if (poller_) readers_ = poller_->End();
    poller_.reset();
    reply_.reset();
    stored_ = std::move(committed);
    advances_.clear();
    look_at_table_.reset();
    list_due_ = {};
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (at_end()) return std::nullopt;
    if (!reply_ && advances_.empty()) ARROW_RETURN_NOT_OK(Fill(wait));
    Chunk chunk{.origin = client_.name(), .labels = {{"topic", client_.name()}}};
    if (reply_) TakeRecords(max_bytes, chunk);
    if (advances_.empty()) return std::nullopt;
    chunk.serial = ++serial_;
    chunk.advances = std::exchange(advances_, {});
    return chunk;
  }

  bool at_end() const override {
    return is_stopped_ || (options_.once && poller_ && poller_->is_done() && !reply_ &&
                           advances_.empty() && !needs_listing_);
  }

  void Stop() override { is_stopped_ = true; }
  void Acknowledge(int64_t /*serial*/) override {}

  SourceStatus status() const override {
    return {.lag_time = poller_ ? std::optional(poller_->lag()) : std::nullopt};
  }

 private:
  Status Fill(Duration wait) {
    if (look_at_table_ && clock_.Elapsed() >= *look_at_table_) {
      return NeedsSeek("a shard waits for a parent that another process reads");
    }
    if (clock_.Elapsed() >= list_due_) ARROW_RETURN_NOT_OK(Endure(FollowShards()));
    if (!poller_) {
      clock_.Sleep(wait);
      return Status::OK();
    }
    Result<std::optional<Poller::Reply>> reply = poller_->Take(stream_->retention, wait);
    // If the stream is gone or new, that is the better explanation.
    if (!reply.ok()) ARROW_RETURN_NOT_OK(Endure(FollowShards()));
    given_ = 0;
    return std::move(reply).Value(&reply_);
  }

  // An outage is waited out. A single run that has never reached Kinesis leaves that to its caller.
  Status Endure(const Status& status) {
    if (status.ok()) outage_.End("Kinesis");
    if (status.ok() || KindOf(status) != ErrorKind::kRetryable) return status;
    if (options_.once && !stream_) return status;
    outage_.Begin(status);
    list_due_ = clock_.Elapsed() + kRetryPause;
    return Status::OK();
  }

  Status FollowShards() {
    ARROW_ASSIGN_OR_RAISE(Stream stream, client_.Describe());
    const bool is_first = !poller_;
    if (stream_ && stream_->created != stream.created) {
      first_positions_.reset();
      stream_.reset();
      if (!is_first) return NeedsSeek("the stream has been made again");
    }
    stream_ = std::move(stream);
    if (is_first) ARROW_RETURN_NOT_OK(Begin());
    const Lineage lineage = TraceLineage(*stream_, positions_, options_.share, clock_.Now());
    // What this process knows of the others' shards is as old as its last Seek().
    if (!is_first &&
        ((options_.share.count > 1 && !lineage.lost.empty()) || ReadsUnlistedShard())) {
      return NeedsSeek("a shard has expired");
    }
    ARROW_RETURN_NOT_OK(Follow(lineage));
    needs_listing_ = false;
    list_due_ = clock_.Elapsed() + (lineage.awaits_listing ? kRetryPause : kListInterval);
    return Status::OK();
  }

  bool ReadsUnlistedShard() const {
    return std::ranges::any_of(positions_, [&](const auto& entry) {
      const auto& [shard, position] = entry;
      return !position.is_finished && poller_->Has(shard) && !stream_->shards.contains(shard);
    });
  }

  Status Begin() {
    ARROW_ASSIGN_OR_RAISE(const bool is_recreated, LoadPositions());
    poller_.emplace(client_, options_, options_.once ? opened_ : WallTime::max(),
                    std::exchange(readers_, {}), clock_);
    if (!positions_.empty()) return Status::OK();
    // They are found once, so that a batch that is read again begins where it did.
    if (!first_positions_) {
      first_positions_ =
          FirstPositions(*stream_, is_recreated ? KinesisSourceOptions{} : options_, opened_);
    }
    if (options_.once && options_.starts_at_latest && !is_recreated) {
      Log(LogLevel::kWarning,
          "starting at the stream's end. Only a table can remember that place for the next run, so "
          "if there is none yet, declare a column of the source, or give START TIMESTAMP a fixed "
          "time");
    }
    // The first commit fixes the start of every shard, for whichever process reads it.
    for (const auto& [shard, position] : *first_positions_) Move(shard, position);
    return Status::OK();
  }

  // Says whether they were of an earlier stream, and so are forgotten.
  Result<bool> LoadPositions() {
    positions_.clear();
    for (const auto& [key, text] : stored_) {
      if (!key.starts_with(prefix_)) continue;
      ARROW_ASSIGN_OR_RAISE(positions_[key.substr(prefix_.size())], ParsePosition(text));
    }
    if (positions_.empty() || positions_.begin()->second.stream_created == stream_->created) {
      return false;
    }
    const std::string what =
        Concat("the stream ", client_.name(), " is not the one that this table ",
               "has read: it was deleted and made again, or is in another account or region");
    if (!options_.restarts_recreated_stream) {
      return Error(ErrorKind::kFatal, what, ". To read it from its start, give the source ON ",
                   "RECREATED STREAM = 'start_over'");
    }
    Log(LogLevel::kWarning, what + "; reading it from its start");
    while (!positions_.empty()) Move(std::string(positions_.begin()->first), std::nullopt);
    return true;
  }

  Status Follow(const Lineage& lineage) {
    for (const std::string& shard : lineage.lost) {
      if (reported_.insert(shard).second) ARROW_RETURN_NOT_OK(NoteMissingRecords(options_, shard));
    }
    for (const auto& [shard, position] : lineage.readable) {
      if (!positions_.contains(shard)) Move(shard, position);
      poller_->Add(shard, position, stream_->shards.at(shard));
    }
    for (const std::string& shard : lineage.spent) Move(shard, std::nullopt);
    if (!lineage.awaits_other_shares) {
      look_pause_ = {};
    } else if (options_.once) {
      Log(LogLevel::kInfo,
          "a shard waits for a parent in another part of SHARDS, and so for the next run");
    } else if (!look_at_table_) {
      look_pause_ = std::clamp(2 * look_pause_, kFirstLookAtTable, kSlowestLookAtTable);
      look_at_table_ = clock_.Elapsed() + look_pause_;
    }
    return Status::OK();
  }

  void TakeRecords(int64_t max_bytes, Chunk& chunk) {
    const auto records = std::span(reply_->page.records).subspan(given_);
    size_t count = 0;
    while (count < records.size() && chunk.input_bytes < max_bytes) {
      chunk.input_bytes += records[count++].bytes + int64_t{sizeof(Message)};
    }
    given_ += count;
    Position position = reply_->position;
    if (count > 0) {
      const Record& last = records[count - 1];
      chunk.records = {.messages = {records.front().messages.begin(), last.messages.end()},
                       .messages_owner = reply_->page.buffer};
      if (!chunk.records.messages.empty()) chunk.decoder = options_.decoder;
      position.sequence = last.sequence;
      position.read_up_to = last.arrival;
      position.is_finished = position.is_finished && count == records.size();
    }
    const bool is_stale = position.read_up_to > positions_[reply_->shard].read_up_to + kHeartbeat;
    if (count > 0 || position.is_finished || is_stale) Move(reply_->shard, position);
    if (is_stale && position.sequence.empty() && first_positions_ &&
        first_positions_->contains(reply_->shard)) {
      first_positions_->at(reply_->shard).read_up_to = position.read_up_to;
    }
    if (position.is_finished) {
      needs_listing_ = true;
      list_due_ = {};
    }
    if (count == records.size()) reply_.reset();
  }

  // Notes it for the next chunk.
  void Move(const std::string& shard, const std::optional<Position>& to) {
    const std::string key = prefix_ + shard;
    const auto from = stored_.contains(key) ? std::optional(stored_[key]) : std::nullopt;
    Advance& advance = advances_.try_emplace(key, from).first->second;
    if (to) {
      advance.to = stored_[key] = ToString(positions_[shard] = *to);
    } else {
      advance.to.reset();
      stored_.erase(key);
      positions_.erase(shard);
    }
  }

  const KinesisSourceOptions options_;
  const Client client_;
  const std::string prefix_;  // Of this stream's keys.
  Clock& clock_;
  const WallTime opened_;

  std::optional<Stream> stream_;  // Nothing until Kinesis has answered.
  std::optional<ShardPositions> first_positions_;
  std::set<std::string> reported_;  // Lost shards.
  Poller::Readers readers_;         // Of the poller before the last Seek().
  Duration list_due_{};
  Duration look_pause_{};
  bool needs_listing_ = false;
  Outage outage_;

  // Since the last Seek().
  Positions stored_;  // After the chunks given so far and `advances_`, like `positions_`.
  ShardPositions positions_;
  Advances advances_;
  std::optional<Duration> look_at_table_;
  std::optional<Poller> poller_;
  std::optional<Poller::Reply> reply_;
  size_t given_ = 0;  // Of its records.

  int64_t serial_ = 0;
  bool is_stopped_ = false;
};

}  // namespace
}  // namespace kinesis

Result<std::unique_ptr<Source>> OpenKinesisSource(KinesisSourceOptions options, Clock& clock) {
  // The source waits between attempts itself, so that one shard holds up no other, and no stop.
  options.properties["http.retry.num-retries"] = "0";
  ARROW_ASSIGN_OR_RAISE(auto client,
                        kinesis::Client::Make(options.stream, options.properties, clock));
  return std::make_unique<kinesis::KinesisSource>(std::move(options), std::move(client), clock);
}

Result<std::string> CheckKinesisStream(const KinesisSourceOptions& options, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(const auto client,
                        kinesis::Client::Make(options.stream, options.properties, clock));
  ARROW_ASSIGN_OR_RAISE(const kinesis::Stream stream, client.Describe());
  const std::string& shard = stream.shards.rbegin()->first;
  ARROW_ASSIGN_OR_RAISE(const std::string iterator, client.OpenIterator(shard, {}));
  kinesis::Strays strays;
  ARROW_RETURN_NOT_OK(client.Fetch(shard, iterator, strays, 1));
  const auto open =
      std::ranges::count(std::views::values(stream.shards), false, &kinesis::Shard::is_closed);
  return Concat("stream ", client.name(), " has ", FormatCount(open, "open shard"),
                ", and keeps records for ", stream.retention / std::chrono::hours(1), " hours");
}

}  // namespace frazil

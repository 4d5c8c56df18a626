#include "sources/kafka/kafka_source.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "sources/kafka/client.h"
#include "sources/kafka/fetcher.h"
#include "sources/kafka/group.h"
#include "sources/kafka/offset_log.h"
#include "sources/kafka/position.h"
#include "sources/kafka/settings.h"
#include "sources/kafka/start.h"
#include "sources/kafka/subscription.h"
#include "sources/outage.h"

namespace frazil {
namespace kafka {
namespace {

using namespace std::chrono_literals;

// No record is given unless its topic's id was seen this lately. Otherwise a topic that was made
// again and refilled, say while the process was suspended, would pass for the old one.
constexpr Duration kMaxAgeOfIds = 2s;
constexpr Duration kRetryPause = 500ms;
// librdkafka can lose all its brokers for good when one restarts at a bad moment.
constexpr Duration kMaxSilence = 30s;
constexpr Duration kLagInterval = 200ms;

int64_t PrefetchBytes(int64_t memory_bytes) {
  return std::clamp<int64_t>(memory_bytes / 64, 1 << 20, 16 << 20);
}

std::vector<std::string> NamesOf(const Topics& topics) {
  return std::ranges::to<std::vector>(std::views::keys(topics));
}

// All work with the brokers happens in Read(), so that an outage only makes it give nothing.
class KafkaSource final : public Source {
 public:
  KafkaSource(KafkaSourceOptions options, Subscription subscription, Properties settings,
              Clock& clock)
      : options_(std::move(options)),
        subscription_(std::move(subscription)),
        settings_(std::move(settings)),
        clock_(clock) {}

  std::string identity() const override { return "kafka"; }

  Status Seek(Positions committed) override {
    fetcher_.reset();
    positions_ = std::move(committed);
    unacknowledged_ = {};
    pinned_.clear();
    needs_seek_ = Status::OK();
    lag_.reset();
    if (group_) group_->Release(share_.version);
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (at_end()) return std::nullopt;
    if (clock_.Elapsed() < retry_at_) {
      clock_.Sleep(wait);
      return std::nullopt;
    }
    const Status status = Fill(max_bytes, wait);
    if (!status.ok()) {
      ARROW_RETURN_NOT_OK(Endure(status));
      return std::nullopt;
    }
    silent_since_.reset();
    std::optional<Chunk> chunk;
    if (fetcher_ && !fetcher_->ready().empty()) chunk = MakeChunk(fetcher_->Take());
    if (fetcher_ && (clock_.Elapsed() >= lag_due_ || fetcher_->at_end())) {
      lag_ = fetcher_->CountLag();
      lag_due_ = clock_.Elapsed() + kLagInterval;
    }
    return chunk;
  }

  bool at_end() const override {
    return is_stopped_ || (options_.once && fetcher_ && fetcher_->at_end());
  }

  void Stop() override { is_stopped_ = true; }

  void Acknowledge(int64_t serial) override {
    if (group_) group_->Mirror(unacknowledged_.TakeUpTo(serial));
  }

  SourceStatus status() const override { return {.lag_records = lag_}; }

 private:
  Status Fill(int64_t max_bytes, Duration wait) {
    ARROW_RETURN_NOT_OK(Connect());
    ARROW_RETURN_NOT_OK(FollowGroup());
    if (clock_.Elapsed() >= refresh_due_) ARROW_RETURN_NOT_OK(FindTopics());
    if (!options_.once && share_.partitions.empty()) {
      clock_.Sleep(wait);
      return Status::OK();
    }
    if (!fetcher_) ARROW_RETURN_NOT_OK(StartFetching());
    ARROW_RETURN_NOT_OK(fetcher_->Fill(max_bytes, wait));
    if (!fetcher_->ready().empty()) {
      const bool is_id_old = clock_.Elapsed() >= ids_seen_at_ + kMaxAgeOfIds;
      return is_id_old ? CheckIds() : Status::OK();
    }
    if (const auto stray = fetcher_->stray()) return Recover(*stray);
    if (!options_.once && fetcher_->at_end()) clock_.Sleep(wait);  // None of its share exists.
    // It may be that no broker is left, which a fetcher does not tell.
    if (options_.once && clock_.Elapsed() >= ids_seen_at_ + kMaxAgeOfIds) return CheckIds();
    return Status::OK();
  }

  // An outage is waited out. A single run that has never reached the brokers leaves that to its
  // caller.
  Status Endure(const Status& failure) {
    if (KindOf(failure) == ErrorKind::kConflict) needs_seek_ = failure;
    if (KindOf(failure) != ErrorKind::kRetryable) return failure;
    if (options_.once && !topics_) return failure;
    outage_.Begin(failure);
    const Duration now = clock_.Elapsed();
    retry_at_ = now + kRetryPause;
    if (!silent_since_) silent_since_ = now;
    if (now < *silent_since_ + kMaxSilence) return Status::OK();
    silent_since_.reset();
    client_is_stale_ = true;
    if (!std::exchange(has_reconnected_, true)) Log(LogLevel::kInfo, "connecting to Kafka anew");
    return needs_seek_ = NeedsSeek("Kafka does not answer");
  }

  Status Connect() {
    if (client_is_stale_ && !fetcher_) client_.reset();
    if (!client_) {
      const auto settings = FetcherSettings(settings_, PrefetchBytes(options_.memory_bytes));
      ARROW_ASSIGN_OR_RAISE(client_, Client::Open(settings));
      if (topics_) client_->TrustSettings();
      client_is_stale_ = false;
    }
    client_->Poll();
    if (group_) return Status::OK();
    return Group::Open(MemberSettings(settings_, options_.group, options_.refresh_interval), clock_)
        .Value(&group_);
  }

  Status FollowGroup() {
    ARROW_RETURN_NOT_OK(needs_seek_);
    ARROW_ASSIGN_OR_RAISE(std::optional<Group::Share> share, group_->ShareAfter(share_.version));
    if (!share) return Status::OK();
    share_ = *std::move(share);
    if (!share_.partitions.empty()) {
      refresh_due_ = {};
      Log(LogLevel::kInfo, Concat("consumer group ", options_.group, " gave this process ",
                                  share_.partitions.size(), " of its partitions"));
    }
    return NeedsSeek("the consumer group has shared out its partitions anew");
  }

  Status FindTopics() {
    ARROW_ASSIGN_OR_RAISE(Topics found, subscription_.Find(*client_));
    const Status all_found = subscription_.CheckFound(found);
    if (options_.once && !subscription_.is_pattern()) ARROW_RETURN_NOT_OK(all_found);
    if (!topics_ || NamesOf(*topics_) != NamesOf(found)) {
      if (!all_found.ok()) {
        Log(LogLevel::kWarning, all_found.message() + (options_.once ? "" : "; waiting for it"));
      }
      if (!options_.once) group_->Subscribe(NamesOf(found));
    }
    const Status same_ids = CompareIds(found);
    topics_ = std::move(found);
    refresh_due_ = options_.once ? Duration::max() : clock_.Elapsed() + options_.refresh_interval;
    ARROW_RETURN_NOT_OK(same_ids);
    if (!fetcher_ || !lacks_partitions_) return Status::OK();
    const bool has_all = std::ranges::includes(PartitionsOf(*topics_), share_.partitions);
    if (!has_all) refresh_due_ = clock_.Elapsed() + kRetryPause;
    return has_all ? NeedsSeek("a new partition has appeared") : Status::OK();
  }

  Status CheckIds() {
    ARROW_ASSIGN_OR_RAISE(const Topics found, client_->Describe(NamesOf(*topics_)));
    const Status same_ids = CompareIds(found);
    if (!same_ids.ok()) refresh_due_ = {};
    return same_ids;
  }

  // The start after the Seek() compares the new id with the table's.
  Status CompareIds(const Topics& found) {
    ids_seen_at_ = clock_.Elapsed();
    outage_.End("Kafka");
    has_reconnected_ = false;
    if (!topics_) return Status::OK();
    for (const auto& [name, topic] : *topics_) {
      const auto now = found.find(name);
      if (now != found.end() && now->second.id == topic.id) continue;
      const auto is_of_it = [&](const auto& entry) { return entry.first.topic == name; };
      if (first_offsets_) std::erase_if(*first_offsets_, is_of_it);
      ends_.reset();
      client_is_stale_ = true;  // It remembers the old topic's leaders and their epochs.
      needs_seek_ = NeedsSeek(Concat("topic ", name, " has been deleted"));
    }
    return needs_seek_;
  }

  Status StartFetching() {
    std::vector<Partition> partitions = PartitionsOf(*topics_);
    // The first offsets are found once, so that a batch that is read again begins where it did.
    if (positions_.empty() && !first_offsets_) {
      ARROW_ASSIGN_OR_RAISE(first_offsets_, FindFirstOffsets(*client_, options_.start, *topics_));
    }
    if (options_.once && !ends_) {
      ARROW_ASSIGN_OR_RAISE(ends_, client_->FindOffsets(partitions, RD_KAFKA_OFFSET_END));
    }
    if (!options_.once) {
      // Another broker may have told the group's leader of a new partition first.
      lacks_partitions_ = !std::ranges::includes(partitions, share_.partitions);
      if (lacks_partitions_) refresh_due_ = clock_.Elapsed() + kRetryPause;
      std::erase_if(partitions, [&](const Partition& p) { return !share_.partitions.contains(p); });
    }
    // The first commit fixes the start of every partition, for whichever process gets it.
    if (positions_.empty()) pinned_ = *first_offsets_;
    if (positions_.empty() && options_.once && options_.start.kind == KafkaStart::Kind::kLatest) {
      Log(LogLevel::kWarning,
          "starting at the topic's end. Only a table can remember that place for the next run, so "
          "if there is none yet, declare a column of the source, or give START TIMESTAMP a fixed "
          "time");
    }

    auto fetcher = std::make_unique<Fetcher>(*client_, clock_);
    Offsets committed;
    for (const Partition& partition : partitions) {
      ARROW_ASSIGN_OR_RAISE(
          std::optional<int64_t> offset,
          FindResumeOffset(options_, partition, topics_->at(partition.topic), positions_));
      if (offset) committed[partition] = *offset;
      if (pinned_.contains(partition)) offset = pinned_[partition];
      ARROW_RETURN_NOT_OK(Start(*fetcher, partition, offset));
    }
    // The last process may have been killed between its commit and its report.
    group_->Mirror(committed);
    fetcher_ = std::move(fetcher);
    return Status::OK();
  }

  Status Start(Fetcher& fetcher, const Partition& partition, std::optional<int64_t> offset) {
    const auto end = ends_ ? std::optional((*ends_)[partition]) : std::nullopt;
    // No fetch would show that the log has been cut back.
    if (offset && end && *offset > *end) {
      ARROW_ASSIGN_OR_RAISE(offset, FindHeldOffset(*client_, options_, partition, *offset));
    }
    return fetcher.Start(partition, offset, end);
  }

  Status Recover(const Fetcher::Stray& stray) {
    ARROW_RETURN_NOT_OK(CheckIds());
    std::optional<int64_t> offset = stray.offset;
    if (offset) {
      ARROW_ASSIGN_OR_RAISE(
          offset, FindHeldOffset(*client_, options_, stray.partition, *offset, stray.cut_at));
    }
    if (offset == stray.offset) retry_at_ = clock_.Elapsed() + kRetryPause;
    return Start(*fetcher_, stray.partition, offset);
  }

  std::optional<Chunk> MakeChunk(Fetcher::Piece piece) {
    Offsets offsets = std::exchange(pinned_, {});
    for (const auto& [number, offset] : piece.next_offsets) offsets[{piece.topic, number}] = offset;
    Chunk chunk{.origin = piece.topic, .labels = {{"topic", piece.topic}}};
    for (const auto& [partition, offset] : offsets) {
      const auto topic = topics_->find(partition.topic);
      if (topic == topics_->end()) continue;
      std::string to = ToString(Position{offset, topic->second.id});
      const auto [entry, is_new] = positions_.try_emplace(KeyOf(partition));
      if (entry->second == to) continue;
      chunk.advances[entry->first] = {is_new ? std::nullopt : std::optional(entry->second), to};
      entry->second = std::move(to);
    }
    if (chunk.advances.empty()) return std::nullopt;
    chunk.serial = ++serial_;
    unacknowledged_.Add(serial_, std::move(offsets));
    if (piece.messages->messages().empty()) return chunk;
    chunk.decoder = options_.decoder;
    chunk.input_bytes = piece.messages->bytes();
    chunk.records.messages = piece.messages->messages();
    chunk.records.messages_owner = std::move(piece.messages);
    return chunk;
  }

  const KafkaSourceOptions options_;
  const Subscription subscription_;
  const Properties settings_;
  Clock& clock_;

  std::unique_ptr<Group> group_;
  std::unique_ptr<Client> client_;
  bool client_is_stale_ = false;
  Outage outage_;
  Duration retry_at_{};
  std::optional<Duration> silent_since_;  // Of this client.
  bool has_reconnected_ = false;          // In this outage.

  std::optional<Topics> topics_;  // Nothing until the brokers have answered.
  Duration refresh_due_{};
  Duration ids_seen_at_{};
  Group::Share share_;
  std::optional<Offsets> first_offsets_;
  std::optional<Offsets> ends_;  // Of a single run.

  // Since the last Seek().
  std::unique_ptr<Fetcher> fetcher_;
  bool lacks_partitions_ = false;
  Positions positions_;  // After the chunks given so far.
  Offsets pinned_;       // To go with the first chunk.
  OffsetLog unacknowledged_;
  Status needs_seek_;
  std::optional<int64_t> lag_;
  Duration lag_due_{};

  int64_t serial_ = 0;
  bool is_stopped_ = false;
};

}  // namespace
}  // namespace kafka

Result<std::unique_ptr<Source>> OpenKafkaSource(KafkaSourceOptions options, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(auto subscription,
                        kafka::Subscription::Make(options.topics, options.topic_pattern));
  ARROW_ASSIGN_OR_RAISE(Properties settings, kafka::ConnectionSettings(options.connection));
  if (options.start.kind == KafkaStart::Kind::kOffsets && options.topics.size() != 1) {
    return Error(ErrorKind::kUsage, "START OFFSET needs a source of exactly one TOPIC");
  }
  if (std::ranges::any_of(options.start.offsets, [](int64_t offset) { return offset < 0; })) {
    return Error(ErrorKind::kUsage, "START OFFSET takes no negative offset");
  }
  if (options.refresh_interval < std::chrono::milliseconds(100) ||
      options.refresh_interval > std::chrono::hours(1)) {
    return Error(ErrorKind::kUsage, "TOPIC METADATA REFRESH INTERVAL has to be from 100ms to 1h");
  }
  if (options.group.empty()) return Error(ErrorKind::kUsage, "the consumer group needs a name");
  return std::make_unique<kafka::KafkaSource>(std::move(options), std::move(subscription),
                                              std::move(settings), clock);
}

}  // namespace frazil

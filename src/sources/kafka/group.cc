#include "sources/kafka/group.h"

#include <span>
#include <utility>

#include "base/log.h"
#include "base/log_context.h"

namespace frazil::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 100ms;
// Past this, the next owners' first batches may turn out stale, and are then read again.
constexpr Duration kMaxHandover = 10s;
constexpr Duration kCommitPause = 1s;
constexpr Duration kMaxFarewell = 3s;

// What a member meets while the group rebalances, and what one that has not joined meets while
// others have.
bool IsAboutMembership(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS ||
         code == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION ||
         code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID || code == RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
}

}  // namespace

Result<std::unique_ptr<Group>> Group::Open(const Properties& settings, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(auto client, Client::Open(settings, RD_KAFKA_EVENT_REBALANCE));
  return std::unique_ptr<Group>(new Group(std::move(client), settings.at("group.id"), clock));
}

Group::Group(std::unique_ptr<Client> client, std::string name, Clock& clock)
    : client_(std::move(client)),
      name_(std::move(name)),
      clock_(clock),
      events_(rd_kafka_queue_get_consumer(client_->handle())),
      thread_(InLogScope([this] { Run(); })) {}

Group::~Group() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  rd_kafka_queue_yield(events_.get());
  thread_.join();
}

void Group::Subscribe(std::vector<std::string> topics) {
  const std::scoped_lock lock(mutex_);
  new_topics_ = std::move(topics);
  rd_kafka_queue_yield(events_.get());
}

Result<std::optional<Group::Share>> Group::ShareAfter(int64_t version) {
  const std::scoped_lock lock(mutex_);
  ARROW_RETURN_NOT_OK(std::exchange(refusal_, Status::OK()));
  if (share_.version == version) return std::nullopt;
  return share_;
}

void Group::Release(int64_t version) {
  const std::scoped_lock lock(mutex_);
  released_ = version;
  changed_.notify_all();
}

void Group::Mirror(const Offsets& offsets) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [partition, offset] : offsets) unsent_[partition] = offset;
}

void Group::Run() {
  const auto is_closing = [&] {
    const std::scoped_lock lock(mutex_);
    return is_closing_;
  };
  while (!is_closing()) {
    SendSubscription();
    if (clock_.Elapsed() >= next_commit_) SendOffsets();
    Serve(kTick);
  }
  Leave();
}

void Group::Serve(Duration wait) {
  client_->Poll();
  const Event event(rd_kafka_queue_poll(events_.get(), Millis(wait)));
  switch (rd_kafka_event_type(event.get())) {
    case RD_KAFKA_EVENT_REBALANCE:
      return Rebalance(event.get());
    case RD_KAFKA_EVENT_OFFSET_COMMIT:
      return TakeCommitReply(event.get());
    case RD_KAFKA_EVENT_ERROR:
      return TakeError(rd_kafka_event_error(event.get()));
    default:
      return;
  }
}

void Group::Rebalance(rd_kafka_event_t* event) {
  const bool is_assigned = rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  std::set<Partition> partitions;
  if (is_assigned) {
    const rd_kafka_topic_partition_list_t* list = rd_kafka_event_topic_partition_list(event);
    for (const auto& item : std::span(list->elems, list->cnt)) {
      partitions.insert({item.topic, item.partition});
    }
  }
  std::unique_lock lock(mutex_);
  if (partitions != share_.partitions) {
    share_ = {share_.version + 1, std::move(partitions)};
    if (!is_assigned && rd_kafka_assignment_lost(client_->handle()) == 0) {
      changed_.wait_for(lock, kMaxHandover,
                        [&] { return is_closing_ || released_ == share_.version; });
    }
  }
  lock.unlock();
  // librdkafka waits for one of these. It is given no partitions, since another client fetches.
  rd_kafka_assign(client_->handle(), is_assigned ? ToList({}).get() : nullptr);
}

void Group::TakeError(rd_kafka_resp_err_t code) {
  std::string_view fix;
  if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
    fix = "Allow the user to Read the group, or give the sink another GROUP ID";
  } else if (code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT) {
    fix = "Set 'session.timeout.ms' in PROPERTIES to what the brokers allow";
  } else if (code == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL) {
    fix = "Another program uses the group: give the sink another GROUP ID";
  } else if (code == RD_KAFKA_RESP_ERR__FATAL) {
    fix = "If PROPERTIES set 'group.instance.id', give each process its own";
  }
  if (fix.empty() || !has_joined_) return;  // librdkafka goes on trying.
  const std::scoped_lock lock(mutex_);
  refusal_ = Error(ErrorKind::kUsage, "cannot join the consumer group ", name_, ": ",
                   rd_kafka_err2str(code), ". ", fix);
}

void Group::SendSubscription() {
  std::unique_lock lock(mutex_);
  const auto topics = std::exchange(new_topics_, std::nullopt);
  lock.unlock();
  if (!topics) return;
  Offsets all;
  for (const std::string& topic : *topics) all[{topic, RD_KAFKA_PARTITION_UA}] = 0;
  has_joined_ = true;
  TakeError(all.empty() ? rd_kafka_unsubscribe(client_->handle())
                        : rd_kafka_subscribe(client_->handle(), ToList(all).get()));
}

void Group::SendOffsets() {
  std::unique_lock lock(mutex_);
  if (in_flight_ || unsent_.empty()) return;
  in_flight_ = std::exchange(unsent_, {});
  lock.unlock();
  const auto code = rd_kafka_commit_queue(client_->handle(), ToList(*in_flight_).get(),
                                          events_.get(), nullptr, nullptr);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) in_flight_.reset();
}

void Group::TakeCommitReply(rd_kafka_event_t* event) {
  const rd_kafka_resp_err_t code = rd_kafka_event_error(event);
  const Offsets sent = std::exchange(in_flight_, std::nullopt).value_or(Offsets{});
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  next_commit_ = clock_.Elapsed() + kCommitPause;
  if (!IsAboutMembership(code) && !std::exchange(has_warned_, true)) {
    Log(LogLevel::kWarning, Concat("cannot store offsets in the consumer group ", name_, ": ",
                                   rd_kafka_err2str(code), ". Only lag tools depend on them"));
  }
  // A partition that has moved is its new owner's to report.
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : sent) {
    if (share_.partitions.contains(entry.first)) unsent_.insert(entry);
  }
}

void Group::Leave() {
  const Duration deadline = clock_.Elapsed() + kMaxFarewell;
  const auto serve_while = [&](const auto& condition) {
    while (condition() && clock_.Elapsed() < deadline) Serve(5ms);
  };
  serve_while([&] { return in_flight_.has_value(); });
  SendOffsets();
  serve_while([&] { return in_flight_.has_value(); });
  if (!has_joined_) return;
  if (rd_kafka_error_t* error = rd_kafka_consumer_close_queue(client_->handle(), events_.get())) {
    return rd_kafka_error_destroy(error);
  }
  serve_while([&] { return rd_kafka_consumer_closed(client_->handle()) == 0; });
}

}  // namespace frazil::kafka

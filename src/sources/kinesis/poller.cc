#include "sources/kinesis/poller.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "base/log_context.h"

namespace frazil::kinesis {
namespace {

using namespace std::chrono_literals;

// A shard answers five calls a second, to all of its readers together.
constexpr Duration kBusyPause = 250ms;
constexpr Duration kIdlePause = 1s;
constexpr Duration kLongestPause = 5s;  // How long Kinesis throttles after a full page.

constexpr int64_t kWrittenPerSecond = int64_t{1} << 20;  // A shard's limits.
constexpr int64_t kReadPerSecond = 2 * kWrittenPerSecond;

constexpr int kMaxCalls = 32;
constexpr int64_t kFullPageBytes = int64_t{10} << 20;
constexpr int64_t kMemoryPerPageByte = 3;  // As base64, parsed, and decoded.

}  // namespace

Poller::Poller(const Client& client, const KinesisSourceOptions& options, WallTime until,
               Readers earlier, Clock& clock)
    : client_(client),
      options_(options),
      until_(until),
      earlier_(std::move(earlier)),
      clock_(clock) {}

Poller::Readers Poller::End() {
  Readers readers;
  for (auto& [shard, lane] : lanes_) {
    if (lane.call.valid()) lane.call.wait();
    readers.emplace(shard, std::move(lane.reader));
  }
  return readers;
}

ShardReader Poller::ReaderFor(const std::string& shard, HashRange range, const Position& position) {
  const auto place = [](const Position& at) {
    return std::tie(at.stream_created, at.sequence, at.start, at.is_finished);
  };
  auto earlier = earlier_.extract(shard);
  if (earlier && place(earlier.mapped().position()) == place(position))
    return std::move(earlier.mapped());
  return {client_, options_, shard, range, position, clock_};
}

void Poller::Add(const std::string& shard, const Position& position, const Shard& listed) {
  if (lanes_.contains(shard)) return;
  lanes_.emplace(shard, Lane{.reader = ReaderFor(shard, listed.range, position),
                             .is_closed = listed.is_closed,
                             .is_done = position.start > until_});
}

Result<std::optional<Poller::Reply>> Poller::Take(Duration retention, Duration wait) {
  StartCalls(retention);
  auto next = lanes_.end();
  const auto find_oldest_reply = [&] {
    for (auto lane = lanes_.begin(); lane != lanes_.end(); ++lane) {
      if (!lane->second.has_reply) continue;
      if (next == lanes_.end() || lane->second.due < next->second.due) next = lane;
    }
    return next != lanes_.end();
  };
  std::unique_lock lock(mutex_);
  if (!replied_.wait_for(lock, wait, find_oldest_reply)) return std::nullopt;
  next->second.has_reply = false;
  lock.unlock();
  return EndCall(next->first, next->second);
}

void Poller::StartCalls(Duration retention) {
  const Duration now = clock_.Elapsed();
  int calls = 0;
  int64_t room = options_.memory_bytes / 8 / kMemoryPerPageByte;
  std::vector<Lane*> due;
  for (Lane& lane : std::views::values(lanes_)) {
    if (!lane.call.valid() && !lane.is_done && lane.due <= now) due.push_back(&lane);
    if (!lane.call.valid()) continue;
    ++calls;
    room -= lane.expected_bytes;
  }
  std::ranges::sort(due, {}, &Lane::due);
  for (Lane* lane : due) {
    const int64_t written = lane->answered
                                ? kWrittenPerSecond * ((now - *lane->answered) / 1ms) / 1000
                                : kFullPageBytes;
    lane->expected_bytes = std::min(kFullPageBytes, std::max(written, 2 * lane->page_bytes));
    room -= lane->expected_bytes;
    if (calls == kMaxCalls || (calls++ > 0 && room < 0)) return;
    lane->due = now;
    lane->call = std::async(std::launch::async, InLogScope([this, lane, retention] {
                              Result<Page> page = lane->reader.Next(retention);
                              const std::scoped_lock lock(mutex_);
                              lane->has_reply = true;
                              replied_.notify_one();
                              return page;
                            }));
  }
}

Result<std::optional<Poller::Reply>> Poller::EndCall(const std::string& shard, Lane& lane) {
  Result<Page> page = lane.call.get();
  if (!page.ok()) {
    if (KindOf(page.status()) != ErrorKind::kRetryable) return page.status();
    PauseAfter(page.status(), lane);
    return std::nullopt;
  }
  const bool was_failing = std::exchange(lane.pause, {}) == kLongestPause;
  if (was_failing) outage_.End("Kinesis");
  const Position& position = lane.reader.position();
  const bool is_caught_up = lane.reader.is_caught_up();
  lane.answered = clock_.Elapsed();
  lane.page_bytes = 0;
  for (const Record& record : page->records) lane.page_bytes += record.bytes;
  // Asking before a page's bytes are paid for would only be throttled.
  const Duration paid = Duration(1s) * lane.page_bytes / kReadPerSecond;
  lane.due = std::max(lane.due + (is_caught_up ? kIdlePause : kBusyPause), *lane.answered + paid);
  const bool has_enough = is_caught_up || (!page->records.empty() && position.read_up_to > until_);
  lane.is_done = position.is_finished || (options_.once && !lane.is_closed && has_enough);
  lane.lag = position.is_finished ? Duration{} : page->behind;
  return Reply{shard, *std::move(page), position};
}

// Throttling now and then is normal, so only a fault that lasts is worth a warning.
void Poller::PauseAfter(const Status& failure, Lane& lane) {
  lane.pause = std::clamp(2 * lane.pause, kBusyPause, kLongestPause);
  lane.due = clock_.Elapsed() + lane.pause;
  if (lane.pause == kLongestPause) outage_.Begin(failure);
}

bool Poller::is_done() const {
  return std::ranges::all_of(std::views::values(lanes_), &Lane::is_done);
}

Duration Poller::lag() const {
  Duration lag{};
  for (const Lane& lane : std::views::values(lanes_)) lag = std::max(lag, lane.lag);
  return lag;
}

}  // namespace frazil::kinesis

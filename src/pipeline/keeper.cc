#include "pipeline/keeper.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "base/log.h"
#include "base/log_context.h"
#include "base/memory.h"
#include "table/maintain/round.h"

namespace frazil {
namespace {

using namespace std::chrono_literals;

constexpr int kCommitsForARound = 4;
constexpr Duration kTick = 500ms;
constexpr Duration kQuietTick = 10s;  // While no table has new files.
// A table that gets no commits still has files to delete when their time is up.
constexpr Duration kQuietRound = 10min;
constexpr Duration kPauseAfterFailure = 1min;

// Ingestion comes first: after a round, upkeep rests for longer than it has worked. Not for long,
// or a large compaction would be followed by a pile of small files.
constexpr int kRestPerWork = 2;
constexpr Duration kMaxRest = 10s;

constexpr int64_t kBytesOfARound = int64_t{1} << 30;
constexpr int64_t kMinBytesOfALastRound = int64_t{64} << 20;
constexpr int64_t kLastRoundPerByteWritten = 8;

}  // namespace

Keeper::Keeper(Catalog& catalog, Clock& clock, Committer& committer,
               const std::atomic<bool>& is_stopping, int64_t memory_bytes, Duration commit_interval,
               std::function<void(UpkeepRun)> on_round)
    : catalog_(catalog),
      clock_(clock),
      committer_(committer),
      is_stopping_(is_stopping),
      memory_bytes_(memory_bytes),
      lull_(2 * commit_interval + kTick),
      on_round_(std::move(on_round)),
      thread_([work = InLogScope([this] { Work(); })]() mutable { work(); }) {}

Keeper::~Keeper() {
  is_abandoned_ = true;
  EndThread();
  // A lease that stays ends by itself.
  for (const auto& [name, kept] : tables_) {
    if (!kept.may_hold_lease || !kept.last_failure.empty()) continue;
    auto place = WorkplaceOf(name, kept.branch).ValueOr(std::nullopt);
    if (!place || !lease_.Release(*place).ok()) break;
  }
}

void Keeper::EndThread() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Keeper::NoteCommit(const TableName& name, const std::string& branch) {
  const std::scoped_lock lock(mutex_);
  Kept& kept = tables_.try_emplace(name, Kept{.branch = branch, .last_round = clock_.Elapsed()})
                   .first->second;
  kept.last_commit = clock_.Elapsed();
  ++kept.commits;
  news_.notify_one();
}

void Keeper::Finish(int64_t bytes_written) {
  EndThread();
  if (tables_.empty()) return;
  const int64_t bytes = std::max(kMinBytesOfALastRound, bytes_written * kLastRoundPerByteWritten);
  for (const auto& [name, kept] : tables_) {
    if (!is_stopping_) RunOn(name, {.max_bytes = bytes / std::ssize(tables_)});
  }
}

bool Keeper::IsDue(const Kept& kept) const {
  const Duration now = clock_.Elapsed();
  if (now < kept.not_before) return false;
  if (kept.commits == 0) return now >= kept.last_round + kQuietRound;
  return kept.commits >= kCommitsForARound || now >= kept.last_commit + lull_;
}

void Keeper::Work() {
  const std::stop_token stop = stop_.get_token();
  std::unique_lock lock(mutex_);
  const auto longest_due = [&] {
    auto best = tables_.end();
    for (auto table = tables_.begin(); table != tables_.end(); ++table) {
      const bool is_older =
          best == tables_.end() || table->second.last_round < best->second.last_round;
      if (is_older && IsDue(table->second)) best = table;
    }
    return best;
  };
  const auto has_news = [&] {
    return std::ranges::any_of(tables_, [](const auto& table) { return table.second.commits > 0; });
  };
  while (!stop.stop_requested() && !is_stopping_) {
    news_.wait_for(lock, stop, kQuietTick, has_news);
    if (!news_.wait_for(lock, stop, kTick, [&] { return longest_due() != tables_.end(); }))
      continue;
    auto& [name, kept] = *longest_due();
    const bool has_new_files = std::exchange(kept.commits, 0) > 0;
    const Duration start = clock_.Elapsed();
    lock.unlock();
    RunOn(name, {.compacts = has_new_files, .max_bytes = kBytesOfARound});
    ReturnFreeMemory();
    lock.lock();
    const Duration rest = std::min(kMaxRest, (clock_.Elapsed() - start) * kRestPerWork);
    news_.wait_for(lock, stop, rest, [] { return false; });
  }
}

Result<std::optional<Workplace>> Keeper::WorkplaceOf(const TableName& name,
                                                     const std::string& branch) {
  std::optional<Table> table = committer_.table();
  if (!table || table->name != name) ARROW_RETURN_NOT_OK(catalog_.Load(name).Value(&table));
  if (!table || table->is_staged()) return std::nullopt;
  const auto checkpoint = [this] {
    return is_stopping_ || is_abandoned_ ? Status::Cancelled("the sink stops") : Status::OK();
  };
  return Workplace{.catalog = catalog_,
                   .clock = clock_,
                   .table = *std::move(table),
                   .branch = branch,
                   .memory_bytes = memory_bytes_,
                   .committer = std::bind_front(&Committer::CommitBetweenBatches, &committer_),
                   .checkpoint = checkpoint};
}

void Keeper::RunOn(const TableName& name, const RoundOptions& options) {
  std::unique_lock lock(mutex_);
  Kept& kept = tables_.at(name);
  lock.unlock();
  const WallTime start = clock_.Now();
  Result<std::optional<Workplace>> place = WorkplaceOf(name, kept.branch);
  RoundReport report{.failure = place.status()};
  if (place.ok() && *place) report = RunRound(**place, lease_, options);
  // A busy sink has a round every few seconds. Its snapshots tell of those.
  const std::string done = Describe(report);
  if (!done.empty() && (stop_.stop_requested() || report.orphans > 0)) {
    Log(LogLevel::kInfo, Concat("table ", ToString(name), ": ", done));
  }
  const std::string error = report.failure.IsCancelled() ? "" : report.failure.message();
  if (on_round_ && !(done.empty() && error.empty())) {
    on_round_({.time = start,
               .duration = clock_.Now() - start,
               .table = name,
               .summary = done,
               .files_compacted = report.data.rewritten_files,
               .files_written = report.data.added_files,
               .snapshots_expired = report.expired_snapshots,
               .files_deleted = report.deleted_files + report.orphans,
               .error = error});
  }

  lock.lock();
  kept.last_round = clock_.Elapsed();
  kept.may_hold_lease = kept.may_hold_lease || report.has_taken_lease;
  if (report.has_work_left) kept.commits += kCommitsForARound;
  if (report.failure.ok() || report.failure.IsCancelled()) {
    kept.last_failure.clear();
    return;
  }
  kept.not_before = kept.last_round + kPauseAfterFailure;
  if (std::exchange(kept.last_failure, report.failure.message()) == report.failure.message())
    return;
  lock.unlock();
  Log(LogLevel::kWarning, Concat("the upkeep of table ", ToString(name),
                                 " failed, and is tried again later: ", report.failure.message()));
}

}  // namespace frazil

// Does the upkeep of a sink's tables while the sink runs, on a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "pipeline/committer.h"
#include "pipeline/history.h"
#include "table/maintain/lease.h"

namespace frazil {

struct RoundOptions;

// A failure of upkeep is only a warning. Dropping the keeper abandons the job in hand.
class Keeper {
 public:
  // All references outlive it. Upkeep ends once `is_stopping` is set.
  Keeper(Catalog& catalog, Clock& clock, Committer& committer, const std::atomic<bool>& is_stopping,
         int64_t memory_bytes, Duration commit_interval, std::function<void(UpkeepRun)> on_round);
  ~Keeper();

  // Says that the sink has committed to a branch of a table.
  void NoteCommit(const TableName& name, const std::string& branch);

  // For a sink that has reached the end of its input: a last round on each table, whose work is in
  // proportion to the bytes that the sink has written.
  void Finish(int64_t bytes_written);

 private:
  struct Kept {
    std::string branch;
    int commits = 0;  // Since its files were last looked at.
    Duration last_commit{};
    Duration last_round{};
    Duration not_before{};
    bool may_hold_lease = false;
    std::string last_failure;
  };

  void Work();
  bool IsDue(const Kept& kept) const;
  void RunOn(const TableName& name, const RoundOptions& options);
  Result<std::optional<Workplace>> WorkplaceOf(const TableName& name, const std::string& branch);
  void EndThread();

  Catalog& catalog_;
  Clock& clock_;
  Committer& committer_;
  const std::atomic<bool>& is_stopping_;
  const int64_t memory_bytes_;
  const Duration lull_;  // With no commit for so long, the next may be far off.
  const std::function<void(UpkeepRun)> on_round_;  // May be empty.
  const Lease lease_;
  std::atomic<bool> is_abandoned_ = false;

  std::mutex mutex_;
  std::condition_variable_any news_;
  std::map<TableName, Kept> tables_;
  std::stop_source stop_;
  std::jthread thread_;
};

}  // namespace frazil

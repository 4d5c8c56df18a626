// What has lately happened to a sink: its states, its runs, and the upkeep of its tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "catalog/table_name.h"

namespace frazil {

enum class SinkState : uint8_t {
  kStarting,
  kRunning,
  kScheduled,  // Waiting for its next run.
  kStalled,    // Waiting out an outage.
  kFailed,     // This one and those below are ends, unless the job outlasts failures.
  kStopped,
  kFinished,  // Its input has ended.
  kPaused,
};

struct SinkEvent {
  WallTime time;
  SinkState state{};
  std::string error;
  int64_t rows = 0;  // Committed by then.
};

// Of a sink that has a schedule, or replaces its table's rows.
struct SinkRun {
  WallTime time;
  Duration duration{};
  int64_t rows = 0;
  std::string error;
};

struct UpkeepRun {
  WallTime time;
  Duration duration{};
  TableName table;
  std::string summary;
  int64_t files_compacted = 0;
  int64_t files_written = 0;
  int64_t snapshots_expired = 0;
  int64_t files_deleted = 0;
  std::string error;
};

// Keeps the newest of each, oldest first. Any thread may call it.
class SinkHistory {
 public:
  static constexpr size_t kLength = 200;

  // An event that says nothing new is left out.
  void Add(SinkEvent event) {
    const std::scoped_lock lock(mutex_);
    if (events_.empty() || events_.back().state != event.state ||
        events_.back().error != event.error) {
      Push(std::move(event), events_);
    }
  }
  void Add(SinkRun run) {
    const std::scoped_lock lock(mutex_);
    Push(std::move(run), runs_);
  }
  void Add(UpkeepRun run) {
    const std::scoped_lock lock(mutex_);
    Push(std::move(run), upkeep_);
  }

  std::deque<SinkEvent> events() const {
    const std::scoped_lock lock(mutex_);
    return events_;
  }
  std::deque<SinkRun> runs() const {
    const std::scoped_lock lock(mutex_);
    return runs_;
  }
  std::deque<UpkeepRun> upkeep() const {
    const std::scoped_lock lock(mutex_);
    return upkeep_;
  }

 private:
  template <typename Entry>
  static void Push(Entry entry, std::deque<Entry>& entries) {
    if (entries.size() == kLength) entries.pop_front();
    entries.push_back(std::move(entry));
  }

  mutable std::mutex mutex_;
  std::deque<SinkEvent> events_;
  std::deque<SinkRun> runs_;
  std::deque<UpkeepRun> upkeep_;
};

}  // namespace frazil

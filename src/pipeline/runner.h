// Keeps one sink alive on a thread of its own: through outages, or from one scheduled run to the
// next. The table holds the progress, so each attempt is a new Sink over a new Source.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "pipeline/history.h"
#include "pipeline/schedule.h"
#include "pipeline/sink.h"
#include "sources/source.h"

namespace frazil {

struct SinkJob {
  SinkOptions options;
  std::optional<Schedule> schedule;
  // Run at once to the end of what the source holds, whatever the schedule says.
  bool once = false;
  std::vector<size_t> after;  // Earlier jobs of the same run, whose tables it reads.
  // Try again after any failure, with ever longer pauses, since someone may mend its cause.
  bool outlasts_failures = false;
  std::shared_ptr<SinkHistory> history = std::make_shared<SinkHistory>();

  // Called for each attempt. With `to_end`, the source ends after what it holds now.
  std::function<Result<std::shared_ptr<Catalog>>()> open_catalog;
  std::function<Result<std::unique_ptr<Source>>(bool to_end)> open_source;
  // Puts an error in its reader's terms. May be empty.
  std::function<std::string(std::string)> reword;
};

std::string_view ToString(SinkState state);

// The counts are over all attempts and runs.
struct SinkStatus {
  SinkState state = SinkState::kStarting;
  Status error;  // Why it is stalled or failed, or why its last scheduled run failed.
  std::optional<WallTime> next_run;
  int64_t restarts = 0;
  Duration duration{};  // From its start to its end, or to now.

  int64_t records_read = 0;  // Committed or not. It falls back when some have to be read again.
  int64_t bytes_read = 0;    // Likewise.
  SinkCounts committed;
  int64_t snapshots = 0;
  std::map<TableName, TableTally> tables;
  std::optional<WallTime> last_commit;
  SourceStatus source;
  std::optional<int64_t> lag_bytes;  // Of an input whose size is known.
  std::shared_ptr<const iceberg::TableMetadata> progress_holder;  // As in SinkReport.
};

// Any thread may call it. It logs each error itself.
class SinkRunner {
 public:
  // Starts as soon as the `earlier` ones have ended. They, and `clock`, outlive its thread. It
  // counts on from `so_far`.
  SinkRunner(SinkJob job, Clock& clock, std::vector<const SinkRunner*> earlier = {},
             SinkStatus so_far = {});
  SinkRunner(const SinkRunner&) = delete;
  SinkRunner& operator=(const SinkRunner&) = delete;
  ~SinkRunner();  // Stops, and waits.

  // Has the sink commit what is in hand and end. Does not wait.
  void RequestStop();

  // For one with a schedule. If a run is under way, the next follows at once.
  void RunNow() { is_wanted_now_ = true; }

  const SinkJob& job() const { return job_; }
  SinkState state() const;
  SinkStatus status() const;
  bool has_ended() const { return has_ended_; }

 private:
  void Run();
  void RunJob();
  void RunOnSchedule();
  Status RunAndNote();
  Status RunThroughOutages();
  Status Reworded(const Status& status) const;
  Status Connect();
  Status Attempt();
  bool SleepUntil(const std::function<Duration()>& time_left);
  void Enter(SinkState state, Status error = {}, std::optional<WallTime> next_run = {});
  void NoteTrouble(const Status& trouble);
  bool is_troubled() const;
  void NoteChange();

  const SinkJob job_;
  Clock& clock_;
  const std::vector<const SinkRunner*> earlier_;
  const Duration start_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_wanted_now_ = false;
  std::atomic<bool> has_ended_ = false;
  // Kept between attempts, so that whoever opens it can give the same one, with its login.
  std::shared_ptr<Catalog> catalog_;

  mutable std::mutex mutex_;
  SinkStatus status_;     // Without the attempt that is under way.
  Sink* sink_ = nullptr;  // That attempt,
  Status trouble_;        // and what it is waiting out.
  std::thread thread_;
};

}  // namespace frazil

#include "pipeline/runner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/log_context.h"
#include "base/random.h"
#include "base/trouble.h"
#include "base/units.h"

namespace frazil {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 100ms;   // How soon a waiting sink notices a stop,
constexpr Duration kLongTick = 1s;  // and one that has long to wait.
constexpr Duration kMinWait = 500ms;
constexpr Duration kMaxWait = 30s;
// Something waits for a single run, and should hear of an outage in the end.
constexpr int kMaxAttemptsOfOnce = 3;

bool MayPass(const Status& status) {
  const ErrorKind kind = KindOf(status);
  return kind == ErrorKind::kRetryable || kind == ErrorKind::kCommitUnknown ||
         kind == ErrorKind::kConflict;
}

// Of a random length, so that sinks that met one outage do not all come back together.
Duration WaitAfter(int failures) {
  const Duration longest = std::min(kMinWait * (2 << std::min(failures - 1, 10)), kMaxWait);
  return longest / 2 + Duration(static_cast<int64_t>(RandomBits() % (longest.count() / 2)));
}

void Add(const SinkReport& report, SinkStatus& status) {
  status.records_read = status.committed.records + report.read.records;
  status.bytes_read = status.committed.input_bytes + report.read.input_bytes;
  status.committed += report.committed;
  status.snapshots += report.snapshots;
  for (const auto& [name, tally] : report.tables) status.tables[name] += tally;
  if (report.last_commit) status.last_commit = report.last_commit;
  if (report.progress_holder) status.progress_holder = report.progress_holder;
  status.source = report.source;
  status.lag_bytes = report.source.total_bytes.transform(
      [&](int64_t total) { return std::max<int64_t>(total - report.read.input_bytes, 0); });
}

}  // namespace

std::string_view ToString(SinkState state) {
  constexpr std::array kNames = {"starting", "running", "scheduled", "stalled",
                                 "failed",   "stopped", "finished",  "paused"};
  return kNames[std::to_underlying(state)];
}

SinkRunner::SinkRunner(SinkJob job, Clock& clock, std::vector<const SinkRunner*> earlier,
                       SinkStatus so_far)
    : job_(std::move(job)),
      clock_(clock),
      earlier_(std::move(earlier)),
      start_(clock.Elapsed()),
      status_(std::move(so_far)) {
  Enter(SinkState::kStarting);
  thread_ = std::thread([this] { Run(); });
}

SinkRunner::~SinkRunner() {
  RequestStop();
  thread_.join();
}

void SinkRunner::RequestStop() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  if (sink_ != nullptr) sink_->RequestStop();
}

SinkState SinkRunner::state() const {
  const std::scoped_lock lock(mutex_);
  return is_troubled() ? SinkState::kStalled : status_.state;
}

SinkStatus SinkRunner::status() const {
  const std::scoped_lock lock(mutex_);
  SinkStatus status = status_;
  if (status.state < SinkState::kFailed) status.duration = clock_.Elapsed() - start_;
  if (sink_ != nullptr) Add(sink_->report(), status);
  if (is_troubled()) {
    status.state = SinkState::kStalled;
    status.error = trouble_;
  }
  return status;
}

void SinkRunner::Run() {
  {
    const LogScope scope(job_.options.name);
    const TroubleWatch watch(job_.options.name, std::bind_front(&SinkRunner::NoteTrouble, this));
    RunJob();
  }
  has_ended_ = true;
}

void SinkRunner::RunJob() {
  for (const SinkRunner* other : earlier_) {
    const auto time_left = [&] {
      return other->state() < SinkState::kFailed ? kTick / 10 : Duration{};
    };
    if (!SleepUntil(time_left)) return Enter(SinkState::kStopped);
  }
  if (job_.schedule && !job_.once) return RunOnSchedule();
  const Status outcome = job_.options.replace ? RunAndNote() : RunThroughOutages();
  if (outcome.ok()) return Enter(is_stopping_ ? SinkState::kStopped : SinkState::kFinished);
  if (is_stopping_ && MayPass(outcome) && !job_.once) {
    Log(LogLevel::kWarning, Concat("stopped during an outage; the next start reads again what is "
                                   "not committed: ",
                                   outcome.message()));
    return Enter(SinkState::kStopped, outcome);
  }
  Log(LogLevel::kError, outcome.message());
  Enter(SinkState::kFailed, outcome);
}

void SinkRunner::RunOnSchedule() {
  Status outcome;
  WallTime due{};
  while (!is_stopping_) {
    // Times that pass during a run are skipped. A clock that is set back repeats none.
    due = job_.schedule->Next(std::max(due, clock_.Now()));
    Enter(SinkState::kScheduled, outcome, due);
    if (!SleepUntil([&] { return is_wanted_now_ ? Duration{} : due - clock_.Now(); })) break;
    if (is_wanted_now_.exchange(false)) due = std::min(due, clock_.Now());

    outcome = RunAndNote();
    const std::string run = "the run of " + FormatTime(due);
    if (outcome.ok()) {
      const SinkRun done = job_.history->runs().back();
      Log(LogLevel::kInfo, Concat(run, " wrote ", FormatCount(done.rows, "row"), " in ",
                                  FormatDuration(done.duration)));
    } else {
      Log(is_stopping_ ? LogLevel::kWarning : LogLevel::kError,
          Concat(run, " failed: ", outcome.message()));
    }
  }
  Enter(SinkState::kStopped, outcome);
}

Status SinkRunner::RunAndNote() {
  const WallTime time = clock_.Now();
  const Duration start = clock_.Elapsed();
  const int64_t rows_before = status().committed.rows;
  Status outcome = RunThroughOutages();
  job_.history->Add(SinkRun{time, clock_.Elapsed() - start, status().committed.rows - rows_before,
                            outcome.message()});
  return outcome;
}

Status SinkRunner::RunThroughOutages() {
  for (int failures = 1;; ++failures) {
    const int64_t snapshots_before = status().snapshots;
    Status outcome = Reworded(Attempt());
    // A scheduled sink tries again with its next run.
    const bool tries_again = MayPass(outcome) || (job_.outlasts_failures && !job_.schedule);
    if (outcome.ok() || !tries_again || is_stopping_) return outcome;
    if (status().snapshots > snapshots_before) failures = 1;
    if (job_.once && failures == kMaxAttemptsOfOnce) return outcome;

    const Duration wait = WaitAfter(failures);
    Enter(MayPass(outcome) ? SinkState::kStalled : SinkState::kFailed, outcome);
    Log(MayPass(outcome) ? LogLevel::kWarning : LogLevel::kError,
        Concat("starting again in ", FormatDuration(wait), ": ", outcome.message()));
    const Duration end = clock_.Elapsed() + wait;
    if (!SleepUntil([&] { return end - clock_.Elapsed(); })) return outcome;
    const std::scoped_lock lock(mutex_);
    ++status_.restarts;
  }
}

Status SinkRunner::Reworded(const Status& status) const {
  return status.ok() || !job_.reword ? status : status.WithMessage(job_.reword(status.message()));
}

// A command that someone waits for takes a server that has never answered for a wrong address. A
// sink that runs for ever may just have started during an outage.
Status SinkRunner::Connect() {
  ARROW_ASSIGN_OR_RAISE(catalog_, job_.open_catalog());
  ConnectStep step = ConnectStep::kSettings;
  const Status status = catalog_->Connect(&step);
  const bool is_unreachable = step == ConnectStep::kName || step == ConnectStep::kConnection;
  if (status.ok() || job_.once || !is_unreachable) return status;
  return MakeError(ErrorKind::kRetryable, status.message());
}

Status SinkRunner::Attempt() {
  const bool to_end = job_.once || job_.schedule || job_.options.replace;
  ARROW_RETURN_NOT_OK(Connect());
  ARROW_ASSIGN_OR_RAISE(const std::unique_ptr<Source> source, job_.open_source(to_end));
  SinkOptions options = job_.options;
  options.on_upkeep = [this](UpkeepRun run) {
    if (job_.reword) run.error = job_.reword(run.error);
    job_.history->Add(std::move(run));
  };
  Sink sink(*catalog_, clock_, *source, std::move(options));
  {
    const std::scoped_lock lock(mutex_);
    sink_ = &sink;
    if (is_stopping_) sink.RequestStop();
  }
  const Status outcome = sink.Run([this] { Enter(SinkState::kRunning); });

  const std::scoped_lock lock(mutex_);
  sink_ = nullptr;
  Add(sink.report(), status_);
  status_.records_read = status_.committed.records;
  status_.bytes_read = status_.committed.input_bytes;
  return outcome;
}

// False if a stop came first.
bool SinkRunner::SleepUntil(const std::function<Duration()>& time_left) {
  for (Duration left = time_left(); left > Duration{} && !is_stopping_; left = time_left()) {
    clock_.Sleep(std::min(left, left > kMaxWait ? kLongTick : kTick));
  }
  return !is_stopping_;
}

void SinkRunner::Enter(SinkState state, Status error, std::optional<WallTime> next_run) {
  const std::scoped_lock lock(mutex_);
  status_.state = state;
  status_.duration = clock_.Elapsed() - start_;
  status_.error = std::move(error);
  status_.next_run = next_run;
  NoteChange();
}

void SinkRunner::NoteTrouble(const Status& trouble) {
  const std::scoped_lock lock(mutex_);
  trouble_ = Reworded(trouble);
  NoteChange();
}

// The caller of these two holds the lock.
bool SinkRunner::is_troubled() const {
  return !trouble_.ok() && status_.state < SinkState::kFailed;
}

void SinkRunner::NoteChange() {
  const int64_t rows = sink_ == nullptr ? 0 : sink_->report().committed.rows;
  job_.history->Add({.time = clock_.Now(),
                     .state = is_troubled() ? SinkState::kStalled : status_.state,
                     .error = (is_troubled() ? trouble_ : status_.error).message(),
                     .rows = status_.committed.rows + rows});
}

}  // namespace frazil

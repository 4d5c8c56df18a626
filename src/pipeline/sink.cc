#include "pipeline/sink.h"

#include <algorithm>
#include <future>
#include <utility>

#include "base/log.h"
#include "base/log_context.h"
#include "iceberg/metadata.h"
#include "pipeline/committer.h"
#include "pipeline/decode_queue.h"
#include "pipeline/keeper.h"
#include "pipeline/open_batch.h"
#include "pipeline/prepared.h"
#include "pipeline/sink_table.h"
#include "pipeline/targets.h"

namespace frazil {
namespace {

// How soon a sink that gets no records notices that a commit is due or has ended.
constexpr Duration kTick = std::chrono::milliseconds(20);
// While neither is near. Without rows in hand, it grows with the time since the last.
constexpr Duration kLongTick = std::chrono::seconds(1);
// The longest that a sink which is behind puts off a commit, to fill its files.
constexpr Duration kMaxDelay = std::chrono::minutes(1);
// An idle sink looks at its table no more often than this.
constexpr Duration kMinIdleLook = std::chrono::seconds(2);

// Each stale batch means that another writer got on. This many in a row mean that this one will
// not.
constexpr int kMaxStaleBatches = 100;

bool IsConflict(const Status& status) {
  return !status.ok() && KindOf(status) == ErrorKind::kConflict;
}

Status CheckRefusals(const SourceStatus& status) {
  if (status.refused.empty()) return Status::OK();
  return MakeError(ErrorKind::kFatal, JoinWith(status.refused, "\n"));
}

}  // namespace

// The run is a series of passes over the source, each from the positions that the table holds. A
// pass is cut short when its open batch has to be read again: because a later record changed a
// provisional type, or, as a kConflict says, because another process got ahead.
class Sink::Loop {
 public:
  explicit Loop(Sink& sink)
      : sink_(sink),
        options_(sink.options_),
        is_routed_(IsRouted(options_.table)),
        start_(sink.clock_.Elapsed()) {}

  Status Run(const std::function<void()>& on_open) {
    ARROW_RETURN_NOT_OK(Open());
    ARROW_RETURN_NOT_OK(Rewind());
    if (on_open) on_open();
    const Status status = RunPasses();
    // A commit that is under way counts, whatever has failed since.
    const Status last_commit = AwaitCommit();
    if (keeper_ && status.ok() && last_commit.ok()) FinishUpkeep();
    return status.ok() ? last_commit : status;
  }

 private:
  Status Open() {
    std::optional<Router> router;
    if (is_routed_) {
      ARROW_ASSIGN_OR_RAISE(router, Router::Make(options_.table, options_.max_tables));
    }
    ARROW_ASSIGN_OR_RAISE(committer_,
                          Committer::Open(sink_.catalog_, sink_.clock_,
                                          CommitterOptionsOf(options_, sink_.source_.identity())));
    if (options_.on_prepared && !committer_->table()) {
      return Error(ErrorKind::kUsage,
                   "it does not exist. Load some of the files in the usual way, to create it");
    }
    if (options_.keeps_tables && options_.commits()) {
      keeper_.emplace(sink_.catalog_, sink_.clock_, *committer_, sink_.is_stopping_,
                      UpkeepMemory(options_), options_.commit_interval, options_.on_upkeep);
    }
    const auto stage = [this](const iceberg::TableDefinition& table) { return Stage(table); };
    targets_.emplace(options_, sink_.catalog_, sink_.clock_, *committer_, stage, std::move(router));
    ARROW_RETURN_NOT_OK(targets_->Reload());
    const std::scoped_lock lock(sink_.mutex_);
    SinkReport& report = sink_.report_;
    ReportTable(committer_->table(), report);
    if (report.table) report.schema_before = report.schema;
    return Status::OK();
  }

  Result<Table> Stage(const iceberg::TableDefinition& definition) {
    ARROW_RETURN_NOT_OK(AwaitCommit());
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, committer_->Stage(definition));
    if (!table) return Error(ErrorKind::kConflict, "another process has created the table");
    return *std::move(table);
  }

  Status RunPasses() {
    ARROW_RETURN_NOT_OK(RunUntilCommitted(&sink_.is_stopping_));
    if (!sink_.source_.at_end()) {
      sink_.source_.Stop();
      ARROW_RETURN_NOT_OK(RunUntilCommitted(nullptr));
    }
    return CheckRefusals(sink_.source_.status());
  }

  Status RunUntilCommitted(const std::atomic<bool>* stop) {
    while (true) {
      const auto needs_decoding = [this](const Chunk& chunk) {
        return targets_->NeedsDecoding(chunk);
      };
      queue_.emplace(sink_.source_,
                     ReadPlan{options_.memory_bytes / 8, stop, bytes_to_reread_, needs_decoding},
                     targets_->layout());
      const Status status = RunPass();
      const bool has_lost_parts = IsConflict(queue_->outcome().value_or(Status::OK()));
      queue_.reset();
      if (IsConflict(status)) {
        if (!has_lost_parts) ARROW_RETURN_NOT_OK(NoteStale(status.message()));
        ARROW_RETURN_NOT_OK(Reload());
      } else if (!status.ok() || !is_retyped_) {
        return status;
      }
      ARROW_RETURN_NOT_OK(Rewind());
    }
  }

  Status NoteStale(const std::string& why) {
    if (++stale_batches_ == kMaxStaleBatches) {
      return Error(ErrorKind::kRetryable, "gave up after ", kMaxStaleBatches,
                   " batches in a row were overtaken by other writers: ", why);
    }
    Log(LogLevel::kInfo, Concat(why, "; going on from what the table holds"));
    return Status::OK();
  }

  Status Reload() {
    if (const Status last = AwaitCommit(); !IsConflict(last)) ARROW_RETURN_NOT_OK(last);
    bytes_to_reread_ =
        std::exchange(committing_, {}).counts.input_bytes + batch_->tally().counts.input_bytes;
    ends_when_reread_ = false;
    ARROW_RETURN_NOT_OK(committer_->Reload());
    ARROW_RETURN_NOT_OK(targets_->Reload());
    const std::scoped_lock lock(sink_.mutex_);
    ReportTable(committer_->table(), sink_.report_);
    return Status::OK();
  }

  Status Rewind() {
    is_retyped_ = false;
    targets_->DropBatch();
    StartBatch();
    ARROW_ASSIGN_OR_RAISE(Positions positions, committer_->LoadPositions());
    return sink_.source_.Seek(std::move(positions));
  }

  void StartBatch() {
    batch_.emplace(options_, sink_.catalog_, sink_.clock_);
    due_.reset();
  }

  Status RunPass() {
    Publish();
    while (!is_retyped_) {
      std::optional<DecodedChunk> next = queue_->Take(NextTick());
      if (next) ARROW_RETURN_NOT_OK(TakeChunk(*next));
      Publish();
      if (commit_.valid() && commit_.wait_for(Duration{}) == std::future_status::ready) {
        ARROW_RETURN_NOT_OK(AwaitCommit());
      }
      if (const std::optional<Status> outcome = queue_->outcome()) return EndPass(*outcome);
      if (IsDue()) ARROW_RETURN_NOT_OK(EndBatch());
      ARROW_RETURN_NOT_OK(WatchWhileIdle());
    }
    return Status::OK();
  }

  Duration NextTick() const {
    if (commit_.valid() || (due_ && options_.commit_when_idle)) return kTick;
    const Duration now = sink_.clock_.Elapsed();
    if (due_) return std::clamp(*due_ - now, kTick, kLongTick);
    const Duration quiet = (now - std::max(start_, last_chunk_)) / 4;
    return std::clamp(NextLook() - now, kTick, std::max(quiet, kLongTick));
  }

  Duration NextLook() const {
    return idle_since_ + std::clamp(options_.commit_interval, kMinIdleLook, kMaxDelay);
  }

  Status WatchWhileIdle() {
    const Duration now = sink_.clock_.Elapsed();
    if (batch_->tally().last_serial || commit_.valid()) idle_since_ = now;
    if (now < NextLook()) return Status::OK();
    idle_since_ = now;
    return committer_->CheckForRollback();
  }

  // A sink with more to catch up on than its batch holds would leave a trail of small files. The
  // delay grows with the run, so that one which is killed again and again still gets on.
  bool IsDue() {
    const Duration now = sink_.clock_.Elapsed();
    if (!due_ || batch_->is_mid_transaction()) return false;
    if (options_.commit_when_idle && now >= last_chunk_ + *options_.commit_when_idle) return true;
    if (now < *due_) return false;
    const Duration delay = std::min(kMaxDelay, *due_ - options_.commit_interval - start_);
    const bool is_behind =
        queue_->source_status().lag_records.value_or(0) > targets_->counts().records;
    return !is_behind || now >= *due_ + delay || targets_->has_filled_a_file();
  }

  // A batch that replaces the table's rows, or that another process commits, is taken for the whole
  // of its input.
  Status CheckReadAll(const Status& reading) const {
    ARROW_RETURN_NOT_OK(reading);
    if (options_.replace) ARROW_RETURN_NOT_OK(CheckRefusals(queue_->source_status()));
    if (sink_.source_.at_end()) return Status::OK();
    return Error(ErrorKind::kFatal, "stopped before the end of the input; ",
                 options_.replace ? "nothing was replaced" : "nothing is prepared");
  }

  // What was read before an input failed is committed, unless it has to be all the input.
  Status EndPass(const Status& reading) {
    Publish();
    if (options_.replace || options_.on_prepared) ARROW_RETURN_NOT_OK(CheckReadAll(reading));
    // Half a transaction is dropped, with the rest of its batch, and read again by the next run.
    const bool has_batch = reading.ok() || batch_->tally().last_serial;
    if (has_batch && !batch_->is_mid_transaction()) ARROW_RETURN_NOT_OK(EndBatch());
    ARROW_RETURN_NOT_OK(AwaitCommit());
    return is_retyped_ && !IsConflict(reading) ? Status::OK() : reading;
  }

  Status TakeChunk(DecodedChunk& next) {
    last_chunk_ = sink_.clock_.Elapsed();
    if (!options_.replace && options_.commits()) {
      due_ = next.chunk.ends_batch ? start_ : due_.value_or(last_chunk_ + options_.commit_interval);
    }
    if (next.chunk.decoder) {
      ARROW_RETURN_NOT_OK(
          targets_->Write(next, [&](const Refusal& refusal) { return batch_->Reject(refusal); }));
      queue_->SetLayout(targets_->layout());
    }
    ARROW_RETURN_NOT_OK(batch_->Advance(next.chunk));
    // A batch that is read again after its time was up ends where it ended before.
    if (ends_when_reread_ && batch_->tally().counts.input_bytes >= bytes_to_reread_) due_ = start_;
    return Status::OK();
  }

  // The next batch fills while this one commits.
  Status EndBatch() {
    ARROW_RETURN_NOT_OK(AwaitCommit());
    if (targets_->is_surveying()) return EndSurvey();
    Batch batch;
    BatchTally tally = batch_->tally();
    ARROW_ASSIGN_OR_RAISE(tally.tables, targets_->EndBatch(tally.counts.dead_letters > 0, batch));
    ARROW_RETURN_NOT_OK(batch_->Finish(batch));
    committing_ = std::move(tally);
    if (options_.on_prepared) {
      ARROW_RETURN_NOT_OK(options_.on_prepared(
          FormatPrepared(*committer_->table(), options_.branch, batch, committing_.total(),
                         std::ssize(queue_->source_status().refused))));
    }
    if (!options_.commits()) {
      Report({});
    } else {
      commit_ = std::async(std::launch::async, InLogScope(&Committer::Commit), committer_.get(),
                           std::move(batch));
    }
    queue_->SetLayout(targets_->layout());
    bytes_to_reread_ = 0;
    ends_when_reread_ = false;
    StartBatch();
    return Status::OK();
  }

  Status EndSurvey() {
    ARROW_RETURN_NOT_OK(targets_->EndSurvey());
    is_retyped_ = true;
    bytes_to_reread_ = batch_->tally().counts.input_bytes;
    ends_when_reread_ = !queue_->outcome();
    return Status::OK();
  }

  Status AwaitCommit() {
    if (!commit_.valid()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const CommitOutcome outcome, commit_.get());
    if (outcome.stale) return MakeError(ErrorKind::kConflict, *outcome.stale);
    stale_batches_ = 0;
    if (queue_ && committing_.last_serial) queue_->Acknowledge(*committing_.last_serial);
    Report(outcome);
    if (keeper_) NoteForUpkeep(outcome);
    return targets_->NoteCommitted(outcome);
  }

  void NoteForUpkeep(const CommitOutcome& outcome) {
    if (outcome.snapshot) keeper_->NoteCommit(outcome.table->name, options_.branch);
    for (const auto& [name, table] : outcome.delivered) keeper_->NoteCommit(name, options_.branch);
    for (const TableName& name : outcome.side_tables) {
      keeper_->NoteCommit(name, std::string(iceberg::kMainBranch));
    }
  }

  void FinishUpkeep() {
    keeper_->Finish(sink_.report().data_bytes);
    keeper_.reset();
    const std::scoped_lock lock(sink_.mutex_);
    ReportTable(committer_->table(), sink_.report_);
  }

  void Report(const CommitOutcome& outcome) {
    BatchTally tally = std::exchange(committing_, {});
    for (auto& [name, table] : tally.tables) table.snapshots = outcome.snapshot ? 1 : 0;
    // On a copy, since it logs, and whoever shows the log may ask for the report.
    SinkReport report = sink_.report();
    AddTally(tally, is_routed_, report);
    if (outcome.snapshot) report.last_commit = sink_.clock_.Now();
    ReportTable(outcome.table ? outcome.table : report.table, report);
    const std::scoped_lock lock(sink_.mutex_);
    sink_.report_ = std::move(report);
  }

  void ReportTable(std::optional<Table> table, SinkReport& report) const {
    if (const auto holder = committer_->table()) report.progress_holder = holder->metadata;
    if (is_routed_) return;
    report.schema = table && !options_.dry_run ? table->metadata->schema() : targets_->schema();
    report.table = std::move(table);
  }

  void Publish() {
    SourceStatus source = queue_->source_status();
    const std::scoped_lock lock(sink_.mutex_);
    SinkReport& report = sink_.report_;
    report.read =
        report.committed + committing_.total() + batch_->tally().counts + targets_->counts();
    report.source = std::move(source);
  }

  Sink& sink_;
  const SinkOptions& options_;
  const bool is_routed_;
  const Duration start_;
  Duration idle_since_ = start_;
  std::unique_ptr<Committer> committer_;
  std::optional<Keeper> keeper_;
  std::optional<Targets> targets_;

  std::optional<DecodeQueue> queue_;
  bool is_retyped_ = false;
  int64_t bytes_to_reread_ = 0;
  bool ends_when_reread_ = false;
  int stale_batches_ = 0;

  std::optional<OpenBatch> batch_;
  std::optional<Duration> due_;
  Duration last_chunk_{};

  BatchTally committing_;
  std::future<Result<CommitOutcome>> commit_;
};

Sink::Sink(Catalog& catalog, Clock& clock, Source& source, SinkOptions options)
    : catalog_(catalog), clock_(clock), source_(source), options_(std::move(options)) {}

Status Sink::Run(const std::function<void()>& on_open) {
  const Status status = Loop(*this).Run(on_open);
  const std::string table = "table " + ToString(options_.table);
  // A failed commit has named the table already.
  return status.message().starts_with(table + ':') ? status : WithContext(status, table);
}

SinkReport Sink::report() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

}  // namespace frazil

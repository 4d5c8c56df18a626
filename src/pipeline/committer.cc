#include "pipeline/committer.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "pipeline/position_archive.h"
#include "pipeline/progress.h"
#include "pipeline/query_positions.h"
#include "pipeline/side_table.h"
#include "sources/rewinding.h"
#include "table/add_data.h"
#include "table/commit.h"
#include "table/orphan_fence.h"
#include "table/removals.h"

namespace frazil {
namespace {

// Enough to find a batch again after a lost reply, where the catalog keeps no older snapshots.
constexpr size_t kRememberedBatches = 8;

constexpr std::string_view kWentBack = "the table was rolled back";

// Makes `later` start where `earlier` did.
void Prepend(const Advances& earlier, Advances& later) {
  for (const auto& [key, advance] : earlier) {
    later.try_emplace(key, advance).first->second.from = advance.from;
  }
}

CommitStamp NextStamp(const Draft& draft, const std::optional<Progress>& previous) {
  const iceberg::TableMetadata& table = draft.metadata();
  CommitStamp stamp{.time = draft.now()};
  if (table.format_version > 1) {
    stamp.sequence = iceberg::SequenceNumber{std::to_underlying(table.last_sequence) + 1};
  } else if (previous) {
    stamp.time = std::max(stamp.time, previous->stamp.time + std::chrono::milliseconds(1));
  }
  return stamp;
}

void DeleteFilesOf(const Batch& batch, Storage& storage) {
  if (batch.is_borrowed) return;
  DeleteFiles(storage, batch.files);
  if (batch.upserts) DeleteFiles(storage, NotesOf(*batch.upserts));
  const DeadLetterFiles& letters = batch.dead_letters;
  if (letters.table) DeleteFiles(*letters.table->storage, letters.files);
  for (const Delivery& delivery : batch.deliveries) {
    DeleteFiles(*delivery.table.storage, delivery.files);
    if (delivery.upserts) DeleteFiles(*delivery.table.storage, NotesOf(*delivery.upserts));
  }
}

// What lives through all the attempts to commit one batch.
struct Attempts {
  const Batch& batch;
  AddData action;

  struct Planned {
    iceberg::SequenceNumber sequence{};
    std::optional<std::string> previous_batch;
  };
  std::optional<Planned> last;
  std::optional<std::string> deliveries;  // The location of their list.
  iceberg::Timestamp fence_before;        // The orphan fence before that was written.
  std::optional<std::string> fenced;      // Why the batch can never land.
};

// Whether an earlier attempt, whose outcome was unknown, is in the table.
Result<bool> HasLanded(const Attempts& attempts, const iceberg::TableMetadata& table,
                       const std::optional<Progress>& stored) {
  if (table.FindSnapshot(attempts.action.snapshot_id()) != nullptr) return true;
  if (!stored || !attempts.last) return false;
  if (std::ranges::contains(stored->batches, attempts.batch.id)) return true;

  // Positions fence a batch that has any. For the others, absence has to be proof.
  const auto& [sequence, previous_batch] = *attempts.last;
  const bool list_reaches_back = stored->batches.size() < kRememberedBatches ||
                                 std::ranges::contains(stored->batches, previous_batch);
  const bool snapshot_is_known =
      sequence > table.last_sequence ||
      std::ranges::contains(table.snapshots, sequence, &iceberg::Snapshot::sequence);
  if (!attempts.batch.advances.empty() || list_reaches_back || snapshot_is_known) return false;
  return Error(ErrorKind::kCommitUnknown,
               "the snapshots that would tell if the last batch was committed have expired. Look "
               "for its rows before you load them again");
}

}  // namespace

class Committer::Impl {
 public:
  Impl(Catalog& catalog, Clock& clock, CommitterOptions options)
      : catalog_(catalog),
        clock_(clock),
        options_(std::move(options)),
        archive_(catalog, clock, options_.table),
        index_memory_(std::make_shared<IndexMemory>(options_.index_bytes)),
        upserter_(index_memory_),
        courier_(catalog, clock,
                 {options_.sink, options_.branch, options_.replace, index_memory_}) {}

  std::optional<Table> table() const {
    const std::scoped_lock lock(table_mutex_);
    return table_;
  }

  Status Reload() {
    const std::scoped_lock lock(turn_);
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> loaded, catalog_.Load(options_.table));
    if (table_ && !table_->is_staged() &&
        (!loaded || loaded->metadata->uuid != table_->metadata->uuid)) {
      return Error(ErrorKind::kFatal, "table ", name(), " with UUID ", table_->metadata->uuid,
                   " was dropped or renamed while it was being written. Run the command again to "
                   "start anew");
    }
    SetTable(loaded);
    written_for_ = loaded;
    waiting_.clear();
    if (!loaded) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::optional<Progress> stored, Stored(*loaded->metadata));
    NoteNewest(stored);
    if (options_.read_only) return Status::OK();
    if (const Status repaired = catalog_.Repair(*loaded); !repaired.ok()) {
      Log(LogLevel::kWarning, repaired.message());
    }
    return Settle(*loaded, stored);
  }

  Result<Positions> LoadPositions() {
    const std::scoped_lock lock(turn_);
    if (!table_ || options_.replace) return Positions{};
    ARROW_ASSIGN_OR_RAISE(const std::optional<Progress> stored, Stored(*table_->metadata));
    if (!stored) return Positions{};
    ARROW_ASSIGN_OR_RAISE(Positions positions, archive_.All(*stored));
    if (const auto mark = positions.find(std::string(kNoReplayKey)); mark != positions.end()) {
      const auto text = FindProperty(table_->metadata->properties,
                                     ProgressPropertyKey(options_.sink, options_.branch));
      if (text && ParseProgress(*text).ValueOr(*stored).stamp > stored->stamp)
        mark->second = kRolledBack;
    }
    return positions;
  }

  Status CheckForRollback() {
    const std::scoped_lock lock(turn_);
    if (!table_ || !newest_) return Status::OK();
    // Any other trouble shows with the next commit, which knows what to do about it.
    const std::optional<Table> loaded = catalog_.Load(options_.table).ValueOr(std::nullopt);
    if (!loaded || loaded->metadata->uuid != table_->metadata->uuid) return Status::OK();
    const auto stored = Stored(*loaded->metadata);
    if (!stored.ok() || !HasGoneBack(*stored)) return Status::OK();
    return Error(ErrorKind::kConflict, kWentBack);
  }

  Result<std::optional<Table>> Stage(const iceberg::TableDefinition& definition) {
    const std::scoped_lock lock(turn_);
    Result<Table> staged = catalog_.StageCreate(options_.table, definition);
    if (!staged.ok() && KindOf(staged.status()) == ErrorKind::kConflict) return std::nullopt;
    ARROW_RETURN_NOT_OK(WithContext(staged.status(), "creating table ", name()));
    SetTable(*staged);
    written_for_ = *staged;
    return written_for_;
  }

  Result<CommitOutcome> Commit(Batch batch) {
    const std::scoped_lock lock(turn_);
    Prepend(std::exchange(waiting_, {}), batch.advances);
    if (!table_) {
      FRAZIL_CHECK(batch.files.empty() && batch.dead_letters.files.empty());
      waiting_ = std::move(batch.advances);
      return CommitOutcome{};
    }
    const bool needs_snapshot =
        !batch.files.empty() || batch.upserts || !batch.advances.empty() ||
        (batch.removals && (batch.removals->removes_all || !batch.removals->rows.empty())) ||
        !batch.dead_letters.files.empty() || !batch.deliveries.empty() || ReplacesRows(*table_);
    if (!needs_snapshot && !table_->is_staged()) return CommitOutcome{.table = table_};

    const Table before = *table_;
    Table table = before;
    Attempts attempts{.batch = batch, .action = AddData(DataOf(batch))};
    if (!batch.deliveries.empty() || (options_.routes && options_.replace)) {
      const Result<std::string> list = courier_.Announce(table, batch.id, batch.deliveries);
      if (!list.ok()) return Fail(list.status(), before, attempts);
      attempts.deliveries = *list;
      // A damaged one shows when the commit is planned.
      attempts.fence_before = OrphanFenceOf(*before.metadata).ValueOr(iceberg::Timestamp());
    }
    const Status status = frazil::Commit(catalog_, clock_, table, [&](Draft& draft) {
      return needs_snapshot ? Plan(table, draft, attempts) : Status::OK();
    });
    SetTable(table);
    if (!status.ok()) return Fail(status, before, attempts);

    if (batch.upserts) upserter_.CleanUp(*table.storage);
    if (needs_snapshot) NoteNewest(Stored(*table.metadata).ValueOr(std::nullopt));
    CommitOutcome outcome;
    if (needs_snapshot) outcome.snapshot = attempts.action.snapshot_id();
    if (batch.dead_letters.table || attempts.deliveries) ARROW_RETURN_NOT_OK(SettleOwn(table));
    for (const Delivery& delivery : batch.deliveries) {
      outcome.delivered[delivery.table.name] = courier_.Find(delivery.table.name);
    }
    if (batch.dead_letters.table) outcome.side_tables.push_back(options_.dead_letters);
    if (const auto archive = archive_.TakeWritten()) outcome.side_tables.push_back(*archive);
    SetTable(table);
    outcome.table = std::move(table);
    return outcome;
  }

  Status CommitBetweenBatches(Table& table, const Planner& plan) {
    const std::scoped_lock lock(turn_);
    const bool is_own = table_ && !table_->is_staged() && table_->name == table.name &&
                        table_->metadata->uuid == table.metadata->uuid;
    if (is_own) table = *table_;
    const Status status = frazil::Commit(catalog_, clock_, table, plan);
    if (is_own) SetTable(table);
    return status;
  }

 private:
  std::string name() const { return ToString(options_.table); }

  void SetTable(std::optional<Table> table) {
    const std::scoped_lock lock(table_mutex_);
    table_ = std::move(table);
  }

  void NoteNewest(const std::optional<Progress>& stored) {
    if (!options_.replace) newest_ = stored.transform([](const auto& one) { return one.stamp; });
  }

  bool HasGoneBack(const std::optional<Progress>& stored) const {
    return newest_ && (!stored || stored->stamp < *newest_);
  }

  bool ReplacesRows(const Table& table) const {
    return options_.replace &&
           (table.metadata->Head(options_.branch) != nullptr || table.metadata->Head() != nullptr);
  }

  // This sink's record, if it belongs to this source.
  Result<std::optional<Progress>> Stored(const iceberg::TableMetadata& table) const {
    Result<std::optional<Progress>> stored = FindProgress(table, options_.sink, options_.branch);
    // Replacing is the way out of a record that is lost, damaged or another source's.
    if (options_.replace) return stored.ValueOr(std::nullopt);
    ARROW_RETURN_NOT_OK(WithContext(stored.status(), "reading the progress of table ", name()));
    const std::optional<Progress>& progress = *stored;
    if (!progress || progress->source == options_.source ||
        (progress->positions.empty() && progress->segments.empty())) {
      return stored;
    }
    return Error(ErrorKind::kFatal, "sink ", options_.sink, " has filled table ", name(), " from ",
                 Quoted(progress->source), ", and its source is now ", Quoted(options_.source),
                 ". Give the sink a new name to add this source from its start, or use the write "
                 "mode replace to drop the old rows");
  }

  // Brings the files that the last commit names to their tables.
  Status Settle(Table table, const std::optional<Progress>& stored) {
    if (!stored || stored->stamp == settled_) return Status::OK();
    ARROW_RETURN_NOT_OK(Deliver(table, *stored));
    return SettleDeadLetters(table, *stored);
  }

  Status Deliver(Table& table, const Progress& stored) {
    return SideTableFailure(courier_.Settle(table, stored), options_.table);
  }

  Status SettleDeadLetters(const Table& table, const Progress& stored) {
    ARROW_RETURN_NOT_OK(AppendPendingDeadLetters(catalog_, clock_, options_.dead_letters, table,
                                                 options_.sink, stored));
    settled_ = stored.stamp;
    return Status::OK();
  }

  NewData DataOf(const Batch& batch) {
    NewData data = DataFor(*table_->metadata, *written_for_.value_or(*table_).metadata,
                           batch.schema, batch.files);
    data.branch = options_.branch;
    data.replace = options_.replace;
    data.past_fence = batch.past_fence;
    if (batch.upserts) upserter_.Attach(*batch.upserts, data);
    if (batch.removals) Attach(batch.removals, options_.index_bytes, data);
    return data;
  }

  Status Plan(const Table& table, Draft& draft, Attempts& attempts) {
    const Batch& batch = attempts.batch;
    ARROW_ASSIGN_OR_RAISE(const std::optional<Progress> stored, Stored(draft.metadata()));
    ARROW_ASSIGN_OR_RAISE(const bool landed, HasLanded(attempts, draft.metadata(), stored));
    if (landed) return Status::OK();
    if (draft.follows_untraceable_attempt) {
      attempts.fenced = "the batch is not in the table, and its files may have expired with it";
      return Error(ErrorKind::kConflict, *attempts.fenced);
    }
    if (!options_.replace) {
      ARROW_ASSIGN_OR_RAISE(attempts.fenced, MovedPosition(stored, batch.advances));
      if (HasGoneBack(stored)) attempts.fenced = kWentBack;
      if (attempts.fenced) return Error(ErrorKind::kConflict, *attempts.fenced);
      ARROW_RETURN_NOT_OK(CheckOtherSinks(draft.metadata(), batch.advances));
    }
    if (attempts.deliveries) {
      const iceberg::DataFile list{.path = *attempts.deliveries};
      ARROW_RETURN_NOT_OK(CheckPastOrphanFence(draft, {&list, 1}, attempts.fence_before));
    }
    ARROW_RETURN_NOT_OK(Settle(table, stored));

    ARROW_ASSIGN_OR_RAISE(const Progress next, NextProgress(stored, draft, attempts));
    ARROW_ASSIGN_OR_RAISE(const std::string record, FormatProgress(next));
    ARROW_RETURN_NOT_OK(attempts.action.Plan(draft, {{ProgressSummaryKey(options_.sink), record},
                                                     {std::string(kBatchIdKey), batch.id}}));
    attempts.last = Attempts::Planned{.sequence = next.stamp.sequence};
    if (stored && !stored->batches.empty()) attempts.last->previous_batch = stored->batches.back();
    return draft.Add(
        iceberg::SetProperties{{{ProgressPropertyKey(options_.sink, options_.branch), record}}});
  }

  Result<std::optional<std::string>> MovedPosition(const std::optional<Progress>& stored,
                                                   const Advances& advances) {
    for (const auto& [key, advance] : advances) {
      std::optional<std::string> position;
      if (stored) {
        ARROW_ASSIGN_OR_RAISE(position, archive_.Find(*stored, key));
      }
      if (position != advance.from) return "another process has moved the position of " + key;
    }
    return std::nullopt;
  }

  // A sink that was renamed would load everything a second time.
  Status CheckOtherSinks(const iceberg::TableMetadata& table, const Advances& advances) {
    for (const std::string& sink : SinksOf(table, options_.branch)) {
      if (sink == options_.sink) continue;
      const auto theirs = FindProgress(table, sink, options_.branch).ValueOr(std::nullopt);
      if (!theirs || theirs->source != options_.source) continue;
      for (const auto& [key, advance] : advances) {
        // Every query keeps its record under the one key.
        if (advance.from || key == kQueryRecordKey) continue;
        ARROW_ASSIGN_OR_RAISE(const auto position, archive_.Find(*theirs, key));
        if (!position) continue;
        return Error(ErrorKind::kFatal, "sink ", sink, " has loaded ", key,
                     " already. Use that name for this sink to go on where it stopped, or remove "
                     "the table property ",
                     ProgressPropertyKey(sink, options_.branch), " to load it a second time");
      }
    }
    return Status::OK();
  }

  Result<Progress> NextProgress(const std::optional<Progress>& stored, const Draft& draft,
                                const Attempts& attempts) {
    const Batch& batch = attempts.batch;
    const CommitStamp stamp = NextStamp(draft, stored);
    Progress next = stored.value_or(Progress{.since = stamp});
    next.source = options_.source;
    next.branch = options_.branch;
    next.stamp = stamp;
    next.batches.push_back(batch.id);
    if (next.batches.size() > kRememberedBatches) next.batches.erase(next.batches.begin());

    next.deliveries = attempts.deliveries;
    next.dead_letters.reset();
    if (const DeadLetterFiles& letters = batch.dead_letters; letters.table) {
      next.dead_letters = {.table_uuid = letters.table->metadata->uuid, .files = letters.files};
    }
    if (options_.replace) {
      next.positions.clear();
      next.segments.clear();
    }
    ARROW_RETURN_NOT_OK(archive_.Update(next, batch.advances));
    archive_.KeepOnly(next);
    return next;
  }

  Result<CommitOutcome> Fail(const Status& status, const Table& written_to, Attempts& attempts) {
    if (KindOf(status) != ErrorKind::kCommitUnknown) {
      attempts.action.Discard(*written_to.storage);
      DeleteFilesOf(attempts.batch, *written_to.storage);
      if (attempts.deliveries) DeleteUnused(*written_to.storage, {*attempts.deliveries});
    }
    // Moved positions mean a moved branch, so no attempt of unknown outcome can still land.
    if (attempts.fenced) return CommitOutcome{.stale = attempts.fenced};
    if (KindOf(status) == ErrorKind::kConflict) return CommitOutcome{.stale = status.message()};
    return status;
  }

  // The batch is committed whatever happens here. Only rows that stay undelivered fail the run.
  Status SettleOwn(Table& table) {
    // The stamp has to be that of the attempt that landed, which need not be the last.
    const std::optional<Progress> stored = Stored(*table.metadata).ValueOr(std::nullopt);
    if (!stored) return Status::OK();
    ARROW_RETURN_NOT_OK(Deliver(table, *stored));
    if (const Status settled = SettleDeadLetters(table, *stored); !settled.ok()) {
      Log(LogLevel::kWarning, Concat(settled.message(),
                                     ". The dead letters are kept, and the next "
                                     "commit or run adds them to that table"));
    }
    return Status::OK();
  }

  Catalog& catalog_;
  Clock& clock_;
  const CommitterOptions options_;

  std::mutex turn_;  // For all below.
  PositionArchive archive_;
  const std::shared_ptr<IndexMemory> index_memory_;
  Upserter upserter_;
  Courier courier_;
  std::optional<Table> written_for_;    // As last loaded or staged.
  Advances waiting_;                    // Of batches that came while there was no table.
  std::optional<CommitStamp> newest_;   // Of the sink's record, when it was last loaded or written.
  std::optional<CommitStamp> settled_;  // The last commit whose files are all in their tables.

  mutable std::mutex table_mutex_;  // Changing `table_` takes both locks, and reading it either.
  std::optional<Table> table_;
};

Committer::Committer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Committer::~Committer() = default;

Result<std::unique_ptr<Committer>> Committer::Open(Catalog& catalog, Clock& clock,
                                                   CommitterOptions options) {
  auto impl = std::make_unique<Impl>(catalog, clock, std::move(options));
  ARROW_RETURN_NOT_OK(impl->Reload());
  return std::unique_ptr<Committer>(new Committer(std::move(impl)));
}

std::optional<Table> Committer::table() const { return impl_->table(); }
Result<Positions> Committer::LoadPositions() { return impl_->LoadPositions(); }
Status Committer::Reload() { return impl_->Reload(); }

Status Committer::CheckForRollback() { return impl_->CheckForRollback(); }

Result<std::optional<Table>> Committer::Stage(const iceberg::TableDefinition& definition) {
  return impl_->Stage(definition);
}

Result<CommitOutcome> Committer::Commit(Batch batch) { return impl_->Commit(std::move(batch)); }

Status Committer::CommitBetweenBatches(Table& table, const Planner& plan) {
  return impl_->CommitBetweenBatches(table, plan);
}

}  // namespace frazil

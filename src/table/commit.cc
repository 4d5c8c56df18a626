#include "table/commit.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "base/log.h"
#include "base/retry.h"
#include "iceberg/metadata_properties.h"

namespace frazil {
namespace {

// Java gives up after 4 retries, which a few busy writers soon use up.
constexpr RetryPolicy kCommitRetries{.retries = 100,
                                     .min_wait = std::chrono::milliseconds(20),
                                     .max_wait = std::chrono::seconds(2),
                                     .total = std::chrono::minutes(30)};

iceberg::TableChange ChangeOf(const Table& base, const Draft& draft) {
  if (!base.is_staged()) return iceberg::ChangeTo(*base.metadata, draft.updates());
  iceberg::TableChange change = iceberg::Creation(*base.metadata);
  change.updates.insert(change.updates.end(), draft.updates().begin(), draft.updates().end());
  return change;
}

// The catalog numbers a new spec, and no requirement guards that. So it has to be in the table
// before a manifest names it.
const iceberg::Update* SpecThatFilesName(const Table& base, const Draft& draft) {
  const iceberg::Update* spec = nullptr;
  for (const iceberg::Update& update : draft.updates()) {
    if (std::holds_alternative<iceberg::AddSpec>(update) && !base.is_staged()) spec = &update;
    if (std::holds_alternative<iceberg::AddSnapshot>(update)) return spec;
  }
  return nullptr;
}

Result<RetryPolicy> RetriesOf(const Properties& properties) {
  return RetryPolicyFrom(properties, "commit.retry.", kCommitRetries);
}

// A wrong value, once stored, would stop every later commit.
Status CheckProperties(const Properties& properties) {
  return RetriesOf(properties).status() & iceberg::CheckMetadataProperties(properties);
}

class CommitLoop {
 public:
  CommitLoop(Catalog& catalog, Clock& clock, Table& table, const Planner& plan)
      : catalog_(catalog), clock_(clock), table_(table), plan_(plan) {}

  Status Run() {
    ARROW_ASSIGN_OR_RAISE(const RetryPolicy policy, RetriesOf(table_.metadata->properties));
    Backoff backoff(policy, clock_);
    Step step = Attempt();
    if (IsFromStaleTable(step)) step.try_again = true;
    int attempts = 1;
    for (; step.try_again && backoff.Wait(); ++attempts) {
      step = Reload();
      if (step.status.ok() && !HasLanded()) step = Attempt();
    }
    // Even with no retry left, one look may settle the outcome. A conflict needs that look too: a
    // request that was sent twice on its way conflicts with itself.
    if (step.try_again && Reload().status.ok() && HasLanded()) step = {};
    if (is_conflict_unseen_) is_in_doubt_ = true;
    if (!is_in_doubt_ && !step.try_again) DeleteFailedAttempts();
    if (step.status.ok()) return Status::OK();

    if (is_in_doubt_) {
      return Error(ErrorKind::kCommitUnknown, "cannot tell whether the commit to table ",
                   ToString(table_.name), " has landed: ", step.status.message());
    }
    if (!step.try_again) return WithContext(step.status, "table ", ToString(table_.name));
    return Error(ErrorKind::kRetryable, "gave up the commit to table ", ToString(table_.name),
                 " after ", attempts, " attempts (table property commit.retry.",
                 attempts > policy.retries ? "num-retries" : "total-timeout-ms",
                 "): ", step.status.message());
  }

 private:
  struct Step {
    Status status;
    bool try_again = false;
  };

  // An attempt that the catalog did not confirm.
  struct Unconfirmed {
    std::optional<iceberg::SnapshotId> snapshot;
    std::string manifest_list;
    std::vector<std::string> files;
    iceberg::SequenceNumber sequence{};  // Zero without a snapshot, and in format version 1.
    bool is_in_doubt = false;
  };

  static Step Failed(Status status) {
    const bool is_retryable = KindOf(status) == ErrorKind::kRetryable;
    return {std::move(status), is_retryable};
  }

  Step Attempt() {
    const Table base = table_;
    const auto now = std::chrono::floor<std::chrono::milliseconds>(clock_.Now());
    Draft draft(*base.metadata, *base.storage, now);
    draft.follows_untraceable_attempt = HasUntraceableAttempt();
    Status planned = plan_(draft);
    if (planned.ok()) planned = CheckProperties(draft.metadata().properties);
    if (!planned.ok()) {
      DeleteUnused(*base.storage, draft.attempt_files());
      return Failed(std::move(planned));
    }
    if (draft.updates().empty() && !base.is_staged()) return {};
    if (const iceberg::Update* spec = SpecThatFilesName(base, draft); spec && !has_added_spec_) {
      DeleteUnused(*base.storage, draft.attempt_files());
      const Step added = AddSpecAlone(*spec);
      return added.status.ok() ? Attempt() : added;
    }

    auto committed = catalog_.Commit(base, ChangeOf(base, draft));
    if (committed.ok()) {
      table_ = *std::move(committed);
      return {};
    }
    const ErrorKind kind = KindOf(committed.status());
    Remember(draft, kind == ErrorKind::kCommitUnknown);
    if (kind == ErrorKind::kCommitUnknown) is_in_doubt_ = true;
    is_conflict_unseen_ = kind == ErrorKind::kConflict;
    if (kind != ErrorKind::kCommitUnknown && kind != ErrorKind::kConflict) {
      return Failed(committed.status());
    }
    return {committed.status(), true};
  }

  Step AddSpecAlone(const iceberg::Update& spec) {
    const Status status =
        catalog_.Commit(table_, iceberg::ChangeTo(*table_.metadata, {spec})).Value(&table_);
    has_added_spec_ = status.ok();
    const ErrorKind kind = KindOf(status);
    if (kind == ErrorKind::kConflict || kind == ErrorKind::kCommitUnknown) return {status, true};
    return status.ok() ? Step{} : Failed(status);
  }

  // The table in hand may be so old that its files are gone: expired, or purged with the table.
  bool IsFromStaleTable(const Step& step) {
    const ErrorKind kind = KindOf(step.status);
    const bool plan_failed = !step.status.ok() && !step.try_again && unconfirmed_.empty();
    if (!plan_failed || table_.is_staged() || kind == ErrorKind::kConflict) return false;
    const auto loaded = catalog_.Load(table_.name);
    if (!loaded.ok()) return false;
    const std::optional<Table>& now = *loaded;
    return !now || now->metadata_location != table_.metadata_location ||
           now->metadata->uuid != table_.metadata->uuid;
  }

  // Somebody has committed under its number, and that snapshot is gone. It is enough to look at the
  // newest attempt in doubt: when that was planned, the earlier ones had its number or had lost.
  bool HasUntraceableAttempt() const {
    const auto newest = std::ranges::find_last_if(unconfirmed_, &Unconfirmed::is_in_doubt);
    if (newest.empty()) return false;
    const iceberg::SequenceNumber sequence = newest.front().sequence;
    const iceberg::TableMetadata& table = *table_.metadata;
    const bool is_overtaken =
        sequence != iceberg::SequenceNumber{} && sequence <= table.last_sequence;
    return is_overtaken &&
           !std::ranges::contains(table.snapshots, sequence, &iceberg::Snapshot::sequence);
  }

  void Remember(const Draft& draft, bool is_in_doubt) {
    Unconfirmed& attempt = unconfirmed_.emplace_back(
        Unconfirmed{.files = draft.attempt_files(), .is_in_doubt = is_in_doubt});
    for (const iceberg::Update& update : draft.updates()) {
      if (const auto* added = std::get_if<iceberg::AddSnapshot>(&update)) {
        attempt.snapshot = added->snapshot.id;
        attempt.sequence = added->snapshot.sequence;
        attempt.manifest_list = added->snapshot.manifest_list;
      }
    }
  }

  Step Reload() {
    auto loaded = catalog_.Load(table_.name);
    if (!loaded.ok()) return Failed(loaded.status());
    is_conflict_unseen_ = false;
    std::optional<Table>& found = *loaded;
    if (!found) {
      if (table_.is_staged()) return {};
      return {Error(ErrorKind::kFatal, "it was dropped or renamed before the commit")};
    }
    const iceberg::TableMetadata& old = *table_.metadata;
    const iceberg::TableMetadata& next = *found->metadata;
    if (!table_.is_staged() && !old.uuid.empty() && !EqualsIgnoringCase(old.uuid, next.uuid)) {
      return {Error(ErrorKind::kFatal, "it was dropped and created again before the commit: its ",
                    "UUID was ", old.uuid, " and is now ", next.uuid)};
    }
    // The files in hand would lie outside a table that someone else created in another place.
    const bool is_elsewhere =
        table_.is_staged() && old.uuid != next.uuid && old.location != next.location;
    table_ = *std::move(found);
    if (!is_elsewhere) return {};
    is_in_doubt_ = false;  // With the name taken, no creation of ours can land.
    return {Error(ErrorKind::kConflict, "another writer has created it first")};
  }

  bool HasLanded(const Unconfirmed& attempt) const {
    const auto* found =
        attempt.snapshot ? table_.metadata->FindSnapshot(*attempt.snapshot) : nullptr;
    return found != nullptr && found->manifest_list == attempt.manifest_list;
  }

  bool HasLanded() const {
    return std::ranges::any_of(unconfirmed_, [&](const auto& one) { return HasLanded(one); });
  }

  void DeleteFailedAttempts() {
    for (const Unconfirmed& attempt : unconfirmed_) {
      if (!HasLanded(attempt)) DeleteUnused(*table_.storage, attempt.files);
    }
  }

  Catalog& catalog_;
  Clock& clock_;
  Table& table_;
  const Planner& plan_;
  std::vector<Unconfirmed> unconfirmed_;
  bool has_added_spec_ = false;
  bool is_in_doubt_ = false;  // Some attempt's outcome was unknown.
  // The table has not been loaded since the last conflict, so the rival may be that very attempt.
  bool is_conflict_unseen_ = false;
};

}  // namespace

Draft::Draft(const iceberg::TableMetadata& base, Storage& storage, iceberg::Timestamp now)
    : base_(base), storage_(storage), now_(std::max(now, base.last_updated)) {}

const iceberg::TableMetadata& Draft::metadata() const {
  return updater_ ? updater_->metadata() : base_;
}

Table Draft::table() const {
  return {.metadata = std::make_shared<iceberg::TableMetadata>(metadata()),
          .storage = std::shared_ptr<Storage>(std::shared_ptr<void>(), &storage_)};
}

Status Draft::Add(iceberg::Update update) {
  if (follows_untraceable_attempt && std::holds_alternative<iceberg::AddSnapshot>(update)) {
    return Error(ErrorKind::kConflict, "its snapshot would have expired by now");
  }
  if (!updater_) updater_.emplace(base_, now_);
  ARROW_RETURN_NOT_OK(updater_->Apply(update));
  updates_.push_back(std::move(update));
  return Status::OK();
}

void Draft::AddAttemptFile(std::string location) { attempt_files_.push_back(std::move(location)); }

Status Commit(Catalog& catalog, Clock& clock, Table& table, const Planner& plan) {
  return CommitLoop(catalog, clock, table, plan).Run();
}

void DeleteUnused(Storage& storage, const std::vector<std::string>& locations) {
  for (const std::string& location : locations) {
    if (const Status deleted = storage.Delete(location); !deleted.ok()) {
      Log(LogLevel::kWarning, "an unused file is left behind: " + deleted.message());
    }
  }
}

void DeleteFiles(Storage& storage, std::span<const iceberg::DataFile> files) {
  for (const iceberg::DataFile& file : files) DeleteUnused(storage, {file.path});
}

}  // namespace frazil

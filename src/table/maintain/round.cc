#include "table/maintain/round.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/units.h"
#include "base/versioned_json.h"
#include "table/maintain/agenda.h"
#include "table/maintain/expire.h"
#include "table/maintain/orphans.h"
#include "table/maintain/policy.h"
#include "table/maintain/removal.h"
#include "table/maintain/trash.h"

namespace frazil {
namespace {

// So that a commit's work is not too much to lose, nor to hold.
constexpr int64_t kMaxBytesOfACommit = int64_t{2} << 30;
constexpr size_t kMaxGroupsOfACommit = 1000;

// A damaged lease or agenda is written anew, but a newer release's has to stay.
Status CheckNoNewerRecord(const Properties& properties) {
  for (const auto& [key, value] : properties) {
    if (!key.starts_with("frazil.upkeep.") || !IsNewerRecord(value)) continue;
    return Error(ErrorKind::kFatal, "property ", key, " is a newer release's. Use a newer release");
  }
  return Status::OK();
}

class Round {
 public:
  Round(Workplace& outer, const Lease& lease, const RoundOptions& options)
      : outer_(outer), place_(outer), lease_(lease), options_(options) {
    place_.committer = std::bind_front(&Round::CommitAsHolder, this);
    place_.checkpoint = std::bind_front(&Round::Checkpoint, this);
  }

  RoundReport Run() {
    const Properties& properties = place_.table.metadata->properties;
    report_.failure =
        UpkeepPolicy::From(properties).Value(&policy_) & CheckNoNewerRecord(properties);
    if (place_.table.is_kept_by_catalog) {
      report_.skipped = "its catalog does the upkeep";
    } else if (const Status only = options_.is_asked ? CheckIsOnlyName(place_) : Status::OK();
               !only.ok()) {
      report_.skipped = only.message();
    } else if (report_.failure.ok()) {
      RunJobs();
    }
    outer_.table = place_.table;
    return std::move(report_);
  }

 private:
  // Deletes first, since they show how much of each file is left; expiry last, of all they leave.
  void RunJobs() {
    if (options_.compacts && policy_.compacts) {
      Try(&Round::CompactFiles);
      Try(&Round::MergeManifests);
    }
    if (!policy_.has_gc) {
      report_.skipped = "nothing is deleted, since gc.enabled is false";
    } else if (policy_.deletes_unasked || options_.is_asked) {
      Try(&Round::Expire);
      Try(&Round::ClearOrphans);
      Try(&Round::ClearTrash);
    }
  }

  void Try(Status (Round::*job)()) {
    if (is_refused_ || !outer_.Checkpoint().ok()) return;
    const Status status = (this->*job)();
    if (status.ok() || is_refused_) return;
    if (KindOf(status) == ErrorKind::kConflict) {
      report_.has_work_left = true;
      report_.skipped = status.message();
    } else {
      report_.failure &= status;
    }
  }

  // Each job calls it once it knows that it has work.
  Status Begin() {
    if (options_.is_dry_run) return Status::OK();
    outer_.table = place_.table;
    ARROW_ASSIGN_OR_RAISE(is_holder_, lease_.Take(outer_));
    place_.table = outer_.table;
    report_.has_taken_lease = report_.has_taken_lease || is_holder_;
    if (is_holder_) return Status::OK();
    is_refused_ = true;
    report_.skipped = "another process is doing the upkeep";
    return MakeError(ErrorKind::kConflict, report_.skipped);
  }

  // The table that the round began with may be old, and its owner may have said no since.
  Status BeginDeleting() {
    ARROW_RETURN_NOT_OK(place_.Reload());
    ARROW_ASSIGN_OR_RAISE(policy_, UpkeepPolicy::From(place_.table.metadata->properties));
    if (policy_.has_gc && (policy_.deletes_unasked || options_.is_asked)) return Begin();
    is_refused_ = true;
    return Error(ErrorKind::kConflict, "deleting has been turned off");
  }

  Status Checkpoint() {
    ARROW_RETURN_NOT_OK(outer_.Checkpoint());
    return is_holder_ ? Begin() : Status::OK();
  }

  Status CommitAsHolder(Table& table, const Planner& plan) {
    outer_.table = table;
    const Status status = outer_.Commit([&](Draft& draft) -> Status {
      ARROW_RETURN_NOT_OK(plan(draft));
      return draft.updates().empty() || !is_holder_ ? Status::OK() : lease_.Renew(outer_, draft);
    });
    table = outer_.table;
    return status;
  }

  Status CompactFiles() {
    Table read = place_.table;
    ARROW_ASSIGN_OR_RAISE(Inventory inventory, Inventory::Take(read, place_.branch));
    if (FindDueDeletes(inventory).is_due) {
      ARROW_RETURN_NOT_OK(GatherDeletes());
      read = place_.table;
      ARROW_ASSIGN_OR_RAISE(inventory, Inventory::Take(read, place_.branch));
    }
    std::vector<FileGroup> groups = GroupsIn(read, std::move(inventory));
    if (groups.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(Begin());
    // Taking the lease may have shown that its last holder has done the work.
    if (place_.table.metadata->refs != read.metadata->refs) {
      read = place_.table;
      ARROW_ASSIGN_OR_RAISE(inventory, Inventory::Take(read, place_.branch));
      groups = GroupsIn(read, std::move(inventory));
    }
    return RewriteWithinLimit(read, groups);
  }

  std::vector<FileGroup> GroupsIn(const Table& read, Inventory inventory) const {
    return DueGroups(*read.metadata, std::move(inventory.tasks), policy_, place_.now());
  }

  Status GatherDeletes() {
    ARROW_RETURN_NOT_OK(Begin());
    ARROW_ASSIGN_OR_RAISE(const Inventory inventory, Inventory::Take(place_.table, place_.branch));
    const DueDeletes due = FindDueDeletes(inventory);
    if (options_.is_dry_run) report_.deletes.rewritten_files = std::ssize(inventory.deletes);
    if (options_.is_dry_run || !due.is_due) return Status::OK();
    return RewriteDeletes(place_, due.tasks).Value(&report_.deletes);
  }

  Status RewriteWithinLimit(const Table& read, std::span<const FileGroup> groups) {
    int64_t room = options_.max_bytes;
    while (!groups.empty() && (report_.data.rewritten_files == 0 || BytesOf(groups[0]) <= room)) {
      RewriteCounts inputs;
      size_t count = 0;
      for (; count < std::min(groups.size(), kMaxGroupsOfACommit); ++count) {
        const int64_t bytes = BytesOf(groups[count]);
        if (count > 0 && inputs.rewritten_bytes + bytes > std::min(room, kMaxBytesOfACommit)) break;
        inputs += {.rewritten_files = std::ssize(groups[count]), .rewritten_bytes = bytes};
      }
      RewriteCounts done = inputs;
      if (!options_.is_dry_run) {
        ARROW_ASSIGN_OR_RAISE(done, RewriteGroups(place_, read, groups.first(count)));
      }
      report_.data += done;
      room -= inputs.rewritten_bytes;
      groups = groups.subspan(count);
    }
    report_.has_work_left = !groups.empty();
    return Status::OK();
  }

  Status MergeManifests() {
    const ManifestOptions options{.only_if_due = true};
    ARROW_ASSIGN_OR_RAISE(const auto due, ManifestsToMerge(place_.table, place_.branch, options));
    if (options_.is_dry_run) report_.manifests.rewritten = std::ssize(due);
    if (due.empty() || options_.is_dry_run) return Status::OK();
    ARROW_RETURN_NOT_OK(Begin());
    return RewriteManifests(place_, options).Value(&report_.manifests);
  }

  Status Expire() {
    const Retention retention{.only_if_due = true};
    ARROW_ASSIGN_OR_RAISE(const Expired due,
                          ChooseExpired(*place_.table.metadata, retention, place_.now()));
    if (due.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(BeginDeleting());
    constexpr std::chrono::milliseconds kMaxWait = std::chrono::years(100);
    const iceberg::Timestamp until = place_.now() + std::min(policy_.keep_replaced, kMaxWait);
    const Planner note_trash = [&](Draft& draft) {
      return Agenda::Change(draft, [&](Agenda& agenda) {
        agenda.trash_due = std::min(until, agenda.trash_due.value_or(until));
      });
    };
    ARROW_ASSIGN_OR_RAISE(const Expiry expiry,
                          DropSnapshots(place_, retention, options_.is_dry_run, note_trash));
    report_.expired_snapshots = std::ssize(expiry.snapshots);
    return options_.is_dry_run ? Status::OK() : PutInTrash(place_, expiry, until);
  }

  Status ClearOrphans() {
    const auto since = place_.now() - Agenda::Of(*place_.table.metadata).orphans_removed;
    if (!options_.is_asked && since < policy_.orphan_age / 3) return Status::OK();
    has_listed_ = true;
    // One who asks may do so often, and a commit each time would hinder the table's writers.
    if (!options_.is_asked) {
      ARROW_RETURN_NOT_OK(BeginDeleting());
      // Noted first, so that a failure is not met again in every round.
      ARROW_RETURN_NOT_OK(Note([&](Agenda& agenda) { agenda.orphans_removed = place_.now(); }));
    }
    const auto orphans =
        RemoveOrphans(place_, {.spares_other_names = true, .is_dry_run = options_.is_dry_run});
    if (orphans.ok()) report_.orphans = std::ssize(*orphans);
    if (orphans.ok() || KindOf(orphans.status()) != ErrorKind::kUsage || !options_.is_asked) {
      return orphans.status();
    }
    report_.skipped = "orphans stay: " + orphans.status().message();
    return Status::OK();
  }

  // Also along with the orphans, in case a rival's commit has overwritten the agenda.
  Status ClearTrash() {
    const std::optional<iceberg::Timestamp> due = Agenda::Of(*place_.table.metadata).trash_due;
    const bool is_due = due && *due <= place_.now();
    if (!has_listed_ && !is_due) return Status::OK();
    if (is_due) ARROW_RETURN_NOT_OK(BeginDeleting());
    ARROW_ASSIGN_OR_RAISE(const Emptied emptied, EmptyTrash(place_, options_.is_dry_run));
    report_.deleted_files = emptied.files;
    if (emptied.next == due) return Status::OK();
    ARROW_RETURN_NOT_OK(Begin());
    return Note([&](Agenda& agenda) { agenda.trash_due = emptied.next; });
  }

  Status Note(const std::function<void(Agenda&)>& change) {
    if (options_.is_dry_run) return Status::OK();
    return place_.Commit([&](Draft& draft) { return Agenda::Change(draft, change); });
  }

  Workplace& outer_;
  Workplace place_;  // The jobs', whose commits and checkpoints keep the lease alive.
  const Lease& lease_;
  const RoundOptions& options_;
  UpkeepPolicy policy_;
  RoundReport report_;
  bool is_holder_ = false;
  bool is_refused_ = false;
  bool has_listed_ = false;
};

}  // namespace

RoundReport RunRound(Workplace& place, const Lease& lease, const RoundOptions& options) {
  return Round(place, lease, options).Run();
}

std::string Describe(const RoundReport& report) {
  std::string text;
  const auto add = [&](std::string_view verb, int64_t count, std::string_view noun,
                       int64_t into = 0) {
    if (count == 0) return;
    text += Concat(text.empty() ? "" : ", ", verb, " ", FormatCount(count, noun));
    if (into > 0) text += " into " + FormatCount(into);
  };
  add("gathered", report.deletes.rewritten_files, "delete file", report.deletes.added_files);
  add("compacted", report.data.rewritten_files, "data file", report.data.added_files);
  add("merged", report.manifests.rewritten, "manifest", report.manifests.added);
  add("expired", report.expired_snapshots, "snapshot");
  add("deleted", report.deleted_files, "replaced file");
  add("deleted", report.orphans, "orphan file");
  return text;
}

}  // namespace frazil

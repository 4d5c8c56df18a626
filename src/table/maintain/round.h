// One round of upkeep: all that is due on a table, in a safe order. docs/upkeep.md has the rules.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "base/error.h"
#include "table/maintain/lease.h"
#include "table/maintain/rewrite.h"
#include "table/maintain/rewrite_deletes.h"
#include "table/maintain/rewrite_manifests.h"
#include "table/maintain/workplace.h"

namespace frazil {

struct RoundOptions {
  // A person has asked for it. It then deletes in a table that Frazil did not create too, and looks
  // for orphans however lately that was done.
  bool is_asked = false;
  bool compacts = true;  // If not, it makes no snapshot, and reads no manifest unless it expires.
  // It compacts more than one group of files only within these.
  int64_t max_bytes = std::numeric_limits<int64_t>::max();
  // Says what is due and changes nothing. Of the compactions, only the inputs are counted.
  bool is_dry_run = false;
};

struct RoundReport {
  DeleteRewriteCounts deletes;
  RewriteCounts data;
  ManifestCounts manifests;
  int64_t expired_snapshots = 0;
  int64_t deleted_files = 0;  // From the trash.
  int64_t orphans = 0;
  bool has_taken_lease = false;
  bool has_work_left = false;  // Past `max_bytes`, or after another writer got in the way.
  std::string skipped;         // Why some or all of it was left out.
  Status failure;              // The first. The jobs after it have still been tried.
};

// It takes the lease before its first job, and leaves it to the caller to release.
RoundReport RunRound(Workplace& place, const Lease& lease, const RoundOptions& options);

// "compacted 8 files into 1, expired 30 snapshots". Empty if it did nothing.
std::string Describe(const RoundReport& report);

}  // namespace frazil

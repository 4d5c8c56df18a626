// The one commit loop. An action only plans; this loop loads, commits, waits and tries again.
//
//   AddData action({.schema = schema, .spec = spec, .files = files});
//   Commit(catalog, clock, table, [&](Draft& draft) -> Status {
//     if (AlreadyHasTheBatch(draft.metadata())) return Status::OK();
//     ARROW_RETURN_NOT_OK(action.Plan(draft, {{"progress", record}}));
//     return draft.Add(iceberg::SetProperties{{{"progress", record}}});
//   });
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/change.h"
#include "iceberg/data_file.h"
#include "iceberg/metadata.h"
#include "storage/storage.h"

namespace frazil {

// One attempt's change in the making.
class Draft {
 public:
  // `base` and `storage` outlive the draft.
  Draft(const iceberg::TableMetadata& base, Storage& storage, iceberg::Timestamp now);

  // The table as the updates so far would leave it. Add invalidates all that points into it.
  const iceberg::TableMetadata& metadata() const;
  Storage& storage() const { return storage_; }
  // A copy of it, for scans and writers. It is nameless, and lasts no longer than the draft.
  Table table() const;
  iceberg::Timestamp now() const { return now_; }

  // The requirements that go with an update are added for it.
  Status Add(iceberg::Update update);
  const std::vector<iceberg::Update>& updates() const { return updates_; }

  // Names a file that serves this attempt alone. It is deleted if the attempt surely failed.
  void AddAttemptFile(std::string location);
  const std::vector<std::string>& attempt_files() const { return attempt_files_; }

  // An earlier attempt may have landed, and its snapshot have expired since. Its files may then be
  // deleted, and its snapshot's id be known to readers, so Add() refuses a snapshot with kConflict.
  // No earlier attempt can land any more.
  bool follows_untraceable_attempt = false;

 private:
  const iceberg::TableMetadata& base_;
  Storage& storage_;
  iceberg::Timestamp now_;
  std::optional<iceberg::Updater> updater_;
  std::vector<iceberg::Update> updates_;
  std::vector<std::string> attempt_files_;
};

// Called once for each attempt. It checks what the table holds and adds updates; if it adds none
// there is nothing to commit. Any error but a kRetryable ends the loop and is returned, unless the
// first attempt failed on a table that has changed since it was loaded.
using Planner = std::function<Status(Draft& draft)>;

// Commits what `plan` asks for, with retries by the table's `commit.retry.*`. The first attempt
// builds on `table` as it is, and `table` is left at the newest state seen, on failure too.
//
// A staged `table` is created by the same commit, with or without updates. If another writer has
// created it meanwhile, the plan is made on theirs. A table that was dropped or replaced is
// refused.
//
// After kCommitUnknown the change may yet land, so keep its files. After any other error it has not
// landed and will not. kConflict means that the files in hand do not suit the table any more:
// write them again for `table` as it now is.
Status Commit(Catalog& catalog, Clock& clock, Table& table, const Planner& plan);

// Deletes files that no snapshot names. One that stays does no harm, so a failure is only logged.
void DeleteUnused(Storage& storage, const std::vector<std::string>& locations);
void DeleteFiles(Storage& storage, std::span<const iceberg::DataFile> files);

}  // namespace frazil

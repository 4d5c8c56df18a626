// Commits one sink's batches to one table, each exactly once. docs/exactly-once.md has the rules.
//
//   Open(), then Source::Seek(LoadPositions())
//   for each batch: Stage() if there is no table(); write files; Commit(); Source::Acknowledge()
//   when a batch is stale: drop all later ones, Reload(), Source::Seek(LoadPositions()), go on
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/data_file.h"
#include "iceberg/metadata.h"
#include "iceberg/schema.h"
#include "pipeline/courier.h"
#include "pipeline/dead_letters.h"
#include "sources/source.h"
#include "table/commit.h"

namespace frazil {

struct CommitterOptions {
  TableName table;
  TableName dead_letters;
  bool routes = false;  // `table` is the companion of the tables that the batches deliver to.
  std::string branch = "main";
  std::string sink;    // Progress is kept under this name. Processes that share work share it.
  std::string source;  // Source::identity().
  // Each commit takes the place of all the branch's rows and of the sink's positions.
  bool replace = false;
  bool read_only = false;   // For a dry run: Open() writes nothing.
  int64_t index_bytes = 0;  // The memory for key indexes.
};

struct Batch {
  std::string id;  // Unique, such as a RandomUuid(). A batch that is written again gets a new one.
  // What `files` were written with: the table's schema as the writer knew it, perhaps with promoted
  // types and with new fields that are numbered on from the table's last column id. It may be left
  // empty if there are no files.
  iceberg::Schema schema;
  std::vector<iceberg::DataFile> files;
  std::optional<Upserts> upserts;
  iceberg::Timestamp past_fence{};           // As in NewData.
  std::shared_ptr<const Removals> removals;  // Never with upserts.
  Advances advances;
  DeadLetterFiles dead_letters;
  std::vector<Delivery> deliveries;  // Of a sink that routes, whose own table takes no rows.
  // Other processes wrote the files, and may commit them too. They are never deleted.
  bool is_borrowed = false;
};

struct CommitOutcome {
  // Why the batch was not committed and has to be read again. If set, the rest is empty.
  std::optional<std::string> stale;

  std::optional<Table> table;                   // Nothing only if there still is no table.
  std::optional<iceberg::SnapshotId> snapshot;  // Nothing if the batch needed none.
  // Each table that the batch had a delivery for; nothing for one that has been dropped.
  std::map<TableName, std::optional<Table>> delivered;
  std::vector<TableName> side_tables;  // Those that it has added to as well.
};

// Any thread may call it. table() answers at once; the other calls take turns.
class Committer {
 public:
  // Loads the table, and appends any dead letters that an earlier run left pending. `catalog` and
  // `clock` outlive the committer.
  static Result<std::unique_ptr<Committer>> Open(Catalog& catalog, Clock& clock,
                                                 CommitterOptions options);
  ~Committer();

  // The table as last loaded, staged or committed. Nothing if it does not exist.
  std::optional<Table> table() const;

  // The positions that table() holds for this sink; none when replacing.
  Result<Positions> LoadPositions();

  // Loads the table afresh, and forgets a staged one.
  Status Reload();

  // For a sink with nothing to commit, which would not notice otherwise. A kConflict if its last
  // commit is no longer on the branch.
  Status CheckForRollback();

  // Prepares the missing table, which the next Commit() creates. Write files by the metadata that
  // is returned. It may be called again before that commit, with another definition. Gives nothing
  // if another process has created the table meanwhile: the batch in hand is then stale.
  Result<std::optional<Table>> Stage(const iceberg::TableDefinition& definition);

  // Takes over the batch's files, and deletes them once it is certain that they are not committed.
  // A batch with no rows, advances or dead letters makes no snapshot, unless it replaces rows.
  // While there is no table, not even a staged one, a batch may have only advances, and they wait
  // in memory for the first commit.
  // It retries by itself, so an error ends the run.
  Result<CommitOutcome> Commit(Batch batch);

  // Commits to any of the sink's tables in a turn of its own, so that it races with no batch.
  Status CommitBetweenBatches(Table& table, const Planner& plan);

 private:
  class Impl;
  explicit Committer(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace frazil

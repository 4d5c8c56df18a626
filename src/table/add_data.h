// The action that adds files to a table, and takes others out.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/properties.h"
#include "iceberg/data_file.h"
#include "iceberg/metadata.h"
#include "table/commit.h"

namespace frazil {

// What one attempt does to the branch's files.
struct FileChanges {
  std::vector<iceberg::DataFile> added;    // Data and deletes, of any of the table's specs.
  std::vector<iceberg::DataFile> removed;  // Each is live in the branch.
  bool removes_all = false;
  std::set<std::string> merged_manifests;  // The paths of some that are written anew in any case.
  // For files that only hold the rows of others anew: the sequence number at which those were read.
  // The snapshot is then a "replace".
  std::optional<iceberg::SequenceNumber> rewritten_at;
};

// Adds files that were written for this attempt alone.
void AddForAttempt(const std::vector<iceberg::DataFile>& files, Draft& draft, FileChanges& changes);

struct NewData {
  // What the files were written with. The schema may be ahead of the table's, by MergeByName: the
  // commit then evolves the table. The spec and the order are among the table's.
  iceberg::Schema schema;
  iceberg::PartitionSpec spec;
  iceberg::SortOrder sort_order;
  std::vector<iceberg::DataFile> files;  // With none, there is still a snapshot.

  // A branch that does not exist starts from the head of main.
  std::string branch{iceberg::kMainBranch};
  bool replace = false;  // Drop all the data and delete files that the branch has.
  // An orphan fence that the files are known to be past, which saves asking the store.
  iceberg::Timestamp past_fence{};

  // For changes that depend on the rows that are there. In each attempt it turns the above into
  // what is committed.
  std::function<Status(Draft& draft, FileChanges& changes)> resolve;
};

// `files`, which were written with `schema`, as an append to the main branch. Their spec and order
// are looked up in `written_for`, and else in `table`.
NewData DataFor(const iceberg::TableMetadata& table, const iceberg::TableMetadata& written_for,
                const iceberg::Schema& schema, std::vector<iceberg::DataFile> files);

// Makes `schema` the current one, under a new id, unless it is that already.
Status SetSchema(Draft& draft, iceberg::Schema schema);

// Adds the columns that `data` needs, and nothing else. A kConflict if the table has changed so
// that the files would be misread.
Status PrepareTableFor(const NewData& data, Draft& draft);

// Lives through all the attempts of one Commit, and writes a manifest again only if it differs.
class AddData {
 public:
  explicit AddData(NewData data);
  ~AddData();

  // Adds one snapshot, with `summary` among its summary's entries. A kConflict if the table has
  // changed so that the files would be misread, or if they may have been deleted as orphans.
  Status Plan(Draft& draft, const Properties& summary = {});

  // The same in every attempt. Once the table has this snapshot, it has the files.
  iceberg::SnapshotId snapshot_id() const;

  // Deletes the manifests that Plan wrote, for a commit that surely has not landed. The data
  // files are the caller's.
  void Discard(Storage& storage);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace frazil

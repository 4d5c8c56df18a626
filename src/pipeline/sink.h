// Runs one sink: source, decoders, table writer, committer.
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
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"
#include "catalog/catalog.h"
#include "formats/decoder.h"
#include "formats/format_options.h"
#include "iceberg/definitions.h"
#include "iceberg/schema.h"
#include "pipeline/tally.h"
#include "sources/source.h"
#include "table/upsert/upserts.h"

namespace frazil {

struct UpkeepRun;

enum class BadRecordPolicy : uint8_t { kDeadLetter, kFail };

struct UpsertOptions {
  std::vector<std::string> key;  // Empty: the table's identifier fields, or else the source's key.
  std::vector<std::string> fallback_key;  // If there is none of those either.
  bool is_enforced = false;               // The source has to show that the key is unique.
  bool takes_changes = false;             // The source gives changes, as in formats/changes.h.
  std::optional<DeleteMode> deletes;  // By default, the cheapest that the catalog's engines read.
  bool has_soft_deletes = false;
  std::optional<std::string> version_column;
};

// What a format asks of the table that it fills.
struct TableConventions {
  // For a new table, where the sink's options do not say otherwise.
  std::vector<iceberg::Term> partition_by;
  Properties properties;
  // Of the many columns whose names begin so, files get only those that records have needed.
  std::vector<std::string> sparse_prefixes;
  std::string load_time_column;  // A timestamp that is the same in all the rows of a commit.
};

// Leaves out a row if one with the same strings in `columns` was loaded within `window`.
struct Deduplication {
  std::vector<std::string> columns;
  Duration window{};
};

inline constexpr int kMaxColumns = 100'000;

struct SinkOptions {
  TableName table;  // With {column} in any part, each row goes to the table that it names.
  std::string branch = "main";
  std::string name = "load";  // Its progress is stored under this name,
  std::string progress_name;  // or under this one, if it has one.
  bool replace = false;       // Read all the input, and make it the table's only rows.

  // A new table is made so. For a table that exists, what is given must agree with it.
  std::vector<iceberg::Field> fixed_columns;
  std::vector<std::string> primary_key;  // Only declared: it is the source that keeps it unique.
  std::optional<std::vector<iceberg::Term>> partition_by;
  std::optional<std::vector<iceberg::Term>> sort_by;
  std::optional<int> format_version;
  Properties properties;  // Set on a table that exists too.

  // Reserved fields. Where rows have them, they go into the files and not into the schema.
  std::vector<iceberg::Field> unlisted_columns;

  TableConventions conventions;
  std::optional<Deduplication> deduplication;  // It needs a load time column.

  std::optional<UpsertOptions> upsert;  // Nothing: every row is appended.
  BadRecordPolicy on_bad_record = BadRecordPolicy::kDeadLetter;
  Duration commit_interval = std::chrono::minutes(1);
  std::optional<Duration> commit_when_idle;  // Sooner, once no record has come for so long.
  std::optional<DateOrder> date_order;
  int max_columns = 1000;
  bool evolves_schema = true;  // If not, a table that exists gets no new columns but _rescued.
  int max_tables = 1000;       // That rows are routed to.
  int64_t memory_bytes = int64_t{1} << 30;
  bool keeps_tables = true;  // Compacts and expires the tables that it writes.
  bool dry_run = false;      // Read all the input and work out the schema, but write nothing.

  std::function<void(UpkeepRun)> on_upkeep;  // Hears of each round that did something, or failed.
  // If set, all the input makes one batch, which goes here in place of a commit. See prepared.h.
  std::function<Status(std::string_view batch)> on_prepared;

  bool commits() const { return !dry_run && !on_prepared; }
};

inline const std::string& ProgressNameOf(const SinkOptions& options) {
  return options.progress_name.empty() ? options.name : options.progress_name;
}

struct SinkReport {
  SinkCounts read;       // It falls back when a batch has to be read again.
  SinkCounts committed;  // In a dry run, what would have been.
  int64_t snapshots = 0;
  int64_t data_files = 0;
  int64_t data_bytes = 0;
  std::optional<int64_t> batches_left_out;  // Only of prepared ones.
  SourceStatus source;
  std::optional<WallTime> last_commit;
  std::map<TableName, TableTally> tables;  // What each has got; one, unless rows are routed.

  // Of the table that holds the sink's progress, which is a companion if rows are routed. Or null.
  std::shared_ptr<const iceberg::TableMetadata> progress_holder;
  std::optional<Table> table;  // After the last commit; nothing if there is no table.
  // The table's columns before the run, if it existed, and after it (in a dry run, as they would
  // be).
  std::optional<iceberg::Schema> schema_before;
  iceberg::Schema schema;

  std::map<std::string, RescueNote> rescue_notes;  // By column, for the first few columns.
  std::vector<std::string> first_rejections;       // Each names the place and the cause.
};

class Sink {
 public:
  // All three outlive the sink.
  Sink(Catalog& catalog, Clock& clock, Source& source, SinkOptions options);

  // Returns when the source has ended and all is committed. Call it once. After a failure the table
  // is whole, and the report says what it got. `on_open` is called once it is ready to read.
  Status Run(const std::function<void()>& on_open = {});

  // Makes Run() commit what is in hand and return; a `replace` then commits nothing, and fails.
  // Safe in a signal handler.
  void RequestStop() { is_stopping_ = true; }

  // From any thread, at any time.
  SinkReport report() const;

 private:
  class Loop;

  Catalog& catalog_;
  Clock& clock_;
  Source& source_;
  const SinkOptions options_;
  std::atomic<bool> is_stopping_ = false;
  mutable std::mutex mutex_;
  SinkReport report_;
};

}  // namespace frazil

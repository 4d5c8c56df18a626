// One table that a sink fills: its columns as they are inferred, and the files of the open batch.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "formats/decoder.h"
#include "formats/inference.h"
#include "pipeline/courier.h"
#include "pipeline/deduplicator.h"
#include "pipeline/sink.h"
#include "pipeline/tally.h"
#include "table/upsert/change_writer.h"

namespace frazil {

// One thread at a time, outside Arrow's CPU pool. Dropping it deletes the open batch's files.
class Target {
 public:
  // Prepares the missing table. It fails with kConflict if another process has created that.
  using Stager = std::function<Result<Table>(const iceberg::TableDefinition&)>;
  using Rejecter = std::function<Status(const Rejected&)>;

  // `options` and `clock` outlive the target.
  Target(const SinkOptions& options, Clock& clock, Stager stage);

  // Starts afresh on the table as it has just been loaded, if it exists.
  Status Adopt(std::optional<Table> table);
  // Takes the table's state after one of this sink's commits.
  void NoteCommitted(Table table) { table_ = std::move(table); }

  const std::shared_ptr<const Layout>& layout() const { return inference_.layout(); }
  // The table's, once the commit under way has landed.
  const iceberg::Schema& schema() const { return schema_; }
  const TableTally& tally() const { return batch_.tally; }
  ChangeWriter* writer() { return batch_.writer ? &*batch_.writer : nullptr; }

  // Takes `records` of `chunk`. `decoded` is what its decoder made of them with `used`, which may
  // be outdated. Rejections are counted from the first of the records.
  Status Write(const Chunk& chunk, Records records, Result<Decoded> decoded,
               const std::shared_ptr<const Layout>& used, const Rejecter& reject);

  // Whether it only looks at the rest of the batch, because a later record has changed the type of
  // rows that were written. Then call EndSurvey() and DropBatch(), and read the batch again.
  bool is_surveying() const { return inference_.must_restart() || batch_.lacks_definition; }
  Status EndSurvey();
  void DropBatch();

  // Adds the columns that no row has brought, such as declared ones. `must_exist` asks for a table
  // even if it has none.
  Status CompleteSchema(bool must_exist);
  // Makes the files durable, and opens the next batch, which takes these columns for committed.
  // With no table yet, the delivery has none either. Unlike the rest, it may run beside other
  // targets' calls.
  Result<Delivery> EndBatch(TableTally& tally);

 private:
  struct TableBatch {
    iceberg::Schema schema;
    std::shared_ptr<arrow::Schema> arrow_schema;
    std::optional<ChangeWriter> writer;
    iceberg::Timestamp past_fence;  // The orphan fence when the writer was opened.
    TableTally tally;
    std::optional<WallTime> load_time;
    std::shared_ptr<const Layout> extended_for;  // The schema has the columns of this layout.
    bool extended_for_rescued = false;
    bool lacks_definition = false;
    bool is_creating = false;  // It has staged the table, and may define it anew.
  };

  int format_version() const;
  Status SettleKey(const Decoder& decoder, const Records& records);
  iceberg::Schema WantedColumns(bool has_rescued) const;
  Result<iceberg::TableDefinition> Define(const iceberg::Schema& columns) const;
  Status Add(Decoded& decoded, bool has_distinct_keys);
  Status FollowConventions(Decoded& decoded);
  Status Extend(const iceberg::Schema& wanted);
  iceberg::Schema FileColumns() const;
  Status OpenWriter();

  const SinkOptions& options_;
  Clock& clock_;
  const Stager stage_;
  Inference inference_;
  std::optional<Table> table_;
  iceberg::Schema schema_;
  bool has_settled_key_ = false;
  WallTime last_load_time_{};
  std::optional<Deduplicator> deduplicator_;
  TableBatch batch_;
};

}  // namespace frazil

// Reads the tasks of plan.h: rows by field id, without those that are deleted.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/position_set.h"
#include "iceberg/schema.h"
#include "table/scan/plan.h"
#include "table/scan/predicate.h"

namespace frazil {

struct ReadOptions {
  // Fields of any of the table's schemas, in any order; a struct may lack some of its own. Or none,
  // to count rows. The metadata columns of iceberg/reserved_fields.h may be among them. With
  // `_deleted`, deleted rows are marked and not left out.
  iceberg::Schema columns;
  Predicate filter;  // Skips row groups, by the columns that are read. Other rows remain.
  // A top-level string column may then come as a dictionary with 32-bit indices, whatever the
  // batch's schema says. That saves a copy of each value.
  bool keeps_dictionaries = false;
  // A file that has a field with one of these ids is an error.
  std::set<iceberg::FieldId> superseded_ids;
  int64_t batch_bytes = int64_t{4} << 20;
  // For delete files that several tasks share. Those of the tasks under way are held in any case.
  int64_t delete_cache_bytes = int64_t{64} << 20;
};

// One thread at a time. It holds a batch, a page of each column, and the task's deletes.
class TaskReader {
 public:
  virtual ~TaskReader() = default;

  // Rows in the file's order, with the schema ToArrow(columns). Never empty; null at the end.
  virtual Result<std::shared_ptr<arrow::RecordBatch>> Next() = 0;
};

// For tasks of one table, from any number of threads. It waits for no pool but Arrow's for I/O,
// so it may be used on the CPU pool. Files have to be Parquet, and not encrypted.
class TableReader {
 public:
  static Result<std::shared_ptr<TableReader>> Make(Table table, ReadOptions options);
  virtual ~TableReader() = default;

  // The result needs neither the task nor this reader to live on.
  virtual Result<std::unique_ptr<TaskReader>> Open(const ScanTask& task) = 0;
  // Opens the task, and gives `visit` all that its reader's Next() gives.
  Status ForEachBatch(
      const ScanTask& task,
      const std::function<Status(const std::shared_ptr<arrow::RecordBatch>&)>& visit);

  // What the task's position deletes or its deletion vector delete.
  virtual Result<iceberg::PositionSet> DeletedPositions(const ScanTask& task) = 0;
};

}  // namespace frazil

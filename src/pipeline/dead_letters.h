// Records that cannot be rows go to the table NAME_dead_letters. Their files are written first,
// named in the commit of the rows that they came with, and then appended to their own table.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/data_file.h"
#include "pipeline/progress.h"
#include "table/write/table_writer.h"

namespace frazil {

TableName DeadLetterTableName(const TableName& table);

// Bytes that are not UTF-8 are kept in `record`, and replaced in the rest.
struct DeadLetter {
  std::string_view source;    // The file or topic.
  std::string_view position;  // Where in it, such as "line 7".
  std::string_view error;
  std::string_view record;
  Properties details;  // Their column is added when it is first needed.
};

// Of a record that went through a query: the source that it came from, by the query's name for it.
inline constexpr std::string_view kQueryInputDetail = "input";
inline constexpr std::string_view kDetailsColumn = "details";

// One batch's dead letters: durable, but in no table yet.
struct DeadLetterFiles {
  std::optional<Table> table;  // The dead-letter table. Nothing if there are no files.
  std::vector<iceberg::DataFile> files;
};

// Writes one batch's dead letters within `resources`. It costs nothing until the first Add(), which
// creates the dead-letter table if that is missing. One thread at a time, and never one of Arrow's
// CPU pool. Dropping a writer that has not finished deletes its files.
class DeadLetterWriter {
 public:
  // `table` is the dead-letter table. `catalog` and `clock` outlive the writer.
  DeadLetterWriter(Catalog& catalog, Clock& clock, const TableName& table,
                   WriteResources resources);
  DeadLetterWriter(DeadLetterWriter&&) noexcept;
  DeadLetterWriter& operator=(DeadLetterWriter&&) noexcept;
  ~DeadLetterWriter();

  // After a failure, discard the writer.
  Status Add(const DeadLetter& letter);
  int64_t count() const;

  Result<DeadLetterFiles> Finish() &&;

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

// The files of those that are not in their table yet, and that somebody has deleted.
Result<std::vector<std::string>> LostDeadLetters(Catalog& catalog, const TableName& name,
                                                 const Table& target, std::string_view sink,
                                                 const Progress& progress);

// Appends the dead letters that `progress`, the sink's record in `target`, names, unless some
// process has done so. Those of a dead-letter table that has been dropped since went with it.
Status AppendPendingDeadLetters(Catalog& catalog, Clock& clock, const TableName& name,
                                const Table& target, std::string_view sink,
                                const Progress& progress);

}  // namespace frazil

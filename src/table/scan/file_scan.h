// Reads one data or delete file, with no regard to deletes. Every error names the file.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "iceberg/position_set.h"
#include "storage/storage.h"
#include "table/scan/predicate.h"
#include "table/scan/projection.h"

namespace frazil {

struct FileRequest {
  std::vector<iceberg::Field> columns;  // One may be named twice.
  size_t dictionary_columns = 0;        // So many of the first may keep their dictionaries.
  Constants constants;
  const NameMapping* mapping = nullptr;
  Predicate filter;
  std::set<iceberg::FieldId> superseded_ids;  // As in ReadOptions.
  int64_t begin = 0;                          // As in ScanTask.
  int64_t end = std::numeric_limits<int64_t>::max();
  const iceberg::PositionSet* wanted = nullptr;  // Skips the row groups that have none of these.
  int64_t batch_bytes = int64_t{4} << 20;
};

// Rows that follow each other in the file.
struct FileRows {
  int64_t first_position = 0;
  int64_t count = 0;
  arrow::ArrayDataVector columns;
};

// Of the top level. Nothing unless it is a Parquet file that gives each an id.
Result<std::optional<std::vector<iceberg::FieldId>>> ColumnIdsOf(Storage& storage,
                                                                 const iceberg::DataFile& file);

class FileScan {
 public:
  static Result<FileScan> Open(Storage& storage, const iceberg::DataFile& file,
                               const FileRequest& request);
  FileScan(FileScan&&) noexcept;
  ~FileScan();

  Result<std::optional<FileRows>> Next();

 private:
  class Reader;

  explicit FileScan(std::unique_ptr<Reader> reader);

  std::unique_ptr<Reader> reader_;
};

}  // namespace frazil

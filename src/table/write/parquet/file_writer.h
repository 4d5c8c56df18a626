// Encodes rows into one Parquet file. A row group gathers in memory, its columns side by side on
// Arrow's CPU pool. Once ended, it goes to the stream on a thread of its own while the next one
// fills. One thread at a time, outside that pool.
//
// libparquet writes the page headers, indexes and footer. The pages are encoded here, since its
// column writers are slower, and cannot choose an encoding from the data.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "table/write/parquet/file_schema.h"
#include "table/write/write_options.h"

namespace frazil {

// What the open row group holds.
struct RowGroupSize {
  int64_t rows = 0;
  int64_t compressed = 0;    // Bytes of finished pages.
  int64_t uncompressed = 0;  // Bytes of open pages and of dictionaries.
  int64_t memory = 0;
};

// Writers that share one write a single row group at a time, which bounds what they hold together.
struct LastWrite {
  std::shared_future<void> done;
  std::atomic<int64_t> held_bytes = 0;
};

class ParquetWriter {
 public:
  // `options` and `last_write` outlive the writer.
  static Result<ParquetWriter> Open(std::shared_ptr<arrow::io::OutputStream> stream,
                                    std::shared_ptr<const FileSchema> schema,
                                    const WriteOptions& options, LastWrite& last_write);

  ParquetWriter(ParquetWriter&&) noexcept;
  ParquetWriter& operator=(ParquetWriter&&) noexcept;
  ~ParquetWriter();  // Aborts the stream, unless Finish has succeeded.

  // `rows` has the columns of the schema's `arrow`. After a failure, discard the writer.
  Status Write(const arrow::RecordBatch& rows);
  Status EndRowGroup();
  // Until the stream has the last row group that was ended.
  Status AwaitWritten();

  const RowGroupSize& open_group() const;
  // Before AwaitWritten, the last row group's dictionaries count as if they were not compressed.
  int64_t ended_bytes() const;

  // Writes the footer and describes the contents. The caller then closes the stream.
  Result<iceberg::DataFile> Finish();

 private:
  class Impl;
  explicit ParquetWriter(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace frazil

// Turns one partition's rows into Parquet files of about the target size.
#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "storage/storage.h"
#include "table/write/parquet/file_schema.h"
#include "table/write/parquet/file_writer.h"
#include "table/write/write_options.h"

namespace frazil {

// All the files of one table writer: names them, closes them in the background, and deletes them
// unless Finish succeeds. One thread at a time.
class FileSet {
 public:
  struct NewFile {
    std::string location;
    std::shared_ptr<arrow::io::OutputStream> stream;
  };

  FileSet(std::shared_ptr<Storage> storage, WriteOptions options);
  FileSet(const FileSet&) = delete;
  FileSet& operator=(const FileSet&) = delete;
  ~FileSet();

  const WriteOptions& options() const { return options_; }

  LastWrite& last_write() { return last_write_; }
  int64_t memory_bytes() const { return last_write_.held_bytes; }
  int64_t added_bytes() const { return added_bytes_; }

  Result<NewFile> Create(std::string_view partition_path);
  // Takes a file whose bytes are all written.
  Status Add(NewFile file, iceberg::DataFile description);
  // Waits until every file is durable.
  Result<std::vector<iceberg::DataFile>> Finish();

 private:
  Status WaitUntilClosing(size_t at_most);

  std::shared_ptr<Storage> storage_;
  WriteOptions options_;
  std::string name_prefix_;
  std::vector<std::string> created_;
  std::vector<iceberg::DataFile> added_;
  int64_t added_bytes_ = 0;
  LastWrite last_write_;
  std::deque<std::future<Status>> closing_;
};

// One thread at a time, outside Arrow's CPU pool. After a failure, discard the writer.
class RollingWriter {
 public:
  // `files` outlives the writer. `memory_bytes` bounds the open row group.
  RollingWriter(FileSet& files, std::shared_ptr<const FileSchema> schema,
                std::vector<iceberg::Literal> partition, std::string partition_path,
                int64_t memory_bytes);

  Status Append(const arrow::RecordBatch& rows);

  // Gives up the memory of the open row group, once that is written.
  Status EndRowGroup();
  Status EndFile();

  int64_t memory_bytes() const;
  int64_t file_bytes() const;  // Estimated, of the open file.

 private:
  Status OpenFile();
  int64_t GroupBytes() const;
  int64_t RoomOnDisk() const;
  int64_t RoomInGroup() const;

  FileSet& files_;
  std::shared_ptr<const FileSchema> schema_;
  std::vector<iceberg::Literal> partition_;
  std::string partition_path_;
  int64_t max_memory_bytes_;
  FileSet::NewFile destination_;
  std::optional<ParquetWriter> file_;
  double compression_ratio_ = 1;  // Of what was still uncompressed when the last row group ended.
};

}  // namespace frazil

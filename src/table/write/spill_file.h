// Batches put aside on disk, written once and then read once. The file has no name, so it vanishes
// however the process ends.
#pragma once

#include <filesystem>
#include <memory>

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include "base/error.h"
#include "table/write/batches.h"

namespace frazil {

// The two ends of one temporary file. They share its offset.
struct SpillStreams {
  std::shared_ptr<arrow::io::OutputStream> output;
  std::shared_ptr<arrow::io::RandomAccessFile> input;
};

// An empty `folder` means the system's folder for temporary files.
Result<SpillStreams> OpenSpillStreams(const std::filesystem::path& folder);

class SpillFile {
 public:
  static Result<SpillFile> Create(std::filesystem::path folder,
                                  std::shared_ptr<arrow::Schema> schema);

  Status Write(const arrow::RecordBatch& batch);
  // The batches in the order written, then null. The first call ends the writing.
  Result<BatchPtr> Read();

 private:
  std::filesystem::path folder_;
  std::shared_ptr<arrow::Schema> schema_;
  SpillStreams streams_;
  int64_t unread_batches_ = 0;
};

}  // namespace frazil

// The Storage seam: files by their full location, such as "file:///lake/t/data/a.parquet".
// A location is text as Iceberg stores it: nothing in it is percent-decoded.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include "base/clock.h"
#include "base/error.h"

namespace frazil {

struct StoredFile {
  std::string location;
  int64_t size = 0;
  std::chrono::sys_time<std::chrono::nanoseconds> modified;
};

// Safe to share between threads. Every error names the location.
class Storage {
 public:
  virtual ~Storage() = default;

  // Starts a file, and any folders above it. Once the stream's Close() has succeeded the file is
  // durable, name and all. A stream that is dropped or aborted may leave a part behind.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> Create(std::string_view location) = 0;

  // Writes a small file whole and durably, replacing any that is there.
  virtual Status Write(std::string_view location, std::string_view bytes) = 0;

  // A known `size` saves an object store one request.
  virtual Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(
      std::string_view location, std::optional<int64_t> size) = 0;

  virtual Result<std::string> Read(std::string_view location) = 0;

  // Nothing if there is no such file; a folder is none.
  virtual Result<std::optional<StoredFile>> Stat(std::string_view location) = 0;

  // The files at any depth below a folder, in no set order. A missing folder has none.
  virtual Result<std::vector<StoredFile>> List(std::string_view folder) = 0;

  // Whether it would let this be read. For those who remember what others have read.
  virtual Status Admit(std::string_view /*location*/) const { return Status::OK(); }

  // A missing file is no error.
  virtual Status Delete(std::string_view location) = 0;
};

}  // namespace frazil

// Inputs that bring their own schema: Parquet files, Avro container files and Arrow.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <arrow/io/type_fwd.h>

#include "base/error.h"
#include "formats/format_options.h"
#include "formats/records.h"

namespace frazil {

// Reads one file from start to end, in bounded memory. One thread at a time.
class TypedReader {
 public:
  virtual ~TypedReader() = default;

  // The next rows, of about `max_bytes` in memory, and how many they are; none at the end.
  struct Piece {
    Records records;
    int64_t rows = 0;
  };
  virtual Result<std::optional<Piece>> Next(int64_t max_bytes) = 0;

  virtual std::shared_ptr<const Decoder> decoder() const = 0;

  // From 0 to 1, for the progress bar.
  virtual double share_read() const = 0;
};

bool IsTyped(Format format);

// The format that these first bytes announce, if it is a typed one.
std::optional<Format> SniffTypedFormat(std::string_view head);

// Starts after the first `skip_rows` rows. Errors do not name the file: the caller does.
Result<std::unique_ptr<TypedReader>> OpenTyped(Format format,
                                               std::shared_ptr<arrow::io::RandomAccessFile> file,
                                               int64_t skip_rows);

}  // namespace frazil

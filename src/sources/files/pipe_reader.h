// Reads standard input or a named pipe. A pipe has no positions and cannot be read twice, so what
// is not yet committed waits in a spool.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "formats/typed_format.h"
#include "sources/files/content.h"
#include "sources/files/record_cutter.h"
#include "sources/files/scratch.h"
#include "sources/source.h"

namespace frazil::files {

class PipeBytes;

// Errors do not name the pipe: the caller does. One thread at a time.
class PipeReader {
 public:
  // `path` is "-" for standard input. `clock` and `settings` outlive the reader.
  PipeReader(std::string path, Clock& clock, ReadSettings& settings);

  // Gives what has come within about `wait`, as the chunk with this serial number.
  Result<std::optional<Chunk>> Next(int64_t serial, int64_t max_bytes, Duration wait);
  bool at_end() const { return has_ended_ && replayed_ == unacknowledged_.size(); }

  // Next() gives what the pipe holds now, and then ends.
  void Stop() { is_stopping_ = true; }

  void Acknowledge(int64_t serial);

  // Next() starts again after the last chunk that was acknowledged.
  void Rewind();

  const std::string& name() const { return name_; }

 private:
  struct Spooled {
    int64_t serial = 0;
    int64_t first_number = 0;
    std::shared_ptr<Spool> spool;
    int64_t offset = 0;
    int64_t size = 0;  // Bytes of text, or rows of a typed format.
  };

  Status Open();
  Result<std::optional<Records>> Replay(int64_t serial);
  Result<std::optional<Records>> NextText(int64_t serial, int64_t max_bytes);
  Result<std::optional<Records>> NextTyped(int64_t serial, int64_t max_bytes);

  std::string path_;
  std::string name_;
  Clock& clock_;
  ReadSettings& settings_;
  PipeBytes* bytes_ = nullptr;  // Owned by `content_`, which `cutter_` takes over.
  std::unique_ptr<Content> content_;
  std::optional<RecordCutter> cutter_;
  std::optional<Duration> first_bytes_at_;
  int64_t bytes_counted_ = 0;

  std::shared_ptr<Spool> spool_;
  std::deque<Spooled> unacknowledged_;
  size_t replayed_ = 0;  // So many of those have been given since the last Rewind().

  bool is_spooled_whole_ = false;  // A typed format is read only once it is.
  std::unique_ptr<TypedReader> typed_;
  int64_t rows_acknowledged_ = 0;

  bool is_stopping_ = false;
  bool has_ended_ = false;
};

}  // namespace frazil::files

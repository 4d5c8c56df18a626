// One file of a webhook's spool: a frame for each request. docs/webhooks.md has the stored form.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"

namespace frazil::webhook {

using KeyHash = std::array<uint64_t, 2>;  // Of an idempotency key. Zero for none.

// As it is stored, little-endian. Each record follows as 4 bytes of length and its text.
struct FrameHeader {
  uint32_t header_checksum = 0;  // Of the rest of the header.
  uint32_t checksum = 0;         // Of the records.
  uint32_t bytes = 0;            // Of the records.
  uint32_t records = 0;
  int64_t time_ms = 0;
  KeyHash key{};

  int64_t frame_bytes() const { return int64_t{sizeof(FrameHeader)} + bytes; }
};

struct Frame {
  static Frame Of(std::span<const std::string_view> records, KeyHash key, int64_t time_ms);

  FrameHeader header;
  std::string bytes;  // With the header.
};

// Whole frames that were read back.
struct Frames {
  std::shared_ptr<arrow::Buffer> bytes;  // With the padding that decoders need.

  void ForEachRecord(const std::function<void(const FrameHeader&, std::string_view)>& visit) const;
};

// Any thread may read and sync. One at a time writes. The file stays when the object goes.
class Segment {
 public:
  // Creates it, durably, if it is missing.
  static Result<std::shared_ptr<Segment>> Open(std::filesystem::path path);

  Segment(std::filesystem::path path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  const std::filesystem::path& path() const { return path_; }

  // The headers of its frames, up to `end`. They are not checked against their records.
  Result<std::vector<FrameHeader>> Headers(int64_t end) const;
  // The same for all of it. In the newest segment, a crash may have left the last frames
  // unfinished: nobody was told that they are safe, and they are cut off.
  Result<std::vector<FrameHeader>> Recover(bool is_newest);

  Status Write(int64_t at, std::string_view bytes);
  Status Sync();
  // The frames from `at`, before `end`: one, and more within `max_bytes`.
  Result<Frames> Read(int64_t at, int64_t end, int64_t max_bytes) const;

 private:
  Result<std::shared_ptr<arrow::Buffer>> ReadBytes(int64_t at, int64_t size) const;
  Result<std::optional<FrameHeader>> HeaderAt(int64_t at, int64_t end) const;
  Status CutOff(int64_t at, int64_t size);
  Status Damage(int64_t at) const;

  const std::filesystem::path path_;
  const int descriptor_;
};

}  // namespace frazil::webhook

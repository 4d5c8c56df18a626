// How many bytes to ask a source for, given what became of the last chunks.
#pragma once

#include <algorithm>
#include <cstdint>

namespace frazil {

class ChunkSize {
 public:
  // `memory_bytes` is for one chunk, raw and decoded.
  explicit ChunkSize(int64_t memory_bytes)
      : most_(std::clamp(memory_bytes / kMemoryPerInputByte, kLeast, kMost)) {}

  int64_t bytes() const { return std::min(wanted_, most_); }

  // A chunk of at most `asked` bytes gave `rows`. With `has_rest`, they filled the decoder before
  // its end, as sparse rows do, and the sink's one thread has to decode the others.
  void Learn(int64_t asked, int64_t rows, bool has_rest) {
    // Each chunk costs something for every column, which a few wide rows do not repay.
    constexpr int64_t kFewRows = 1024;
    if (has_rest) {
      most_ = std::clamp(asked / 4 * 3, kLeast, most_);
    } else if (rows < kFewRows) {
      wanted_ = std::clamp(asked * 2, wanted_, kMost);
    } else if (rows > 4 * kFewRows) {
      wanted_ = std::max(asked / 2, kUsual);
    }
  }

 private:
  static constexpr int64_t kMemoryPerInputByte = 4;
  static constexpr int64_t kLeast = int64_t{64} << 10;
  // Small enough to stay in a core's cache with its columns, large enough to hide a task's cost.
  static constexpr int64_t kUsual = int64_t{2} << 20;
  static constexpr int64_t kMost = int64_t{8} << 20;

  int64_t most_;
  int64_t wanted_ = kUsual;
};

}  // namespace frazil

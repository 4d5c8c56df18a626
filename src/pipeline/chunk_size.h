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

  int64_t bytes() const { return std::min({wanted_, most_, fitting_}); }

  // A chunk of `bytes` gave `rows`. With `has_rest`, they filled the decoder before its end, as
  // sparse rows do, and the sink's one thread has to decode the others.
  void Learn(int64_t bytes, int64_t rows, bool has_rest) {
    if (has_rest) {
      fitting_ = std::clamp(bytes / 4 * 3, kLeast, fitting_);
      return;
    }
    fitting_ = std::min(fitting_ + fitting_ / 64, kMost);
    // Each chunk costs something for every column, which a few wide rows do not repay.
    constexpr int64_t kFewestRows = 2560;
    if (rows > 0 && bytes >= kLeast)
      wanted_ = std::clamp(bytes / rows * kFewestRows, kUsual, kMost);
  }

 private:
  static constexpr int64_t kMemoryPerInputByte = 4;
  static constexpr int64_t kLeast = int64_t{64} << 10;
  // Small enough that those on their way stay in the cache, large enough to hide a task's cost.
  static constexpr int64_t kUsual = int64_t{3} << 20;
  static constexpr int64_t kMost = int64_t{8} << 20;

  const int64_t most_;
  int64_t fitting_ = kMost;  // What one pass of the decoder takes.
  int64_t wanted_ = kUsual;
};

}  // namespace frazil

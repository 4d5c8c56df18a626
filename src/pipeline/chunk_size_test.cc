#include "pipeline/chunk_size.h"

#include <gtest/gtest.h>

namespace frazil {
namespace {

constexpr int64_t kMib = 1 << 20;

int64_t Settled(ChunkSize& size, int64_t row_bytes, int64_t most_rows = kMib) {
  for (int chunk = 0; chunk < 300; ++chunk) {
    const int64_t rows = size.bytes() / row_bytes;
    size.Learn(size.bytes(), std::min(rows, most_rows), /*has_rest=*/rows > most_rows);
  }
  return size.bytes();
}

TEST(ChunkSize, FollowsTheWidthOfRows) {
  ChunkSize size(100 * kMib);
  EXPECT_EQ(Settled(size, 500), 3 * kMib);
  EXPECT_EQ(Settled(size, 10'000), 8 * kMib);
  EXPECT_EQ(Settled(size, 100), 3 * kMib);
}

TEST(ChunkSize, StaysWithinItsMemory) {
  ChunkSize size(4 * kMib);
  EXPECT_EQ(Settled(size, 10'000), kMib);
}

TEST(ChunkSize, ShrinksWhileOnePassDoesNotDecodeAll) {
  ChunkSize size(100 * kMib);
  EXPECT_NEAR(Settled(size, 200, /*most_rows=*/500), 200 * 440, 200 * 70);
  EXPECT_EQ(Settled(size, 200), 3 * kMib);
}

}  // namespace
}  // namespace frazil

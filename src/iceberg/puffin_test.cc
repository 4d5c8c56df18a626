#include "iceberg/puffin.h"

#include "base/hex.h"
#include "base/testing.h"

namespace frazil::iceberg {
namespace {

using testing::ElementsAre;

PositionSet SetOf(const std::vector<int64_t>& positions) {
  PositionSet set;
  for (const int64_t position : positions) set.Add(position);
  return set;
}

TEST(DeletionVector, HasTheBytesThatJavaWrites) {
  EXPECT_EQ(Hex(EncodeDeletionVector({})), "0000000cd1d339640000000000000000bf18480c");
  EXPECT_EQ(Hex(EncodeDeletionVector(SetOf({1, 3, 5, 7, 9}))),
            "0000002ad1d339640100000000000000000000003a300000010000000000040010000000"
            "01000300050007000900b3fb20be");
}

TEST(DeletionVector, RefusesEveryDamagedByteAndEveryCut) {
  const std::string blob = EncodeDeletionVector(SetOf({0, 70'000, int64_t{1} << 33}));
  for (size_t i = 0; i < blob.size(); ++i) {
    std::string damaged = blob;
    damaged[i] ^= 1;
    EXPECT_FALSE(DecodeDeletionVector(damaged).ok()) << i;
    EXPECT_FALSE(DecodeDeletionVector(blob.substr(0, i)).ok()) << i;
  }
}

TEST(Puffin, HoldsAVectorForEachFile) {
  DeletionVectorWriter writer;
  writer.Add({.path = "a"}, SetOf({2}));
  writer.Add({.path = "b", .spec = SpecId{3}}, SetOf({5, 6, 7, 8, int64_t{1} << 33}));
  const auto [bytes, files] = std::move(writer).Finish("deletes.puffin");

  const std::vector<PuffinBlob> blobs = Must(ListPuffinBlobs(bytes));
  ASSERT_EQ(blobs.size(), 2);
  EXPECT_EQ(blobs[1].properties, (Properties{{"cardinality", "5"}, {"referenced-data-file", "b"}}));
  EXPECT_EQ(files[1].content_offset, blobs[1].offset);
  EXPECT_EQ(files[1].spec, SpecId{3});
  EXPECT_EQ(files[1].size, std::ssize(bytes));
  const auto positions = Must(DecodeDeletionVector(bytes.substr(blobs[1].offset, blobs[1].length)));
  EXPECT_THAT(positions.ToVector(), ElementsAre(5, 6, 7, 8, int64_t{1} << 33));
  EXPECT_EQ(positions.CountBelow(7), 2);

  uint8_t bits = 0;
  positions.Mark(4, 4, &bits);
  EXPECT_EQ(bits, 0b1110);
  EXPECT_FALSE(ListPuffinBlobs(bytes.substr(1)).ok());
}

}  // namespace
}  // namespace frazil::iceberg

#include "base/text.h"

#include <string>
#include <vector>

#include "base/testing.h"

namespace frazil {
namespace {

TEST(BaseText, ACutSplitsNoCharacter) {
  EXPECT_EQ(CutToBytes("a€b", 5), "a€b");
  EXPECT_EQ(CutToBytes("a€b", 4), "a€");
  EXPECT_EQ(CutToBytes("a€b", 3), "a");
  EXPECT_EQ(CutToBytes("€", 2), "");
}

TEST(BaseText, JoiningKeepsEmptyParts) {
  const std::vector<std::string> parts = {"", "a", ""};
  EXPECT_EQ(JoinWith(parts, ", "), ", a, ");
  EXPECT_EQ(JoinWith({}, ", "), "");
}

}  // namespace
}  // namespace frazil

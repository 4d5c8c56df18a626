// FRAZIL_SEEDS=FIRST-LAST or FRAZIL_SEEDS=ONE chooses other seeds than the quick ones.
#include "faults/simulation.h"

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

#include "base/testing.h"

namespace frazil::faults {
namespace {

// Processes divide the tests between them, so each takes a part of the seeds.
constexpr int kParts = 8;

std::pair<uint64_t, uint64_t> Seeds() {
  const char* given = std::getenv("FRAZIL_SEEDS");
  const std::string text = given != nullptr && *given != 0 ? given : "1-600";
  return {std::stoull(text), std::stoull(text.substr(text.find('-') + 1))};
}

class Simulation : public testing::TestWithParam<int> {};

TEST_P(Simulation, LosesAndDoublesNothing) {
  const auto [first, last] = Seeds();
  Simulated total;
  int64_t seeds = 0;
  int64_t stops = 0;
  for (uint64_t seed = first + GetParam(); seed <= last; seed += kParts, ++seeds) {
    const Simulated result = Simulate(seed);
    if (first == last) std::cout << result.story;
    EXPECT_TRUE(result.verdict.ok()) << "seed " << seed << ": " << result.verdict.message()
                                     << "\nTo replay it: make simulate SEEDS=" << seed;
    total.commits += result.commits;
    total.faults += result.faults;
    stops += result.has_stopped ? 1 : 0;
  }
  if (seeds == 0) return;
  std::cout << seeds << " seeds, " << total.commits << " commits, " << total.faults << " faults, "
            << stops << " stopped for good\n";
  EXPECT_LE(stops, 3 + seeds / 20) << "such seeds check too little";
}

INSTANTIATE_TEST_SUITE_P(Part, Simulation, testing::Range(0, kParts));

TEST(ASeed, ThatHasFoundAFaultPasses) {
  for (const uint64_t seed : {746, 1353, 2162, 36595, 62132}) ASSERT_OK(Simulate(seed).verdict);
}

TEST(ASeed, ReplaysTheSameStory) {
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    ASSERT_EQ(Simulate(seed).story, Simulate(seed).story) << "seed " << seed;
  }
}

}  // namespace
}  // namespace frazil::faults

// One seed's life of a table: rival sinks, upkeep, another engine, rollbacks, and bad weather.
#pragma once

#include <cstdint>
#include <string>

#include "base/error.h"

namespace frazil::faults {

struct Simulated {
  Status verdict;
  std::string story;  // The same for the same seed.
  int64_t commits = 0;
  int64_t faults = 0;
  // The sink has stopped for good, in one of the ways that docs/guarantees.md allows.
  bool has_stopped = false;
};

Simulated Simulate(uint64_t seed);

}  // namespace frazil::faults

// The part of a stream that one of several processes reads.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace frazil::kinesis {

// One of `count` equal ranges of hash keys. Unlike a list of shards, it outlasts any resharding.
struct Share {
  int number = 1;  // From 1.
  int count = 1;

  // `middle` is the top 32 bits of the hash key in the middle of a shard.
  bool Holds(uint32_t middle) const {
    return static_cast<int>(uint64_t{middle} * count >> 32) + 1 == number;
  }
};

Result<Share> ParseShare(std::string_view text);  // "2/3"

}  // namespace frazil::kinesis

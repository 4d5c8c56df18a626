// The part of a stream that one of several processes reads.
#pragma once

#include <string_view>

#include "base/error.h"
#include "sources/kinesis/hash_range.h"

namespace frazil::kinesis {

// One of `count` equal ranges of hash keys. Unlike a list of shards, it outlasts any resharding.
struct Share {
  int number = 1;  // From 1.
  int count = 1;

  // A shard belongs to the share in which its middle lies.
  bool Holds(const HashRange& shard) const;
};

Result<Share> ParseShare(std::string_view text);  // "2/3"

}  // namespace frazil::kinesis

#pragma once

namespace frazil::kinesis {

// A shard's hash keys. They have 128 bits, and rounding never puts one of its own outside.
struct HashRange {
  double first = 0;
  double last = 0x1p128;
};

}  // namespace frazil::kinesis

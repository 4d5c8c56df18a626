// Records into which the Kinesis Producer Library has packed several messages.
#pragma once

#include "sources/kinesis/hash_range.h"
#include "sources/message_buffer.h"

namespace frazil::kinesis {

// A producer that has missed a reshard packs the messages of several shards together.
struct Strays {
  HashRange own;
  bool are_skipped = false;
  int64_t count = 0;
};

// Adds each message in `record`, numbered by `offset`; or the record itself, unless it has the
// library's mark, checksum and form. Its value lies in `buffer`.
void AddDeaggregated(const Message& record, MessageBuffer& buffer, Strays& strays);

}  // namespace frazil::kinesis

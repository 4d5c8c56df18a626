// One reply to GetRecords, as messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "sources/kinesis/aggregate.h"
#include "sources/message_buffer.h"

namespace frazil::kinesis {

// It is committed whole, since its messages share one sequence number.
struct Record {
  std::string_view sequence;
  WallTime arrival{};
  std::span<const Message> messages;  // Several, or none, if a producer has aggregated it.
  int64_t bytes = 0;
};

struct Page {
  std::shared_ptr<const MessageBuffer> buffer;  // Holds all that `records` point to, in order.
  std::vector<Record> records;
  std::string next_iterator;  // Empty at the end of a closed shard.
  bool names_children = false;
  Duration behind{};  // The stream's newest record.
};

// Nothing if it is no such reply.
std::optional<Page> ParsePage(std::string json, std::string_view shard, Strays& strays);

// To the millisecond, which is as fine as Kinesis is.
WallTime TimeOf(double seconds_since_1970);

}  // namespace frazil::kinesis

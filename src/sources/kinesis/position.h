// A shard's position as the table stores it. docs/kinesis.md gives the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"

namespace frazil::kinesis {

struct Position {
  WallTime stream_created{};
  std::string sequence;           // Of the last record that was read.
  std::optional<WallTime> start;  // Until there is one: where to begin, if not at the oldest.
  // No record that is wanted and unread arrived before this.
  WallTime read_up_to{};
  Duration retention{};  // The stream's, at that time.
  bool is_finished = false;

  // From when unread records may have expired. A longer retention brings none back.
  WallTime Expiry(Duration retention_now) const {
    return read_up_to + std::min(retention, retention_now);
  }
};

std::string ToString(const Position& position);
Result<Position> ParsePosition(std::string_view text);

}  // namespace frazil::kinesis

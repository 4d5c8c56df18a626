// The table of Snowplow's events, as its Lake Loader makes it. docs/snowplow.md describes it.
#pragma once

#include <optional>

#include "base/clock.h"
#include "pipeline/sink.h"

namespace frazil {

struct SnowplowTable {
  std::optional<Duration> deduplicate_within;
};

// To come before the options that the user gives, which override it.
void UseSnowplowTable(const SnowplowTable& table, SinkOptions& sink);

}  // namespace frazil

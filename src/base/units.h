// Sizes, durations, times and counts as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"

namespace frazil {

// "512MiB", "1.5 GB" or "2g". KB, MB, GB and TB are powers of 1000, and the others of 1024.
Result<int64_t> ParseSize(std::string_view text);

// "500ms", "10s", "5 minutes" or "1h30m".
Result<Duration> ParseDuration(std::string_view text);

std::string FormatSize(int64_t bytes);          // "1.5 MiB"
std::string FormatDuration(Duration duration);  // "0.25 s", "3 min 20 s"
std::string FormatTime(WallTime time);          // "2024-03-01T12:00:00.000Z"
std::string FormatCount(int64_t count);         // "1,234"

// "1 row", "1,234 rows".
std::string FormatCount(int64_t count, std::string_view noun);

}  // namespace frazil

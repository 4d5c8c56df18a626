// START TIMESTAMP, which every kind of stream takes.
#pragma once

#include <string>

#include "base/clock.h"
#include "base/error.h"

namespace frazil::sql {

// As in Materialize, a number is milliseconds since 1970, or before now if it is negative.
Result<WallTime> ParseStartTime(const std::string& text);

}  // namespace frazil::sql

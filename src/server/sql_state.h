// Postgres's code for a failure, which both ports give.
#pragma once

#include <string_view>

#include "base/error.h"

namespace frazil::server {

std::string_view SqlStateOf(const Status& status);

}  // namespace frazil::server

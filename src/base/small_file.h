// Reads a local file or a pipe that a user has named.
#pragma once

#include <cstddef>
#include <string>

#include "base/error.h"

namespace frazil {

// A usage error if it cannot be read, or has more than `max_bytes`. "-" is standard input.
Result<std::string> ReadSmallFile(const std::string& path, size_t max_bytes);

}  // namespace frazil

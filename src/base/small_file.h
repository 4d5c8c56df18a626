// Reads a local file or a pipe that a user has named.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace frazil {

// A usage error if it cannot be read, or has more than `max_bytes`. "-" is standard input.
Result<std::string> ReadSmallFile(const std::string& path, size_t max_bytes);

// Up to `max_bytes` of it. A failure gives only the cause, since `path` may be a pasted secret.
Result<std::string> ReadStartOfFile(const std::string& path, size_t max_bytes);

// Visits the lines that are not blank, of files of up to 1 GiB each. An error names its line.
Status ForEachLineOf(std::span<const std::string> paths,
                     const std::function<Status(std::string_view line)>& visit);

}  // namespace frazil

// A listing as text, which one process writes and others read in place of their inputs. It is JSON
// Lines, so that any tool can divide it.
#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "sources/files/inputs.h"

namespace frazil::files {

// With its line end.
std::string FormatListed(const InputFile& file, bool is_loaded);

// The files that the lists at these paths name. "-" is standard input.
Result<Listing> ReadLists(std::span<const std::string> paths);

}  // namespace frazil::files

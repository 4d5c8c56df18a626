// The flags of every command that works on tables.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "catalog/open.h"
#include "cli/arguments.h"
#include "cli/command.h"

namespace frazil::cli {

struct CommonOptions {
  CatalogOptions catalog;
  int64_t memory_bytes = int64_t{1} << 30;
};

FlagGroup CommonFlags();

// Reads those flags, and sizes Arrow's pool of threads and the memory for transfers by them.
Result<CommonOptions> ApplyCommonFlags(const Arguments& arguments);

}  // namespace frazil::cli

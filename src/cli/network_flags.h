// The flags of a command that opens ports.
#pragma once

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "server/server.h"

namespace frazil::cli {

// After `own`, which are the command's flags for its ports.
FlagGroup NetworkFlags(std::vector<Flag> own);

Result<server::NetworkOptions> ReadNetworkFlags(const Arguments& arguments);

}  // namespace frazil::cli

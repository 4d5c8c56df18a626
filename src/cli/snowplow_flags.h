// The flags of `frazil load` for Snowplow's events.
#pragma once

#include <memory>

#include "cli/arguments.h"
#include "formats/messages/message_format.h"
#include "pipeline/sink.h"

namespace frazil::cli {

FlagGroup SnowplowFlags();

// These do nothing, and give null, unless the input is Snowplow's.
Status ReadSnowplowTable(const Arguments& arguments, SinkOptions& sink);
Result<std::shared_ptr<const MessageFormat>> ReadSnowplowFormat(const Arguments& arguments,
                                                                const Properties& settings);

}  // namespace frazil::cli

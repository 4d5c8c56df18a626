// Snowplow's compressed batches, in which one message of a stream holds many events.
#pragma once

#include <memory>

#include "sources/source.h"

namespace frazil {

// Gives each event of a batch as a message, and other messages as they are. However large a batch
// unpacks, it is given in chunks of the usual size, and all of them go into one commit.
std::unique_ptr<Source> UnpackSnowplowBatches(std::unique_ptr<Source> stream);

}  // namespace frazil

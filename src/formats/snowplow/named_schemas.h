// Finds the schemas that events name before they are decoded, so that a registry can be waited for.
#pragma once

#include <span>

#include "base/error.h"
#include "formats/records.h"
#include "formats/snowplow/entity_types.h"

namespace frazil::snowplow {

// Refreshes the type of each entity. One that it misses is looked up when its event is decoded.
Status RefreshTypesOf(std::span<const Message> events, EntityTypes& types);

}  // namespace frazil::snowplow

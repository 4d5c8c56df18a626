// Files of enriched events, one on each line.
#pragma once

#include <memory>
#include <optional>

#include "formats/messages/message_format.h"
#include "formats/text_format.h"

namespace frazil {

// Nothing until the head shows how its lines end.
std::optional<TextFormat> SniffSnowplow(const TextHead& head,
                                        std::shared_ptr<const MessageFormat> format);

}  // namespace frazil

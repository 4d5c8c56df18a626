// JSON Lines, one array of records, and concatenated or pretty-printed records.
#pragma once

#include <optional>

#include "formats/text_format.h"

namespace frazil {

// Nothing if it needs more bytes.
std::optional<TextFormat> SniffJson(const TextHead& head, bool is_debezium);

}  // namespace frazil

// Splits the line of an enriched event, and reads the text of its fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/snowplow/atomic_fields.h"
#include "iceberg/schema.h"

namespace frazil::snowplow {

// Gives the number of fields; `fields` is whole only if that is right. kRecordPadding bytes follow
// `line`.
size_t SplitEvent(std::string_view line, EventFields& fields);

iceberg::Type TypeOf(AtomicField::Kind kind);

bool IsUuid(std::string_view text);
std::optional<int64_t> ParseEventTime(std::string_view text);  // In microseconds.
std::optional<int32_t> ParseEventInt(std::string_view text);
std::optional<double> ParseEventDouble(std::string_view text);     // The nearest.
std::optional<iceberg::Int128> ParseMoney(std::string_view text);  // In cents. It never rounds.

}  // namespace frazil::snowplow

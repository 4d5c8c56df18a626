// Splits the line of an enriched event, and reads the text of its fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "formats/snowplow/atomic_fields.h"
#include "formats/text/number_text.h"
#include "formats/text/time_text.h"
#include "iceberg/schema.h"

namespace frazil::snowplow {

// Gives the number of fields; `fields` is whole only if that is right. kRecordPadding bytes follow
// `line`.
size_t SplitEvent(std::string_view line, EventFields& fields);

iceberg::Type TypeOf(AtomicField::Kind kind);

bool IsUuid(std::string_view text);
std::optional<double> ParseEventDouble(std::string_view text);     // The nearest.
std::optional<iceberg::Int128> ParseMoney(std::string_view text);  // In cents. It never rounds.

// For the rare spellings of the next two.
std::optional<int64_t> ParseOtherEventTime(std::string_view text);
std::optional<int64_t> ParseOtherEventInt(std::string_view text);

// In microseconds.
inline std::optional<int64_t> ParseEventTime(std::string_view text) {
  if (int64_t time = 0; ParseSqlMicroseconds(text, time)) return time;
  return ParseOtherEventTime(text);
}

// Of 32 bits.
[[gnu::always_inline]] inline std::optional<int64_t> ParseEventInt(std::string_view text) {
  const int64_t value = ParseShortLong(text).value_or(INT64_MAX);
  return std::in_range<int32_t>(value) ? value : ParseOtherEventInt(text);
}

}  // namespace frazil::snowplow

// Dates and times written as text, in the usual spellings. Nothing here allocates.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/format_options.h"

namespace frazil {

struct DateTime {
  int32_t days = 0;         // Since 1970, as written: before the offset is applied.
  int64_t nanoseconds = 0;  // Since that day's midnight. Digits past the ninth are dropped.
  int32_t offset_seconds = 0;
  bool has_time = false;
  bool has_zone = false;
  bool has_short_year = false;  // Two digits: 69 to 99 are the 1900s, the rest the 2000s.
  // Versions and part numbers look like 10.11.12, 10-11-12 and 2024.03.01. Take such text as a
  // date in a column that is known to hold dates, and infer nothing from it.
  bool could_be_code = false;
};

// A date, with or without a time and a zone. Gives nothing for other text, for a day that does not
// exist, and for a date that depends on an order when none is given. 01.03.2024 does not: it
// is day first, unless the order says otherwise.
std::optional<DateTime> ParseDateTime(std::string_view text, std::optional<DateOrder> order);

// A shortcut for the usual timestamp, 2024-03-01T12:00:00Z perhaps with a fraction:
// what ToMicroseconds gives for it. False for any other text. An optional would be returned through
// memory, at a third of the cost of the parsing.
bool ParseUtcMicroseconds(std::string_view text, int64_t& microseconds);
// The same for 2024-03-01 12:00:00, taken as UTC.
bool ParseSqlMicroseconds(std::string_view text, int64_t& microseconds);

// Since 1970 in UTC, rounded down. A time without a zone counts as UTC.
int64_t ToMicroseconds(const DateTime& moment);
std::optional<int64_t> ToNanoseconds(const DateTime& moment);  // Nothing if it is out of range.

// A time of day without a zone, such as 22:31:08.5 or 9:05 PM, in microseconds since midnight.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);

}  // namespace frazil

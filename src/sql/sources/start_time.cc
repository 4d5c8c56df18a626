#include "sql/sources/start_time.h"

#include <optional>

#include "formats/text/time_text.h"

namespace frazil::sql {

Result<WallTime> ParseStartTime(const std::string& text) {
  constexpr int64_t kMaxMillis = int64_t{1} << 48;
  if (const auto millis = ParseInteger(text);
      millis && *millis > -kMaxMillis && *millis < kMaxMillis) {
    return (*millis < 0 ? SystemClock().Now() : WallTime()) + std::chrono::milliseconds(*millis);
  }
  if (const std::optional<DateTime> time = ParseDateTime(text, std::nullopt)) {
    return WallTime(Duration(ToMicroseconds(*time)));
  }
  return Error(ErrorKind::kUsage, "give a time such as '2024-03-01T12:00:00Z', or milliseconds ",
               "since 1970, or a negative number of milliseconds before now");
}

}  // namespace frazil::sql

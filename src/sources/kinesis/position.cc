#include "sources/kinesis/position.h"

#include <algorithm>

#include "base/split.h"

namespace frazil::kinesis {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;

constexpr std::string_view kVersion = "v1";
constexpr std::string_view kFinished = "finished";
constexpr std::string_view kOldest = "oldest";

int64_t MillisOf(WallTime time) { return time.time_since_epoch() / milliseconds(1); }

}  // namespace

std::string ToString(const Position& position) {
  std::string place = position.sequence;
  if (place.empty()) place = position.start ? Concat('@', MillisOf(*position.start)) : kOldest;
  return Concat(kVersion, ' ', MillisOf(position.stream_created), ' ',
                MillisOf(position.read_up_to), ' ', position.retention / hours(1), ' ', place,
                position.is_finished ? " " : "", position.is_finished ? kFinished : "");
}

Result<Position> ParsePosition(std::string_view text) {
  const auto words = Split(text, ' ');
  bool is_valid = words.size() == 5 || (words.size() == 6 && words[5] == kFinished);
  const auto number = [&](std::string_view word) {
    const int64_t value = ParseInteger(word).value_or(-1);
    is_valid = is_valid && value >= 0 && value < int64_t{1} << 48;
    return is_valid ? value : 0;
  };
  Position position{.is_finished = words.size() == 6};
  if (is_valid) {
    position.stream_created = WallTime(milliseconds(number(words[1])));
    position.read_up_to = WallTime(milliseconds(number(words[2])));
    position.retention = hours(std::min<int64_t>(number(words[3]), UINT16_MAX));
    if (words[4].starts_with('@')) {
      position.start = WallTime(milliseconds(number(words[4].substr(1))));
    } else if (words[4] != kOldest) {
      position.sequence = words[4];
    }
  }
  if (is_valid && words[0] == kVersion) return position;
  return Error(ErrorKind::kFatal, "the stored position ", Quoted(text),
               " is damaged, or was written by a newer Frazil");
}

}  // namespace frazil::kinesis

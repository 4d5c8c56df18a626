#include "sources/kinesis/share.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace frazil::kinesis {
namespace {

// The top 32 bits of the hash key in the middle.
uint32_t MiddleOf(const HashRange& range) {
  const double middle = std::ldexp(range.first + range.last, -97);
  return middle > 0 ? static_cast<uint32_t>(std::min<double>(middle, UINT32_MAX)) : 0;
}

}  // namespace

bool Share::Holds(const HashRange& shard) const {
  return static_cast<int>(uint64_t{MiddleOf(shard)} * count >> 32) + 1 == number;
}

Result<Share> ParseShare(std::string_view text) {
  constexpr int kMaxShares = 10'000;
  const size_t slash = text.find('/');
  const int64_t number = ParseInteger(Trim(text.substr(0, slash))).value_or(0);
  const int64_t count = ParseInteger(Trim(text.substr(slash + 1))).value_or(0);
  if (slash == std::string_view::npos || number < 1 || number > count || count > kMaxShares) {
    return Error(ErrorKind::kUsage, "give a part such as 2/3, for the second of three processes");
  }
  return Share{static_cast<int>(number), static_cast<int>(count)};
}

}  // namespace frazil::kinesis

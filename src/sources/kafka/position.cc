#include "sources/kafka/position.h"

#include "sources/source.h"

namespace frazil::kafka {
namespace {

constexpr std::string_view kVersion = "1:";

}  // namespace

std::string KeyOf(const Partition& partition) {
  return partition.topic + '/' + std::to_string(partition.number);
}

std::string ToString(const Position& position) {
  return std::string(kVersion) + std::to_string(position.offset) + ':' + position.topic_id;
}

Result<Position> ParsePosition(std::string_view text) {
  const std::string_view rest = text.starts_with(kVersion) ? text.substr(kVersion.size()) : "";
  const size_t colon = rest.find(':');
  const std::optional<int64_t> offset = ParseInteger(rest.substr(0, colon));
  if (colon == std::string_view::npos || !offset || *offset < 0) return UnreadablePosition(text);
  return Position{*offset, std::string(rest.substr(colon + 1))};
}

}  // namespace frazil::kafka

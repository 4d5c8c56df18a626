// One entry for each of Frazil's own parsers. Any bytes may be refused, but none may crash it, hang
// it, exhaust its memory or make it give something that is not sound.
#pragma once

#include <string_view>

namespace frazil::fuzz {

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
};

const Target* FindTarget(std::string_view name);

}  // namespace frazil::fuzz

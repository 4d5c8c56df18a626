// Made-up web clicks as JSON messages, to try Frazil with.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/clock.h"
#include "sources/source.h"

namespace frazil {

struct ClickSourceOptions {
  std::string name;
  int64_t per_second = 50;
  bool once = false;  // Give one second's, and end.
  std::shared_ptr<const Decoder> decoder;
};

// Their ids count on from the table's position. `clock` outlives the source.
std::unique_ptr<Source> OpenClickSource(ClickSourceOptions options, Clock& clock);

}  // namespace frazil

// A webhook's spool as a Source. Its one key is the spool's id, and the position the next record.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sources/source.h"

namespace frazil::webhook {

class Spool;

struct SpoolSourceOptions {
  std::shared_ptr<Spool> spool;
  std::string name;    // For messages and dead letters.
  std::string reader;  // One of the spool's.
  std::shared_ptr<const Decoder> decoder;
  bool once = false;  // End after what it holds now.
};

std::unique_ptr<Source> OpenSpoolSource(SpoolSourceOptions options);

// The number of the next record. Nothing if the text is no position of this source.
std::optional<int64_t> ParsePosition(std::string_view text);

}  // namespace frazil::webhook

// Tells the log once that a server is away, and once that it is back.
#pragma once

#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace frazil {

class Outage {
 public:
  void Begin(const Status& cause) {
    if (std::exchange(has_begun_, true)) return;
    Log(LogLevel::kWarning, cause.message() + "; trying again until it answers");
  }

  void End(std::string_view server) {
    if (std::exchange(has_begun_, false)) Log(LogLevel::kInfo, Concat(server, " answers again"));
  }

 private:
  bool has_begun_ = false;
};

}  // namespace frazil

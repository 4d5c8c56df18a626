// Tells the log once that a server is away, and once that it is back. Between the two, the sink's
// status says so.
#pragma once

#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/trouble.h"

namespace frazil {

class Outage {
 public:
  void Begin(const Status& cause) {
    if (std::exchange(has_begun_, true)) return;
    trouble_.Note(cause);
    Log(LogLevel::kWarning, cause.message() + "; trying again until it answers");
  }

  void End(std::string_view server) {
    trouble_.End();
    if (std::exchange(has_begun_, false)) Log(LogLevel::kInfo, Concat(server, " answers again"));
  }

 private:
  bool has_begun_ = false;
  Trouble trouble_;
};

}  // namespace frazil

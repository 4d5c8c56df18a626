// How a command that keeps running is told to stop.
#pragma once

#include <string_view>

namespace frazil {
class Sink;
}

namespace frazil::cli {

// For the log, once the first signal has come.
inline constexpr std::string_view kStoppingNotice = "Stopping. A second signal exits at once.";

// While it lives, SIGINT and SIGTERM ask the sink to commit what is in hand and stop. A second
// signal ends the process at once, which is safe at any moment. One at a time.
class StopOnSignal {
 public:
  StopOnSignal();  // For a caller that watches has_fired().
  explicit StopOnSignal(Sink& sink);
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal();

  static bool has_fired();
};

}  // namespace frazil::cli

// The progress of a load, on standard error.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "base/clock.h"
#include "pipeline/sink.h"

namespace frazil::cli {

// While it lives, shows a bar on a terminal, or else a plain line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay(const Sink& sink, Clock& clock);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

 private:
  void Run();
  void Update();
  std::string Describe(const SinkReport& report);
  void Draw(const std::string& above, const std::string& bar);

  const Sink& sink_;
  Clock& clock_;
  const bool is_terminal_;

  Duration last_time_;
  Duration last_line_time_;
  int64_t last_bytes_ = 0;
  double bytes_per_second_ = 0;
  int64_t last_line_records_ = 0;
  bool has_told_of_stop_ = false;

  std::mutex mutex_;  // For the two below, and the terminal.
  std::string bar_;
  bool is_done_ = false;
  std::condition_variable done_;
  std::thread thread_;
};

}  // namespace frazil::cli

#include "cli/signals.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "pipeline/sink.h"

namespace frazil::cli {
namespace {

std::atomic<Sink*> sink_to_stop = nullptr;
std::atomic<int64_t> first_signal_ms = 0;

extern "C" void OnSignal(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t now_ms = (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000) + 1;
  int64_t first_ms = 0;
  if (first_signal_ms.compare_exchange_strong(first_ms, now_ms)) {
    if (Sink* sink = sink_to_stop) sink->RequestStop();
    return;
  }
  // `timeout` and other wrappers signal both the process and its group: that is one request.
  constexpr int64_t kEchoMs = 50;
  if (now_ms - first_ms < kEchoMs) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

StopOnSignal::StopOnSignal() {
  std::signal(SIGINT, OnSignal);
  std::signal(SIGTERM, OnSignal);
}

StopOnSignal::StopOnSignal(Sink& sink) : StopOnSignal() {
  sink_to_stop = &sink;
  if (has_fired()) sink.RequestStop();
}

StopOnSignal::~StopOnSignal() { sink_to_stop = nullptr; }

bool StopOnSignal::has_fired() { return first_signal_ms != 0; }

}  // namespace frazil::cli

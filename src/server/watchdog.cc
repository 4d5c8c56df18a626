#include "server/watchdog.h"

namespace frazil::server {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(25);

}  // namespace

Watchdog::Watchdog(Clock& clock)
    : clock_(clock), thread_([this](const std::stop_token& stop) { Work(stop); }) {}

std::shared_ptr<void> Watchdog::Watch(sql::Session& session, Duration deadline,
                                      const std::atomic<bool>& cancel) {
  const std::scoped_lock lock(mutex_);
  if (watched_.empty()) changed_.notify_one();
  const auto entry = watched_.emplace(watched_.end(), session, deadline, cancel);
  Check(*entry);
  return {this, [entry](Watchdog* self) {
            const std::scoped_lock again(self->mutex_);
            self->watched_.erase(entry);
          }};
}

void Watchdog::CancelAll() {
  const std::scoped_lock lock(mutex_);
  cancels_all_ = true;
}

void Watchdog::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !watched_.empty(); }) && !stop.stop_requested()) {
    changed_.wait_for(lock, stop, kTick, [] { return false; });
    for (const Watched& watched : watched_) Check(watched);
  }
}

// Again at each tick, since DuckDB forgets an interruption when its next query begins.
void Watchdog::Check(const Watched& watched) const {
  if (!cancels_all_ && !watched.cancel && clock_.Elapsed() < watched.deadline) return;
  watched.session.is_cancelled = true;
  if (const auto interrupt = watched.session.interrupt.load()) (*interrupt)();
}

}  // namespace frazil::server

// Ends the statements that are cancelled, or have had their time.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "sql/session.h"

namespace frazil::server {

// Any thread may call it.
class Watchdog {
 public:
  explicit Watchdog(Clock& clock);

  // While the result lives, the session is cancelled once the clock reaches `deadline`, or `cancel`
  // is set. Both references outlive the result.
  [[nodiscard]] std::shared_ptr<void> Watch(sql::Session& session, Duration deadline,
                                            const std::atomic<bool>& cancel);

  void CancelAll();  // For good.

 private:
  struct Watched {
    sql::Session& session;
    Duration deadline;
    const std::atomic<bool>& cancel;
  };

  void Work(const std::stop_token& stop);
  void Check(const Watched& watched) const;

  Clock& clock_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Watched> watched_;
  bool cancels_all_ = false;
  std::jthread thread_;
};

}  // namespace frazil::server

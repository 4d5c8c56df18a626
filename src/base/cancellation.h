// Lets calls deep inside a statement give up on a server once nobody waits for them.
#pragma once

#include <atomic>
#include <utility>

namespace frazil {

// For the thread that makes it, while it lives. `flag` outlives it.
class CancelScope {
 public:
  explicit CancelScope(const std::atomic<bool>& flag) : outer_(std::exchange(flag_, &flag)) {}
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope() { flag_ = outer_; }

  static bool is_cancelled() { return flag_ != nullptr && *flag_; }

 private:
  static inline thread_local const std::atomic<bool>* flag_ = nullptr;
  const std::atomic<bool>* const outer_;
};

}  // namespace frazil

#include "base/retry.h"

#include <algorithm>
#include <chrono>
#include <string>

#include "base/cancellation.h"
#include "base/log.h"
#include "base/random.h"
#include "base/trouble.h"

namespace frazil {

Result<RetryPolicy> RetryPolicyFrom(const Properties& properties, std::string_view prefix,
                                    RetryPolicy defaults) {
  const auto key = [&](const char* name) { return std::string(prefix) + name; };
  RetryPolicy policy;
  ARROW_ASSIGN_OR_RAISE(policy.retries,
                        IntegerProperty(properties, key("num-retries"), defaults.retries));
  ARROW_ASSIGN_OR_RAISE(policy.min_wait,
                        MillisProperty(properties, key("min-wait-ms"), defaults.min_wait));
  ARROW_ASSIGN_OR_RAISE(policy.max_wait,
                        MillisProperty(properties, key("max-wait-ms"), defaults.max_wait));
  ARROW_ASSIGN_OR_RAISE(policy.total,
                        MillisProperty(properties, key("total-timeout-ms"), defaults.total));
  return policy;
}

Backoff::Backoff(const RetryPolicy& policy, Clock& clock)
    : clock_(clock),
      retries_left_(policy.retries),
      wait_(policy.min_wait),
      max_wait_(std::max(policy.max_wait, policy.min_wait)),
      deadline_(clock.Elapsed() + policy.total) {}

bool Backoff::Wait(Duration at_least) {
  if (retries_left_-- <= 0 || clock_.Elapsed() + at_least >= deadline_) return false;
  const auto spread = static_cast<uint64_t>(wait_.count()) + 1;
  const Duration jitter(static_cast<int64_t>(RandomBits() % spread));
  clock_.Sleep(std::max(at_least, std::min(wait_ + jitter, max_wait_)));
  wait_ = std::min(2 * wait_, max_wait_ / 2);
  return true;
}

Retrier::Retrier(const RetryPolicy& policy, Clock& clock) : policy_(policy), clock_(clock) {}

Status Retrier::Repeat(const std::function<Status(Duration&)>& attempt) {
  Backoff backoff(policy_, clock_);
  Trouble trouble;
  for (int attempts = 1;; ++attempts) {
    Duration retry_after{};
    Status status = attempt(retry_after);
    if (status.ok()) is_in_outage_ = false;
    if (status.ok() || KindOf(status) != ErrorKind::kRetryable) return status;

    if (policy_.retries > 0 && !is_in_outage_.exchange(true)) {
      Log(LogLevel::kWarning, "trying again: " + status.message());
    }
    if (attempts > 1) trouble.Note(status);  // One failure is a hiccup.
    if (CancelScope::is_cancelled() || !backoff.Wait(retry_after)) {
      if (attempts == 1) return status;
      return WithContext(status, "gave up after ", attempts, " attempts");
    }
  }
}

}  // namespace frazil

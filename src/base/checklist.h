// The results of trying a connection step by step, for whatever shows them: a command, a statement
// or a page.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/connect_step.h"
#include "base/error.h"

namespace frazil {

enum class CheckOutcome {
  kOk,
  kWarning,  // It failed, but the work can do without it.
  kFailed,
  kSkipped,  // It does not apply, or an earlier step has failed.
};

std::string_view ToString(CheckOutcome outcome);  // "ok", "warning", "failed" or "skipped"

// It holds no secret.
struct CheckResult {
  std::string step;  // One word, such as "login". Scripts rely on it.
  CheckOutcome outcome = CheckOutcome::kOk;
  std::string note;  // What was tried or found, or why it was skipped.

  // Of a warning or a failure. The last two are empty where they are not known.
  std::string cause;
  std::string fix;
  std::string property;  // The setting at fault.
};

// One thread at a time.
class Checklist {
 public:
  using Listener = std::function<void(const CheckResult&)>;

  // `listener` hears of each result as it comes, since a step may wait long.
  explicit Checklist(Listener listener = {});

  // Each gives status.ok(). `note` goes with a success.
  bool Require(std::string_view step, const Status& status, std::string note = "");
  bool Prefer(std::string_view step, const Status& status, std::string note = "");  // Only warns.

  void Skip(std::string_view step, std::string why);

  // Records the steps "name", "connection", "tls" and "login" of an attempt that ended in `status`
  // at `failed_step`, and gives whether they passed. A failure at a later step is the caller's.
  bool RequireConnection(const ServerDescription& server, const Status& status,
                         ConnectStep failed_step);

  // Skips those of `steps` that have no result yet.
  void SkipRest(std::span<const std::string_view> steps);

  const std::vector<CheckResult>& results() const { return results_; }
  const CheckResult* FirstFailure() const;  // Null if all is well.

 private:
  bool Record(std::string_view step, const Status& status, CheckOutcome if_not, std::string note);
  void Add(CheckResult result);

  Listener listener_;
  std::vector<CheckResult> results_;
};

}  // namespace frazil

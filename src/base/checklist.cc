#include "base/checklist.h"

#include <algorithm>
#include <utility>

#include "base/blame.h"
#include "base/url.h"

namespace frazil {
namespace {

// A server's own words, which stand in brackets or quotes, may hold sentences too.
size_t EndOfFirstSentence(std::string_view text) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' && depth == 0) is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == '(') ++depth;
    if (c == ')' && depth > 0) --depth;
    if (depth == 0 && text.substr(at).starts_with(". ")) return at;
  }
  // The brackets of a text that was cut short need not match.
  const size_t after_words = depth > 0 ? text.rfind("). ") : text.npos;
  return after_words == text.npos ? text.size() : after_words + 1;
}

// An error's first sentence is its cause, and the rest is its fix.
CheckResult ResultOf(std::string_view step, CheckOutcome outcome, const Status& failure) {
  const std::string& message = failure.message();
  const size_t end = EndOfFirstSentence(message);
  CheckResult result{.step = std::string(step),
                     .outcome = outcome,
                     .cause = message.substr(0, end),
                     .fix = message.substr(std::min(end + 2, message.size())),
                     .property = BlamedProperty(failure)};
  if (result.fix.empty() && KindOf(failure) == ErrorKind::kRetryable) {
    result.fix = "This may pass: try again, and look at the server's log if it does not";
  }
  return result;
}

}  // namespace

std::string_view ToString(CheckOutcome outcome) {
  switch (outcome) {
    case CheckOutcome::kOk:
      return "ok";
    case CheckOutcome::kWarning:
      return "warning";
    case CheckOutcome::kFailed:
      return "failed";
    case CheckOutcome::kSkipped:
      return "skipped";
  }
  std::unreachable();
}

Checklist::Checklist(Listener listener) : listener_(std::move(listener)) {}

bool Checklist::Require(std::string_view step, const Status& status, std::string note) {
  return Record(step, status, CheckOutcome::kFailed, std::move(note));
}

bool Checklist::Prefer(std::string_view step, const Status& status, std::string note) {
  return Record(step, status, CheckOutcome::kWarning, std::move(note));
}

void Checklist::Skip(std::string_view step, std::string why) {
  Add({.step = std::string(step), .outcome = CheckOutcome::kSkipped, .note = std::move(why)});
}

bool Checklist::RequireConnection(const ServerDescription& server, const Status& status,
                                  ConnectStep failed_step) {
  const auto at = [&](ConnectStep step) { return failed_step <= step ? status : Status::OK(); };
  const std::string_view authority = SplitUrl(server.address).authority;
  const std::string_view host =
      authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
  if (!Require("name", at(ConnectStep::kName), std::string(host))) return false;
  if (!Require("connection", at(ConnectStep::kConnection), std::string(authority))) return false;
  if (!server.uses_tls && at(ConnectStep::kTls).ok()) {
    Skip("tls", "not in use");
  } else if (!Require("tls", at(ConnectStep::kTls))) {
    return false;
  }
  return Require("login", at(ConnectStep::kLogin), server.login.empty() ? "none" : server.login);
}

void Checklist::SkipRest(std::span<const std::string_view> steps) {
  for (const std::string_view step : steps) {
    if (!std::ranges::contains(results_, step, &CheckResult::step)) Skip(step, "");
  }
}

const CheckResult* Checklist::FirstFailure() const {
  const auto found = std::ranges::find(results_, CheckOutcome::kFailed, &CheckResult::outcome);
  return found == results_.end() ? nullptr : &*found;
}

bool Checklist::Record(std::string_view step, const Status& status, CheckOutcome if_not,
                       std::string note) {
  Add(status.ok() ? CheckResult{.step = std::string(step), .note = std::move(note)}
                  : ResultOf(step, if_not, status));
  return status.ok();
}

void Checklist::Add(CheckResult result) {
  results_.push_back(std::move(result));
  if (listener_) listener_(results_.back());
}

}  // namespace frazil

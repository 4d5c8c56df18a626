#include "base/trouble.h"

#include <map>
#include <mutex>
#include <utility>

#include "base/log_context.h"

namespace frazil {
namespace {

struct Watched {
  std::function<void(const Status&)> listener;
  std::map<const Trouble*, Status> troubles;
};

std::mutex watched_mutex;
std::map<std::string, Watched> watched;

void Change(const std::string& sink, const Trouble* trouble, const Status& cause) {
  const std::scoped_lock lock(watched_mutex);
  const auto found = watched.find(sink);
  if (found == watched.end()) return;
  auto& [listener, troubles] = found->second;
  troubles[trouble] = cause;
  if (cause.ok()) troubles.erase(trouble);
  listener(troubles.empty() ? Status::OK() : troubles.begin()->second);
}

}  // namespace

void Trouble::Note(const Status& cause) {
  if (sink_.empty()) sink_ = LogScope::Current();
  Change(sink_, this, cause);
}

void Trouble::End() {
  if (!sink_.empty()) Change(std::exchange(sink_, ""), this, Status::OK());
}

TroubleWatch::TroubleWatch(std::string sink, std::function<void(const Status&)> listener)
    : sink_(std::move(sink)) {
  const std::scoped_lock lock(watched_mutex);
  watched[sink_] = {std::move(listener)};
}

TroubleWatch::~TroubleWatch() {
  const std::scoped_lock lock(watched_mutex);
  watched.erase(sink_);
}

}  // namespace frazil

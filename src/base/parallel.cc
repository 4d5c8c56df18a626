#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/log_context.h"

namespace frazil {
namespace {

std::atomic<size_t> max_threads = 8;

}  // namespace

void SetSideBySideThreads(size_t count) { max_threads = count; }

std::launch SideBySide() { return max_threads > 1 ? std::launch::async : std::launch::deferred; }

Status ForEachSideBySide(size_t count, const std::function<Status(size_t index)>& work) {
  std::atomic<size_t> next = 0;
  const auto take_work = [&] {
    Status status;
    for (size_t index = 0; status.ok() && (index = next++) < count;) status = work(index);
    if (!status.ok()) next = count;
    return status;
  };
  std::vector<std::future<Status>> others;
  for (size_t i = 1; i < std::min(count, max_threads.load()); ++i) {
    others.push_back(std::async(std::launch::async, InLogScope(take_work)));
  }
  Status status = take_work();
  for (std::future<Status>& other : others) status &= other.get();
  return status;
}

}  // namespace frazil

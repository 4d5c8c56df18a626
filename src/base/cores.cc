#include "base/cores.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include <pthread.h>
#include <sched.h>

namespace frazil {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int>::max();

// No quota reads as "max" or as -1.
int64_t CoresFor(int64_t quota, int64_t period) {
  return quota > 0 && period > 0 ? (quota + period - 1) / period : kNoLimit;
}

// The tightest quota of the process's own group and those above it.
int64_t CgroupV2Cores() {
  std::ifstream groups("/proc/self/cgroup");
  std::string group;
  while (std::getline(groups, group) && !group.starts_with("0::")) continue;
  group = group.starts_with("0::") ? group.substr(3) : "";
  int64_t cores = kNoLimit;
  while (true) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream("/sys/fs/cgroup" + group + "/cpu.max") >> quota >> period;
    cores = std::min(cores, CoresFor(quota, period));
    if (!group.contains('/')) return cores;
    group.erase(group.rfind('/'));
  }
}

int64_t CgroupV1Cores() {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  return CoresFor(quota, period);
}

}  // namespace

void NameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

int UsableCores() {
  cpu_set_t allowed;
  const int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                            ? CPU_COUNT(&allowed)
                            : std::max<int64_t>(std::thread::hardware_concurrency(), 1);
  return static_cast<int>(std::min({cores, CgroupV2Cores(), CgroupV1Cores()}));
}

}  // namespace frazil

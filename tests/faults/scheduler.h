// Runs several processes on one lake, one at a time, in an order and with faults that a seed fixes.
//
// Each has a thread, and may lose its turn at any call to the catalog or the storage.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <random>
#include <semaphore>
#include <string>
#include <vector>

#include "faults/lake.h"

namespace frazil::faults {

// For whoever has the turn.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint64_t Bits() { return random_(); }
  int Between(int least, int most) { return least + static_cast<int>(Bits() % (most - least + 1)); }
  bool OneIn(int cases) { return cases > 0 && Bits() % cases == 0; }  // Never, for 0.
  int AnyOf(std::initializer_list<int> values) { return values.begin()[Bits() % values.size()]; }
  // From a second to some days, and as likely to be seconds as hours.
  Duration AnyTime() { return std::chrono::seconds(int64_t{1} << Between(0, 18)); }

 private:
  std::mt19937_64 random_;
};

// Each happens at one call in so many, or for 0 at none.
struct Weather {
  int switches = 10;     // Another process goes on.
  int pauses = 0;        // The process stands still for many of the others' calls.
  int time_leaps = 0;    // Much time passes for all.
  int clock_jumps = 0;   // The process's own clock is set wrong, or right again.
  int failures = 0;      // The call fails.
  int lost_commits = 0;  // A commit's reply is lost, or it lands late.
  int outages = 0;       // The next calls fail too, or all of them, as if the process was killed.
};

class Scheduler;

class Actor {
 public:
  Actor(Scheduler& scheduler, Lake& lake, std::string name, bool meets_faults);

  // Lets the others go on for a while. The actor is then a new process, if it was killed.
  void Rest();
  void Note(const std::string& what);

  Process process;

 private:
  friend class Scheduler;

  Scheduler& scheduler_;
  const std::string name_;
  const bool meets_faults_;
  std::function<void(Actor&)> work_;
  std::mutex calling_;  // Among the threads of its process.
  std::binary_semaphore turn_{0};
  int64_t paused_until_ = 0;  // In calls.
  int failing_calls_ = 0;
  bool has_ended_ = false;
};

class Scheduler {
 public:
  Scheduler(Lake& lake, Dice& dice, const Weather& weather)
      : lake_(lake), dice_(dice), weather_(weather) {}

  void Add(std::string name, bool meets_faults, std::function<void(Actor&)> work);
  // Returns when all have ended, and the commits that were on their way have arrived.
  void Run();

  void Note(const std::string& what);
  // What each actor has noted, and every fault.
  const std::string& story() const { return story_; }
  int64_t faults() const { return faults_; }

 private:
  friend class Actor;

  Fault OnCall(Actor& actor, std::string_view call);
  void LetTimePass(Actor& actor);
  Fault ChooseFault(Actor& actor, std::string_view call);
  void LandADelayedCommit();
  Actor* ChooseNext();
  void GiveWay(Actor& actor);

  Lake& lake_;
  Dice& dice_;
  const Weather weather_;
  std::list<Actor> actors_;
  std::vector<std::function<void()>> delayed_;
  int64_t calls_ = 0;
  int64_t faults_ = 0;
  std::string story_;
};

}  // namespace frazil::faults

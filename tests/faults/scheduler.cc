#include "faults/scheduler.h"

#include <algorithm>
#include <limits>
#include <thread>
#include <utility>

#include "base/random.h"
#include "base/units.h"
#include "table/snapshot_files.h"

namespace frazil::faults {
namespace {

constexpr int kKilled = std::numeric_limits<int>::max();
constexpr int kLongestPause = 400;

// A delayed commit is the server's work by then, and meets no fault of its sender's.
thread_local bool is_landing = false;

}  // namespace

Actor::Actor(Scheduler& scheduler, Lake& lake, std::string name, bool meets_faults)
    : process(lake), scheduler_(scheduler), name_(std::move(name)), meets_faults_(meets_faults) {}

void Actor::Rest() {
  failing_calls_ = 0;
  paused_until_ = scheduler_.calls_ + scheduler_.dice_.Between(0, kLongestPause / 2);
  scheduler_.GiveWay(*this);
}

void Actor::Note(const std::string& what) { scheduler_.Note(name_ + ": " + what); }

void Scheduler::Note(const std::string& what) {
  story_ += std::to_string(calls_) + " " + what + "\n";
}

void Scheduler::Add(std::string name, bool meets_faults, std::function<void(Actor&)> work) {
  Actor& actor = actors_.emplace_back(*this, lake_, std::move(name), meets_faults);
  actor.work_ = std::move(work);
  actor.process.faults.choose = std::bind_front(&Scheduler::OnCall, this, std::ref(actor));
  actor.process.faults.on_delayed = [this](auto commit) { delayed_.push_back(std::move(commit)); };
}

void Scheduler::Run() {
  std::vector<std::jthread> threads;
  for (Actor& actor : actors_) {
    threads.emplace_back([this, &actor] {
      actor.turn_.acquire();
      actor.work_(actor);
      actor.has_ended_ = true;
      if (Actor* next = ChooseNext()) next->turn_.release();
    });
  }
  ChooseNext()->turn_.release();
  threads.clear();
  while (!delayed_.empty()) LandADelayedCommit();
}

Fault Scheduler::OnCall(Actor& actor, std::string_view call) {
  if (is_landing) return Fault::kNone;
  const std::scoped_lock lock(actor.calling_);
  ++calls_;
  LetTimePass(actor);
  if (!delayed_.empty() && dice_.OneIn(30)) LandADelayedCommit();
  if (dice_.OneIn(weather_.pauses)) {
    actor.Note(Concat("is paused before ", call));
    actor.paused_until_ = calls_ + dice_.Between(1, kLongestPause);
  }
  if (actor.paused_until_ > calls_ || dice_.OneIn(weather_.switches)) GiveWay(actor);
  // However many ids a process has drawn since its last call, the next are the same in a replay.
  SeedRandom(dice_.Bits());
  const Fault fault = actor.meets_faults_ ? ChooseFault(actor, call) : Fault::kNone;
  if (fault != Fault::kNone && actor.failing_calls_ != kKilled) {
    constexpr std::array kVerbs = {"", " is refused", " is denied", " loses its reply",
                                   " is delayed"};
    actor.Note(Concat(call, kVerbs[std::to_underlying(fault)]));
    ++faults_;
  }
  return fault;
}

void Scheduler::LetTimePass(Actor& actor) {
  lake_.Pass(std::chrono::milliseconds(dice_.Between(0, 2)));
  if (dice_.OneIn(weather_.time_leaps)) {
    const Duration leap = dice_.AnyTime();
    actor.Note(FormatDuration(leap) + " pass");
    lake_.Pass(leap);
  }
  if (dice_.OneIn(weather_.clock_jumps)) {
    const Duration skew = dice_.AnyTime() * dice_.Between(-1, 1);
    actor.Note(Concat("its clock is ", skew / std::chrono::seconds(1), " s ahead"));
    actor.process.clock.skew = skew;
  }
}

Fault Scheduler::ChooseFault(Actor& actor, std::string_view call) {
  if (actor.failing_calls_ == kKilled) return Fault::kDeny;
  if (actor.failing_calls_ > 0) {
    --actor.failing_calls_;
    return Fault::kRefuse;
  }
  if ((call == "catalog.commit" || call == "catalog.swap") && dice_.OneIn(weather_.lost_commits)) {
    if (dice_.OneIn(3)) actor.failing_calls_ = dice_.Between(1, 3);
    return dice_.OneIn(2) ? Fault::kLoseReply : Fault::kDelay;
  }
  if (dice_.OneIn(weather_.outages)) {
    actor.failing_calls_ = dice_.OneIn(2) ? kKilled : dice_.Between(2, 8);
    if (actor.failing_calls_ != kKilled) return Fault::kRefuse;
    actor.Note(Concat("is killed before ", call));
    ++faults_;
    return Fault::kDeny;
  }
  if (!dice_.OneIn(weather_.failures)) return Fault::kNone;
  return dice_.OneIn(2) ? Fault::kRefuse : Fault::kLoseReply;
}

void Scheduler::LandADelayedCommit() {
  std::swap(delayed_[dice_.Bits() % delayed_.size()], delayed_.back());
  const std::function<void()> commit = std::move(delayed_.back());
  delayed_.pop_back();
  Note("a delayed commit arrives");
  is_landing = true;
  commit();
  is_landing = false;
}

Actor* Scheduler::ChooseNext() {
  int64_t soonest = std::numeric_limits<int64_t>::max();
  for (const Actor& actor : actors_) {
    if (!actor.has_ended_) soonest = std::min(soonest, actor.paused_until_);
  }
  std::vector<Actor*> ready;
  for (Actor& actor : actors_) {
    if (!actor.has_ended_ && actor.paused_until_ <= std::max(calls_, soonest))
      ready.push_back(&actor);
  }
  if (ready.empty()) return nullptr;
  calls_ = std::max(calls_, soonest);
  return ready[dice_.Bits() % ready.size()];
}

void Scheduler::GiveWay(Actor& actor) {
  Actor* next = ChooseNext();
  if (next == &actor) return;
  // The cache is this program's, and the actors stand for several.
  ForgetManifests();
  next->turn_.release();
  actor.turn_.acquire();
}

}  // namespace frazil::faults

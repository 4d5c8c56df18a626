#include "faults/sweep.h"

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/parallel.h"
#include "sql/session.h"
#include "table/snapshot_files.h"

namespace frazil::faults {
namespace {

using namespace std::chrono_literals;

enum class Reach : uint8_t {
  kOneCall,
  kItsSeam,   // All later calls to the catalog fail, say, and the storage still works.
  kAllSeams,  // As if the process had been killed.
};

struct Way {
  std::string_view name;
  Fault first = Fault::kNone;
  Reach reach = Reach::kOneCall;
  Fault later = Fault::kNone;
  Duration jump{};  // Of the process's clock.
};

constexpr std::array kWays = {
    Way{"is refused once", Fault::kRefuse},
    Way{"loses its reply once", Fault::kLoseReply},
    Way{"is denied for good", Fault::kDeny, Reach::kItsSeam, Fault::kDeny},
    Way{"loses its reply, and is refused for good", Fault::kLoseReply, Reach::kItsSeam,
        Fault::kRefuse},
    Way{"kills the process", Fault::kDeny, Reach::kAllSeams, Fault::kDeny},
    Way{"lands after the process has given up", Fault::kDelay, Reach::kItsSeam, Fault::kRefuse},
    Way{.name = "sets the clock a year ahead", .jump = 365 * 24h},
    Way{.name = "sets the clock a year back", .jump = -365 * 24h},
};

// Most ways are the same as another for a call that changes nothing.
bool Suits(const Way& way, std::string_view call) {
  if (way.first == Fault::kDelay) return call == "catalog.commit" || call == "catalog.swap";
  if (way.jump != Duration{}) return call.starts_with("catalog.");
  constexpr std::array<std::string_view, 7> kReads = {
      "catalog.load", "catalog.read", "storage.read",  "storage.open",
      "storage.stat", "storage.list", "storage.create"};
  return way.first != Fault::kLoseReply || !std::ranges::contains(kReads, call);
}

// One life of a process, in which the call with this number, from 0, fails.
class Life {
 public:
  Life(Lake& lake, const Way& way, int failing)
      : lake_(lake), process_(lake), way_(way), failing_(failing) {
    ForgetManifests();
    process_.faults.choose = std::bind_front(&Life::Choose, this);
    process_.faults.on_delayed = [this](auto commit) { delayed_ = std::move(commit); };
  }

  Status Run(const Job& job) {
    const Status status = job.run(process_, lake_);
    process_.faults.choose = {};
    if (delayed_) delayed_();
    return status;
  }

  const std::vector<std::string_view>& calls() const { return calls_; }

  std::string Story() const {
    if (failing_ < 0 || failing_ >= std::ssize(calls_)) return "nothing fails";
    return Concat("call ", failing_, " (", calls_[failing_], ") ", way_.name);
  }

 private:
  Fault Choose(std::string_view call) {
    const std::scoped_lock lock(mutex_);
    const auto number = static_cast<int>(calls_.size());
    calls_.push_back(call);
    if (failing_ < 0 || number < failing_) return Fault::kNone;
    if (number == failing_) {
      process_.clock.skew = way_.jump;
      return way_.first;
    }
    const auto seam = [](std::string_view name) { return name.substr(0, name.find('.')); };
    const bool is_reached = way_.reach == Reach::kAllSeams ||
                            (way_.reach == Reach::kItsSeam && seam(call) == seam(calls_[failing_]));
    return is_reached ? way_.later : Fault::kNone;
  }

  Lake& lake_;
  Process process_;
  const Way& way_;
  const int failing_;
  std::mutex mutex_;
  std::vector<std::string_view> calls_;
  std::function<void()> delayed_;
};

class Trial {
 public:
  Trial(const Lake& start, const Contents& before, const Job& job)
      : lake_(start), before_(before), job_(job) {
    if (job.reset) job.reset();
  }

  // It fails at one call, then at another while it recovers, and then it is left in peace.
  Status Run(const Way& way, int failing) {
    const size_t mix = failing * kWays.size() + (&way - kWays.data());
    constexpr size_t kCallsOfARecovery = 29;
    ARROW_RETURN_NOT_OK(Live(way, failing));
    if (!is_done_)
      ARROW_RETURN_NOT_OK(
          Live(kWays[mix / 3 % kWays.size()], static_cast<int>(mix % kCallsOfARecovery)));
    if (!is_done_) ARROW_RETURN_NOT_OK(Live(way, -1));
    return WithContext(VerifyAll(lake_), story_);
  }

  const std::vector<std::string_view>& calls() const { return calls_; }

 private:
  Status Live(const Way& way, int failing) {
    Life life(lake_, way, failing);
    const Status outcome = life.Run(job_);
    calls_ = life.calls();
    story_ += Concat(story_.empty() ? "" : "; then ", life.Story(),
                     outcome.ok() ? "" : " [" + outcome.message() + "]");
    if (failing < 0) ARROW_RETURN_NOT_OK(WithContext(outcome, story_));
    return WithContext(Check(outcome, failing >= 0), story_);
  }

  Status Check(const Status& outcome, bool had_fault) {
    ForgetManifests();
    ARROW_ASSIGN_OR_RAISE(Contents found, ContentsOf(lake_));
    const bool is_complete = found == job_.expected;
    is_done_ = is_complete && (outcome.ok() || job_.has_effect_each_time);
    if (job_.has_effect_each_time && is_complete && !outcome.ok() &&
        KindOf(outcome) != ErrorKind::kCommitUnknown) {
      return Error(ErrorKind::kFatal, "it has had its effect, and says that it has failed");
    }
    if (job_.check_between && !outcome.ok()) return job_.check_between(lake_, found);
    if (!outcome.ok() && found == before_) return Status::OK();
    // A run that meets a fault may leave its dead letters to the next.
    Contents expected = job_.expected;
    const auto holds_letters = [&](const auto& table) {
      return had_fault && table.first.ends_with("_dead_letters");
    };
    std::erase_if(found, holds_letters);
    std::erase_if(expected, holds_letters);
    return ExpectSame(found, expected);
  }

  Lake lake_;
  const Contents& before_;
  const Job& job_;
  std::string story_;
  std::vector<std::string_view> calls_;
  bool is_done_ = false;
};

}  // namespace

Status Sweep(const Lake& start, const Job& job) {
  SetLogOutput([](std::string_view) {});
  SetSideBySideThreads(1);
  Lake copy = start;
  ARROW_ASSIGN_OR_RAISE(const Contents before, ContentsOf(copy));
  Trial peaceful(start, before, job);
  ARROW_RETURN_NOT_OK(peaceful.Run(kWays[0], -1));
  const std::vector<std::string_view>& calls = peaceful.calls();
  if (!std::ranges::contains(calls, "catalog.swap") &&
      !std::ranges::contains(calls, "storage.delete")) {
    return Error(ErrorKind::kFatal, "the job has nothing to do");
  }
  for (int failing = 0; failing < std::ssize(calls); ++failing) {
    for (const Way& way : kWays) {
      if (Suits(way, calls[failing]))
        ARROW_RETURN_NOT_OK(Trial(start, before, job).Run(way, failing));
    }
  }
  return Status::OK();
}

Status RunSql(Process& process, const std::string& statements) {
  sql::Environment environment({}, int64_t{256} << 20, process.clock);
  environment.open_catalog = [&](const CatalogOptions&, Clock&) { return process.catalog; };
  sql::Session session(environment);
  ARROW_ASSIGN_OR_RAISE(const auto prepared, session.Prepare({{.text = statements}}));
  for (const sql::Statement& statement : prepared) ARROW_RETURN_NOT_OK(session.Execute(statement));
  return Status::OK();
}

}  // namespace frazil::faults

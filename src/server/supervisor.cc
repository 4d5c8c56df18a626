#include "server/supervisor.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "base/log_context.h"
#include "sql/access/rights.h"
#include "sql/jobs.h"
#include "sql/secret.h"
#include "storage/wire.h"

namespace frazil::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 10ms;  // While a sink is stopping.
constexpr Duration kSecretFileInterval = 2s;
constexpr Duration kLongWait = 1h;

// Of the object and all that it uses. `known` spares the work for what many use.
const std::string& DigestOf(const sql::Object& object,
                            std::map<const sql::Object*, std::string>& known) {
  if (const auto found = known.find(&object); found != known.end()) return found->second;
  std::string text = object.text;
  const auto* const secret = dynamic_cast<const sql::Secret*>(&object);
  if (secret != nullptr && !secret->path.empty()) text += secret->Reveal();
  for (const auto& used : object.uses) text += DigestOf(*used, known);
  return known[&object] = wire::Sha256(text);
}

}  // namespace

Supervisor::Supervisor(sql::Host& host, Clock& clock, int64_t memory_bytes)
    : host_(host), clock_(clock), memory_bytes_(memory_bytes), thread_([this] { Work(); }) {}

Supervisor::~Supervisor() { Stop(); }

void Supervisor::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    Wake();
  }
  if (thread_.joinable()) thread_.join();
}

void Supervisor::Follow(std::shared_ptr<const Definitions> definitions) {
  const std::scoped_lock lock(mutex_);
  definitions_ = std::move(definitions);
  Wake();
}

std::shared_ptr<void> Supervisor::Hold(const std::vector<sql::ObjectKey>& objects) {
  if (objects.empty()) return nullptr;
  const std::scoped_lock lock(mutex_);
  held_.insert_range(objects);
  Wake();
  return {this, [objects](Supervisor* self) {
            const std::scoped_lock again(self->mutex_);
            for (const sql::ObjectKey& key : objects) self->held_.extract(key);
            self->Wake();
          }};
}

Status Supervisor::RunNow(const sql::ObjectKey& object) {
  const std::scoped_lock lock(mutex_);
  for (auto& [name, entry] : entries_) {
    if (!entry.is_defined || entry.facts.sink->principal() != object) continue;
    if (!entry.runner || entry.is_stopping) {
      return Error(ErrorKind::kUsage, name, " is paused, or is stopping. Resume it first");
    }
    if (entry.facts.sink->schedule) {
      entry.runner->RunNow();
    } else if (entry.runner->has_ended()) {
      entry.running.clear();
      Wake();
    } else {
      return Error(ErrorKind::kUsage, name, " has no schedule, and is running already");
    }
  }
  return Status::OK();
}

std::set<std::string> Supervisor::Stopping() const {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.is_stopping && !entry.is_only_resized) names.insert(name);
  }
  return names;
}

std::optional<std::string> Supervisor::Settle(Duration patience,
                                              const std::set<std::string>& excused) {
  std::unique_lock lock(mutex_);
  const auto laggard = [&]() -> std::optional<std::string> {
    for (const auto& [name, entry] : entries_) {
      const bool is_excused = entry.is_only_resized || excused.contains(name);
      if (entry.is_stopping && (!is_excused || held_.contains(entry.facts.sink->principal())))
        return name;
    }
    return std::nullopt;
  };
  changed_.wait_for(lock, patience, [&] { return is_stopping_ || (!has_news_ && !laggard()); });
  return laggard();
}

bool Supervisor::is_settled() const {
  return !has_news_ && std::ranges::none_of(entries_ | std::views::values, &Entry::is_stopping);
}

std::vector<SinkFacts> Supervisor::Facts() const {
  const std::scoped_lock lock(mutex_);
  std::vector<SinkFacts> all;
  for (const auto& [name, entry] : entries_) {
    if (!entry.is_defined) continue;
    all.push_back(entry.facts);
    if (entry.runner) all.back().status = entry.runner->status();
  }
  return all;
}

void Supervisor::Wake() {
  has_news_ = true;
  changed_.notify_all();
}

void Supervisor::Work() {
  std::unique_lock lock(mutex_);
  for (Duration next_plan{};;) {
    if (std::exchange(has_news_, false) || clock_.Elapsed() >= next_plan) {
      Plan();
      next_plan = clock_.Elapsed() + (has_secret_files_ ? kSecretFileInterval : kLongWait);
    }
    for (auto& [name, entry] : entries_) Steer(entry);
    std::erase_if(entries_,
                  [](const auto& each) { return !each.second.is_defined && !each.second.runner; });
    changed_.notify_all();
    if (is_stopping_ && is_settled()) return;
    changed_.wait_for(lock, is_settled() ? next_plan - clock_.Elapsed() : kTick,
                      [&] { return has_news_; });
  }
}

void Supervisor::Plan() {
  for (auto& [name, entry] : entries_) entry.is_defined = false;
  std::map<const sql::Object*, std::string> digests;
  for (const auto& sink : definitions_->sinks) {
    const sql::Standing standing = definitions_->registry.StandingOf(sink->principal());
    const sql::Caller& caller = host_.EnvironmentOf(standing.owner).caller;
    Entry& entry = entries_[sink->name];
    if (entry.facts.standing.id != standing.id) entry.facts = {.name = sink->name};
    entry.facts.sink = sink;
    entry.facts.standing = standing;
    entry.is_defined = true;
    entry.wanted = Concat(DigestOf(*sink, digests), standing.id, " ", standing.owner, " ",
                          caller.is_administrator(), CheckMayRun(caller, *sink).ok(),
                          sink->options.commit_interval.count());
  }
  has_secret_files_ = std::ranges::any_of(definitions_->objects.All<sql::Secret>(),
                                          [](const auto& secret) { return !secret->path.empty(); });
}

// A sink has to start anew to get less, so the shares shrink only as the count doubles.
int64_t Supervisor::share() const {
  constexpr int64_t kLeast = int64_t{4} << 20;
  return std::max(memory_bytes_ / static_cast<int64_t>(std::bit_ceil(definitions_->sinks.size())),
                  kLeast);
}

void Supervisor::Steer(Entry& entry) {
  SinkFacts& facts = entry.facts;
  const bool should_run = entry.is_defined && !is_stopping_ && !facts.standing.is_paused &&
                          !held_.contains(facts.sink->principal());
  if (entry.runner && !entry.is_stopping) {
    // A run that is cut short would be lost, or repeated.
    const bool has_runs = facts.sink->schedule || facts.sink->options.replace;
    const bool has_too_much = entry.memory_bytes > share() && !has_runs;
    entry.is_stopping = !should_run || entry.running != entry.wanted || has_too_much;
    if (entry.is_stopping) entry.runner->RequestStop();
  }
  entry.is_only_resized = should_run && entry.running == entry.wanted;
  if (entry.is_stopping && entry.runner->has_ended()) {
    if (entry.runner->job().history == facts.history) facts.status = entry.runner->status();
    facts.status.source = {};
    facts.status.lag_bytes.reset();
    entry.runner.reset();
    entry.is_stopping = false;
  }
  if (entry.runner) return;
  if (should_run) return Start(entry);
  if (!facts.standing.is_paused) return;
  facts.status.state = SinkState::kPaused;
  facts.status.error = Status::OK();
  facts.history->Add(
      {.time = clock_.Now(), .state = SinkState::kPaused, .rows = facts.status.committed.rows});
}

void Supervisor::Start(Entry& entry) {
  const SinkFacts& facts = entry.facts;
  entry.running = entry.wanted;
  entry.memory_bytes = share();
  SinkJob job = sql::UncheckedJobOf(facts.sink, host_.EnvironmentOf(facts.standing.owner),
                                    definitions_->objects, entry.memory_bytes);
  job.outlasts_failures = true;
  job.history = facts.history;
  if (job.history->events().empty()) {
    const LogScope scope(facts.name);
    Log(LogLevel::kInfo, "writing to " + ToString(job.options.table));
  }
  entry.runner = std::make_unique<SinkRunner>(std::move(job), clock_,
                                              std::vector<const SinkRunner*>(), facts.status);
}

}  // namespace frazil::server

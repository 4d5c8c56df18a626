// Keeps a server's running sinks in step with its definitions, on a thread of its own.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "pipeline/runner.h"
#include "server/definitions.h"
#include "server/status/sink_facts.h"
#include "sql/environment.h"

namespace frazil::server {

// Any thread may call it.
class Supervisor {
 public:
  // `host` and `clock` outlive it. The sinks share `memory_bytes`.
  Supervisor(sql::Host& host, Clock& clock, int64_t memory_bytes);
  ~Supervisor();

  void Follow(std::shared_ptr<const Definitions> definitions);

  // The sinks of these objects stay stopped while the result lives.
  [[nodiscard]] std::shared_ptr<void> Hold(const std::vector<sql::ObjectKey>& objects);

  Status RunNow(const sql::ObjectKey& object);

  // The sinks that have been told to stop, and have yet to.
  std::set<std::string> Stopping() const;
  // Waits until all that is to stop has committed and ended, but for the `excused` that are not
  // held. Gives the name of one that was too slow.
  std::optional<std::string> Settle(Duration patience, const std::set<std::string>& excused = {});

  // Has all sinks commit, waits for them, and starts no more.
  void Stop();

  std::vector<SinkFacts> Facts() const;

 private:
  struct Entry {
    SinkFacts facts;  // Its status is that of the last runner.
    bool is_defined = true;
    std::string wanted;  // A digest of all that a runner is made from.
    std::string running;
    int64_t memory_bytes = 0;
    std::unique_ptr<SinkRunner> runner;
    bool is_stopping = false;
    bool is_only_resized = false;  // It stops for a smaller share, which nobody waits for.
  };

  void Work();
  // The rest need the lock.
  void Wake();  // Has the thread plan anew.
  void Plan();
  void Steer(Entry& entry);
  void Start(Entry& entry);
  int64_t share() const;
  bool is_settled() const;

  sql::Host& host_;
  Clock& clock_;
  const int64_t memory_bytes_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Definitions> definitions_ = std::make_shared<Definitions>();
  std::multiset<sql::ObjectKey> held_;
  bool has_news_ = false;
  bool is_stopping_ = false;
  bool has_secret_files_ = false;
  std::map<std::string, Entry> entries_;
  std::thread thread_;
};

}  // namespace frazil::server

// A store and a catalog in memory, and the processes that reach them through faults.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/faults.h"

namespace frazil::faults {

// All that outlives a process. A copy shares nothing that can change.
struct Lake {
  struct File {
    std::shared_ptr<const std::string> bytes;
    WallTime modified;
  };

  void Pass(Duration duration);

  std::map<std::string, File, std::less<>> files;
  std::map<TableName, std::string> pointers;
  WallTime now = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);  // The true time.
  std::function<void(const Table&)> on_commit;                            // May be empty.
};

// Its sleeps move the lake's time on, and take none. Elapsed() counts only those, as on a machine
// that is suspended in between.
class ProcessClock final : public Clock {
 public:
  explicit ProcessClock(Lake& lake) : lake_(lake) {}

  WallTime Now() override;
  Duration Elapsed() override { return slept_; }
  void Sleep(Duration duration) override;

  std::atomic<Duration> skew{};  // How far it is ahead of the true time.

 private:
  Lake& lake_;
  std::atomic<Duration> slept_{};
};

// The real commit code of a catalog that swaps pointers. Its own calls, such as "catalog.swap", and
// the calls to it, such as "catalog.commit", both meet `faults`. So it fails as a SQL catalog does,
// and as a REST catalog does.
struct Process {
  explicit Process(Lake& lake);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Faults faults;
  ProcessClock clock;
  const std::shared_ptr<Catalog> catalog;
};

// Each table's rows as text, such as "id=1 kind=a". An empty table is left out.
using Rows = std::multiset<std::string>;
using Contents = std::map<std::string, Rows>;

// Of a dead letter, only its record.
Result<Rows> RowsOf(const Table& table);
// Leaves out the tables in which sinks keep their progress.
Result<Contents> ContentsOf(Lake& lake);

// Fails with the first fault that `frazil verify` would find in any table.
Status VerifyAll(Lake& lake, bool checks_progress = true);

// Its error lists the rows that differ.
Status ExpectSame(const Contents& found, const Contents& expected);

}  // namespace frazil::faults

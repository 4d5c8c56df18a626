// Fails each call of a job in turn, in every way, and checks what the job and its restart leave.
#pragma once

#include <functional>
#include <string>

#include "faults/lake.h"

namespace frazil::faults {

struct Job {
  // Runs it, or runs it again after a failure. `lake` is for looking, without faults.
  std::function<Status(Process& process, Lake& lake)> run;
  Contents expected;
  // Fails if the lake may not look like this after a failure. By default it has to look as it did
  // before the job, or as expected.
  std::function<Status(Lake& lake, const Contents& found)> check_between;
  // To run it again would repeat its effect, so it is only run again if it has had none.
  bool has_effect_each_time = false;
  std::function<void()> reset;  // Puts back what it keeps outside the lake. May be empty.
};

// Each trial begins with a copy of `start`. The error names the first trial that went wrong.
Status Sweep(const Lake& start, const Job& job);

// Executes statements as `frazil sql` would.
Status RunSql(Process& process, const std::string& statements);

}  // namespace frazil::faults

// What is wrong with a table, as the checks of checks.h collect it.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "iceberg/metadata.h"

namespace frazil {

struct Finding {
  std::string_view check;  // "metadata", "data", "keys" or "progress".
  std::string place;       // A file, a snapshot or a sink.
  std::string problem;
  std::optional<iceberg::SnapshotId> snapshot;  // The newest that it is true of.
};

// Safe to share between threads.
class Findings {
 public:
  static constexpr size_t kMaxKept = 1000;

  void Add(Finding finding) {
    const std::scoped_lock lock(mutex_);
    if (kept_.size() < kMaxKept) kept_.push_back(std::move(finding));
  }

  // A failure to read is a finding too, unless it only says that the store cannot be used now.
  Status AddOrFail(const Status& failure, Finding finding) {
    if (failure.ok() || KindOf(failure) != ErrorKind::kFatal) return failure;
    finding.problem = failure.message();
    Add(std::move(finding));
    return Status::OK();
  }

  std::vector<Finding> Take() && { return std::move(kept_); }

 private:
  std::mutex mutex_;
  std::vector<Finding> kept_;
};

}  // namespace frazil

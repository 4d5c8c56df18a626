// Where each row of a rewrite came from, so that rows deleted meanwhile can be found again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "table/write/spill_file.h"

namespace frazil {

// It holds about a megabyte, and keeps the rest in a temporary file.
class RowOrigins {
 public:
  static constexpr int kPositionBits = 40;
  static constexpr size_t kMaxInputs = size_t{1} << (63 - kPositionBits);

  static int64_t Origin(size_t input, int64_t position) {
    return (static_cast<int64_t>(input) << kPositionBits) | position;
  }

  // `count` rows that follow one another in an input, and in an output.
  struct Stretch {
    size_t input = 0;
    int64_t input_position = 0;
    size_t output = 0;  // Among the files of all EndWriter() calls.
    int64_t output_position = 0;
    int64_t count = 0;
  };

  explicit RowOrigins(std::filesystem::path spill_folder) : folder_(std::move(spill_folder)) {}

  // The next rows that the writer has put in the partition with this PartitionKey.
  Status Add(const std::string& partition, std::span<const int64_t> origins);
  // `files` are all that the writer has made of the rows since the last call.
  void EndWriter(std::span<const iceberg::DataFile> files);

  Status ForEach(const std::function<void(const Stretch&)>& visit) const;

 private:
  // A stream is one writer's rows of one partition.
  struct Run {
    int64_t origin = 0;
    uint32_t count = 0;
    uint32_t stream = 0;
  };
  struct Output {
    size_t number = 0;
    int64_t rows = 0;
  };

  Status Spill();

  std::filesystem::path folder_;
  std::map<std::string, uint32_t> open_streams_;
  std::vector<std::vector<Output>> outputs_;  // By stream.
  size_t output_count_ = 0;
  std::vector<Run> runs_;
  SpillStreams spill_;  // Opened when first needed.
  int64_t spills_ = 0;
};

}  // namespace frazil

#include "table/maintain/row_origins.h"

#include <algorithm>
#include <limits>

#include <arrow/io/interfaces.h>

#include "base/temporary_file.h"
#include "table/scan/delete_index.h"

namespace frazil {
namespace {

constexpr size_t kRunsPerSpill = size_t{1} << 16;

}  // namespace

Status RowOrigins::Add(const std::string& partition, std::span<const int64_t> origins) {
  const auto [entry, is_new] = open_streams_.try_emplace(partition, outputs_.size());
  if (is_new) outputs_.emplace_back();
  const uint32_t stream = entry->second;
  for (const int64_t origin : origins) {
    if (!runs_.empty()) {
      Run& last = runs_.back();
      if (last.stream == stream && last.origin + last.count == origin &&
          last.count < std::numeric_limits<uint32_t>::max()) {
        ++last.count;
        continue;
      }
    }
    if (runs_.size() == kRunsPerSpill) ARROW_RETURN_NOT_OK(Spill());
    runs_.push_back({.origin = origin, .count = 1, .stream = stream});
  }
  return Status::OK();
}

void RowOrigins::EndWriter(std::span<const iceberg::DataFile> files) {
  for (const iceberg::DataFile& file : files) {
    outputs_[open_streams_.at(PartitionKey(file))].push_back({output_count_++, file.records});
  }
  open_streams_.clear();
}

Status RowOrigins::Spill() {
  if (!spill_.output) ARROW_RETURN_NOT_OK(OpenSpillStreams(folder_).Value(&spill_));
  const Status written = spill_.output->Write(runs_.data(), kRunsPerSpill * sizeof(Run));
  if (!written.ok()) return TemporaryFileFailure(folder_, written.message());
  ++spills_;
  runs_.clear();
  return Status::OK();
}

Status RowOrigins::ForEach(const std::function<void(const Stretch&)>& visit) const {
  struct Cursor {
    size_t file = 0;
    int64_t position = 0;
  };
  std::vector<Cursor> cursors(outputs_.size());
  const auto visit_run = [&](const Run& run) {
    Cursor& cursor = cursors[run.stream];
    Stretch stretch{.input = static_cast<size_t>(run.origin >> kPositionBits),
                    .input_position = run.origin & ((int64_t{1} << kPositionBits) - 1)};
    for (int64_t left = run.count; left > 0; left -= stretch.count) {
      const Output& output = outputs_[run.stream].at(cursor.file);
      stretch.output = output.number;
      stretch.output_position = cursor.position;
      stretch.count = std::min(left, output.rows - cursor.position);
      visit(stretch);
      stretch.input_position += stretch.count;
      cursor.position += stretch.count;
      if (cursor.position == output.rows) cursor = {.file = cursor.file + 1};
    }
  };

  constexpr int64_t kSpillBytes = kRunsPerSpill * sizeof(Run);
  std::vector<Run> earlier(spills_ > 0 ? kRunsPerSpill : 0);
  for (int64_t i = 0; i < spills_; ++i) {
    ARROW_ASSIGN_OR_RAISE(const int64_t read,
                          spill_.input->ReadAt(i * kSpillBytes, kSpillBytes, earlier.data()));
    if (read != kSpillBytes) return TemporaryFileFailure(folder_, "it has been cut short");
    std::ranges::for_each(earlier, visit_run);
  }
  std::ranges::for_each(runs_, visit_run);
  return Status::OK();
}

}  // namespace frazil

#include "table/write/table_writer.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include <arrow/record_batch.h>

#include "iceberg/arrow_schema.h"
#include "iceberg/transform.h"
#include "table/write/batches.h"
#include "table/write/parquet/file_schema.h"
#include "table/write/rolling_writer.h"
#include "table/write/row_keys.h"
#include "table/write/sorter.h"
#include "table/write/write_options.h"

namespace frazil {
namespace {

// How the writer's memory is shared. The rest is for copies on their way from one part to the next,
// and for the row group that is being written.
struct Budget {
  explicit Budget(int64_t memory_bytes) {
    constexpr int64_t kMinMemory = 1 << 20;
    constexpr int64_t kMaxWindow = 32 << 20;
    constexpr int64_t kMinBytesOfAStream = 16 << 20;
    constexpr int64_t kMaxStreams = 16;
    memory_bytes = std::max(memory_bytes, kMinMemory);
    window = std::min(memory_bytes / 8, kMaxWindow);
    sorter = memory_bytes / 8 * 3;
    row_groups = memory_bytes / 4;
    streams = std::clamp<int64_t>(row_groups / kMinBytesOfAStream, 1, kMaxStreams);
  }

  int64_t window;
  int64_t sorter;
  int64_t row_groups;
  int64_t streams;
};

struct PartitionState {
  bool is_in_window = false;
  bool is_in_sorter = false;  // Then its later rows must go there too, to keep their order.
  int small_files = 0;        // That its streams left when they were ended early.
};

}  // namespace

// Rows first wait in a window, which shows which partitions are busy. A busy partition gets a
// stream: an open file that takes its rows as they come. All other rows, and all rows of a sorted
// table, go through the sorter, and their files are written one after another at the end.
class TableWriter::Impl {
 public:
  Impl(std::shared_ptr<Storage> storage, WriteTarget target, WriteOptions options,
       Partitioner partitioner, WriteResources resources)
      : budget_(resources.memory_bytes),
        spec_(std::move(target.spec)),
        passengers_(std::move(target.passengers)),
        on_written_(std::move(target.on_written)),
        order_(CanSort(target.sort_order, WithPassengers(target.schema))
                   ? std::move(target.sort_order)
                   : iceberg::SortOrder{}),
        partitioner_(std::move(partitioner)),
        sorter_(budget_.sorter, std::move(resources.spill_folder)),
        files_(std::move(storage), std::move(options)) {}

  Status SetSchema(const iceberg::Schema& schema) {
    ARROW_ASSIGN_OR_RAISE(auto next, FileSchema::Make(schema, order_, files_.options()));
    if (schema_ && next->stored == schema_->stored) return Status::OK();
    while (!streams_.empty()) ARROW_RETURN_NOT_OK(EndStreamEarly(streams_.begin()->first));
    schema_ = std::move(next);
    columns_ = WithPassengers(schema_->stored);
    arrow_columns_ = passengers_.empty() ? schema_->arrow : iceberg::ToArrow(columns_);
    partition_types_ = iceberg::PartitionTypes(spec_, schema);
    return Status::OK();
  }

  Status Append(BatchPtr rows) {
    if (rows->num_rows() == 0) return Status::OK();
    if (schema_->leaves.empty()) {
      return Error(ErrorKind::kUsage,
                   "the table has no column that a file can hold; declare one with --schema");
    }
    ARROW_ASSIGN_OR_RAISE(rows, Conform(rows, arrow_columns_));
    ARROW_ASSIGN_OR_RAISE(auto ids, partitioner_.Assign(*rows, schema_->stored));
    partitions_.resize(partitioner_.size());
    const bool is_one_partition = std::ranges::adjacent_find(ids, std::not_equal_to()) == ids.end();
    if (is_one_partition && streams_.contains(ids[0]) && !StateOf(ids[0]).is_in_window) {
      return Stream(ids[0], {&rows, 1}, /*is_last=*/false);
    }
    Hold(std::move(rows), std::move(ids));
    // With one partition there is nothing to learn, and rows in waiting only spoil the cache.
    constexpr int64_t kWindowOfOnePartition = 4 << 20;
    const bool is_plain = spec_.fields.empty() && order_.fields.empty();
    const int64_t limit =
        is_plain ? std::min(budget_.window, kWindowOfOnePartition) : budget_.window;
    return window_.bytes >= limit ? EmptyWindow(/*is_last=*/false) : Status::OK();
  }

  int64_t memory_bytes() const {
    // An upload's buffer. Counting it on a local disk too bounds the number of open files.
    constexpr int64_t kBytesOfAnOpenFile = 8 << 20;
    int64_t bytes = window_.bytes + sorter_.held_bytes() + files_.memory_bytes();
    for (const auto& [id, stream] : streams_) bytes += kBytesOfAnOpenFile + stream.memory_bytes();
    return bytes;
  }

  Status Release() {
    // The second pass takes the few rows that the first one keeps back.
    while (!window_.batches.empty()) ARROW_RETURN_NOT_OK(EmptyWindow(/*is_last=*/false));
    for (auto& [id, stream] : std::exchange(streams_, {})) ARROW_RETURN_NOT_OK(stream.EndFile());
    return sorter_.Release();
  }

  bool has_filled_a_file() const {
    return files_.added_bytes() * 2 >= files_.options().target_file_bytes;
  }

  Result<std::vector<iceberg::DataFile>> Finish() {
    ARROW_RETURN_NOT_OK(EmptyWindow(/*is_last=*/true));
    for (auto& [id, stream] : streams_) ARROW_RETURN_NOT_OK(stream.EndFile());
    streams_.clear();
    ARROW_RETURN_NOT_OK(
        sorter_.Drain(arrow_columns_, [&](PartitionId id, const BatchPtr& rows, bool is_last) {
          return Stream(id, {&rows, 1}, is_last);
        }));
    ARROW_ASSIGN_OR_RAISE(auto files, files_.Finish());
    for (iceberg::DataFile& file : files) {
      file.spec = spec_.id;
      file.sort_order = order_.id;
    }
    return files;
  }

 private:
  struct Window {
    std::vector<BatchPtr> batches;
    std::vector<std::vector<PartitionId>> ids;  // Of each row of each batch.
    int64_t rows = 0;
    int64_t bytes = 0;
  };

  iceberg::Schema WithPassengers(iceberg::Schema schema) const {
    schema.fields.append_range(passengers_);
    return schema;
  }

  PartitionState& StateOf(PartitionId id) { return partitions_[std::to_underlying(id)]; }

  void Hold(BatchPtr rows, std::vector<PartitionId> ids) {
    // Its partition's id, and two references to it while the window is emptied.
    constexpr int64_t kBytesToRouteARow = sizeof(PartitionId) + 2 * sizeof(RowRef);
    constexpr int64_t kBytesOfAnEmptyColumn = 512;
    for (const PartitionId id : ids) StateOf(id).is_in_window = true;
    window_.bytes += std::ssize(schema_->leaves) * kBytesOfAnEmptyColumn;
    window_.rows += rows->num_rows();
    window_.bytes += MemoryOf(*rows) + rows->num_rows() * kBytesToRouteARow;
    window_.batches.push_back(std::move(rows));
    window_.ids.push_back(std::move(ids));
  }

  Status EmptyWindow(bool is_last) {
    Window window = std::exchange(window_, {});
    for (BatchPtr& batch : window.batches) {
      ARROW_ASSIGN_OR_RAISE(batch, Conform(batch, arrow_columns_));
    }
    Groups groups = GroupByPartition(window);
    if (!is_last) ARROW_RETURN_NOT_OK(ChooseStreams(groups, window.rows));

    Groups streamed;
    std::vector<RowRef> others;
    for (auto& [id, rows] : groups) {
      StateOf(id).is_in_window = false;
      const bool is_whole = is_last && order_.fields.empty() && !StateOf(id).is_in_sorter;
      if (!is_whole && !streams_.contains(id)) {
        others.insert(others.end(), rows.begin(), rows.end());
      } else if (groups.size() == 1) {
        ARROW_RETURN_NOT_OK(Stream(id, window.batches, is_last));
      } else {
        streamed.emplace(id, std::move(rows));
      }
    }
    if (!streamed.empty()) ARROW_RETURN_NOT_OK(StreamEach(streamed, window, is_last));
    return others.empty() ? Status::OK() : SetAside(std::move(window), others, is_last);
  }

  using Groups = std::map<PartitionId, std::vector<RowRef>>;

  static Groups GroupByPartition(const Window& window) {
    Groups groups;
    auto group = groups.end();
    for (uint32_t batch = 0; batch < window.ids.size(); ++batch) {
      for (uint32_t row = 0; row < window.ids[batch].size(); ++row) {
        const PartitionId id = window.ids[batch][row];
        if (group == groups.end() || group->first != id) group = groups.try_emplace(id).first;
        group->second.push_back({batch, row});
      }
    }
    return groups;
  }

  // One copy for all, since each column of the window is then fetched from memory only once.
  Status StreamEach(const Groups& groups, const Window& window, bool is_last) {
    std::vector<RowRef> all;
    for (const auto& [id, rows] : groups) all.append_range(rows);
    ARROW_ASSIGN_OR_RAISE(const BatchPtr gathered, Gather(window.batches, all));
    int64_t start = 0;
    for (const auto& [id, rows] : groups) {
      const BatchPtr batch = gathered->Slice(start, std::ssize(rows));
      ARROW_RETURN_NOT_OK(Stream(id, {&batch, 1}, is_last));
      start += std::ssize(rows);
    }
    return Status::OK();
  }

  // Opens a stream for each busy partition, as far as there is room beside the streams in use.
  Status ChooseStreams(const Groups& groups, int64_t window_rows) {
    // After this many, a partition that comes and goes is better served by the sorter.
    constexpr int kMaxSmallFiles = 2;
    if (!order_.fields.empty()) return Status::OK();
    for (const auto& [id, rows] : groups) {
      const bool is_busy = std::ssize(rows) * budget_.streams * 2 >= window_rows;
      const PartitionState& state = StateOf(id);
      if (!is_busy || state.is_in_sorter || state.small_files >= kMaxSmallFiles ||
          streams_.contains(id))
        continue;
      if (std::ssize(streams_) >= budget_.streams) {
        const auto idle = std::ranges::find_if(
            streams_, [&](const auto& stream) { return !groups.contains(stream.first); });
        if (idle == streams_.end()) break;
        ARROW_RETURN_NOT_OK(EndStreamEarly(idle->first));
      }
      StreamOf(id);
    }
    return Status::OK();
  }

  Status SetAside(Window window, std::span<const RowRef> rows, bool is_last) {
    std::vector<PartitionId> ids;
    ids.reserve(rows.size());
    for (const auto [batch, row] : rows) ids.push_back(window.ids[batch][row]);
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, Gather(window.batches, rows));
    // A few rows stay for the next window: they may be the first of a partition that becomes busy.
    const bool is_few = std::ssize(rows) * 4 < window.rows && MemoryOf(*batch) * 4 < budget_.window;
    window = {};
    if (is_few && !is_last) {
      Hold(std::move(batch), std::move(ids));
      return Status::OK();
    }
    for (const PartitionId id : ids) StateOf(id).is_in_sorter = true;
    ARROW_ASSIGN_OR_RAISE(auto keys, SortKeys(*batch, columns_, ids, order_.fields));
    return sorter_.Add(*batch, std::move(keys));
  }

  RollingWriter& StreamOf(PartitionId id) {
    if (const auto found = streams_.find(id); found != streams_.end()) return found->second;
    const auto& values = partitioner_.ValuesOf(id);
    return streams_
        .try_emplace(id, files_, schema_, values,
                     iceberg::PartitionPath(spec_, partition_types_, values), budget_.row_groups)
        .first->second;
  }

  Status Stream(PartitionId id, std::span<const BatchPtr> batches, bool is_last) {
    RollingWriter& target = StreamOf(id);
    for (const BatchPtr& batch : batches) {
      if (on_written_) ARROW_RETURN_NOT_OK(on_written_(partitioner_.ValuesOf(id), *batch));
      ARROW_ASSIGN_OR_RAISE(const BatchPtr stored, Conform(batch, schema_->arrow));
      ARROW_RETURN_NOT_OK(target.Append(*stored));
    }
    if (is_last) return streams_.extract(id).mapped().EndFile();
    while (true) {
      int64_t total = 0;
      RollingWriter* largest = nullptr;
      for (auto& [other, stream] : streams_) {
        total += stream.memory_bytes();
        if (largest == nullptr || stream.memory_bytes() > largest->memory_bytes())
          largest = &stream;
      }
      if (total <= budget_.row_groups) return Status::OK();
      ARROW_RETURN_NOT_OK(largest->EndRowGroup());
    }
  }

  Status EndStreamEarly(PartitionId id) {
    auto stream = streams_.extract(id);
    const int64_t bytes = stream.mapped().file_bytes();
    if (bytes > 0 && bytes < files_.options().target_file_bytes / 16) ++StateOf(id).small_files;
    return stream.mapped().EndFile();
  }

  const Budget budget_;
  const iceberg::PartitionSpec spec_;
  const std::vector<iceberg::Field> passengers_;
  const decltype(WriteTarget::on_written) on_written_;
  const iceberg::SortOrder order_;  // Unsorted, if the table's cannot be followed.
  std::shared_ptr<const FileSchema> schema_;
  iceberg::Schema columns_;  // The stored ones, and then the passengers.
  std::shared_ptr<arrow::Schema> arrow_columns_;
  std::vector<iceberg::Type> partition_types_;
  Partitioner partitioner_;
  std::vector<PartitionState> partitions_;
  Window window_;
  Sorter sorter_;
  FileSet files_;
  std::map<PartitionId, RollingWriter> streams_;  // After `files_`, so that they go first.
};

WriteTarget TargetOf(const iceberg::TableMetadata& table) {
  return {table.location, table.properties, table.schema(), table.spec(), table.sort_order()};
}

WriteResources WithTemporaryFolder(int64_t memory_bytes) {
  std::error_code error;
  const auto folder = std::filesystem::temp_directory_path(error);
  return {.memory_bytes = memory_bytes, .spill_folder = error ? "." : folder};
}

Result<TableWriter> TableWriter::Make(std::shared_ptr<Storage> storage, WriteTarget target,
                                      WriteResources resources) {
  ARROW_ASSIGN_OR_RAISE(auto options, WriteOptions::From(target.properties, target.table_location));
  ARROW_ASSIGN_OR_RAISE(auto partitioner, Partitioner::Make(target.spec, target.schema));
  const iceberg::Schema schema = target.schema;
  auto impl = std::make_unique<Impl>(std::move(storage), std::move(target), std::move(options),
                                     std::move(partitioner), std::move(resources));
  ARROW_RETURN_NOT_OK(impl->SetSchema(schema));
  return TableWriter(std::move(impl));
}

TableWriter::TableWriter(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
TableWriter::TableWriter(TableWriter&&) noexcept = default;
TableWriter& TableWriter::operator=(TableWriter&&) noexcept = default;
TableWriter::~TableWriter() = default;

Status TableWriter::Append(std::shared_ptr<arrow::RecordBatch> rows) {
  return impl_->Append(std::move(rows));
}

Status TableWriter::Evolve(iceberg::Schema schema) { return impl_->SetSchema(schema); }

int64_t TableWriter::memory_bytes() const { return impl_->memory_bytes(); }
Status TableWriter::Release() { return impl_->Release(); }
bool TableWriter::has_filled_a_file() const { return impl_->has_filled_a_file(); }

Result<std::vector<iceberg::DataFile>> TableWriter::Finish() && { return impl_->Finish(); }

}  // namespace frazil

#include "table/write/rolling_writer.h"

#include <algorithm>
#include <utility>

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "table/write/batches.h"

namespace frazil {
namespace {

// A close waits for a disk or an object store, so that many small files would wait in turn.
constexpr size_t kMaxClosing = 32;

}  // namespace

FileSet::FileSet(std::shared_ptr<Storage> storage, WriteOptions options)
    : storage_(std::move(storage)), options_(std::move(options)), name_prefix_(RandomUuid()) {}

FileSet::~FileSet() {
  closing_.clear();
  // No snapshot names these files, so one that stays behind is only an orphan.
  for (const std::string& location : created_) std::ignore = storage_->Delete(location);
}

Result<FileSet::NewFile> FileSet::Create(std::string_view partition_path) {
  NewFile file{.location = options_.LocationOf(
                   partition_path, options_.naming.NameOf(name_prefix_, created_.size() + 1))};
  created_.push_back(file.location);
  ARROW_ASSIGN_OR_RAISE(file.stream, storage_->Create(file.location));
  return file;
}

Status FileSet::Add(NewFile file, iceberg::DataFile description) {
  description.path = std::move(file.location);
  added_bytes_ += description.size;
  added_.push_back(std::move(description));
  // Not on Arrow's I/O pool, where a close would wait for uploads that are queued behind it.
  const auto close = [stream = std::move(file.stream)] { return stream->Close(); };
  closing_.push_back(std::async(SideBySide() | std::launch::deferred, close));
  return WaitUntilClosing(kMaxClosing);
}

Status FileSet::WaitUntilClosing(size_t at_most) {
  while (closing_.size() > at_most) {
    Status closed = closing_.front().get();
    closing_.pop_front();
    ARROW_RETURN_NOT_OK(closed);
  }
  return Status::OK();
}

Result<std::vector<iceberg::DataFile>> FileSet::Finish() {
  ARROW_RETURN_NOT_OK(WaitUntilClosing(0));
  created_.clear();
  return std::move(added_);
}

RollingWriter::RollingWriter(FileSet& files, std::shared_ptr<const FileSchema> schema,
                             std::vector<iceberg::Literal> partition, std::string partition_path,
                             int64_t memory_bytes)
    : files_(files),
      schema_(std::move(schema)),
      partition_(std::move(partition)),
      partition_path_(std::move(partition_path)),
      max_memory_bytes_(memory_bytes) {}

Status RollingWriter::Append(const arrow::RecordBatch& rows) {
  const WriteOptions& options = files_.options();
  // Each write costs something for every column, so the last few before a limit are not tiny.
  const int64_t least_step =
      std::min({options.target_file_bytes, options.row_group_bytes, max_memory_bytes_}) / 16;
  const int64_t bytes = BytesOf(rows);
  for (int64_t done = 0; done < rows.num_rows();) {
    if (!file_) ARROW_RETURN_NOT_OK(OpenFile());
    const int64_t count =
        std::min({std::max(RoomInGroup(), least_step) / (bytes / rows.num_rows() + 1) + 1,
                  options.row_group_rows - file_->open_group().rows, rows.num_rows() - done});
    ARROW_RETURN_NOT_OK(count == rows.num_rows() ? file_->Write(rows)
                                                 : file_->Write(*rows.Slice(done, count)));
    done += count;
    if (RoomInGroup() <= 0 || file_->open_group().rows == options.row_group_rows) {
      ARROW_RETURN_NOT_OK(EndRowGroup());
    }
  }
  return Status::OK();
}

Status RollingWriter::EndRowGroup() {
  if (!file_) return Status::OK();
  // The little that is left would make a runt of a row group.
  const int64_t target = files_.options().target_file_bytes;
  const int64_t enough = target - target / 10;
  // Only near a limit on its size is it worth waiting to learn the exact one.
  if (RoomOnDisk() > 0 && file_bytes() < enough) return file_->EndRowGroup();

  ARROW_RETURN_NOT_OK(file_->AwaitWritten());
  const RowGroupSize open = file_->open_group();
  const int64_t expected_before = file_->ended_bytes() + open.compressed;
  ARROW_RETURN_NOT_OK(file_->EndRowGroup());
  ARROW_RETURN_NOT_OK(file_->AwaitWritten());
  if (open.uncompressed > 0) {
    const auto compressed = static_cast<double>(file_->ended_bytes() - expected_before);
    compression_ratio_ = std::clamp(compressed / static_cast<double>(open.uncompressed), 0.01, 1.0);
  }
  return file_->ended_bytes() >= enough ? EndFile() : Status::OK();
}

Status RollingWriter::EndFile() {
  if (!file_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(iceberg::DataFile description, file_->Finish());
  file_.reset();
  description.partition = partition_;
  return files_.Add(std::move(destination_), std::move(description));
}

int64_t RollingWriter::memory_bytes() const { return file_ ? file_->open_group().memory : 0; }

int64_t RollingWriter::file_bytes() const {
  return file_ ? file_->ended_bytes() + GroupBytes() : 0;
}

Status RollingWriter::OpenFile() {
  ARROW_ASSIGN_OR_RAISE(destination_, files_.Create(partition_path_));
  ARROW_ASSIGN_OR_RAISE(file_, ParquetWriter::Open(destination_.stream, schema_, files_.options(),
                                                   files_.last_write()));
  return Status::OK();
}

int64_t RollingWriter::GroupBytes() const {
  const RowGroupSize open = file_->open_group();
  return open.compressed +
         static_cast<int64_t>(static_cast<double>(open.uncompressed) * compression_ratio_);
}

int64_t RollingWriter::RoomOnDisk() const {
  return std::min(files_.options().row_group_bytes - GroupBytes(),
                  files_.options().target_file_bytes - file_bytes());
}

int64_t RollingWriter::RoomInGroup() const {
  return std::min(RoomOnDisk(), max_memory_bytes_ - memory_bytes());
}

}  // namespace frazil

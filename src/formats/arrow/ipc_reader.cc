#include "formats/arrow/ipc_reader.h"

#include <algorithm>
#include <string>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include "base/units.h"
#include "formats/typed/arrow_value.h"
#include "formats/typed/batch_decoder.h"

namespace frazil {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kContext = "cannot read it as Arrow";
constexpr std::string_view kFileMagic = "ARROW1";
constexpr std::string_view kMessageMark = "\xff\xff\xff\xff";
constexpr std::string_view kEndOfStream = "\xff\xff\xff\xff\0\0\0\0"sv;
// A batch is read whole, and a compressed one may claim any size.
constexpr int64_t kMaxExpandedBytes = int64_t{4} << 30;
// Columns of nulls take no bytes, however many rows they claim.
constexpr int64_t kMaxPieceRows = 64 << 10;

// It outlives every buffer, as a pool has to.
arrow::MemoryPool* BoundedPool() {
  static auto* const pool = new arrow::CappedMemoryPool(
      new arrow::ProxyMemoryPool(arrow::default_memory_pool()), kMaxExpandedBytes);
  return pool;
}

Result<bool> HasAt(arrow::io::RandomAccessFile& file, int64_t offset, std::string_view bytes) {
  if (offset < 0) return false;
  ARROW_ASSIGN_OR_RAISE(const auto found, file.ReadAt(offset, std::ssize(bytes)));
  return std::string_view(*found) == bytes;
}

// Without dictionaries, which all the batches share.
int64_t BytesOf(const arrow::ArrayDataVector& arrays) {
  int64_t bytes = 0;
  for (const auto& array : arrays) {
    for (const auto& buffer : array->buffers) bytes += buffer ? buffer->size() : 0;
    bytes += BytesOf(array->child_data);
  }
  return bytes;
}

class IpcReader final : public TypedReader {
 public:
  Status Open(std::shared_ptr<arrow::io::RandomAccessFile> input, int64_t skip_rows) {
    skip_rows_ = skip_rows;
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.memory_pool = BoundedPool();
    ARROW_ASSIGN_OR_RAISE(size_, input->GetSize());
    ARROW_ASSIGN_OR_RAISE(const bool is_file, HasAt(*input, 0, kFileMagic));
    if (is_file) {
      ARROW_ASSIGN_OR_RAISE(file_, arrow::ipc::RecordBatchFileReader::Open(input, options));
    } else {
      ARROW_RETURN_NOT_OK(OpenStream(std::move(input), options));
    }
    ARROW_ASSIGN_OR_RAISE(iceberg::Type row_type,
                          RowTypeOf(*(file_ ? file_->schema() : stream_->schema())));
    decoder_ = MakeBatchDecoder(std::move(row_type));
    return Status::OK();
  }

  Result<std::optional<Piece>> Next(int64_t max_bytes) override {
    while (!batch_ || used_ == batch_->num_rows()) {
      ARROW_RETURN_NOT_OK(WithContext(ReadBatch(), kContext));
      if (!batch_) return std::nullopt;
    }
    const int64_t most = std::clamp<int64_t>(max_bytes / row_bytes_, 1, kMaxPieceRows);
    const int64_t rows = std::min(most, batch_->num_rows() - used_);
    Records records{.batch = batch_->Slice(used_, rows), .first_number = rows_before_ + used_ + 1};
    used_ += rows;
    return Piece{std::move(records), rows};
  }

  std::shared_ptr<const Decoder> decoder() const override { return decoder_; }

  double share_read() const override {
    if (file_) return static_cast<double>(batches_) / std::max(file_->num_record_batches(), 1);
    return static_cast<double>(bytes_->Tell().ValueOr(0)) / static_cast<double>(size_);
  }

 private:
  // A writer that dies between two batches leaves a stream that is valid but for its end.
  Status OpenStream(std::shared_ptr<arrow::io::RandomAccessFile> input,
                    const arrow::ipc::IpcReadOptions& options) {
    ARROW_ASSIGN_OR_RAISE(const bool is_whole,
                          HasAt(*input, size_ - std::ssize(kEndOfStream), kEndOfStream));
    if (!is_whole) {
      return Error(ErrorKind::kFatal,
                   "the stream lacks its end, so it may be cut short. Have its writer close it");
    }
    ARROW_ASSIGN_OR_RAISE(bytes_,
                          arrow::io::RandomAccessFile::GetStream(std::move(input), 0, size_));
    return arrow::ipc::RecordBatchStreamReader::Open(bytes_, options).Value(&stream_);
  }

  Result<std::shared_ptr<arrow::RecordBatch>> NextOfStream() {
    ARROW_ASSIGN_OR_RAISE(auto batch, stream_->Next());
    if (batch || bytes_->Tell().ValueOr(size_) == size_) return batch;
    return Error(ErrorKind::kFatal, "more follows the end of the stream. Put each in its own file");
  }

  Status ReadBatch() {
    if (batch_) rows_before_ += std::exchange(batch_, nullptr)->num_rows();
    if (file_ && batches_ == file_->num_record_batches()) return Status::OK();
    auto read = file_ ? file_->ReadRecordBatch(batches_++) : NextOfStream();
    if (read.status().IsOutOfMemory()) {
      return Error(ErrorKind::kFatal, "its batches take more than ", FormatSize(kMaxExpandedBytes),
                   " of memory. Write smaller ones");
    }
    ARROW_ASSIGN_OR_RAISE(auto batch, std::move(read));
    if (!batch) return Status::OK();
    ARROW_RETURN_NOT_OK(batch->ValidateFull());  // Offsets are followed unchecked from here on.
    if (int64_t end = 0; __builtin_add_overflow(rows_before_, batch->num_rows(), &end)) {
      return Error(ErrorKind::kFatal, "a batch claims ", batch->num_rows(), " rows");
    }
    used_ = std::clamp<int64_t>(skip_rows_ - rows_before_, 0, batch->num_rows());
    row_bytes_ = 1 + (BytesOf(batch->column_data()) / std::max<int64_t>(batch->num_rows(), 1));
    batch_ = std::move(batch);
    return Status::OK();
  }

  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;  // Either this,
  std::shared_ptr<arrow::io::InputStream> bytes_;            // or these two.
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  std::shared_ptr<const Decoder> decoder_;
  int64_t size_ = 0;
  int64_t skip_rows_ = 0;
  int batches_ = 0;  // Read from the file.

  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t rows_before_ = 0;
  int64_t used_ = 0;
  int64_t row_bytes_ = 1;
};

}  // namespace

bool StartsLikeArrow(std::string_view head) {
  return head.starts_with("ARROW1\0\0"sv) || head.starts_with(kMessageMark);
}

Result<std::unique_ptr<TypedReader>> OpenArrow(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                               int64_t skip_rows) {
  auto reader = std::make_unique<IpcReader>();
  ARROW_RETURN_NOT_OK(WithContext(reader->Open(std::move(file), skip_rows), kContext));
  return reader;
}

}  // namespace frazil

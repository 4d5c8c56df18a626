#include "table/write/spill_file.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/temporary_file.h"

namespace frazil {
namespace {

// Past any nesting that a table's schema may have, even with each map counted twice.
constexpr int kMaxDepth = 1024;

}  // namespace

Result<SpillStreams> OpenSpillStreams(const std::filesystem::path& folder) {
  SpillStreams streams;
  ARROW_ASSIGN_OR_RAISE(const int writing, OpenTemporaryFile(folder));
  ARROW_ASSIGN_OR_RAISE(streams.output, arrow::io::FileOutputStream::Open(writing));
  const int reading = fcntl(writing, F_DUPFD_CLOEXEC, 0);
  if (reading < 0) return TemporaryFileFailure(folder, std::generic_category().message(errno));
  ARROW_ASSIGN_OR_RAISE(streams.input, arrow::io::ReadableFile::Open(reading));
  return streams;
}

Result<SpillFile> SpillFile::Create(std::filesystem::path folder,
                                    std::shared_ptr<arrow::Schema> schema) {
  SpillFile file;
  ARROW_ASSIGN_OR_RAISE(file.streams_, OpenSpillStreams(folder));
  file.folder_ = std::move(folder);
  file.schema_ = std::move(schema);
  return file;
}

Status SpillFile::Write(const arrow::RecordBatch& batch) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.max_recursion_depth = kMaxDepth;
  ARROW_ASSIGN_OR_RAISE(options.codec, arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
  const Status written = arrow::ipc::SerializeRecordBatch(batch, options, streams_.output.get());
  ++unread_batches_;
  return written.ok() ? written : TemporaryFileFailure(folder_, written.message());
}

Result<BatchPtr> SpillFile::Read() {
  if (streams_.output) {
    ARROW_RETURN_NOT_OK(std::exchange(streams_.output, nullptr)->Close());
    ARROW_RETURN_NOT_OK(streams_.input->Seek(0));
  }
  if (unread_batches_ == 0) return nullptr;
  --unread_batches_;
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.max_recursion_depth = kMaxDepth;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  return WithContext(
      arrow::ipc::ReadRecordBatch(schema_, &no_dictionaries, options, streams_.input.get()),
      "reading rows put aside in ", folder_.string());
}

}  // namespace frazil

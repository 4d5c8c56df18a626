#include "sources/files/file_reader.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include <arrow/io/file.h>
#include <fcntl.h>

#include "formats/typed_format.h"
#include "sources/files/content.h"
#include "sources/files/decompress.h"
#include "sources/files/hasher.h"
#include "sources/files/scratch.h"

namespace frazil::files {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;

struct OpenedFile {
  std::shared_ptr<arrow::io::RandomAccessFile> file;
  std::optional<int> descriptor;  // Of a local file.
  Stamp stamp;
  bool is_compressed = false;
};

// The Storage seam cannot tell what has become of a file that is open, so local files bypass it.
Result<OpenedFile> OpenFile(const InputFile& input, Storage& storage) {
  OpenedFile opened = {.stamp = input.stamp};
  if (input.is_local()) {
    const int descriptor = open(input.location.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return Error(ErrorKind::kFatal, std::system_category().message(errno));
    opened.descriptor = descriptor;
    ARROW_ASSIGN_OR_RAISE(opened.file, arrow::io::ReadableFile::Open(descriptor));
    ARROW_ASSIGN_OR_RAISE(opened.stamp, StampOf(descriptor));
  } else if (input.opened) {
    opened.file = input.opened;
  } else {
    ARROW_ASSIGN_OR_RAISE(opened.file, storage.Open(input.location, input.stamp.size));
  }
  if (opened.stamp.size == 0) return opened;
  std::array<char, 4> magic{};
  ARROW_ASSIGN_OR_RAISE(const int64_t count, opened.file->ReadAt(0, magic.size(), magic.data()));
  opened.is_compressed = IsCompressed({magic.data(), static_cast<size_t>(count)});
  return opened;
}

// A file as stored, up to the size in its stamp.
class StoredBytes final : public ByteStream {
 public:
  StoredBytes(OpenedFile opened, bool is_growing)
      : opened_(std::move(opened)), is_growing_(is_growing) {}

  Result<size_t> Read(std::span<char> out) override {
    const int64_t wanted = std::min<int64_t>(std::ssize(out), opened_.stamp.size - offset_);
    if (wanted == 0) return 0;
    if (wanted < 0) return Truncated();
    ARROW_ASSIGN_OR_RAISE(const int64_t count, opened_.file->ReadAt(offset_, wanted, out.data()));
    if (count == 0) return Truncated();
    if (opened_.descriptor)
      ARROW_RETURN_NOT_OK(CheckSeam({out.data(), static_cast<size_t>(count)}));
    offset_ += count;
    return count;
  }

  bool ended() const override { return !is_growing_; }

  bool has_news() const {
    return is_growing_ && StampOf(*opened_.descriptor).ValueOr(Stamp()) != opened_.stamp;
  }

  // Takes in what has been added since the file was opened.
  Status Refresh() {
    if (!is_growing_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Stamp stamp, StampOf(*opened_.descriptor));
    if (stamp == opened_.stamp) return Status::OK();
    ARROW_RETURN_NOT_OK(CheckSeam(""));
    opened_.stamp = stamp;
    return Status::OK();
  }

  const OpenedFile& opened() const { return opened_; }
  int64_t offset() const { return offset_; }
  bool was_truncated() const { return was_truncated_; }

 private:
  // A file can be emptied and grow past the old offset between two reads. Then the bytes before
  // that offset are no longer those that were read there.
  Status CheckSeam(std::string_view next) {
    constexpr size_t kSeamBytes = 1024;
    std::array<char, kSeamBytes> now;
    const int64_t size = std::ssize(seam_);
    ARROW_ASSIGN_OR_RAISE(const int64_t count,
                          opened_.file->ReadAt(offset_ - size, size, now.data()));
    if (std::string_view(now.data(), count) != seam_) return Truncated();
    seam_ += next.substr(next.size() - std::min(next.size(), kSeamBytes));
    seam_.erase(0, seam_.size() - std::min(seam_.size(), kSeamBytes));
    return Status::OK();
  }

  Status Truncated() {
    was_truncated_ = true;
    return Error(ErrorKind::kFatal,
                 "it was truncated or rewritten while it was being read. Run the command again");
  }

  OpenedFile opened_;
  bool is_growing_;
  int64_t offset_ = 0;
  std::string seam_;
  bool was_truncated_ = false;
};

template <typename Take>
Status ForEachBlock(ByteStream& stream, Take take) {
  std::string block;
  do {
    block.clear();
    ARROW_RETURN_NOT_OK(stream.FillTo(kBlockBytes, block));
    ARROW_RETURN_NOT_OK(take(block));
  } while (block.size() == kBlockBytes);
  return Status::OK();
}

class TextFileReader final : public FileReader {
 public:
  // `stored` is owned by `cutter`, which has sniffed.
  TextFileReader(RecordCutter cutter, StoredBytes& stored, Ending ending)
      : cutter_(std::move(cutter)), stored_(stored), ending_(ending) {
    const std::string_view head = cutter_.pending();
    const size_t first_record = head.find_first_not_of("\r\n", cutter_.format().data_start);
    head_ = head.substr(
        0, std::min(head.find(cutter_.format().line_end, first_record), kTextHeadBytes));
  }

  bool StartsLike(const FilePosition& position) const override {
    return Hash(cutter_.pending().substr(0, position.head_bytes)) == position.head_hash;
  }

  Result<Match> Resume(const FilePosition& position) override {
    if (!StartsLike(position)) return Match::kOther;
    if (position.head_bytes > std::ssize(head_)) {
      head_ = cutter_.pending().substr(0, position.head_bytes);
    }
    ARROW_RETURN_NOT_OK(cutter_.Skip(position.offset));
    if (cutter_.offset() < position.offset) return Match::kShorter;
    if (cutter_.hash() != position.hash) return Match::kEdited;
    if (position.extent == Extent::kOpenLine) cutter_.ExpectLineEnd();
    return Match::kSame;
  }

  Result<std::optional<Piece>> Next(int64_t max_bytes) override {
    ARROW_RETURN_NOT_OK(CheckCompressed());
    ARROW_RETURN_NOT_OK(stored_.Refresh());
    ARROW_ASSIGN_OR_RAISE(std::optional<Records> records, cutter_.Next(max_bytes));
    if (!records && TakesTail()) {
      ARROW_ASSIGN_OR_RAISE(records, cutter_.TakeTail());
    }
    if (!records) return std::nullopt;
    return Piece{std::move(*records), cutter_.format().decoder};
  }

  FilePosition position() const override {
    const std::string_view head = std::string_view(head_).substr(0, cutter_.offset());
    const bool is_complete = cutter_.is_drained() && Trim(cutter_.pending()).empty();
    return {.extent = cutter_.expects_line_end() ? Extent::kOpenLine
                      : is_complete              ? Extent::kComplete
                                                 : Extent::kPartial,
            .offset = cutter_.offset(),
            .count = cutter_.line_ends(),
            .hash = cutter_.hash(),
            .head_bytes = std::ssize(head),
            .head_hash = Hash(head),
            .stamp = stored_.opened().stamp};
  }

  int64_t bytes_read() const override { return stored_.offset(); }
  bool is_growing() const override { return ending_ == Ending::kGrowing; }
  bool has_news() const override { return stored_.has_news(); }
  bool was_truncated() const override { return stored_.was_truncated(); }

  int64_t lines_left() const override {
    const std::string_view tail = Trim(cutter_.pending());
    return tail.empty() ? 0 : 1 + std::ranges::count(tail, cutter_.format().line_end);
  }

 private:
  // Damage shows only at a checksum, long after the wrong bytes. Once those are in a table, even
  // the mended file cannot take them back. So all is checked before anything is given out.
  Status CheckCompressed() {
    if (std::exchange(is_checked_, true) || !stored_.opened().is_compressed || cutter_.ended()) {
      return Status::OK();
    }
    // Any typed format will do: it keeps the content from being transcoded.
    const FormatOptions as_it_is = {.format = Format::kAvro};
    Content content(std::make_unique<StoredBytes>(stored_.opened(), false), as_it_is);
    ARROW_RETURN_NOT_OK(content.Start());
    return ForEachBlock(content, [](std::string_view) { return Status::OK(); });
  }

  bool TakesTail() const {
    switch (cutter_.tail()) {
      case RecordCutter::Tail::kNone:
        return false;
      case RecordCutter::Tail::kUnfinished:
        return ending_ == Ending::kForGood;
      case RecordCutter::Tail::kOpen:
        return ending_ != Ending::kGrowing;
      case RecordCutter::Tail::kClosed:
        return true;
    }
    std::unreachable();
  }

  RecordCutter cutter_;
  StoredBytes& stored_;
  Ending ending_;
  std::string head_;
  bool is_checked_ = false;
};

// Its position is a number of rows in a file with a known hash. An Avro file may grow.
class TypedFileReader final : public FileReader {
 public:
  TypedFileReader(Format format, std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t size,
                  Stamp stamp)
      : format_(format), file_(std::move(file)) {
    position_ = {.offset = size, .head_hash = Hash(""), .stamp = stamp};
  }

  bool StartsLike(const FilePosition& position) const override { return position.head_bytes == 0; }

  Result<Match> Resume(const FilePosition& position) override {
    if (!StartsLike(position)) return Match::kOther;
    if (position.offset > position_.offset) return Match::kEdited;
    ARROW_RETURN_NOT_OK(HashUpTo(position.offset));
    if (hasher_.hash() != position.hash) return Match::kEdited;
    position_.count = position.count;
    if (position.offset == position_.offset) position_.extent = position.extent;
    position_.hash = position.hash;
    return Match::kSame;
  }

  Result<std::optional<Piece>> Next(int64_t max_bytes) override {
    if (position_.extent == Extent::kComplete) return std::nullopt;
    if (!reader_) {
      ARROW_RETURN_NOT_OK(HashUpTo(position_.offset));
      position_.hash = hasher_.hash();
      ARROW_ASSIGN_OR_RAISE(reader_, OpenTyped(format_, file_, position_.count));
    }
    ARROW_ASSIGN_OR_RAISE(auto piece, reader_->Next(max_bytes));
    if (!piece) {
      position_.extent = Extent::kComplete;
      return std::nullopt;
    }
    position_.count += piece->rows;
    return Piece{std::move(piece->records), reader_->decoder()};
  }

  FilePosition position() const override { return position_; }

  int64_t bytes_read() const override {
    const auto size = static_cast<double>(position_.stamp.size);
    return reader_ ? static_cast<int64_t>(size * reader_->share_read()) : 0;
  }

 private:
  Status HashUpTo(int64_t end) {
    std::string block(std::min<size_t>(end - hashed_, kBlockBytes), '\0');
    while (hashed_ < end) {
      const int64_t wanted = std::min(end - hashed_, std::ssize(block));
      ARROW_ASSIGN_OR_RAISE(const int64_t count, file_->ReadAt(hashed_, wanted, block.data()));
      if (count == 0) return Error(ErrorKind::kFatal, "it was truncated while it was being read");
      hasher_.Add(std::string_view(block).substr(0, count));
      hashed_ += count;
    }
    return Status::OK();
  }

  Format format_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::unique_ptr<TypedReader> reader_;
  FilePosition position_;
  Hasher hasher_;
  int64_t hashed_ = 0;
};

Result<std::unique_ptr<FileReader>> OpenTypedFile(Content& content, const OpenedFile& opened) {
  const Format format = *content.typed_format();
  if (!opened.is_compressed) {
    return std::make_unique<TypedFileReader>(format, opened.file, opened.stamp.size, opened.stamp);
  }
  ARROW_ASSIGN_OR_RAISE(const auto spool, Spool::Create());
  ARROW_RETURN_NOT_OK(
      ForEachBlock(content, [&](std::string_view block) { return spool->Append(block); }));
  ARROW_ASSIGN_OR_RAISE(auto file, spool->OpenToRead());
  return std::make_unique<TypedFileReader>(format, std::move(file), spool->size(), opened.stamp);
}

}  // namespace

Result<std::unique_ptr<FileReader>> FileReader::Open(const InputFile& file, Ending ending,
                                                     Storage& storage, ReadSettings& settings) {
  ARROW_ASSIGN_OR_RAISE(const OpenedFile opened, OpenFile(file, storage));
  if (opened.is_compressed || !file.is_local()) ending = Ending::kForGood;
  auto owned = std::make_unique<StoredBytes>(opened, ending == Ending::kGrowing);
  StoredBytes& stored = *owned;
  auto content = std::make_unique<Content>(std::move(owned), settings.format);
  ARROW_ASSIGN_OR_RAISE(const bool has_started, content->Start());
  if (!has_started) return nullptr;
  if (content->typed_format()) return OpenTypedFile(*content, opened);

  RecordCutter cutter(std::move(content), file.name, settings);
  ARROW_ASSIGN_OR_RAISE(const bool has_format, cutter.Sniff(/*is_patient=*/false));
  if (!has_format) return nullptr;
  return std::make_unique<TextFileReader>(std::move(cutter), stored, ending);
}

}  // namespace frazil::files

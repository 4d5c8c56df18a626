#include "sources/files/content.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "formats/text/encoding.h"
#include "formats/typed_format.h"
#include "sources/files/decompress.h"

namespace frazil::files {
namespace {

using namespace std::string_view_literals;

Status RefuseOtherPacking(std::string_view head) {
  struct Packing {
    size_t offset;
    std::string_view magic;
    std::string_view name;
    std::string_view command;
  };
  constexpr std::array<Packing, 5> kPackings = {{
      {4, "1AY&SY", "compressed with bzip2", "bzcat"},
      {0, "\xfd\x37zXZ\0"sv, "compressed with xz", "xzcat"},
      {0, "\x04\x22\x4d\x18", "compressed with LZ4", "lz4cat"},
      {0, "PK\x03\x04", "a zip archive or a spreadsheet", "unzip -p"},
      {257, "ustar", "a tar archive", "tar -xOf"},
  }};
  for (const Packing& packing : kPackings) {
    if (head.size() > packing.offset && head.substr(packing.offset).starts_with(packing.magic) &&
        (packing.offset != 257 || head.substr(0, packing.offset).contains('\0'))) {
      return Error(ErrorKind::kFatal, "it is ", packing.name,
                   ", which Frazil does not read. Save it as CSV or JSON, or unpack it: ",
                   packing.command, " FILE | frazil load - ...");
    }
  }
  return Status::OK();
}

class Transcoded final : public ByteStream {
 public:
  Transcoded(std::unique_ptr<Lookahead> source, Transcoder transcoder)
      : source_(std::move(source)), transcoder_(std::move(transcoder)) {}

  Result<size_t> Read(std::span<char> out) override {
    while (used_ == text_.size()) {
      text_.clear();
      used_ = 0;
      ARROW_ASSIGN_OR_RAISE(const std::string_view in, source_->PeekBlock());
      if (in.empty()) {
        if (!source_->ended() || std::exchange(finished_, true)) return 0;
        transcoder_.Finish(text_);
      } else {
        transcoder_.Convert(in, text_);
        source_->Drop(in.size());
      }
    }
    const size_t count = text_.copy(out.data(), out.size(), used_);
    used_ += count;
    return count;
  }

  bool ended() const override { return finished_; }

 private:
  std::unique_ptr<Lookahead> source_;
  Transcoder transcoder_;
  std::string text_;
  size_t used_ = 0;
  bool finished_ = false;
};

}  // namespace

Content::Content(std::unique_ptr<ByteStream> raw, const FormatOptions& options)
    : options_(options), stream_(std::make_unique<Lookahead>(std::move(raw))) {}

Result<bool> Content::Start() {
  constexpr size_t kHeadBytes = 512;
  constexpr size_t kMagicBytes = 4;
  while (stage_ != Stage::kReady) {
    ARROW_ASSIGN_OR_RAISE(const std::string_view head, stream_->Peek(kHeadBytes));
    const bool is_whole = head.size() < kHeadBytes && stream_->ended();
    if (head.size() < kMagicBytes && !is_whole && !head.contains('\n')) return false;
    const Stage stage = stage_;
    ARROW_RETURN_NOT_OK(stage == Stage::kCompression ? FindCompression(head)
                                                     : FindEncoding(head, is_whole));
    if (stage_ == stage) return false;
  }
  return true;
}

Status Content::FindCompression(std::string_view head) {
  if (IsCompressed(head)) {
    stream_ = std::make_unique<Lookahead>(Decompressed(head, std::move(stream_)));
  }
  stage_ = Stage::kEncoding;
  return Status::OK();
}

Status Content::FindEncoding(std::string_view head, bool is_whole) {
  ARROW_RETURN_NOT_OK(RefuseOtherPacking(head));
  const std::optional<Format> format = options_.format ? options_.format : SniffTypedFormat(head);
  if (!head.empty() && format && IsTyped(*format)) {
    typed_format_ = format;
    stage_ = Stage::kReady;
    return Status::OK();
  }
  const std::optional<Encoding> encoding = DetectEncoding(head, is_whole, options_.encoding);
  if (!encoding) return Status::OK();
  stream_->Drop(encoding->mark_bytes);
  if (encoding->transcode_from) {
    ARROW_ASSIGN_OR_RAISE(Transcoder transcoder, Transcoder::Open(*encoding->transcode_from));
    stream_ = std::make_unique<Lookahead>(
        std::make_unique<Transcoded>(std::move(stream_), std::move(transcoder)));
  }
  may_be_windows_1252_ = !encoding->transcode_from && !encoding->is_certain;
  stage_ = Stage::kReady;
  return Status::OK();
}

}  // namespace frazil::files

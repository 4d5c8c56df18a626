#include "sources/files/decompress.h"

#include <algorithm>
#include <utility>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

namespace frazil::files {
namespace {

bool IsGzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

bool IsZstd(std::string_view head) {
  const bool is_skippable_frame =
      head.size() >= 4 && (head[0] & 0xf0) == 0x50 && head.substr(1, 3) == "\x2a\x4d\x18";
  return head.starts_with("\x28\xb5\x2f\xfd") || is_skippable_frame;
}

// A run of frames (members, in gzip's words), each with its own checksum.
class Decompressor : public ByteStream {
 public:
  Decompressor(std::unique_ptr<Lookahead> source, std::string_view name)
      : source_(std::move(source)), name_(name) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  Result<size_t> Read(std::span<char> out) final {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const std::string_view in, source_->PeekBlock());
      if (in.empty() && !in_frame_) return 0;
      if (!in_frame_ && in.front() == '\0') {  // Tapes and some writers pad to a block.
        source_->Drop(std::min(in.find_first_not_of('\0'), in.size()));
        continue;
      }
      const Step step = Decompress(in, out);
      if (step.fault != nullptr) {
        return Error(ErrorKind::kFatal, "the ", name_, " data is damaged (", step.fault, ")");
      }
      source_->Drop(step.consumed);
      in_frame_ = !step.ends_frame;
      if (step.produced > 0) return step.produced;
      if (in.empty() && in_frame_) {
        if (!source_->ended()) return 0;
        return Error(ErrorKind::kFatal, "the ", name_, " data is truncated");
      }
    }
  }

  bool ended() const final { return source_->ended(); }

 protected:
  struct Step {
    size_t consumed = 0;
    size_t produced = 0;
    bool ends_frame = false;
    const char* fault = nullptr;
  };

 private:
  virtual Step Decompress(std::string_view in, std::span<char> out) = 0;

  std::unique_ptr<Lookahead> source_;
  std::string_view name_;
  bool in_frame_ = false;
};

class Gzip final : public Decompressor {
 public:
  explicit Gzip(std::unique_ptr<Lookahead> source) : Decompressor(std::move(source), "gzip") {
    constexpr int kWithGzipHeader = 16;
    FRAZIL_CHECK(inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) == Z_OK);
  }
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  Step Decompress(std::string_view in, std::span<char> out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
      return {.fault = stream_.msg != nullptr ? stream_.msg : zError(code)};
    }
    const Step step = {.consumed = in.size() - stream_.avail_in,
                       .produced = out.size() - stream_.avail_out,
                       .ends_frame = code == Z_STREAM_END};
    if (step.ends_frame) inflateReset(&stream_);
    return step;
  }

  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  explicit Zstd(std::unique_ptr<Lookahead> source) : Decompressor(std::move(source), "zstd") {
    FRAZIL_CHECK(stream_ != nullptr);
  }
  ~Zstd() override { ZSTD_freeDStream(stream_); }

 private:
  Step Decompress(std::string_view in, std::span<char> out) override {
    ZSTD_inBuffer input = {in.data(), in.size(), 0};
    ZSTD_outBuffer output = {out.data(), out.size(), 0};
    const size_t code = ZSTD_decompressStream(stream_, &output, &input);
    if (ZSTD_isError(code) != 0) return {.fault = ZSTD_getErrorName(code)};
    return {.consumed = input.pos, .produced = output.pos, .ends_frame = code == 0};
  }

  ZSTD_DStream* stream_ = ZSTD_createDStream();
};

}  // namespace

bool IsCompressed(std::string_view head) { return IsGzip(head) || IsZstd(head); }

std::unique_ptr<ByteStream> Decompressed(std::string_view head, std::unique_ptr<Lookahead> source) {
  if (IsGzip(head)) return std::make_unique<Gzip>(std::move(source));
  return std::make_unique<Zstd>(std::move(source));
}

}  // namespace frazil::files

#include "base/compression.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <arrow/util/compression.h>

#include "base/cause.h"
#include "base/units.h"

namespace frazil {
namespace {

Result<std::unique_ptr<arrow::util::Codec>> MakeCodec(Codec codec, std::optional<int> level) {
  arrow::util::GZipCodecOptions options;  // The other codecs read only the level.
  if (level && codec != Codec::kSnappy) options.compression_level = *level;
  if (codec == Codec::kDeflate) options.gzip_format = arrow::util::GZipFormat::DEFLATE;
  auto type = arrow::Compression::GZIP;
  if (codec == Codec::kSnappy) type = arrow::Compression::SNAPPY;
  if (codec == Codec::kZstd) type = arrow::Compression::ZSTD;
  if (codec == Codec::kBzip2) type = arrow::Compression::BZ2;
  return arrow::util::Codec::Create(type, options);
}

// To make a codec takes longer than to run it on a small manifest, so each is used again.
Result<std::shared_ptr<arrow::util::Codec>> BorrowCodec(Codec codec, std::optional<int> level) {
  using Idle = std::multimap<std::pair<Codec, std::optional<int>>, arrow::util::Codec*>;
  static std::mutex mutex;
  static auto* const idle = new Idle;  // Threads may outlive main().
  const auto give_back = [key = std::pair(codec, level)](arrow::util::Codec* used) {
    const std::scoped_lock lock(mutex);
    idle->emplace(key, used);
  };
  std::unique_lock lock(mutex);
  const Idle::node_type found = idle->extract({codec, level});
  lock.unlock();
  if (found) return std::shared_ptr<arrow::util::Codec>(found.mapped(), give_back);
  ARROW_ASSIGN_OR_RAISE(auto made, MakeCodec(codec, level));
  return std::shared_ptr<arrow::util::Codec>(made.release(), give_back);
}

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

uint8_t* WritableBytesOf(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

Status TooLarge(int64_t max_bytes) {
  return Because(Cause::kTooLarge,
                 Error(ErrorKind::kFatal, "compressed data expands past the limit of ",
                       FormatSize(max_bytes)));
}

// Snappy has no streaming form, but starts with its length as a varint.
Result<std::string> DecompressSnappy(arrow::util::Codec& codec, std::string_view bytes,
                                     int64_t max_bytes) {
  int64_t length = 0;
  int shift = 0;
  for (const char byte : bytes.substr(0, 5)) {
    length |= static_cast<int64_t>(byte & 0x7F) << shift;
    shift += 7;
    if ((byte & 0x80) == 0) break;
  }
  if (length > max_bytes) return TooLarge(max_bytes);
  std::string out(length, '\0');
  ARROW_RETURN_NOT_OK(
      codec.Decompress(std::ssize(bytes), BytesOf(bytes), length, WritableBytesOf(out)));
  return out;
}

}  // namespace

Result<std::string> Compress(Codec codec, std::string_view bytes, std::optional<int> level) {
  if (codec == Codec::kNone) return std::string(bytes);
  ARROW_ASSIGN_OR_RAISE(const auto compressor, BorrowCodec(codec, level));
  std::string out(compressor->MaxCompressedLen(std::ssize(bytes), BytesOf(bytes)), '\0');
  ARROW_ASSIGN_OR_RAISE(const int64_t length,
                        compressor->Compress(std::ssize(bytes), BytesOf(bytes), std::ssize(out),
                                             WritableBytesOf(out)));
  out.resize(length);
  return out;
}

Result<std::string> Decompress(Codec codec, std::string_view bytes, int64_t max_bytes) {
  if (codec == Codec::kNone) return std::string(bytes);
  ARROW_ASSIGN_OR_RAISE(const auto library, BorrowCodec(codec, std::nullopt));
  if (codec == Codec::kSnappy) return DecompressSnappy(*library, bytes, max_bytes);

  ARROW_ASSIGN_OR_RAISE(const auto stream, library->MakeDecompressor());
  std::string out(std::min((4 * std::ssize(bytes)) + 1024, max_bytes + 1), '\0');
  int64_t length = 0;
  while (true) {
    if (length == std::ssize(out)) out.resize(std::min(2 * length, max_bytes + 1));
    ARROW_ASSIGN_OR_RAISE(const auto step, stream->Decompress(std::ssize(bytes), BytesOf(bytes),
                                                              std::ssize(out) - length,
                                                              WritableBytesOf(out) + length));
    bytes.remove_prefix(step.bytes_read);
    length += step.bytes_written;
    if (length > max_bytes) return TooLarge(max_bytes);
    if (stream->IsFinished()) {
      // Python's Avro writers leave part of a zlib checksum after a deflate stream.
      if (bytes.empty() || codec == Codec::kDeflate) break;
      ARROW_RETURN_NOT_OK(stream->Reset());
    } else if (step.bytes_read == 0 && step.bytes_written == 0) {
      return Error(ErrorKind::kFatal, "compressed data is cut short");
    }
  }
  out.resize(length);
  return out;
}

}  // namespace frazil

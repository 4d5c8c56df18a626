#include "table/write/parquet/page_compressor.h"

#include <span>
#include <string>

#include <arrow/util/compression.h>

// For the name of one parameter. No unstable function is called.
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

namespace frazil {
namespace {

using arrow::util::Codec;

constexpr int kDefaultZstdLevel = 1;
constexpr int kZstdLevelOfNoSearch = -1000;

std::span<char> ThreadsBuffer(size_t size) {
  thread_local std::string buffer;
  if (buffer.size() < size) buffer.resize(size);
  return buffer;
}

// Not through Arrow, which makes a context for each page. That costs more than a small page does.
Result<std::string_view> WithZstd(std::string_view page, int level, bool shuns_search) {
  thread_local std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(nullptr, ZSTD_freeCCtx);
  if (!context) context.reset(ZSTD_createCCtx());
  FRAZIL_CHECK(context != nullptr);
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel,
                         shuns_search ? kZstdLevelOfNoSearch : level);
  if (shuns_search)
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
  const std::span<char> out = ThreadsBuffer(ZSTD_compressBound(page.size()));
  const size_t size =
      ZSTD_compress2(context.get(), out.data(), out.size(), page.data(), page.size());
  // No budget counts it, and a high level makes it large.
  constexpr size_t kMostKeptBytes = 4 << 20;
  if (ZSTD_sizeof_CCtx(context.get()) > kMostKeptBytes) context.reset();
  if (ZSTD_isError(size) != 0)
    return Error(ErrorKind::kFatal, "cannot compress a page: ", ZSTD_getErrorName(size));
  return std::string_view(out.data(), size);
}

Result<std::string_view> WithCodec(std::string_view page, Codec& codec) {
  const auto* input = reinterpret_cast<const uint8_t*>(page.data());
  const std::span<char> out = ThreadsBuffer(codec.MaxCompressedLen(std::ssize(page), input));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, codec.Compress(std::ssize(page), input, std::ssize(out),
                                                           reinterpret_cast<uint8_t*>(out.data())));
  return std::string_view(out.data(), size);
}

}  // namespace

Result<PageCompressor> PageCompressor::Make(const WriteOptions& options,
                                            std::string_view first_page, bool has_all_rows,
                                            std::optional<bool>& shuns_search) {
  PageCompressor compressor;
  if (options.codec != arrow::Compression::ZSTD) {
    const int level = options.codec_level.value_or(Codec::UseDefaultCompressionLevel());
    ARROW_ASSIGN_OR_RAISE(compressor.other_codec_, Codec::Create(options.codec, level));
    return compressor;
  }
  compressor.zstd_level_ = options.codec_level.value_or(kDefaultZstdLevel);
  if (options.codec_level) return compressor;

  constexpr size_t kTrialBytes = 64 << 10;
  if (!shuns_search && first_page.size() >= (has_all_rows ? 1 : 8) * kTrialBytes) {
    const std::string_view trial = first_page.substr(first_page.size() - kTrialBytes);
    ARROW_ASSIGN_OR_RAISE(const auto searched, WithZstd(trial, kDefaultZstdLevel, false));
    ARROW_ASSIGN_OR_RAISE(const auto unsearched, WithZstd(trial, kDefaultZstdLevel, true));
    shuns_search = unsearched.size() * 4 <= searched.size() * 5;
  }
  compressor.shuns_search_ = shuns_search.value_or(false);
  return compressor;
}

Result<std::string_view> PageCompressor::Compress(std::string_view page) const {
  if (zstd_level_) return WithZstd(page, *zstd_level_, shuns_search_);
  return other_codec_ ? WithCodec(page, *other_codec_) : page;
}

}  // namespace frazil

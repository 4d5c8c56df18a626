// What an input holds, whatever it was saved as: decompressed, and if it is text, without a
// byte-order mark and transcoded to UTF-8.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/error.h"
#include "formats/format_options.h"
#include "sources/files/byte_stream.h"

namespace frazil::files {

// Errors do not name the input: the caller does.
class Content final : public ByteStream {
 public:
  // `options` outlives the content.
  Content(std::unique_ptr<ByteStream> raw, const FormatOptions& options);

  // Works out what the input is from its first bytes. Call it until it gives true, and only then
  // anything else.
  Result<bool> Start();

  // Nothing for text.
  std::optional<Format> typed_format() const { return typed_format_; }
  bool may_be_windows_1252() const { return may_be_windows_1252_; }

  Result<size_t> Read(std::span<char> out) override { return stream_->Read(out); }
  bool ended() const override { return stream_->ended(); }

 private:
  enum class Stage : uint8_t { kCompression, kEncoding, kReady };

  Status FindCompression(std::string_view head);
  Status FindEncoding(std::string_view head, bool is_whole);

  const FormatOptions& options_;
  std::unique_ptr<Lookahead> stream_;
  Stage stage_ = Stage::kCompression;
  std::optional<Format> typed_format_;
  bool may_be_windows_1252_ = false;
};

}  // namespace frazil::files

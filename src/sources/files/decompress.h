// Reads gzip and zstd.
#pragma once

#include <memory>
#include <string_view>

#include "sources/files/byte_stream.h"

namespace frazil::files {

// Whether an input that starts with these four bytes is gzip or zstd.
bool IsCompressed(std::string_view head);

// `source` begins with `head`, which is compressed.
std::unique_ptr<ByteStream> Decompressed(std::string_view head, std::unique_ptr<Lookahead> source);

}  // namespace frazil::files

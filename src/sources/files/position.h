// How far one file has been loaded, and what the table needs to recognise that file again.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sources/files/inputs.h"

namespace frazil::files {

enum class Extent : char {
  kPartial = 'p',   // There may be more to read, even if the stamp is the same.
  kComplete = 'c',  // All that the file held at `stamp` is loaded.
  kOpenLine = 'o',  // Complete, and the last line had no line end, so it must not grow.
};

struct FilePosition {
  Extent extent = Extent::kPartial;
  // In text: the bytes consumed, after decompression and transcoding. In a typed format: the size.
  int64_t offset = 0;
  int64_t count = 0;  // Of line ends, or of rows.
  uint64_t hash = 0;  // XXH3 of the first `offset` bytes.
  // The bytes up to the end of the first record's first line, which tell a file that was edited
  // from a new one under the same name.
  int64_t head_bytes = 0;
  uint64_t head_hash = 0;
  Stamp stamp;
  // Goes up with each --force, so that the end of a second load differs from that of the first.
  int64_t round = 0;

  bool operator==(const FilePosition&) const = default;

  bool Covers(const Stamp& now) const { return extent != Extent::kPartial && stamp == now; }
};

// The stored form: the version, 1, and the extent's letter; then the other fields in their order,
// in base 36, each after a dot.
std::string ToString(const FilePosition& position);
Result<FilePosition> ParsePosition(std::string_view text);

// A position's key is the file's canonical location, with "%" written as "%25", and likewise
// every byte past ASCII if the location is not UTF-8.
std::string KeyOf(std::string_view location);
std::string LocationOf(std::string_view key);

// When a new file takes over a path, the old file's position moves to a key that no file can have.
// It waits there to be recognised under the name that rotation gave it.
std::string RetiredKey(std::string_view key, const FilePosition& position);
bool IsRetired(std::string_view key);

}  // namespace frazil::files

// Text in other encodings, made UTF-8 before it is split into records.
//
// A source calls DetectEncoding on an input's first bytes and skips the byte-order mark. If that
// names an encoding, every byte after the mark goes through a Transcoder. If the encoding is
// neither named nor certain, each run of whole records is offered to FromWindows1252. Bytes that
// are still not UTF-8 after all this make their record a dead letter.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace frazil {

struct Encoding {
  size_t mark_bytes = 0;                      // The length of the byte-order mark.
  std::optional<std::string> transcode_from;  // Nothing: the bytes are taken as they are.
  bool is_certain = false;                    // If not, it is UTF-8 or else Windows-1252.
};

// A byte-order mark overrules `declared`, which is the value of --encoding. `head` holds as much
// as there is of the input's first few hundred bytes. Gives nothing if it could be the start of a
// mark, unless it is the whole input.
std::optional<Encoding> DetectEncoding(std::string_view head, bool is_whole,
                                       const std::optional<std::string>& declared);

// Converts one stream to UTF-8. One thread at a time.
class Transcoder {
 public:
  // An unknown name is a usage error.
  static Result<Transcoder> Open(const std::string& encoding);

  // Appends to `out`. The pieces may be cut anywhere: half a character waits for the next one.
  // A byte that means nothing in the encoding gives the byte 0xFF, which is never UTF-8, and its
  // own value as \xNN. So its record is rejected, and still shows what it held.
  void Convert(std::string_view bytes, std::string& out);

  // At the end of the input, where half a character is such a fault too.
  void Finish(std::string& out);

 private:
  Transcoder(std::shared_ptr<void> converter, size_t unit_bytes);

  std::shared_ptr<void> converter_;
  size_t unit_bytes_;
  std::string pending_;
};

bool IsUtf8(std::string_view bytes);

// `records` in UTF-8, if they are not UTF-8 already and are plausible as Windows-1252. Lines that
// are valid UTF-8 stay as they are. Damaged UTF-8 and other alphabets give nothing.
std::optional<std::string> FromWindows1252(std::string_view records);

// All of the above for a text that is whole, such as a message. Gives nothing if it is best taken
// as it is. kRecordPadding bytes of capacity follow what it gives.
std::optional<std::string> RecodeAsUtf8(std::string_view text);
// Whether such a text is UTF-8 as it stands, so that it needs neither recoding nor another check.
bool IsPlainUtf8(std::string_view text);

}  // namespace frazil

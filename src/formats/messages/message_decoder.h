// The one Decoder for `Records::messages`.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/messages/message_format.h"
#include "formats/records.h"

namespace frazil {

// One item of INCLUDE: a column that holds something of the message beside its value.
struct IncludedColumn {
  enum class Part : uint8_t {
    kKey,          // As its format says.
    kPartition,    // int
    kOffset,       // long
    kSequence,     // string
    kTimestamp,    // timestamptz
    kHeaders,      // list<struct<key: string, value: binary>>
    kHeaderText,   // HEADER 'h' AS name: the last header of that name, as a string.
    kHeaderBytes,  // HEADER 'h' AS name BYTES
  };

  Part part{};
  std::string name;    // Empty for the part's own: key, partition, offset, timestamp, headers.
  std::string header;  // Which one, for a single header.
};

struct MessageDecoderOptions {
  std::shared_ptr<const MessageFormat> format;
  std::shared_ptr<const KeyFormat> key_format;  // Null for text.
  std::vector<IncludedColumn> included;
};

std::shared_ptr<const Decoder> MakeMessageDecoder(MessageDecoderOptions options);

}  // namespace frazil

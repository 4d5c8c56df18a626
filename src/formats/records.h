// What a source hands to a decoder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

namespace frazil {

// Decoders read this far past the end of `Records::bytes`, so it must be allocated. What it holds
// does not matter.
inline constexpr size_t kRecordPadding = 64;

// A longer record is refused.
inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;

// Objects and arrays nest no deeper than this in a record.
inline constexpr int kMaxNesting = 64;

struct MessageHeader {
  std::string_view name;
  std::optional<std::string_view> value;
};

// One record of a stream. kRecordPadding bytes follow its key and its value.
struct Message {
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;  // Nothing for a tombstone.
  std::span<const MessageHeader> headers;
  int32_t partition = 0;
  int64_t offset = 0;
  std::optional<int64_t> timestamp_ms;
  // Kinesis's sequence number, which no integer holds. `offset` then counts the messages that were
  // aggregated into that record.
  std::string_view sequence;
};

// Whole records of one input, in one of three forms. Never changed once made.
struct Records {
  std::shared_ptr<arrow::Buffer> bytes;
  std::shared_ptr<arrow::RecordBatch> batch;
  std::span<const Message> messages;
  std::shared_ptr<const void> messages_owner;  // Keeps them, and all that they point to, alive.
  // The number of the first line; where the format has no lines, of the first row or message.
  int64_t first_number = 1;
  // Where a batch was picked out of another: by a row's number here, the number that it had there.
  std::shared_ptr<const std::vector<int64_t>> picked;
};

class Decoder;

}  // namespace frazil

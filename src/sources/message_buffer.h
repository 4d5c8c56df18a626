// Copies of fetched messages, which become the records of chunks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "formats/records.h"

namespace frazil {

// A copy has the padding that decoders need, and keeps no whole reply of a server alive.
class MessageBuffer {
 public:
  // What these give lives as long as the buffer.
  char* Allocate(size_t size);
  std::string_view Copy(std::string_view bytes);

  // Copies nothing that the message points to.
  void Add(const Message& message) {
    messages_.push_back(message);
    bytes_ += sizeof(Message);
  }

  std::span<const Message> messages() const { return messages_; }
  int64_t bytes() const { return bytes_; }  // What they take in memory.
  const char* next_byte() const { return room_.data(); }

 private:
  std::vector<Message> messages_;
  std::vector<std::shared_ptr<arrow::Buffer>> blocks_;
  std::span<char> room_;
  int64_t bytes_ = 0;
};

}  // namespace frazil

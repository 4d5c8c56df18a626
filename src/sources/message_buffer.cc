#include "sources/message_buffer.h"

#include <algorithm>

#include <arrow/buffer.h>

namespace frazil {
namespace {

// Blocks double in size, so that hundreds of quiet topics take little memory.
constexpr size_t kMinBlockBytes = size_t{8} << 10;
constexpr size_t kMaxBlockBytes = size_t{256} << 10;

}  // namespace

char* MessageBuffer::Allocate(size_t size) {
  constexpr size_t kAlignment = alignof(MessageHeader);
  size = (size + kAlignment - 1) / kAlignment * kAlignment;
  if (size > room_.size() || blocks_.empty()) {
    const size_t usual = std::clamp(static_cast<size_t>(bytes_), kMinBlockBytes, kMaxBlockBytes);
    const size_t room = std::max(size, usual - kRecordPadding);
    blocks_.push_back(
        arrow::AllocateBuffer(static_cast<int64_t>(room + kRecordPadding)).ValueOrDie());
    room_ = {blocks_.back()->mutable_data_as<char>(), room};
  }
  char* start = room_.data();
  room_ = room_.subspan(size);
  bytes_ += static_cast<int64_t>(size);
  return start;
}

std::string_view MessageBuffer::Copy(std::string_view bytes) {
  char* const copy = Allocate(bytes.size());
  return {copy, bytes.copy(copy, bytes.size())};
}

}  // namespace frazil

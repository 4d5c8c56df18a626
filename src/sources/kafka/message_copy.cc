#include "sources/kafka/message_copy.h"

#include <algorithm>
#include <optional>

namespace frazil::kafka {
namespace {

// Messages follow each other in a broker's reply and in a block, and neither is in the cache any
// more. A prefetch of an address that is not mapped does nothing.
void PrefetchAhead(const void* start, size_t size) {
  constexpr size_t kDistance = 2048;
  constexpr size_t kLineBytes = 64;
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(start) + kDistance;
  for (size_t at = 0; at <= std::min(size, kDistance); at += kLineBytes) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(ahead + at));  // NOLINT(performance-no-int-to-ptr)
  }
}

std::optional<std::string_view> Copy(const void* data, size_t size, MessageBuffer& buffer) {
  if (data == nullptr) return std::nullopt;
  return buffer.Copy({static_cast<const char*>(data), size});
}

std::span<const MessageHeader> CopyHeaders(const rd_kafka_message_t& message,
                                           MessageBuffer& buffer) {
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  const size_t count = rd_kafka_header_cnt(headers);
  auto* copies = reinterpret_cast<MessageHeader*>(buffer.Allocate(count * sizeof(MessageHeader)));
  for (size_t i = 0; i < count; ++i) {
    const char* name = "";
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    std::construct_at(copies + i, buffer.Copy(name), Copy(value, size, buffer));
  }
  return {copies, count};
}

}  // namespace

void CopyMessage(const rd_kafka_message_t& message, MessageBuffer& buffer) {
  PrefetchAhead(message.payload, message.len);
  PrefetchAhead(buffer.next_byte(), message.len);
  const int64_t timestamp = rd_kafka_message_timestamp(&message, nullptr);
  buffer.Add({Copy(message.key, message.key_len, buffer),
              Copy(message.payload, message.len, buffer), CopyHeaders(message, buffer),
              message.partition, message.offset,
              timestamp == -1 ? std::nullopt : std::optional(timestamp)});
}

}  // namespace frazil::kafka

#include "sources/kinesis/aggregate.h"

#include <optional>
#include <vector>

#include <google/protobuf/io/coded_stream.h>

#include "storage/wire.h"

namespace frazil::kinesis {
namespace {

constexpr std::string_view kMark = "\xf3\x89\x9a\xc2";
constexpr size_t kChecksumBytes = 16;

// Protobuf's tags: a field's number and its wire type.
constexpr uint32_t kVarint = 0;
constexpr uint32_t kDelimited = 2;
constexpr uint32_t kKeyTag = 1 << 3 | kDelimited;
constexpr uint32_t kHashKeyTag = 2 << 3 | kDelimited;
constexpr uint32_t kPartTag = 3 << 3 | kDelimited;
constexpr uint32_t kKeyIndexTag = 1 << 3 | kVarint;  // In a part, like the next two.
constexpr uint32_t kHashKeyIndexTag = 2 << 3 | kVarint;
constexpr uint32_t kDataTag = 3 << 3 | kDelimited;

struct Field {
  uint32_t tag = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

// The library's messages have no other wire types.
std::optional<std::vector<Field>> FieldsOf(std::string_view message) {
  const int size = static_cast<int>(message.size());
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()), size);
  std::vector<Field> fields;
  while (in.CurrentPosition() < size) {
    Field& field = fields.emplace_back(in.ReadTag());
    if (field.tag == 0 || !in.ReadVarint64(&field.number)) return std::nullopt;
    if ((field.tag & 7) == kVarint) continue;
    field.bytes = message.substr(in.CurrentPosition(), field.number);
    const bool is_whole = (field.tag & 7) == kDelimited && field.bytes.size() == field.number;
    if (!is_whole || !in.Skip(static_cast<int>(field.number))) return std::nullopt;
  }
  return fields;
}

double HashKeyOf(std::string_view partition_key) {
  __extension__ unsigned __int128 number = 0;
  for (const char byte : wire::Md5(partition_key))
    number = number << 8 | static_cast<uint8_t>(byte);
  return static_cast<double>(number);
}

struct Part {
  Message message;
  std::string_view hash_key;  // If the producer has chosen it.

  bool IsIn(const HashRange& range) const {
    if (range.first == HashRange().first && range.last == HashRange().last) return true;
    const double key = hash_key.empty() ? HashKeyOf(message.key.value_or(""))
                                        : std::strtod(std::string(hash_key).c_str(), nullptr);
    return key >= range.first && key <= range.last;
  }
};

std::optional<std::vector<Part>> PartsOf(const Message& record) {
  const std::string_view data = *record.value;
  if (!data.starts_with(kMark) || data.size() < kMark.size() + kChecksumBytes) return std::nullopt;
  const std::string_view body =
      data.substr(kMark.size(), data.size() - kMark.size() - kChecksumBytes);
  const auto fields = data.ends_with(wire::Md5(body)) ? FieldsOf(body) : std::nullopt;
  if (!fields) return std::nullopt;
  std::vector<std::string_view> keys;
  std::vector<std::string_view> hash_keys;
  for (const Field& field : *fields) {
    if (field.tag == kKeyTag) keys.push_back(field.bytes);
    if (field.tag == kHashKeyTag) hash_keys.push_back(field.bytes);
  }
  std::vector<Part> parts;
  for (const Field& part : *fields) {
    if (part.tag != kPartTag) continue;
    const auto inner = FieldsOf(part.bytes);
    if (!inner) return std::nullopt;
    auto& [message, hash_key] = parts.emplace_back(record);
    message.offset = std::ssize(parts) - 1;
    message.value = part.bytes.substr(0, 0);
    for (const Field& field : *inner) {
      if (field.tag == kDataTag) message.value = field.bytes;
      if (field.tag == kKeyIndexTag && field.number < keys.size()) message.key = keys[field.number];
      if (field.tag == kHashKeyIndexTag && field.number < hash_keys.size())
        hash_key = hash_keys[field.number];
    }
  }
  return parts;
}

}  // namespace

void AddDeaggregated(const Message& record, MessageBuffer& buffer, Strays& strays) {
  const auto parts = PartsOf(record);
  if (!parts) return buffer.Add(record);
  for (const Part& part : *parts) {
    // One is enough for a warning, and a hash for each message is not cheap.
    const bool is_stray = (strays.are_skipped || strays.count == 0) && !part.IsIn(strays.own);
    if (is_stray) ++strays.count;
    if (!is_stray || !strays.are_skipped) buffer.Add(part.message);
  }
}

}  // namespace frazil::kinesis

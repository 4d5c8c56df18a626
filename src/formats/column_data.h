// The buffers of one Arrow array in the making. Unlike Arrow's builders it can take entries back,
// which undoes a record that turns out to be bad, and a value costs no work on a validity bitmap.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include <arrow/buffer_builder.h>
#include <arrow/type_fwd.h>

#include "base/error.h"
#include "formats/records.h"
#include "iceberg/schema.h"

namespace frazil {

class ColumnData {
 public:
  // The gaps in a required column lie under null parents. They are zeros, not nulls.
  ColumnData(const iceberg::Type& type, bool required);

  int64_t length() const { return length_; }
  int entry_bytes() const { return width_; }

  // `Value` has the width of the type; a boolean is one byte.
  template <typename Value>
  void Append(Value value) {
    ++length_;
    Write(values_, &value, sizeof value);
  }
  void AppendBytes(std::string_view bytes) {
    Write(bytes_, bytes.data(), static_cast<int64_t>(bytes.size()));
    AppendEnd(bytes_.length());
  }
  // The same, if kRecordPadding bytes may be read from the start of `bytes`. A copy of a fixed size
  // needs no call, and no branch on the length.
  void AppendPaddedBytes(std::string_view bytes) {
    constexpr auto kCopied = static_cast<int64_t>(kRecordPadding);
    if (bytes.size() > kRecordPadding || bytes_.length() + kCopied >= bytes_.capacity()) {
      return AppendBytes(bytes);
    }
    const int64_t start = bytes_.length();
    bytes_.UnsafeAdvance(std::ssize(bytes));
    Prefetch(bytes_.mutable_data() + start + kRecordPadding);
    std::memcpy(bytes_.mutable_data() + start, bytes.data(), kRecordPadding);
    AppendEnd(start + std::ssize(bytes));
  }
  void AppendFixed(std::string_view bytes) {
    Write(values_, bytes.data(), width_);
    ++length_;
  }
  void AppendStruct() { ++length_; }
  // A list or map that ends where its children now have `end` entries.
  void AppendEnd(int64_t end) {
    end_ = static_cast<int32_t>(end);
    Append(end_);
  }
  void AppendNulls(int64_t count);

  // Where the last string, list or map ends.
  int64_t end() const { return end_; }
  std::string_view last_bytes() const;
  int64_t last_size() const { return end_ - OffsetAt(length_ - 1); }

  void Truncate(int64_t length);
  // Makes room for `growth` times what it holds.
  void Reserve(double growth);

  // The caller adds the children.
  Result<std::shared_ptr<arrow::ArrayData>> Finish(std::shared_ptr<arrow::DataType> type);

 private:
  struct Run {
    int64_t start;
    int64_t end;
  };

  // A wide table fills more buffers at once than the processor can follow by itself.
  static void Prefetch(const uint8_t* end) { __builtin_prefetch(end + 128, /*for writing*/ 1); }
  static void Write(arrow::BufferBuilder& buffer, const void* data, int64_t size) {
    if (buffer.length() + size >= buffer.capacity()) [[unlikely]] {
      Grow(buffer, size);
    }
    // The copy comes last, since the compiler must assume that it changes the builder.
    uint8_t* const end = buffer.mutable_data() + buffer.length();
    buffer.UnsafeAdvance(size);
    Prefetch(end);
    std::memcpy(end, data, static_cast<size_t>(size));
  }
  static void Grow(arrow::BufferBuilder& buffer, int64_t size);
  int32_t OffsetAt(int64_t index) const;

  int64_t length_ = 0;
  int32_t end_ = 0;
  int width_ = 0;
  bool has_offsets_ = false;
  bool required_;
  arrow::BufferBuilder values_;  // Or offsets.
  arrow::BufferBuilder bytes_;
  std::vector<Run> nulls_;
};

}  // namespace frazil

#include "formats/column_data.h"

#include <algorithm>
#include <span>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

namespace frazil {
namespace {

using iceberg::TypeKind;
using enum TypeKind;

bool HasOffsets(TypeKind kind) {
  return kind == kString || kind == kBinary || kind == kGeometry || kind == kGeography ||
         kind == kList || kind == kMap;
}

int WidthOf(const iceberg::Type& type) {
  if (HasOffsets(type.kind)) return sizeof(int32_t);
  switch (type.kind) {
    case kUnknown:
    case kVariant:
    case kStruct:
      return 0;
    case kBoolean:
      return 1;
    case kInt:
    case kFloat:
    case kDate:
      return 4;
    case kDecimal:
    case kUuid:
      return 16;
    case kFixed:
      return type.length;
    default:
      return 8;
  }
}

// In a sparse column most stretches of values are one long.
void SetBits(uint8_t* bits, int64_t start, int64_t end) {
  if (end == start + 1) return arrow::bit_util::SetBit(bits, start);
  arrow::bit_util::SetBitsTo(bits, start, end - start, true);
}

// Each byte is 0 or 1. Arrow's own function branches on each.
Result<std::shared_ptr<arrow::Buffer>> ToBits(std::span<const uint8_t> bytes) {
  ARROW_ASSIGN_OR_RAISE(auto bits, arrow::AllocateEmptyBitmap(std::ssize(bytes)));
  uint8_t* const out = bits->mutable_data();
  size_t at = 0;
  for (uint64_t eight = 0; at + sizeof eight <= bytes.size(); at += sizeof eight) {
    std::memcpy(&eight, &bytes[at], sizeof eight);
    out[at / 8] = eight * 0x0102040810204080 >> 56;
  }
  for (; at < bytes.size(); ++at) out[at / 8] |= bytes[at] << at % 8;
  return bits;
}

// Giving back spare room can cost a copy, so a little is left.
Result<std::shared_ptr<arrow::Buffer>> Take(arrow::BufferBuilder& buffer) {
  return buffer.Finish(/*shrink_to_fit=*/buffer.length() * 3 < buffer.capacity() * 2);
}

}  // namespace

ColumnData::ColumnData(const iceberg::Type& type, bool required)
    : width_(WidthOf(type)), has_offsets_(HasOffsets(type.kind)), required_(required) {
  const bool has_memory = !has_offsets_ || values_.Append(&end_, sizeof end_).ok();
  FRAZIL_CHECK(has_memory);
}

void ColumnData::Grow(arrow::BufferBuilder& buffer, int64_t size) {
  constexpr int64_t kLeastRoom = 512;  // Saves the first few doublings.
  const bool has_memory = buffer.Reserve(std::max(size + 1, kLeastRoom - buffer.length())).ok();
  FRAZIL_CHECK(has_memory);
}

void ColumnData::Reserve(double growth) {
  for (arrow::BufferBuilder* buffer : {&values_, &bytes_}) {
    const auto length = static_cast<double>(buffer->length());
    if (length_ > 0 && length > 0) Grow(*buffer, static_cast<int64_t>(length * (growth - 1)));
  }
}

void ColumnData::AppendNulls(int64_t count) {
  if (count == 0) return;
  if (width_ > 0 && values_.length() + count * width_ >= values_.capacity())
    Grow(values_, count * width_);
  if (has_offsets_) {
    std::fill_n(reinterpret_cast<int32_t*>(values_.mutable_data() + values_.length()), count, end_);
    values_.UnsafeAdvance(count * width_);
  } else if (width_ > 0) {
    values_.UnsafeAppend(count * width_, 0);
  }
  if (!required_) {
    if (nulls_.empty() || nulls_.back().end != length_) nulls_.push_back({length_, length_});
    nulls_.back().end += count;
  }
  length_ += count;
}

int32_t ColumnData::OffsetAt(int64_t index) const { return values_.data_as<int32_t>()[index]; }

std::string_view ColumnData::last_bytes() const {
  if (!has_offsets_ || bytes_.length() == 0) return {};
  return {bytes_.data_as<char>() + OffsetAt(length_ - 1), bytes_.data_as<char>() + end_};
}

void ColumnData::Truncate(int64_t length) {
  if (length >= length_) return;
  length_ = length;
  values_.Rewind((length + (has_offsets_ ? 1 : 0)) * width_);
  if (has_offsets_) end_ = OffsetAt(length);
  bytes_.Rewind(std::min<int64_t>(bytes_.length(), end_));
  while (!nulls_.empty() && nulls_.back().start >= length) nulls_.pop_back();
  if (!nulls_.empty()) nulls_.back().end = std::min(nulls_.back().end, length);
}

Result<std::shared_ptr<arrow::ArrayData>> ColumnData::Finish(
    std::shared_ptr<arrow::DataType> type) {
  arrow::BufferVector buffers(1);
  const arrow::Type::type id = type->id();
  if (id == arrow::Type::NA) return arrow::ArrayData::Make(type, length_, buffers, length_);

  int64_t null_count = 0;
  if (!nulls_.empty()) {
    ARROW_ASSIGN_OR_RAISE(buffers[0], arrow::AllocateEmptyBitmap(length_));
    uint8_t* const valid = buffers[0]->mutable_data();
    int64_t first_valid = 0;
    for (const Run& run : nulls_) {
      SetBits(valid, std::exchange(first_valid, run.end), run.start);
      null_count += run.end - run.start;
    }
    SetBits(valid, first_valid, length_);
  }
  if (id == arrow::Type::BOOL) {
    const std::span<const uint8_t> bytes(values_.data(), static_cast<size_t>(length_));
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), ToBits(bytes));
  } else if (id != arrow::Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), Take(values_));
  }
  if (id == arrow::Type::STRING || id == arrow::Type::BINARY) {
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), Take(bytes_));
  }
  return arrow::ArrayData::Make(std::move(type), length_, std::move(buffers), null_count);
}

}  // namespace frazil

#include "base/null_array.h"

#include <algorithm>
#include <array>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

namespace frazil {
namespace {

Result<std::shared_ptr<arrow::Buffer>> Zeros(int64_t size) {
  // Never written, so it takes no memory.
  alignas(64) static std::array<uint8_t, 1 << 20> shared;
  if (size <= std::ssize(shared)) return std::make_shared<arrow::Buffer>(shared.data(), size);
  return arrow::AllocateEmptyBitmap(8 * size);
}

}  // namespace

Result<std::shared_ptr<arrow::ArrayData>> NullArray(std::shared_ptr<arrow::DataType> type,
                                                    int64_t length) {
  if (type->id() == arrow::Type::NA) return arrow::ArrayData::Make(type, length, {nullptr}, length);
  const bool has_offsets = arrow::is_binary_like(type->id());
  const int64_t width = has_offsets ? 4 : std::max(1, type->byte_width());
  arrow::BufferVector buffers(has_offsets ? 3 : 2);
  ARROW_ASSIGN_OR_RAISE(buffers[0], Zeros((length + 7) / 8));
  ARROW_ASSIGN_OR_RAISE(buffers[1], Zeros((length + 1) * width));
  if (has_offsets) ARROW_RETURN_NOT_OK(Zeros(0).Value(&buffers[2]));
  return arrow::ArrayData::Make(std::move(type), length, std::move(buffers), length);
}

bool IsAllNull(const arrow::ArrayData& array) {
  return array.type->id() == arrow::Type::NA || array.null_count == array.length;
}

}  // namespace frazil

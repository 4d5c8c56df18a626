#include "table/write/batches.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/parallel.h>

#include "base/null_array.h"
#include "iceberg/arrow_schema.h"

namespace frazil {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;
using DataPtr = std::shared_ptr<arrow::ArrayData>;
using TypePtr = std::shared_ptr<arrow::DataType>;

bool IsBytes(const arrow::DataType& type) {
  return type.id() == arrow::Type::STRING || type.id() == arrow::Type::BINARY;
}

bool IsList(const arrow::DataType& type) {
  return type.id() == arrow::Type::LIST || type.id() == arrow::Type::MAP;
}

// An array as its parent sees it: a sliced struct passes its offset down to its fields.
struct Column {
  explicit Column(const arrow::ArrayData& array, int64_t inherited = 0)
      : data(&array), offset(array.offset + inherited) {}

  Column Child(int index) const {
    return Column(*data->child_data[index], IsList(*data->type) ? 0 : offset);
  }
  const int32_t* Offsets() const { return data->GetValues<int32_t>(1, offset); }
  const uint8_t* Bytes(int buffer) const { return data->GetValues<uint8_t>(buffer, 0); }

  const arrow::ArrayData* data;
  int64_t offset;
};

template <typename Function>
auto MapEach(std::span<const Column> columns, Function function) {
  std::vector<decltype(function(columns[0]))> results;
  results.reserve(columns.size());
  for (const Column& column : columns) results.push_back(function(column));
  return results;
}

// A missing bitmap counts as all ones.
Result<BufferPtr> GatherBits(std::span<const Column> columns, int buffer,
                             std::span<const RowRef> rows) {
  const auto bitmaps =
      MapEach(columns, [&](const Column& c) { return std::pair(c.Bytes(buffer), c.offset); });
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, arrow::AllocateEmptyBitmap(std::ssize(rows)));
  uint8_t* out = bits->mutable_data();
  for (size_t start = 0; start < rows.size(); start += 8) {
    unsigned byte = 0;
    for (size_t i = std::min(start + 8, rows.size()); i-- > start;) {
      const auto [bitmap, offset] = bitmaps[rows[i].batch];
      byte = byte << 1 |
             (bitmap == nullptr || arrow::bit_util::GetBit(bitmap, offset + rows[i].row) ? 1 : 0);
    }
    *out++ = static_cast<uint8_t>(byte);
  }
  return bits;
}

Result<BufferPtr> GatherFixed(std::span<const Column> columns, int64_t width,
                              std::span<const RowRef> rows) {
  const auto starts =
      MapEach(columns, [&](const Column& c) { return c.Bytes(1) + c.offset * width; });
  ARROW_ASSIGN_OR_RAISE(BufferPtr values, arrow::AllocateBuffer(std::ssize(rows) * width));
  // A constant size turns the copy into one move.
  auto copy = [&, out = values->mutable_data()](auto size) mutable {
    for (const auto [batch, row] : rows) {
      std::memcpy(out, starts[batch] + size_t{row} * size, size);
      out += size;
    }
  };
  if (width == 8) {
    copy(std::integral_constant<size_t, 8>());
  } else if (width == 4) {
    copy(std::integral_constant<size_t, 4>());
  } else {
    copy(static_cast<size_t>(width));
  }
  return values;
}

Result<BufferPtr> GatherOffsets(std::span<const int32_t* const> offsets,
                                std::span<const RowRef> rows) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, arrow::AllocateBuffer((std::ssize(rows) + 1) * 4));
  auto* out = buffer->mutable_data_as<int32_t>();
  int64_t end = *out++ = 0;
  for (const auto [batch, row] : rows) {
    end += offsets[batch][row + 1] - offsets[batch][row];
    *out++ = static_cast<int32_t>(end);
  }
  if (end > std::numeric_limits<int32_t>::max()) {
    return Error(ErrorKind::kFatal, "a column of one batch holds more than 2 GiB");
  }
  return buffer;
}

Result<BufferPtr> GatherBytes(std::span<const Column> columns,
                              std::span<const int32_t* const> offsets, std::span<const RowRef> rows,
                              int64_t total) {
  // A copy of a fixed size needs no call, and no branch on the length.
  constexpr int32_t kCopied = 48;
  const auto bytes = MapEach(columns, [](const Column& c) {
    return c.data->buffers[2] ? std::string_view(*c.data->buffers[2]) : std::string_view();
  });
  ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(total + kCopied));
  char* next = buffer->mutable_data_as<char>();
  for (const auto [batch, row] : rows) {
    const int64_t start = offsets[batch][row];
    const int64_t size = offsets[batch][row + 1] - start;
    if (size <= kCopied && start + kCopied <= std::ssize(bytes[batch])) {
      std::memcpy(next, bytes[batch].data() + start, kCopied);
    } else {
      std::copy_n(bytes[batch].data() + start, size, next);
    }
    next += size;
  }
  ARROW_RETURN_NOT_OK(buffer->Resize(total, /*shrink_to_fit=*/false));
  return BufferPtr(std::move(buffer));
}

Result<DataPtr> GatherColumn(std::span<const Column> columns, std::span<const RowRef> rows);

Status GatherChildren(std::span<const Column> columns, std::span<const RowRef> rows,
                      arrow::ArrayData& out) {
  for (int i = 0; i < out.type->num_fields(); ++i) {
    const auto children = MapEach(columns, [&](const Column& c) { return c.Child(i); });
    ARROW_ASSIGN_OR_RAISE(out.child_data.emplace_back(), GatherColumn(children, rows));
  }
  return Status::OK();
}

// Of a string, a binary, a list or a map.
Status GatherRanges(std::span<const Column> columns, std::span<const RowRef> rows,
                    arrow::ArrayData& out) {
  const auto offsets = MapEach(columns, [](const Column& c) { return c.Offsets(); });
  ARROW_ASSIGN_OR_RAISE(out.buffers.emplace_back(), GatherOffsets(offsets, rows));
  const int32_t total = out.GetValues<int32_t>(1)[rows.size()];
  if (IsList(*out.type)) {
    std::vector<RowRef> elements;
    elements.reserve(total);
    for (const auto [batch, row] : rows) {
      for (int32_t i = offsets[batch][row]; i < offsets[batch][row + 1]; ++i) {
        elements.push_back({batch, static_cast<uint32_t>(i)});
      }
    }
    return GatherChildren(columns, elements, out);
  }
  return GatherBytes(columns, offsets, rows, total).Value(&out.buffers.emplace_back());
}

Result<DataPtr> GatherColumn(std::span<const Column> columns, std::span<const RowRef> rows) {
  const TypePtr& type = columns[0].data->type;
  const auto is_all_null = [](const Column& c) { return IsAllNull(*c.data); };
  if (!arrow::is_nested(type->id()) && std::ranges::all_of(columns, is_all_null))
    return NullArray(type, std::ssize(rows));
  DataPtr out = arrow::ArrayData::Make(type, std::ssize(rows), {nullptr});
  if (std::ranges::any_of(columns, [](const Column& c) { return c.data->MayHaveNulls(); })) {
    ARROW_ASSIGN_OR_RAISE(out->buffers[0], GatherBits(columns, 0, rows));
    out->null_count = arrow::kUnknownNullCount;
  }
  if (type->id() == arrow::Type::STRUCT) {
    ARROW_RETURN_NOT_OK(GatherChildren(columns, rows, *out));
  } else if (IsBytes(*type) || IsList(*type)) {
    ARROW_RETURN_NOT_OK(GatherRanges(columns, rows, *out));
  } else if (type->id() == arrow::Type::BOOL) {
    ARROW_ASSIGN_OR_RAISE(out->buffers.emplace_back(), GatherBits(columns, 1, rows));
  } else {
    ARROW_ASSIGN_OR_RAISE(out->buffers.emplace_back(),
                          GatherFixed(columns, type->byte_width(), rows));
  }
  return out;
}

// A builder, unlike MakeArrayOfNull, leaves no null in the required fields of a struct.
Result<DataPtr> Nulls(const TypePtr& type, int64_t length) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(type));
  ARROW_RETURN_NOT_OK(builder->AppendNulls(length));
  ARROW_ASSIGN_OR_RAISE(const auto array, builder->Finish());
  return array->data();
}

template <typename From, typename To>
Result<BufferPtr> Widen(const arrow::ArrayData& data) {
  const int64_t count = data.offset + data.length;
  ARROW_ASSIGN_OR_RAISE(BufferPtr wide, arrow::AllocateBuffer(count * int64_t{sizeof(To)}));
  std::copy_n(data.GetValues<From>(1, 0), count, wide->mutable_data_as<To>());
  return wide;
}

Result<DataPtr> ConformColumn(const DataPtr& data, const TypePtr& type);

Result<arrow::ArrayDataVector> ConformFields(const arrow::FieldVector& from,
                                             const arrow::ArrayDataVector& columns,
                                             const arrow::FieldVector& to, int64_t length) {
  std::vector<std::optional<iceberg::FieldId>> ids;
  ids.reserve(from.size());
  for (const auto& field : from) ids.push_back(iceberg::FieldIdOf(*field));
  arrow::ArrayDataVector conformed;
  for (const auto& field : to) {
    const auto id = iceberg::FieldIdOf(*field);
    const auto same_place = ids.begin() + std::min(std::ssize(conformed), std::ssize(ids));
    const auto found =
        same_place != ids.end() && *same_place == id ? same_place : std::ranges::find(ids, id);
    ARROW_ASSIGN_OR_RAISE(conformed.emplace_back(),
                          found == ids.end()
                              ? Nulls(field->type(), length)
                              : ConformColumn(columns[found - ids.begin()], field->type()));
  }
  return conformed;
}

Result<DataPtr> ConformColumn(const DataPtr& data, const TypePtr& type) {
  const arrow::DataType& from = *data->type;
  if (from.id() == arrow::Type::NA) return Nulls(type, data->length);
  DataPtr out = data->Copy();
  out->type = type;
  if (from.id() == arrow::Type::INT32 && type->id() == arrow::Type::INT64) {
    ARROW_ASSIGN_OR_RAISE(out->buffers[1], (Widen<int32_t, int64_t>(*data)));
  } else if (from.id() == arrow::Type::FLOAT && type->id() == arrow::Type::DOUBLE) {
    ARROW_ASSIGN_OR_RAISE(out->buffers[1], (Widen<float, double>(*data)));
  } else if (from.id() != type->id()) {
    return Error(ErrorKind::kFatal, "a column of ", from, " cannot become one of ", *type);
  } else if (IsList(from)) {
    ARROW_ASSIGN_OR_RAISE(out->child_data[0],
                          ConformColumn(data->child_data[0], type->field(0)->type()));
  } else if (from.id() == arrow::Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(out->child_data,
                          ConformFields(from.fields(), data->child_data, type->fields(),
                                        data->offset + data->length));
  }
  return out;
}

// Adds to each of `bytes` the size of the rows between two neighbours in `cuts`.
void AddBytes(const Column& column, std::span<const int32_t> cuts, std::span<int64_t> bytes) {
  const arrow::DataType& type = *column.data->type;
  if (column.data->length == 0) return;
  const int64_t width = IsBytes(type) || IsList(type) ? 4 : std::max(1, type.byte_width());
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] += (cuts[i + 1] - cuts[i]) * width;
  if (IsBytes(type)) {
    const int32_t* offsets = column.Offsets();
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] += offsets[cuts[i + 1]] - offsets[cuts[i]];
  } else if (IsList(type)) {
    const int32_t* offsets = column.Offsets();
    std::vector<int32_t> inner(cuts.size());
    std::ranges::transform(cuts, inner.begin(), [&](int32_t cut) { return offsets[cut]; });
    AddBytes(column.Child(0), inner, bytes);
  } else {
    for (int i = 0; i < type.num_fields(); ++i) AddBytes(column.Child(i), cuts, bytes);
  }
}

std::vector<int64_t> BytesBetween(const arrow::RecordBatch& batch, std::span<const int32_t> cuts) {
  std::vector<int64_t> bytes(cuts.size() - 1);
  for (const DataPtr& data : batch.column_data()) AddBytes(Column(*data), cuts, bytes);
  return bytes;
}

int64_t MemoryOf(const arrow::ArrayDataVector& columns) {
  // The objects around the buffers, which outweigh the values of a batch of a few rows.
  constexpr int64_t kOverheadBytes = 512;
  int64_t bytes = 0;
  for (const DataPtr& data : columns) {
    bytes += kOverheadBytes + MemoryOf(data->child_data);
    for (const BufferPtr& buffer : data->buffers) bytes += buffer ? buffer->capacity() : 0;
  }
  return bytes;
}

bool FindColumn(std::span<const iceberg::Field> fields, iceberg::FieldId id,
                std::vector<int>& path) {
  for (int i = 0; i < std::ssize(fields); ++i) {
    path.push_back(i);
    const iceberg::Type& type = fields[i].type;
    if (fields[i].id == id) return true;
    if (type.kind == iceberg::TypeKind::kStruct && FindColumn(type.fields, id, path)) return true;
    path.pop_back();
  }
  return false;
}

}  // namespace

Result<BatchPtr> Gather(std::span<const BatchPtr> batches, std::span<const RowRef> rows) {
  constexpr size_t kRowsWorthThreads = 2048;
  arrow::ArrayDataVector gathered(batches[0]->num_columns());
  ARROW_RETURN_NOT_OK(arrow::internal::OptionalParallelFor(
      rows.size() >= kRowsWorthThreads, batches[0]->num_columns(), [&](int index) {
        arrow::ArrayDataVector arrays;
        for (const BatchPtr& batch : batches) arrays.push_back(batch->column_data()[index]);
        return Gather(arrays, rows).Value(&gathered[index]);
      }));
  return arrow::RecordBatch::Make(batches[0]->schema(), std::ssize(rows), std::move(gathered));
}

Result<std::shared_ptr<arrow::ArrayData>> Gather(const arrow::ArrayDataVector& arrays,
                                                 std::span<const RowRef> rows) {
  std::vector<Column> columns;
  columns.reserve(arrays.size());
  for (const auto& array : arrays) columns.emplace_back(*array);
  return GatherColumn(columns, rows);
}

Result<BatchPtr> Conform(const BatchPtr& batch, const std::shared_ptr<arrow::Schema>& schema) {
  if (batch->schema() == schema) return batch;
  ARROW_ASSIGN_OR_RAISE(auto columns, ConformFields(batch->schema()->fields(), batch->column_data(),
                                                    schema->fields(), batch->num_rows()));
  return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
}

int64_t BytesOf(const arrow::RecordBatch& batch) {
  return BytesBetween(batch, std::array{0, static_cast<int32_t>(batch.num_rows())})[0];
}

std::vector<int64_t> BytesOfEachRow(const arrow::RecordBatch& batch) {
  std::vector<int32_t> cuts(batch.num_rows() + 1);
  std::ranges::iota(cuts, 0);
  return BytesBetween(batch, cuts);
}

int64_t MemoryOf(const arrow::RecordBatch& batch) { return MemoryOf(batch.column_data()); }

Result<std::shared_ptr<arrow::Array>> ColumnAt(const arrow::RecordBatch& batch,
                                               std::span<const int> path) {
  std::shared_ptr<arrow::Array> column = batch.column(path[0]);
  for (const int index : path.subspan(1)) {
    ARROW_ASSIGN_OR_RAISE(column,
                          static_cast<arrow::StructArray&>(*column).GetFlattenedField(index));
  }
  return column;
}

std::vector<int> ColumnPathOf(const iceberg::Schema& schema, iceberg::FieldId id) {
  std::vector<int> path;
  FindColumn(schema.fields, id, path);
  return path;
}

std::string_view ValueBytes(const arrow::ArrayData& column, int64_t row) {
  if (IsBytes(*column.type)) {
    const int32_t* offsets = column.GetValues<int32_t>(1) + row;
    return {column.GetValues<char>(2, offsets[0]), static_cast<size_t>(offsets[1] - offsets[0])};
  }
  const int width = column.type->byte_width();
  return {column.GetValues<char>(1, (column.offset + row) * width), static_cast<size_t>(width)};
}

}  // namespace frazil

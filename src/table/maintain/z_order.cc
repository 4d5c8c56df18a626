#include "table/maintain/z_order.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include "table/scan/reader.h"
#include "table/upsert/keys.h"
#include "table/write/batches.h"
#include "table/write/row_keys.h"

namespace frazil {
namespace {

constexpr int64_t kSampleRows = 1 << 14;
constexpr size_t kSampledBytes = 128;  // Of each value.
constexpr size_t kMaxRankBits = 14;

Result<std::shared_ptr<arrow::Array>> KeysOf(const arrow::RecordBatch& rows,
                                             const iceberg::Schema& schema,
                                             iceberg::FieldId column) {
  const iceberg::SortField field{.source = column};
  return SortKeys(rows, schema, {}, {&field, 1});
}

Status CheckColumns(const iceberg::Schema& schema, const std::vector<iceberg::FieldId>& columns) {
  FRAZIL_CHECK(columns.size() <= ZOrder::kMaxColumns);
  for (const iceberg::FieldId column : columns) {
    if (CanSort({.fields = {{.source = column}}}, schema)) continue;
    return Error(ErrorKind::kUsage,
                 "a Z-order takes only primitive columns outside lists and maps");
  }
  return Status::OK();
}

}  // namespace

Result<ZOrder> ZOrder::Learn(const Table& table, std::span<const ScanTask> tasks,
                             std::vector<iceberg::FieldId> columns) {
  ZOrder order;
  order.schema_ = table.metadata->schema();
  ARROW_RETURN_NOT_OK(CheckColumns(order.schema_, columns));
  const iceberg::Schema read = KeyColumns(order.schema_, {columns});
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, {.columns = read}));
  order.samples_.resize(columns.size());

  int64_t total = 0;
  for (const ScanTask& task : tasks) total += task.data.file.records;
  // Odd, so that it seldom falls in step with values that repeat.
  const int64_t stride = (total / kSampleRows) | 1;
  int64_t next = 0;
  const auto take_samples = [&](BatchPtr batch) -> Status {
    std::vector<RowRef> picked;
    for (; next < batch->num_rows(); next += stride)
      picked.push_back({0, static_cast<uint32_t>(next)});
    next -= batch->num_rows();
    ARROW_ASSIGN_OR_RAISE(batch, Gather({&batch, 1}, picked));
    for (size_t i = 0; i < columns.size() && !picked.empty(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto keys, KeysOf(*batch, read, columns[i]));
      for (int64_t row = 0; row < keys->length(); ++row)
        order.samples_[i].emplace_back(ValueBytes(*keys->data(), row).substr(0, kSampledBytes));
    }
    return Status::OK();
  };
  for (const ScanTask& task : tasks) ARROW_RETURN_NOT_OK(reader->ForEachBatch(task, take_samples));
  for (std::vector<std::string>& sample : order.samples_) std::ranges::sort(sample);
  order.columns_ = std::move(columns);
  return order;
}

Result<std::shared_ptr<arrow::Array>> ZOrder::NumbersOf(const arrow::RecordBatch& rows) const {
  const size_t width = columns_.size();
  const size_t bits = std::min(kMaxRankBits, 63 / width);
  std::vector<uint64_t> numbers(rows.num_rows());
  for (size_t i = 0; i < width; ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, KeysOf(rows, schema_, columns_[i]));
    const std::vector<std::string>& sample = samples_[i];
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      const auto found = std::ranges::lower_bound(sample, ValueBytes(*keys->data(), row),
                                                  std::less<std::string_view>());
      const uint64_t below = found - sample.begin();
      const uint64_t rank =
          std::min((below << bits) / std::max<size_t>(sample.size(), 1), (uint64_t{1} << bits) - 1);
      for (size_t bit = 0; bit < bits; ++bit)
        numbers[row] |= ((rank >> bit) & 1) << ((bit * width) + (width - 1 - i));
    }
  }
  return std::make_shared<arrow::Int64Array>(rows.num_rows(),
                                             arrow::Buffer::FromVector(std::move(numbers)));
}

}  // namespace frazil

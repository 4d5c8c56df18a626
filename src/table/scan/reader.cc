#include "table/scan/reader.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "iceberg/arrow_schema.h"
#include "iceberg/reserved_fields.h"
#include "table/scan/deletes.h"
#include "table/scan/file_scan.h"

namespace frazil {
namespace {

using iceberg::FieldId;
using ArrayDataPtr = std::shared_ptr<arrow::ArrayData>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

// `first`, `first + step` and so on, but for the values that `stored` has.
Result<ArrayDataPtr> Count(const ArrayDataPtr& stored, int64_t first, int64_t step) {
  if (stored->GetNullCount() == 0) return stored;
  const arrow::Int64Array given(stored);
  std::vector<int64_t> values(stored->length);
  for (int64_t i = 0; i < stored->length; ++i) {
    values[i] = given.IsValid(i) ? given.Value(i) : first + i * step;
  }
  return arrow::ArrayData::Make(arrow::int64(), stored->length,
                                {nullptr, arrow::Buffer::FromVector(std::move(values))}, 0);
}

class FileTaskReader final : public TaskReader {
 public:
  FileTaskReader(const ScanTask& task, const iceberg::Schema& columns, FileScan scan,
                 iceberg::PositionSet deleted, std::vector<KeyFilter> key_filters)
      : path_(task.data.file.path),
        first_row_id_(task.data.file.first_row_id),
        sequence_(std::to_underlying(task.data.data_sequence.value_or(iceberg::SequenceNumber{}))),
        schema_(iceberg::ToArrow(columns)),
        scan_(std::move(scan)),
        only_(task.only),
        deleted_(std::move(deleted)),
        key_filters_(std::move(key_filters)) {
    for (const iceberg::Field& field : columns.fields) ids_.push_back(field.id);
  }

  Result<BatchPtr> Next() override {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<FileRows> rows, scan_.Next());
      if (!rows) return nullptr;
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, WithContext(Finish(*rows), path_));
      if (batch->num_rows() > 0) return batch;
    }
  }

 private:
  // A bit for each row, set if it is deleted; null if none can be.
  Result<std::shared_ptr<arrow::Buffer>> FindDeleted(const FileRows& rows) const {
    const bool wants_marks = std::ranges::contains(ids_, iceberg::kIsDeletedId);
    if (deleted_.empty() && key_filters_.empty() && !wants_marks && !only_) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto bits, arrow::AllocateEmptyBitmap(rows.count));
    if (only_) {
      only_->Mark(rows.first_position, rows.count, bits->mutable_data());
      for (uint8_t& byte : bits->mutable_span_as<uint8_t>()) byte = ~byte;
    }
    deleted_.Mark(rows.first_position, rows.count, bits->mutable_data());
    std::span<const ArrayDataPtr> keys = std::span(rows.columns).subspan(ids_.size());
    for (const KeyFilter& filter : key_filters_) {
      const size_t width = filter.columns().size();
      filter.Mark(keys.first(width), rows.count, bits->mutable_data());
      keys = keys.subspan(width);
    }
    return bits;
  }

  Result<ArrayDataPtr> Column(size_t i, const FileRows& rows,
                              const std::shared_ptr<arrow::Buffer>& deleted) const {
    const ArrayDataPtr& stored = rows.columns[i];
    if (ids_[i] == iceberg::kPositionId) return Count(stored, rows.first_position, 1);
    if (ids_[i] == iceberg::kIsDeletedId) return arrow::BooleanArray(rows.count, deleted).data();
    // A file from before version 3 has no lineage to inherit.
    if (!first_row_id_) return stored;
    if (ids_[i] == iceberg::kRowIdId) return Count(stored, *first_row_id_ + rows.first_position, 1);
    if (ids_[i] == iceberg::kLastUpdatedId) return Count(stored, sequence_, 0);
    return stored;
  }

  Result<BatchPtr> Finish(const FileRows& rows) const {
    ARROW_ASSIGN_OR_RAISE(const auto deleted, FindDeleted(rows));
    arrow::ArrayDataVector columns;
    for (size_t i = 0; i < ids_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), Column(i, rows, deleted));
    }
    int64_t count = rows.count;
    if (deleted && !std::ranges::contains(ids_, iceberg::kIsDeletedId)) {
      count -= arrow::internal::CountSetBits(deleted->data(), 0, rows.count);
    }
    if (count < rows.count) {
      ARROW_ASSIGN_OR_RAISE(
          auto bits, arrow::internal::InvertBitmap(arrow::default_memory_pool(), deleted->data(), 0,
                                                   rows.count));
      const arrow::BooleanArray kept(rows.count, bits);
      for (ArrayDataPtr& column : columns) {
        ARROW_ASSIGN_OR_RAISE(const arrow::Datum left, arrow::compute::Filter(column, kept));
        column = left.array();
      }
    }
    return arrow::RecordBatch::Make(schema_, count, std::move(columns));
  }

  const std::string path_;
  const std::optional<int64_t> first_row_id_;
  const int64_t sequence_;
  const std::shared_ptr<arrow::Schema> schema_;
  std::vector<FieldId> ids_;
  FileScan scan_;
  const std::shared_ptr<const iceberg::PositionSet> only_;
  const iceberg::PositionSet deleted_;
  const std::vector<KeyFilter> key_filters_;
};

class SnapshotReader final : public TableReader {
 public:
  SnapshotReader(Table table, ReadOptions options, NameMapping mapping)
      : table_(std::move(table)),
        options_(std::move(options)),
        mapping_(std::move(mapping)),
        deletes_(table_, mapping_, options_.delete_cache_bytes) {}

  Result<std::unique_ptr<TaskReader>> Open(const ScanTask& task) override {
    ARROW_ASSIGN_OR_RAISE(iceberg::PositionSet deleted, deletes_.Positions(task));
    ARROW_ASSIGN_OR_RAISE(std::vector<KeyFilter> key_filters, deletes_.KeyFilters(task));
    FileRequest request{.columns = options_.columns.fields,
                        .constants = ConstantsOf(task.data.file),
                        .mapping = &mapping_,
                        .filter = options_.filter,
                        .superseded_ids = options_.superseded_ids,
                        .begin = task.begin,
                        .end = task.end,
                        .wanted = task.only.get(),
                        .batch_bytes = options_.batch_bytes};
    for (iceberg::Field& field : request.columns) {
      // The scan gives nulls for these, which are then filled in.
      if (field.id == iceberg::kPositionId || field.id == iceberg::kIsDeletedId) {
        field.required = false;
      }
    }
    if (options_.keeps_dictionaries) request.dictionary_columns = request.columns.size();
    for (const KeyFilter& filter : key_filters) request.columns.append_range(filter.columns());
    ARROW_ASSIGN_OR_RAISE(FileScan scan, FileScan::Open(*table_.storage, task.data.file, request));
    return std::make_unique<FileTaskReader>(task, options_.columns, std::move(scan),
                                            std::move(deleted), std::move(key_filters));
  }

  Result<iceberg::PositionSet> DeletedPositions(const ScanTask& task) override {
    return deletes_.Positions(task);
  }

 private:
  // Files that came from Hive lack the columns that they are partitioned by.
  Constants ConstantsOf(const iceberg::DataFile& file) const {
    Constants constants{{iceberg::kFilePathId, file.path}};
    const iceberg::PartitionSpec* spec = table_.metadata->FindSpec(file.spec);
    for (size_t i = 0; spec != nullptr && i < spec->fields.size() && i < file.partition.size();
         ++i) {
      if (spec->fields[i].transform.kind != iceberg::TransformKind::kIdentity) continue;
      constants.emplace(spec->fields[i].source, file.partition[i]);
    }
    return constants;
  }

  const Table table_;
  const ReadOptions options_;
  const NameMapping mapping_;
  DeleteLoader deletes_;
};

}  // namespace

Result<std::shared_ptr<TableReader>> TableReader::Make(Table table, ReadOptions options) {
  ARROW_ASSIGN_OR_RAISE(NameMapping mapping, NameMappingOf(*table.metadata));
  GiveNamesBack(options.columns.fields, mapping);
  return std::make_shared<SnapshotReader>(std::move(table), std::move(options), std::move(mapping));
}

Status TableReader::ForEachBatch(const ScanTask& task,
                                 const std::function<Status(const BatchPtr&)>& visit) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, Open(task));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
    if (!batch) return Status::OK();
    ARROW_RETURN_NOT_OK(visit(batch));
  }
}

}  // namespace frazil

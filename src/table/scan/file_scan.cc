#include "table/scan/file_scan.h"

#include <algorithm>
#include <deque>
#include <exception>
#include <utility>

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/statistics.h>

#include "iceberg/arrow_schema.h"
#include "iceberg/values.h"
#include "storage/location.h"

namespace frazil {
namespace {

using iceberg::Literal;
using iceberg::TypeKind;

constexpr int64_t kFirstBatchRows = 256;
constexpr int64_t kMaxBatchRows = 32 << 10;
constexpr int64_t kLocalBufferBytes = 128 << 10;
constexpr int64_t kRemoteBufferBytes = 1 << 20;
// Up to this, a row group's columns are fetched from an object store at once, in few requests.
constexpr int64_t kMaxPrefetchBytes = 32 << 20;

// Whether a statistic's bytes mean the same as a bound's would.
bool HasPlainBounds(const Projection::Leaf& leaf) {
  const arrow::DataType& stored = *leaf.stored_type;
  const auto wanted = iceberg::ToArrow(iceberg::Field{.type = leaf.type})->type();
  if (leaf.type.kind == TypeKind::kDecimal) {
    return stored.id() == wanted->id() &&
           static_cast<const arrow::DecimalType&>(stored).scale() == leaf.type.scale;
  }
  return leaf.type.kind < TypeKind::kUnknown &&
         (stored.Equals(*wanted) ||
          (leaf.type.kind == TypeKind::kLong && stored.id() == arrow::Type::INT32) ||
          (leaf.type.kind == TypeKind::kDouble && stored.id() == arrow::Type::FLOAT));
}

ValueRange RangeOf(const parquet::ColumnChunkMetaData& chunk, const Projection::Leaf& leaf) {
  const auto statistics = chunk.is_stats_set() ? chunk.statistics() : nullptr;
  ValueRange range;
  if (!statistics) return range;
  if (statistics->HasNullCount()) {
    range.may_have_nulls = statistics->null_count() > 0;
    range.may_have_values = statistics->null_count() < chunk.num_values();
  }
  if (!statistics->HasMinMax() || chunk.type() == parquet::Type::INT96 || !HasPlainBounds(leaf)) {
    return range;
  }
  const bool is_integer =
      chunk.type() == parquet::Type::INT32 || chunk.type() == parquet::Type::INT64;
  const auto bound = [&](std::string bytes) {
    if (is_integer && leaf.type.kind == TypeKind::kDecimal) std::ranges::reverse(bytes);
    return iceberg::FromBytes(leaf.type, bytes).ValueOr(Literal{});
  };
  range.lower = bound(statistics->EncodeMin());
  range.upper = bound(statistics->EncodeMax());
  return range;
}

int64_t StartOf(const parquet::RowGroupMetaData& group) {
  const auto first = group.ColumnChunk(0);
  const int64_t dictionary = first->has_dictionary_page() ? first->dictionary_page_offset() : 0;
  return dictionary > 0 ? dictionary : first->data_page_offset();
}

Status CheckIds(std::span<const parquet::arrow::SchemaField> stored,
                const std::set<iceberg::FieldId>& superseded) {
  for (const parquet::arrow::SchemaField& column : stored) {
    if (superseded.contains(iceberg::FieldIdOf(*column.field).value_or(iceberg::FieldId{}))) {
      return Error(ErrorKind::kFatal, "it has ", Quoted(column.field->name()), " in a type that ",
                   "the column no longer has, so a copy would lose those values. After another ",
                   "engine's rollback, call set_current_snapshot for the snapshot that it chose");
    }
    ARROW_RETURN_NOT_OK(CheckIds(column.children, superseded));
  }
  return Status::OK();
}

// The library throws on some corrupt files.
template <typename Call>
auto Guarded(const std::string& path, const Call& call) -> decltype(call()) {
  try {
    auto outcome = call();
    if (outcome.ok() || arrow::ToStatus(outcome).message().contains(path)) return outcome;
    return WithContext(arrow::ToStatus(outcome), "cannot read ", path);
  } catch (const std::exception& error) {
    return Error(ErrorKind::kFatal, "cannot read ", path, ": ", error.what());
  }
}

}  // namespace

Result<std::optional<std::vector<iceberg::FieldId>>> ColumnIdsOf(Storage& storage,
                                                                 const iceberg::DataFile& file) {
  if (!EqualsIgnoringCase(file.format, "PARQUET") || file.key_metadata) return std::nullopt;
  return Guarded(file.path, [&]() -> Result<std::optional<std::vector<iceberg::FieldId>>> {
    ARROW_ASSIGN_OR_RAISE(const auto input, storage.Open(file.path, file.size));
    const std::shared_ptr<parquet::FileMetaData> footer = parquet::ReadMetaData(input);
    const parquet::schema::GroupNode& root = *footer->schema()->group_node();
    std::vector<iceberg::FieldId> ids;
    for (int i = 0; i < root.field_count(); ++i) {
      if (root.field(i)->field_id() <= 0) return std::nullopt;
      ids.push_back(static_cast<iceberg::FieldId>(root.field(i)->field_id()));
    }
    return ids;
  });
}

class FileScan::Reader {
 public:
  Reader(std::string path, int64_t batch_bytes)
      : path_(std::move(path)), batch_bytes_(batch_bytes) {}

  const std::string& path() const { return path_; }

  Status Open(Storage& storage, const iceberg::DataFile& file, const FileRequest& request) {
    if (request.columns.empty() && request.begin == 0 && request.end >= file.size) {
      if (file.records > 0) groups_.push_back({.rows = file.records});
      return Status::OK();
    }
    if (!EqualsIgnoringCase(file.format, "PARQUET")) {
      return Error(ErrorKind::kFatal, "it is ", file.format,
                   ", and Frazil reads only Parquet in a ",
                   "table. Have another engine rewrite it with write.format.default = parquet");
    }
    if (file.key_metadata) return Error(ErrorKind::kFatal, "Frazil reads no encrypted table");
    ARROW_ASSIGN_OR_RAISE(auto input, storage.Open(file.path, file.size));
    const std::shared_ptr<parquet::FileMetaData> footer = parquet::ReadMetaData(input);
    if (footer->num_rows() != file.records) {
      return Error(ErrorKind::kFatal, "it has ", footer->num_rows(),
                   " rows, and its manifest says ", file.records);
    }
    parquet::ArrowReaderProperties arrays;
    arrays.set_arrow_extensions_enabled(false);
    // In nanoseconds, such usual dates as 0001-01-01 and 9999-12-31 would wrap around.
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::SchemaManifest stored;
    ARROW_RETURN_NOT_OK(parquet::arrow::SchemaManifest::Make(
        footer->schema(), footer->key_value_metadata(), arrays, &stored));
    ARROW_RETURN_NOT_OK(CheckIds(stored.schema_fields, request.superseded_ids));
    ARROW_ASSIGN_OR_RAISE(projection_, Projection::Make(request.columns, stored.schema_fields,
                                                        request.mapping, request.constants));
    const int64_t largest = ChooseGroups(*footer, request);

    for (size_t i = 0; i < request.dictionary_columns; ++i) {
      const Projection::Leaf* leaf = projection_.FindLeaf(request.columns[i].id);
      if (leaf == nullptr || !HasSmallDictionaries(*footer, *leaf)) continue;
      arrays.set_read_dictionary(leaf->column, true);
      projection_.KeepDictionary(i);
    }

    const bool is_local = LocalPathOf(file.path).has_value();
    arrays.set_pre_buffer(!is_local && largest <= kMaxPrefetchBytes);
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_buffer_size(is_local ? kLocalBufferBytes : kRemoteBufferBytes);
    pages.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(std::move(input), pages, footer));
    return builder.properties(arrays)->Build().Value(&file_);
  }

  Result<std::optional<FileRows>> Next() {
    if (groups_.empty()) return std::nullopt;
    Group& group = groups_.front();
    FileRows rows{.first_position = group.first_position,
                  .count = std::min(group.rows, batch_rows_)};
    arrow::ArrayDataVector read;
    if (!projection_.leaves().empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto batch, ReadBatch(group));
      rows.count = batch->num_rows();
      read = batch->column_data();
    }
    ARROW_ASSIGN_OR_RAISE(rows.columns, projection_.Apply(read, rows.count));
    group.first_position += rows.count;
    group.rows -= rows.count;
    if (group.rows == 0) {
      groups_.pop_front();
      batches_.reset();
    }
    // A dictionary hides from the footer how large the rows are, so each batch is sized by the
    // last.
    int64_t bytes = 1;
    for (const auto& column : rows.columns) bytes += arrow::util::TotalBufferSize(*column);
    batch_rows_ = std::clamp<int64_t>(batch_bytes_ / (1 + bytes / rows.count), 1,
                                      std::min(16 * batch_rows_, kMaxBatchRows));
    return rows;
  }

 private:
  // What is left of a row group.
  struct Group {
    int index = 0;
    int64_t first_position = 0;
    int64_t rows = 0;
  };

  // Gives the stored size of the largest.
  int64_t ChooseGroups(const parquet::FileMetaData& footer, const FileRequest& request) {
    int64_t position = 0;
    int64_t largest = 0;
    for (int i = 0; i < footer.num_row_groups(); ++i) {
      const auto group = footer.RowGroup(i);
      const int64_t first = std::exchange(position, position + group->num_rows());
      const auto range_of = [&](iceberg::FieldId id) {
        const Projection::Leaf* leaf = projection_.FindLeaf(id);
        return leaf == nullptr ? ValueRange{} : RangeOf(*group->ColumnChunk(leaf->column), *leaf);
      };
      if (group->num_rows() <= 0) continue;
      if (request.wanted != nullptr &&
          request.wanted->CountBelow(first) == request.wanted->CountBelow(position)) {
        continue;
      }
      const int64_t start = StartOf(*group);
      if (start < request.begin || start >= request.end || !MayMatch(request.filter, range_of)) {
        continue;
      }
      groups_.push_back({i, first, group->num_rows()});
      int64_t bytes = 0;
      for (const int leaf : projection_.leaves()) {
        bytes += group->ColumnChunk(leaf)->total_compressed_size();
      }
      largest = std::max(largest, bytes);
    }
    return largest;
  }

  // Each batch gets a copy of the dictionary, and values that are in none would have to be hashed.
  bool HasSmallDictionaries(const parquet::FileMetaData& footer,
                            const Projection::Leaf& leaf) const {
    constexpr int64_t kMaxStoredBytes = 8 << 10;
    const auto is_plain_data = [](const parquet::PageEncodingStats& pages) {
      return pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
             pages.encoding == parquet::Encoding::PLAIN;
    };
    return leaf.type.kind == TypeKind::kString && leaf.stored_type->id() == arrow::Type::STRING &&
           std::ranges::all_of(groups_, [&](const Group& group) {
             const auto chunk = footer.RowGroup(group.index)->ColumnChunk(leaf.column);
             return chunk->has_dictionary_page() &&
                    chunk->data_page_offset() - chunk->dictionary_page_offset() <=
                        kMaxStoredBytes &&
                    std::ranges::none_of(chunk->encoding_stats(), is_plain_data);
           });
  }

  Result<std::shared_ptr<arrow::RecordBatch>> ReadBatch(const Group& group) {
    file_->set_batch_size(batch_rows_);
    if (!batches_) {
      ARROW_ASSIGN_OR_RAISE(batches_,
                            file_->GetRecordBatchReader({group.index}, projection_.leaves()));
    }
    ARROW_ASSIGN_OR_RAISE(auto batch, batches_->Next());
    if (batch == nullptr || batch->num_rows() == 0 || batch->num_rows() > group.rows) {
      return Error(ErrorKind::kFatal, "a row group does not have the rows that it claims");
    }
    ARROW_RETURN_NOT_OK(batch->Validate());
    return batch;
  }

  const std::string path_;
  const int64_t batch_bytes_;
  Projection projection_;
  std::deque<Group> groups_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int64_t batch_rows_ = kFirstBatchRows;
};

FileScan::FileScan(std::unique_ptr<Reader> reader) : reader_(std::move(reader)) {}
FileScan::FileScan(FileScan&&) noexcept = default;
FileScan::~FileScan() = default;

Result<FileScan> FileScan::Open(Storage& storage, const iceberg::DataFile& file,
                                const FileRequest& request) {
  auto reader = std::make_unique<Reader>(file.path, request.batch_bytes);
  ARROW_RETURN_NOT_OK(Guarded(file.path, [&] { return reader->Open(storage, file, request); }));
  return FileScan(std::move(reader));
}

Result<std::optional<FileRows>> FileScan::Next() {
  return Guarded(reader_->path(), [&] { return reader_->Next(); });
}

}  // namespace frazil

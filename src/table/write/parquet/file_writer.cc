#include "table/write/parquet/file_writer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <future>
#include <tuple>
#include <utility>
#include <vector>

#include <arrow/io/buffered.h>
#include <arrow/record_batch.h>
#include <arrow/util/parallel.h>
#include <parquet/bloom_filter_writer.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>
#include <parquet/page_index.h>

#include "base/cores.h"
#include "base/log_context.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/version.h"
#include "table/write/batches.h"
#include "table/write/metrics.h"
#include "table/write/parquet/chunk_writer.h"

namespace frazil {
namespace {

bool HasBloomFilter(const LeafColumn& leaf) {
  return leaf.options.has_bloom_filter && leaf.type.kind != iceberg::TypeKind::kBoolean;
}

// Top-level columns have no levels to share.
bool AreSiblings(const LeafColumn& a, const LeafColumn& b) {
  return a.route.size() > 1 && a.route.size() == b.route.size() &&
         std::equal(a.route.begin(), a.route.end() - 1, b.route.begin());
}

// One task for each thread, which takes items until none is left. `bytes` is the amount of work.
template <typename Item>
Status ForEach(std::span<Item> items, int64_t bytes, const auto& work) {
  constexpr int64_t kBytesWorthThreads = 64 << 10;
  std::atomic<size_t> next = 0;
  const auto take_items = [&](int /*task*/) {
    for (size_t i = next++; i < items.size(); i = next++) ARROW_RETURN_NOT_OK(work(items[i]));
    return Status::OK();
  };
  if (bytes < kBytesWorthThreads) return take_items(0);
  return arrow::internal::ParallelFor(
      std::min(arrow::GetCpuThreadPoolCapacity(), static_cast<int>(items.size())), take_items);
}

// Sized for a full row group. libparquet shrinks a filter that stays sparse before it writes it.
parquet::BloomFilterOptions BloomFilterOf(const ColumnOptions& column,
                                          const WriteOptions& options) {
  // The Parquet format's formula for a split block filter.
  const double bytes_each = -1 / std::log(1 - std::pow(column.bloom_filter_error_rate, 1.0 / 8));
  const double most = std::max(1.0, static_cast<double>(options.bloom_filter_bytes) / bytes_each);
  const auto wanted =
      static_cast<double>(column.bloom_filter_values.value_or(options.row_group_rows));
  return {.ndv = static_cast<int64_t>(std::min(wanted, most)),
          .fpp = column.bloom_filter_error_rate};
}

std::shared_ptr<parquet::WriterProperties> PropertiesOf(const FileSchema& schema,
                                                        const parquet::SchemaDescriptor& columns,
                                                        const WriteOptions& options) {
  parquet::WriterProperties::Builder builder;
  // Readers parse this, and distrust the statistics of a writer whose form they do not know.
  builder.compression(options.codec)
      ->created_by(Concat("frazil version ", Version(), " (build release)"));
  for (int i = 0; i < columns.num_columns(); ++i) {
    if (!HasBloomFilter(schema.leaves[i])) continue;
    builder.enable_bloom_filter(columns.Column(i)->path(),
                                BloomFilterOf(schema.leaves[i].options, options));
  }
  return builder.build();
}

}  // namespace

// Its calls throw as libparquet does.
class ParquetWriter::Impl {
 public:
  Impl(std::shared_ptr<arrow::io::BufferedOutputStream> stream,
       std::shared_ptr<const FileSchema> schema, const WriteOptions& options, LastWrite& last_write)
      : stream_(std::move(stream)),
        schema_(std::move(schema)),
        options_(options),
        last_write_(last_write),
        totals_(schema_->leaves.size()) {}

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // The failure that led here is the one to report.
  ~Impl() {
    if (writing_.valid()) writing_.wait();
    if (stream_) std::ignore = stream_->Abort();
  }

  Status Begin() {
    columns_.Init(schema_->parquet);
    properties_ = PropertiesOf(*schema_, columns_, options_);
    footer_ = parquet::FileMetaDataBuilder::Make(&columns_, properties_);
    page_index_ = parquet::PageIndexBuilder::Make(&columns_);
    if (std::ranges::any_of(schema_->leaves, HasBloomFilter)) {
      bloom_filters_ = parquet::BloomFilterBuilder::Make(&columns_, properties_.get());
    }
    ended_bytes_ = sizeof parquet::kParquetMagic;
    return stream_->Write(parquet::kParquetMagic, ended_bytes_);
  }

  Status Write(const arrow::RecordBatch& rows) {
    // Few enough that the work on them stays in the first-level cache.
    constexpr int64_t kMaxStep = 1024;
    if (rows.num_rows() == 0) return Status::OK();
    if (chunks_.empty()) BeginRowGroup();
    const int64_t bytes = BytesOf(rows);
    const int64_t step =
        std::clamp<int64_t>(options_.page_bytes / (bytes / rows.num_rows() + 1), 1, kMaxStep);
    ARROW_RETURN_NOT_OK(ForEach(std::span(families_), bytes, [&](auto family) {
      return ChunkWriter::Append(family, rows, step);
    }));
    open_group_ = {.rows = open_group_.rows + rows.num_rows()};
    for (const ChunkWriter& chunk : chunks_) {
      open_group_.compressed += chunk.compressed_bytes();
      open_group_.uncompressed += chunk.uncompressed_bytes();
      open_group_.memory += chunk.memory_bytes();
    }
    return Status::OK();
  }

  Status EndRowGroup() {
    if (chunks_.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(
        ForEach(std::span(chunks_), open_group_.uncompressed, std::mem_fn(&ChunkWriter::Seal)));
    if (last_write_.done.valid()) last_write_.done.wait();
    ARROW_RETURN_NOT_OK(AwaitWritten());
    file_.split_offsets.push_back(ended_bytes_);
    file_.records += open_group_.rows;
    families_.clear();
    ended_chunks_ = std::exchange(chunks_, {});
    int64_t bytes = 0;
    for (const ChunkWriter& chunk : ended_chunks_) bytes += chunk.sealed_bytes();
    last_write_.held_bytes = bytes;
    ended_bytes_ += bytes;
    // Not a temporary, which a thread that fails to start would leave empty for the deferred call.
    const auto write =
        InLogScope([this, rows = std::exchange(open_group_, {}).rows] { WriteRowGroup(rows); });
    last_write_.done = writing_ = std::async(SideBySide() | std::launch::deferred, write);
    return Status::OK();
  }

  Status AwaitWritten() {
    if (!writing_.valid()) return Status::OK();
    std::exchange(writing_, {}).get();
    return stream_->Tell().Value(&ended_bytes_);
  }

  Result<iceberg::DataFile> Finish() {
    using parquet::IndexKind;
    ARROW_RETURN_NOT_OK(EndRowGroup());
    ARROW_RETURN_NOT_OK(AwaitWritten());
    if (bloom_filters_)
      footer_->SetIndexLocations(IndexKind::kBloomFilter, bloom_filters_->WriteTo(stream_.get()));
    page_index_->Finish();
    const auto indexes = page_index_->WriteTo(stream_.get());
    footer_->SetIndexLocations(IndexKind::kColumnIndex, indexes.column_index_locations);
    footer_->SetIndexLocations(IndexKind::kOffsetIndex, indexes.offset_index_locations);
    parquet::WriteFileMetaData(*footer_->Finish(), stream_.get());
    ARROW_ASSIGN_OR_RAISE(file_.size, stream_->Tell());
    ARROW_RETURN_NOT_OK(stream_->Detach());
    stream_.reset();

    for (size_t i = 0; i < totals_.size(); ++i) {
      const LeafColumn& leaf = schema_->leaves[i];
      if (!leaf.metrics.has_counts) continue;
      // Inside a list or a map an empty one counts as a null, which would mislead readers.
      if (!leaf.is_repeated)
        file_.metrics[leaf.id] = MetricsOf(leaf.type, leaf.metrics, totals_[i].values);
      file_.metrics[leaf.id].size = totals_[i].bytes;
    }
    return std::move(file_);
  }

  const RowGroupSize& open_group() const { return open_group_; }
  int64_t ended_bytes() const { return ended_bytes_; }

 private:
  struct ColumnTotals {
    ValueSummary values;
    int64_t bytes = 0;
  };

  void BeginRowGroup() {
    if (bloom_filters_) bloom_filters_->AppendRowGroup();
    // Data changes, so they are tried again now and then.
    constexpr size_t kGroupsBetweenTrials = 8;
    if (file_.split_offsets.size() % kGroupsBetweenTrials == 0)
      findings_.assign(totals_.size(), {});
    chunks_.reserve(columns_.num_columns());
    for (int i = 0; i < columns_.num_columns(); ++i) {
      const LeafColumn& leaf = schema_->leaves[i];
      chunks_.emplace_back(leaf, *columns_.Column(i), options_, findings_[i],
                           HasBloomFilter(leaf) ? bloom_filters_->CreateBloomFilter(i) : nullptr);
      // A task of more than a few columns would leave other cores idle.
      constexpr size_t kLargestFamily = 12;
      const bool joins = i > 0 && AreSiblings(schema_->leaves[i - 1], leaf) &&
                         families_.back().size() < kLargestFamily;
      if (!joins) families_.emplace_back();
      families_.back() = std::span(chunks_).last(families_.back().size() + 1);
    }
  }

  // While it runs, it alone uses the ended chunks, the stream, the footer, the page index and the
  // totals.
  void WriteRowGroup(int64_t rows) {
    if (SideBySide() == std::launch::async) NameThisThread("frazil-writer");
    page_index_->AppendRowGroup();
    parquet::RowGroupMetaDataBuilder& group = *footer_->AppendRowGroup();
    int64_t uncompressed = 0;
    for (int i = 0; i < columns_.num_columns(); ++i)
      uncompressed += WriteChunk(i, *group.NextColumnChunk());
    group.set_num_rows(rows);
    group.Finish(uncompressed);
    ended_chunks_.clear();
    last_write_.held_bytes = 0;
  }

  int64_t WriteChunk(int column, parquet::ColumnChunkMetaDataBuilder& metadata) {
    ChunkWriter& chunk = ended_chunks_[column];
    const bool has_statistics = schema_->leaves[column].options.has_statistics;
    const auto pages = parquet::PageWriter::Open(
        stream_, options_.codec, &metadata, /*row_group_ordinal=*/-1, /*column_chunk_ordinal=*/-1,
        arrow::default_memory_pool(), /*buffered_row_group=*/false, /*header_encryptor=*/nullptr,
        /*data_encryptor=*/nullptr, /*page_write_checksum_enabled=*/false,
        has_statistics ? page_index_->GetColumnIndexBuilder(column) : nullptr,
        page_index_->GetOffsetIndexBuilder(column),
        arrow::util::CodecOptions(
            options_.codec_level.value_or(arrow::util::kUseDefaultCompressionLevel)));
    const int64_t uncompressed = chunk.WriteTo(*pages, metadata);
    totals_[column].values.Merge(chunk.summary());
    totals_[column].bytes += metadata.total_compressed_size();
    return uncompressed;
  }

  std::shared_ptr<arrow::io::BufferedOutputStream> stream_;
  std::shared_ptr<const FileSchema> schema_;
  const WriteOptions& options_;
  LastWrite& last_write_;
  parquet::SchemaDescriptor columns_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> page_index_;
  std::unique_ptr<parquet::BloomFilterBuilder> bloom_filters_;
  std::vector<ChunkWriter::Findings> findings_;
  std::vector<ChunkWriter> chunks_;               // Of the open row group, if there is one.
  std::vector<std::span<ChunkWriter>> families_;  // Its chunks, by their parent.
  RowGroupSize open_group_;
  int64_t ended_bytes_ = 0;
  std::vector<ColumnTotals> totals_;
  iceberg::DataFile file_;
  std::vector<ChunkWriter> ended_chunks_;
  std::shared_future<void> writing_;
};

Result<ParquetWriter> ParquetWriter::Open(std::shared_ptr<arrow::io::OutputStream> stream,
                                          std::shared_ptr<const FileSchema> schema,
                                          const WriteOptions& options, LastWrite& last_write) {
  // Headers, indexes and small pages would otherwise each be a system call.
  constexpr int64_t kBufferBytes = 64 << 10;
  ARROW_ASSIGN_OR_RAISE(auto buffered,
                        arrow::io::BufferedOutputStream::Create(
                            kBufferBytes, arrow::default_memory_pool(), std::move(stream)));
  auto impl = std::make_unique<Impl>(std::move(buffered), std::move(schema), options, last_write);
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  ARROW_RETURN_NOT_OK(impl->Begin());
  END_PARQUET_CATCH_EXCEPTIONS
  return ParquetWriter(std::move(impl));
}

ParquetWriter::ParquetWriter(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
ParquetWriter::ParquetWriter(ParquetWriter&&) noexcept = default;
ParquetWriter& ParquetWriter::operator=(ParquetWriter&&) noexcept = default;
ParquetWriter::~ParquetWriter() = default;

Status ParquetWriter::Write(const arrow::RecordBatch& rows) {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  return impl_->Write(rows);
  END_PARQUET_CATCH_EXCEPTIONS
}

Status ParquetWriter::EndRowGroup() {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  return impl_->EndRowGroup();
  END_PARQUET_CATCH_EXCEPTIONS
}

Status ParquetWriter::AwaitWritten() {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  return impl_->AwaitWritten();
  END_PARQUET_CATCH_EXCEPTIONS
}

Result<iceberg::DataFile> ParquetWriter::Finish() {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  return impl_->Finish();
  END_PARQUET_CATCH_EXCEPTIONS
}

const RowGroupSize& ParquetWriter::open_group() const { return impl_->open_group(); }
int64_t ParquetWriter::ended_bytes() const { return impl_->ended_bytes(); }

}  // namespace frazil

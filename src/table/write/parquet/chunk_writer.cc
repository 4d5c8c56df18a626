#include "table/write/parquet/chunk_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/metadata.h>

#include "iceberg/values.h"
#include "table/write/parquet/runs.h"

namespace frazil {
namespace {

using iceberg::Literal;
using enum iceberg::TypeKind;

// Parquet's form of a bound is Iceberg's, but for decimals, and for a zero, whose sign must not
// narrow the range.
std::string StatisticOf(const iceberg::Type& type, const Literal& value, double zero) {
  if (const auto* unscaled = std::get_if<iceberg::Int128>(&value)) {
    if (type.precision > 18)
      return iceberg::DecimalToFixed(*unscaled, iceberg::DecimalWidth(type.precision));
    return iceberg::ToBytes({.kind = type.precision <= 9 ? kInt : kLong},
                            static_cast<int64_t>(*unscaled));
  }
  return iceberg::ToBytes(type, value == Literal(0.0) ? Literal(zero) : value);
}

parquet::EncodedStatistics StatisticsOf(const LeafColumn& leaf,
                                        const parquet::ColumnDescriptor& column,
                                        const ValueSummary& summary) {
  constexpr size_t kMaxBytes = 4096;
  parquet::EncodedStatistics statistics;
  if (!leaf.options.has_statistics) return statistics;
  statistics.set_null_count(summary.nulls);
  statistics.all_null_value = summary.nulls == summary.entries;
  // Engines that sort NaN last would skip one that lay outside the range.
  if (iceberg::IsNull(summary.least) || summary.nans > 0 || leaf.type.kind >= kUnknown)
    return statistics;
  std::string least = StatisticOf(leaf.type, summary.least, -0.0);
  std::string greatest = StatisticOf(leaf.type, summary.greatest, 0.0);
  if (least.size() > kMaxBytes || greatest.size() > kMaxBytes) return statistics;
  statistics.set_min(std::move(least)).set_max(std::move(greatest));
  statistics.set_is_signed(column.sort_order() == parquet::SortOrder::SIGNED);
  statistics.is_min_value_exact = statistics.is_max_value_exact = true;
  return statistics;
}

}  // namespace

ChunkWriter::ChunkWriter(const LeafColumn& leaf, const parquet::ColumnDescriptor& column,
                         const WriteOptions& options, Findings& findings,
                         parquet::BloomFilter* bloom_filter)
    : leaf_(leaf),
      column_(column),
      options_(options),
      findings_(findings),
      values_(ValueEncoder::Make(
          leaf.type, findings.shuns_dictionary ? 0 : options.dictionary_bytes, bloom_filter)) {}

ChunkWriter::ChunkWriter(ChunkWriter&&) noexcept = default;
ChunkWriter::~ChunkWriter() = default;

Status ChunkWriter::Append(std::span<ChunkWriter> siblings, const arrow::RecordBatch& rows,
                           int64_t step) {
  thread_local Shredder shredder;
  const std::span<const int> route = siblings.front().leaf_.route;
  for (int64_t done = 0; done < rows.num_rows();) {
    int64_t count = std::min(step, rows.num_rows() - done);
    for (const ChunkWriter& chunk : siblings)
      count = std::min(count, chunk.options_.page_rows - chunk.page_rows_);
    ARROW_RETURN_NOT_OK(shredder.Reach(rows, route.first(route.size() - 1), done, count));
    for (ChunkWriter& chunk : siblings) ARROW_RETURN_NOT_OK(chunk.Append(shredder, count));
    done += count;
  }
  return Status::OK();
}

Status ChunkWriter::Append(Shredder& parent, int64_t rows) {
  ARROW_RETURN_NOT_OK(parent.Shred(leaf_.route.back(), levels_));
  values_->Add(parent.leaf(), parent.slots());
  page_rows_ += rows;
  page_values_ += std::ssize(parent.slots());
  const bool is_dictionary_full =
      !was_dictionary_full_ && values_->dictionary_bytes() >= options_.dictionary_bytes;
  was_dictionary_full_ |= is_dictionary_full;
  // The first page may yet give up its dictionary, and hold those values itself.
  const int64_t bytes = pages_.empty() ? uncompressed_bytes() : PageBytes();
  const bool is_page_full = page_rows_ == options_.page_rows || bytes >= options_.page_bytes;
  return is_page_full || is_dictionary_full ? EndPage(/*is_last=*/false) : Status::OK();
}

Status ChunkWriter::Seal() {
  if (page_rows_ > 0) ARROW_RETURN_NOT_OK(EndPage(/*is_last=*/true));
  if (dictionary_) dictionary_ = values_->TakeDictionary();
  values_.reset();
  levels_ = {};
  return Status::OK();
}

int64_t ChunkWriter::WriteTo(parquet::PageWriter& out,
                             parquet::ColumnChunkMetaDataBuilder& metadata) {
  int64_t bytes = 0;
  if (dictionary_) {
    bytes +=
        out.WriteDictionaryPage({arrow::Buffer::FromString(std::move(dictionary_->plain_values)),
                                 dictionary_->size, parquet::Encoding::PLAIN});
  }
  for (auto& page : pages_) bytes += out.WriteDataPage(*std::exchange(page, nullptr));
  if (leaf_.options.has_statistics) metadata.SetStatistics(StatisticsOf(leaf_, column_, summary_));
  out.Close(dictionary_.has_value(), /*fallback=*/dictionary_ && has_plain_pages_);
  return bytes;
}

int64_t ChunkWriter::sealed_bytes() const {
  return compressed_bytes_ + (dictionary_ ? std::ssize(dictionary_->plain_values) : 0);
}

int64_t ChunkWriter::uncompressed_bytes() const {
  return PageBytes() + values_->dictionary_bytes();
}

int64_t ChunkWriter::memory_bytes() const {
  return compressed_bytes_ + values_->memory_bytes() +
         static_cast<int64_t>(levels_.definition.capacity() + levels_.repetition.capacity());
}

int64_t ChunkWriter::PageBytes() const {
  return values_->page_bytes() +
         (std::ssize(levels_.definition) + std::ssize(levels_.repetition)) / 8;
}

Status ChunkWriter::EndPage(bool is_last) {
  using parquet::Encoding;
  thread_local std::string page;
  page.clear();
  const int32_t repetition_bytes =
      AppendLevels(levels_.repetition, column_.max_repetition_level(), page);
  const int32_t definition_bytes =
      AppendLevels(levels_.definition, column_.max_definition_level(), page);
  ValueSummary summary;
  const bool has_indices = values_->EndPage(is_last, page, summary);
  summary.entries = std::ssize(levels_.definition);
  summary.nulls = summary.entries - page_values_;
  if (std::max(std::ssize(page), summary.entries) > std::numeric_limits<int32_t>::max()) {
    return Error(ErrorKind::kFatal, "a page of the column ", column_.path()->ToDotString(),
                 " is larger than 2 GiB; lower write.parquet.page-size-bytes");
  }

  ARROW_ASSIGN_OR_RAISE(
      const auto buffer,
      Compress(page, options_.has_v2_pages ? repetition_bytes + definition_bytes : 0));
  const auto entries = static_cast<int32_t>(summary.entries);
  const auto encoding = has_indices ? Encoding::RLE_DICTIONARY : Encoding::PLAIN;
  auto statistics = StatisticsOf(leaf_, column_, summary);
  if (options_.has_v2_pages) {
    pages_.push_back(std::make_unique<parquet::DataPageV2>(
        buffer, entries, static_cast<int32_t>(summary.nulls), static_cast<int32_t>(page_rows_),
        encoding, definition_bytes, repetition_bytes, page.size(),
        /*is_compressed=*/options_.codec != arrow::Compression::UNCOMPRESSED, std::move(statistics),
        earlier_rows_));
  } else {
    pages_.push_back(std::make_unique<parquet::DataPageV1>(buffer, entries, encoding, Encoding::RLE,
                                                           Encoding::RLE, page.size(),
                                                           std::move(statistics), earlier_rows_));
  }

  if (has_indices && !dictionary_) dictionary_.emplace();
  has_plain_pages_ |= !has_indices;
  constexpr int64_t kFewestToTell = 1024;
  if (!dictionary_ && page_values_ >= kFewestToTell) findings_.shuns_dictionary = true;
  compressed_bytes_ += buffer->size();
  summary_.Merge(summary);
  earlier_rows_ += std::exchange(page_rows_, 0);
  page_values_ = 0;
  levels_.repetition.clear();
  levels_.definition.clear();
  return Status::OK();
}

// Returns their size. A page of version 1 has it in front of them, and one of version 2 in its
// header.
int32_t ChunkWriter::AppendLevels(const std::vector<uint8_t>& levels, int max_level,
                                  std::string& page) const {
  if (max_level == 0) return 0;
  int32_t size = 0;
  if (!options_.has_v2_pages) page.append(sizeof size, '\0');
  const size_t start = page.size();
  AppendRuns(levels, std::bit_width(static_cast<unsigned>(max_level)), page);
  size = static_cast<int32_t>(page.size() - start);
  if (!options_.has_v2_pages) std::memcpy(&page[start - sizeof size], &size, sizeof size);
  return size;
}

// The first `kept_bytes` stay as they are.
Result<std::shared_ptr<arrow::Buffer>> ChunkWriter::Compress(std::string_view page,
                                                             size_t kept_bytes) {
  std::string_view rest = page.substr(kept_bytes);
  if (pages_.empty()) {
    ARROW_ASSIGN_OR_RAISE(compressor_,
                          PageCompressor::Make(options_, rest, page_rows_ == options_.page_rows,
                                               findings_.shuns_search));
  }
  ARROW_ASSIGN_OR_RAISE(rest, compressor_.Compress(rest));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                        arrow::AllocateBuffer(static_cast<int64_t>(kept_bytes + rest.size())));
  page.copy(buffer->mutable_data_as<char>(), kept_bytes);
  rest.copy(buffer->mutable_data_as<char>() + kept_bytes, rest.size());
  return buffer;
}

}  // namespace frazil

// One leaf column of one row group: gathers compressed pages in memory, then writes them out.
// Chunks share nothing, so several threads can each fill their own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "table/write/metrics.h"
#include "table/write/parquet/file_schema.h"
#include "table/write/parquet/levels.h"
#include "table/write/parquet/page_compressor.h"
#include "table/write/parquet/value_encoder.h"
#include "table/write/write_options.h"

namespace parquet {
class ColumnChunkMetaDataBuilder;
class ColumnDescriptor;
class DataPage;
class PageWriter;
}  // namespace parquet

namespace frazil {

class ChunkWriter {
 public:
  // What trials on a chunk's first page have shown. They cost as much as a small chunk itself, so
  // the column's next chunks take their word.
  struct Findings {
    bool shuns_dictionary = false;
    std::optional<bool> shuns_search;
  };

  // The arguments outlive the writer. `bloom_filter` may be null.
  ChunkWriter(const LeafColumn& leaf, const parquet::ColumnDescriptor& column,
              const WriteOptions& options, Findings& findings, parquet::BloomFilter* bloom_filter);
  ChunkWriter(ChunkWriter&&) noexcept;
  ~ChunkWriter();

  // To chunks whose leaves have one parent, so that its levels are found once for all. A page's
  // size is checked after every `step` rows.
  static Status Append(std::span<ChunkWriter> siblings, const arrow::RecordBatch& rows,
                       int64_t step);
  // Ends the last page, and frees all but the pages.
  Status Seal();
  int64_t sealed_bytes() const;  // With the dictionary, which is not compressed yet.
  // After Seal. Returns the uncompressed size. Throws as libparquet does.
  int64_t WriteTo(parquet::PageWriter& out, parquet::ColumnChunkMetaDataBuilder& metadata);

  const ValueSummary& summary() const { return summary_; }

  // Before Seal.
  int64_t compressed_bytes() const { return compressed_bytes_; }
  int64_t uncompressed_bytes() const;  // Of the open page and the dictionary.
  int64_t memory_bytes() const;

 private:
  Status Append(Shredder& parent, int64_t rows);
  int64_t PageBytes() const;
  Status EndPage(bool is_last);
  int32_t AppendLevels(const std::vector<uint8_t>& levels, int max_level, std::string& page) const;
  Result<std::shared_ptr<arrow::Buffer>> Compress(std::string_view page, size_t kept_bytes);

  const LeafColumn& leaf_;
  const parquet::ColumnDescriptor& column_;
  const WriteOptions& options_;
  Findings& findings_;
  std::unique_ptr<ValueEncoder> values_;
  PageCompressor compressor_;
  Levels levels_;
  int64_t page_rows_ = 0;
  int64_t page_values_ = 0;
  int64_t earlier_rows_ = 0;
  std::vector<std::unique_ptr<parquet::DataPage>> pages_;
  int64_t compressed_bytes_ = 0;
  bool has_plain_pages_ = false;
  bool was_dictionary_full_ = false;
  std::optional<ValueEncoder::Dictionary> dictionary_;  // Filled by Seal, if any page needs it.
  ValueSummary summary_;
};

}  // namespace frazil

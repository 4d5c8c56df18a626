// Encodes the values of one Parquet column, page by page, and finds their range on the way.
//
// By default values are plain or go through a dictionary, since widely used readers, such as
// Spark's vectorized one in older versions of Iceberg, take nothing else. Each column chunk starts
// with a dictionary, and keeps it only if its first page shows that values repeat.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <arrow/type_fwd.h>
#include <parquet/types.h>

#include "iceberg/schema.h"
#include "table/write/metrics.h"

namespace parquet {
class BloomFilter;
}

namespace frazil {

class ValueEncoder {
 public:
  struct Dictionary {
    std::string plain_values;
    int32_t size = 0;
  };

  // For one column chunk. With no `max_dictionary_bytes` it tries no dictionary. With
  // `uses_deltas`, integers that have none are stored as differences. `bloom_filter` may be null,
  // and outlives the encoder.
  static std::unique_ptr<ValueEncoder> Make(const iceberg::Type& type, int64_t max_dictionary_bytes,
                                            bool uses_deltas, parquet::BloomFilter* bloom_filter);
  virtual ~ValueEncoder() = default;

  // Adds to the open page the values at `slots`, counted from the start of the array's buffers.
  virtual void Add(const arrow::ArrayData& array, std::span<const int32_t> slots) = 0;

  // Of the open page, and of the dictionary.
  virtual int64_t page_bytes() const = 0;
  virtual int64_t dictionary_bytes() const = 0;
  virtual int64_t memory_bytes() const = 0;

  // Appends the open page's values to `out`, and sets the range and the NaNs of `summary`.
  // Returns their encoding. Once the dictionary is past its limit, later pages do without it.
  virtual parquet::Encoding::type EndPage(bool is_last, std::string& out,
                                          ValueSummary& summary) = 0;

  // What the pages' indices refer to.
  virtual Dictionary TakeDictionary() = 0;
};

}  // namespace frazil

// Encodes the values of one Parquet column, page by page, and finds their range on the way.
//
// Values are plain or go through a dictionary, since some widely used readers, such as Spark's
// vectorized one, take nothing else. Each column chunk starts with a dictionary, and keeps it only
// if its first page shows that values repeat.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include <arrow/type_fwd.h>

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

  // For one column chunk. With no `max_dictionary_bytes` it tries no dictionary. `bloom_filter` may
  // be null, and outlives the encoder.
  static std::unique_ptr<ValueEncoder> Make(const iceberg::Type& type, int64_t max_dictionary_bytes,
                                            parquet::BloomFilter* bloom_filter);
  virtual ~ValueEncoder() = default;

  // Adds to the open page the values at `slots`, counted from the start of the array's buffers.
  virtual void Add(const arrow::ArrayData& array, std::span<const int32_t> slots) = 0;

  // Of the open page, and of the dictionary.
  virtual int64_t page_bytes() const = 0;
  virtual int64_t dictionary_bytes() const = 0;
  virtual int64_t memory_bytes() const = 0;

  // Appends the open page's values to `out`, and sets the range and the NaNs of `summary`.
  // Returns whether they are indices into the dictionary. Past its limit, later pages are plain.
  virtual bool EndPage(bool is_last, std::string& out, ValueSummary& summary) = 0;

  // What the pages' indices refer to.
  virtual Dictionary TakeDictionary() = 0;
};

}  // namespace frazil

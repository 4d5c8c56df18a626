// Compresses the pages of one column chunk.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <arrow/util/type_fwd.h>

#include "base/error.h"
#include "table/write/write_options.h"

namespace frazil {

class PageCompressor {
 public:
  // Most of zstd's time goes on a search for repeats, and random ids and hashes have none. A trial
  // on `first_page` shows whether this column does nearly as well on entropy coding alone, and
  // settles `shuns_search` if that is open. A level that the table names is followed for every
  // column.
  static Result<PageCompressor> Make(const WriteOptions& options, std::string_view first_page,
                                     bool has_all_rows, std::optional<bool>& shuns_search);

  // The result lasts until this thread's next call.
  Result<std::string_view> Compress(std::string_view page) const;

 private:
  std::optional<int> zstd_level_;
  bool shuns_search_ = false;
  std::shared_ptr<arrow::util::Codec> other_codec_;
};

}  // namespace frazil

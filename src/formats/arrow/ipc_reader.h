// Arrow's IPC streams and files (Feather 2) as input.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/error.h"
#include "formats/typed_format.h"

namespace frazil {

bool StartsLikeArrow(std::string_view head);

Result<std::unique_ptr<TypedReader>> OpenArrow(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                               int64_t skip_rows);

}  // namespace frazil

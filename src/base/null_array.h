// Arrays of nothing but nulls, which wide and sparse tables have by the hundred.
#pragma once

#include <cstdint>
#include <memory>

#include <arrow/type_fwd.h>

#include "base/error.h"

namespace frazil {

// `type` is not nested. Unless it is long, the array has no buffers of its own.
Result<std::shared_ptr<arrow::ArrayData>> NullArray(std::shared_ptr<arrow::DataType> type,
                                                    int64_t length);

// False also where its nulls have not been counted.
bool IsAllNull(const arrow::ArrayData& array);

}  // namespace frazil

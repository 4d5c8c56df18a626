// Prints the rows that a statement gives.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace arrow {
class RecordBatchReader;
}

namespace frazil::cli {

enum class Output : uint8_t { kTable, kCsv, kJson, kArrow };

// To standard output, a batch at a time.
Status PrintRows(arrow::RecordBatchReader& rows, Output output);

}  // namespace frazil::cli

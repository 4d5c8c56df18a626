// Why a CSV record is rejected, in the same words for a file and for a message.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/text.h"

namespace frazil::csv {

inline std::string UnclosedQuote(size_t cell_number) {
  return Concat("the quote that opens cell ", cell_number,
                " is never closed; close it, and double any quote inside the cell");
}

// `input` is what has the columns, such as "file".
inline std::string TooManyCells(size_t cells, std::string_view input, size_t columns) {
  return Concat("the record has ", cells, " cells, but the ", input, " has ", columns,
                " columns; put quotes around any cell that holds the delimiter");
}

}  // namespace frazil::csv

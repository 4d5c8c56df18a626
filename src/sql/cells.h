// The values of a statement's rows, as text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace arrow {
class Array;
}

namespace frazil::sql {

struct Cell {
  std::string text;
  bool is_null = false;
  bool is_json = false;  // A number, a boolean or a nested value, which JSON takes without quotes.
};

Cell CellOf(const arrow::Array& array, int64_t row);

void AppendJson(const Cell& cell, std::string& out);
// To an object that has been begun and not ended.
void AppendMember(std::string_view name, const Cell& cell, std::string& object);

}  // namespace frazil::sql

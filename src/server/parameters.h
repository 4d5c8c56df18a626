// Puts a client's values in the places of $1, $2 and so on. Each is one literal, whatever it holds.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace frazil::server {

struct Parameter {
  std::optional<std::string> text;  // As SQL would cast it from a string. Nothing for null.
  std::string type;                 // DuckDB's name. Empty to leave it to the context.
  std::optional<std::vector<Parameter>> elements;  // Of a list, in place of `text`.
};

inline constexpr size_t kMaxParameters = 65'535;

// The highest that the statement names.
size_t CountParameters(std::string_view statement);

Result<std::string> WithParameters(std::string_view statement,
                                   std::span<const Parameter> parameters);

}  // namespace frazil::server

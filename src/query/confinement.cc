#include "query/confinement.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/cause.h"

namespace frazil::query {
namespace {

constexpr auto kHarmless =
    std::to_array<std::string_view>({"generate_series", "json_each", "json_tree", "range", "repeat",
                                     "table_changes", "unnest", "pg_timezone_names"});

}  // namespace

Status CheckConfined(const Syntax& query) {
  if (!query.is_structured()) return Status::OK();
  if (TextOf(query, "type") == "TABLE_FUNCTION") {
    const std::string name = ToLower(TextOf(query["function"], "function_name"));
    if (!std::ranges::contains(kHarmless, name)) {
      return Refuse(Cause::kDenied, "only an administrator may call ", name, "()");
    }
  }
  if (TextOf(query, "function_name") == "current_setting") {
    return Refuse(Cause::kDenied, "only an administrator may call current_setting()");
  }
  for (const Syntax& part : query) ARROW_RETURN_NOT_OK(CheckConfined(part));
  return Status::OK();
}

}  // namespace frazil::query

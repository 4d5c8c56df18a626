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
// The second plans any query that it is given as text.
constexpr auto kRevealing =
    std::to_array<std::string_view>({"current_setting", "json_serialize_plan"});

}  // namespace

Status CheckConfined(const Syntax& query) {
  if (!query.is_structured()) return Status::OK();
  if (TextOf(query, "type") == "TABLE_FUNCTION") {
    const std::string name = ToLower(TextOf(query["function"], "function_name"));
    if (!std::ranges::contains(kHarmless, name)) {
      return Refuse(Cause::kDenied, "only an administrator may call ", name, "()");
    }
  }
  for (const std::string_view name : kRevealing) {
    if (!EqualsIgnoringCase(TextOf(query, "function_name"), name)) continue;
    return Refuse(Cause::kDenied, "only an administrator may call ", name, "()");
  }
  for (const Syntax& part : query) ARROW_RETURN_NOT_OK(CheckConfined(part));
  return Status::OK();
}

}  // namespace frazil::query

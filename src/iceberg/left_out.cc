#include "iceberg/left_out.h"

#include <algorithm>

#include "iceberg/values.h"

namespace frazil::iceberg {

bool MayBeLeftOut(const Field& column, const PartitionSpec& spec, const SortOrder& order) {
  const Schema alone{.fields = {column}};
  const auto is_inside = [&](const auto& field) { return !PathTo(alone, field.source).empty(); };
  return !column.required && IsNull(column.initial_default) &&
         std::ranges::none_of(spec.fields, is_inside) &&
         std::ranges::none_of(order.fields, is_inside);
}

}  // namespace frazil::iceberg

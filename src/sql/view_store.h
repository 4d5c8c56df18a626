// Where plain views are saved. Not every catalog has views, and no other engine could run DuckDB's
// SQL, so they are properties of one empty table in each namespace.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "pipeline/view_records.h"

namespace frazil::sql {

inline constexpr std::string_view kViewStoreName = "frazil_views";

TableName ViewStoreOf(const TableName& view);
Result<std::optional<SavedView>> FindPlainView(const Table& store, const std::string& name);
std::vector<std::string> PlainViewsIn(const Table& store);

// With nothing, it drops the view. The caller checks that the role may do so.
Status SavePlainView(Catalog& catalog, Clock& clock, const TableName& name,
                     const std::optional<SavedView>& view);

}  // namespace frazil::sql

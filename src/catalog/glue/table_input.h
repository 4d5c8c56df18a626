// What Glue keeps of an Iceberg table beside the pointer: above all its columns, for Athena.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "catalog/catalog.h"

namespace frazil::glue {

// The TableInput that points to `table`. It replaces the whole entry, so it carries over what
// others have put in `entry`, which is GetTable's "Table", or null for a new one.
nlohmann::json TableInput(const Table& table, const nlohmann::json& entry);

}  // namespace frazil::glue

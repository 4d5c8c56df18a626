// A table whose storage reaches nothing outside the table's own folders.
#pragma once

#include <array>
#include <string_view>

#include "catalog/catalog.h"

namespace frazil::sql {

// Those that give a table folders beside its location.
inline constexpr auto kFolderProperties =
    std::to_array<std::string_view>({"write.data.path", "write.metadata.path",
                                     "write.folder-storage.path", "write.object-storage.path"});

Table Fenced(Table table);
Table Unfenced(Table table);

}  // namespace frazil::sql

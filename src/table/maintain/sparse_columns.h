// A table with hundreds of nested columns has few in any one file, and a copy should keep it so.
#pragma once

#include <span>

#include "base/error.h"
#include "catalog/catalog.h"
#include "table/scan/plan.h"
#include "table/write/table_writer.h"

namespace frazil {

// Takes the nested columns that none of the files has out of the target's schema. That costs a look
// at each file, so it leaves a table with few as it is.
Status DropAbsentColumns(const Table& table, std::span<const ScanTask> files, WriteTarget& target);

}  // namespace frazil

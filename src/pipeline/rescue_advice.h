// What to tell the user of one column's rescued values: the cause and the fix.
#pragma once

#include <string>

#include "catalog/table_name.h"
#include "formats/decoder.h"

namespace frazil {

std::string AdviceOn(const TableName& table, const std::string& column, const RescueNote& note);

}  // namespace frazil

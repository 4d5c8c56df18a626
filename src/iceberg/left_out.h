// Readers take a column that a data file lacks for null.
#pragma once

#include "iceberg/partitioning.h"
#include "iceberg/schema.h"

namespace frazil::iceberg {

// Whether a file whose rows have only nulls in the column can do without it.
bool MayBeLeftOut(const Field& column, const PartitionSpec& spec, const SortOrder& order);

}  // namespace frazil::iceberg

// The tables that a sink keeps beside its target: dead letters, and long lists of positions.
#pragma once

#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/data_file.h"
#include "table/add_data.h"
#include "table/write/table_writer.h"

namespace frazil {

// The table, created empty with `columns` if it is missing.
Result<Table> LoadOrCreateSideTable(Catalog& catalog, Clock& clock, const TableName& name,
                                    const iceberg::Schema& columns);

// For writing `columns`, in their order and unpartitioned, whatever users have added to the table.
Result<WriteTarget> SideTableTarget(const Table& table, const iceberg::Schema& columns);

// `files` as an append to the table that `target` came from.
NewData DataFor(const WriteTarget& target, std::vector<iceberg::DataFile> files);

// A failure at a side table, made so that nobody takes it for the outcome of the target's commit.
Status SideTableFailure(const Status& status, const TableName& name);

}  // namespace frazil

#include "table/maintain/sparse_columns.h"

#include <set>

#include "iceberg/left_out.h"
#include "table/scan/file_scan.h"

namespace frazil {

Status DropAbsentColumns(const Table& table, std::span<const ScanTask> files, WriteTarget& target) {
  constexpr size_t kFewestWorthALook = 32;
  std::set<iceberg::FieldId> absent;
  for (const iceberg::Field& column : target.schema.fields) {
    if (column.type.is_nested() && MayBeLeftOut(column, target.spec, target.sort_order))
      absent.insert(column.id);
  }
  for (const ScanTask& task : files) {
    if (absent.size() < kFewestWorthALook) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto stored, ColumnIdsOf(*table.storage, task.data.file));
    if (!stored) return Status::OK();
    for (const iceberg::FieldId id : *stored) absent.erase(id);
  }
  if (absent.size() == target.schema.fields.size()) return Status::OK();  // A file needs one.
  std::erase_if(target.schema.fields,
                [&](const auto& column) { return absent.contains(column.id); });
  return Status::OK();
}

}  // namespace frazil

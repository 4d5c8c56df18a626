// What reading and writing manifests share.
#include "iceberg/manifest.h"

#include <algorithm>

#include "iceberg/transform.h"

namespace frazil::iceberg {

EntryCounts CountEntries(std::span<const ManifestEntry> entries) {
  EntryCounts counts;
  for (const ManifestEntry& entry : entries) {
    if (entry.status == EntryStatus::kAdded) {
      ++counts.added_files;
      counts.added_rows += entry.file.records;
    } else if (entry.status == EntryStatus::kExisting) {
      ++counts.existing_files;
      counts.existing_rows += entry.file.records;
    } else {
      ++counts.deleted_files;
      counts.deleted_rows += entry.file.records;
    }
  }
  return counts;
}

std::vector<Type> PartitionTypesIn(const TableMetadata& table, const PartitionSpec& spec) {
  std::vector<Type> types = PartitionTypes(spec, table.schema());
  const auto is_unknown = [](const Type& type) { return type.kind == TypeKind::kUnknown; };
  for (auto schema = table.schemas.rbegin();
       schema != table.schemas.rend() && std::ranges::any_of(types, is_unknown); ++schema) {
    const std::vector<Type> older = PartitionTypes(spec, *schema);
    for (size_t i = 0; i < types.size(); ++i) {
      if (is_unknown(types[i])) types[i] = older[i];
    }
  }
  return types;
}

}  // namespace frazil::iceberg

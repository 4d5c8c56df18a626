#include "table/scan/delete_index.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "iceberg/reserved_fields.h"
#include "iceberg/values.h"
#include "table/scan/ranges.h"

namespace frazil {
namespace {

using iceberg::DataFile;
using iceberg::FileContent;
using iceberg::ManifestEntry;

bool IsUnpartitioned(const iceberg::PartitionSpec* spec) {
  return spec != nullptr && std::ranges::all_of(spec->fields, [](const auto& field) {
           return field.transform.kind == iceberg::TransformKind::kVoid;
         });
}

// Those that are no older than `data`.
std::span<const DeleteEntries::value_type> Since(const DeleteEntries& files,
                                                 const ManifestEntry& data) {
  return {std::ranges::lower_bound(files, data.data_sequence, {}, &ManifestEntry::data_sequence),
          files.end()};
}

std::span<const DeleteEntries::value_type> Since(
    const std::unordered_map<std::string, DeleteEntries>& lists, const std::string& key,
    const ManifestEntry& data) {
  const auto found = lists.find(key);
  if (found == lists.end()) return {};
  return Since(found->second, data);
}

bool MayHaveValueFrom(const ValueRange& a, const ValueRange& b) {
  if (a.may_have_nulls && b.may_have_nulls) return true;
  if (!b.may_have_values) return false;
  if (std::holds_alternative<double>(b.lower) || iceberg::IsNull(b.lower) ||
      iceberg::IsNull(b.upper)) {
    return true;
  }
  using enum Predicate::Op;
  return MayMatch(AllOf({{kGreaterOrEqual, {}, {b.lower}}, {kLessOrEqual, {}, {b.upper}}}),
                  [&](iceberg::FieldId) { return a; });
}

}  // namespace

std::optional<std::string> TargetOf(const DataFile& position_deletes) {
  if (position_deletes.referenced_data_file) return position_deletes.referenced_data_file;
  const auto paths = position_deletes.metrics.find(iceberg::kDeletedFileId);
  if (paths == position_deletes.metrics.end()) return std::nullopt;
  return paths->second.lower_bound == paths->second.upper_bound ? paths->second.lower_bound
                                                                : std::nullopt;
}

bool IsForOneFile(const ManifestEntry& entry) {
  return entry.file.content == FileContent::kPositionDeletes && TargetOf(entry.file);
}

std::string PartitionKey(const DataFile& file) {
  std::string key = Concat(std::to_underlying(file.spec));
  for (const iceberg::Literal& value : file.partition) {
    key += static_cast<char>(value.index());
    std::visit(
        [&]<typename T>(const T& held) {
          if constexpr (std::is_same_v<T, std::string>) {
            key += Concat(held.size(), ":", held);
          } else if constexpr (!std::is_same_v<T, std::monostate>) {
            if (!iceberg::IsNaN(value))
              key.append(reinterpret_cast<const char*>(&held), sizeof held);
          }
        },
        value);
  }
  return key;
}

std::vector<const iceberg::Field*> PathInAnySchema(const iceberg::TableMetadata& table,
                                                   iceberg::FieldId id) {
  auto path = iceberg::PathTo(table.schema(), id);
  for (const iceberg::Schema& schema : table.schemas | std::views::reverse) {
    if (path.empty()) path = iceberg::PathTo(schema, id);
  }
  return path;
}

DeleteIndex::DeleteIndex(const iceberg::TableMetadata& table, std::vector<ManifestEntry> deletes) {
  std::ranges::stable_sort(deletes, {}, &ManifestEntry::data_sequence);
  for (ManifestEntry& entry : deletes) {
    auto shared = std::make_shared<const ManifestEntry>(std::move(entry));
    const DataFile& file = shared->file;
    for (const iceberg::FieldId id : file.equality_fields) {
      if (key_types_.contains(id)) continue;
      const auto path = PathInAnySchema(table, id);
      if (path.size() == 1) key_types_.emplace(id, path.back()->type);
    }
    const bool is_by_position = file.content == FileContent::kPositionDeletes;
    if (const auto target = TargetOf(file); is_by_position && target) {
      by_target_[*target].push_back(std::move(shared));
    } else if (!is_by_position && IsUnpartitioned(table.FindSpec(file.spec))) {
      global_.push_back(std::move(shared));
    } else {
      by_partition_[PartitionKey(file)].push_back(std::move(shared));
    }
  }
}

bool DeleteIndex::MayShareKeys(const DataFile& data, const DataFile& deletes) const {
  return std::ranges::all_of(deletes.equality_fields, [&](iceberg::FieldId id) {
    const auto type = key_types_.find(id);
    return type == key_types_.end() ||
           MayHaveValueFrom(RangeOf(data, id, type->second), RangeOf(deletes, id, type->second));
  });
}

DeleteEntries DeleteIndex::For(const ManifestEntry& data) const {
  const auto own = Since(by_target_, data.file.path, data);
  const auto is_vector = [](const auto& entry) { return IsDeletionVector(entry->file); };
  // A vector holds all of its file's earlier position deletes.
  const bool has_vector = std::ranges::any_of(own, is_vector);
  DeleteEntries found;
  for (const auto& entry : own) {
    if (is_vector(entry) == has_vector) found.push_back(entry);
  }
  const std::string partition = by_partition_.empty() ? "" : PartitionKey(data.file);
  for (const auto& list : {Since(by_partition_, partition, data), Since(global_, data)}) {
    for (const auto& entry : list) {
      const bool applies =
          entry->file.content == FileContent::kPositionDeletes
              ? !has_vector
              : entry->data_sequence > data.data_sequence && MayShareKeys(data.file, entry->file);
      if (applies) found.push_back(entry);
    }
  }
  return found;
}

}  // namespace frazil

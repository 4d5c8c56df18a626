#include "table/maintain/inventory.h"

#include <algorithm>
#include <set>
#include <utility>

#include "table/snapshot_files.h"

namespace frazil {

using iceberg::DataFile;
using iceberg::FileContent;

Result<Inventory> Inventory::Take(const Table& table, std::string_view branch) {
  Inventory inventory;
  const iceberg::Snapshot* head = table.metadata->Head(branch);
  if (head == nullptr) return inventory;
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, PlanScan(table, head));
  inventory.tasks = std::move(plan.tasks);
  ARROW_ASSIGN_OR_RAISE(const auto manifests,
                        LiveManifests(*table.storage, *table.metadata, *head));
  for (const iceberg::ManifestFile& manifest : manifests) {
    if (manifest.content != iceberg::ManifestContent::kDeletes) continue;
    ARROW_ASSIGN_OR_RAISE(auto entries, ReadManifest(*table.storage, *table.metadata, manifest));
    for (iceberg::ManifestEntry& entry : entries) {
      if (entry.is_live()) inventory.deletes.emplace_back(std::move(entry.file)).metrics.clear();
    }
  }
  return inventory;
}

std::vector<DataFile> Inventory::UnusedDeletes() const {
  std::set<std::pair<std::string_view, std::optional<int64_t>>> used;
  for (const ScanTask& task : tasks) {
    for (const auto& entry : task.deletes)
      used.emplace(entry->file.path, entry->file.content_offset);
  }
  std::vector<DataFile> unused;
  for (const DataFile& file : deletes) {
    if (!used.contains({file.path, file.content_offset})) unused.push_back(file);
  }
  return unused;
}

int64_t KnownDeletedRows(const ScanTask& task) {
  int64_t rows = 0;
  for (const auto& entry : task.deletes) rows += IsForOneFile(*entry) ? entry->file.records : 0;
  return std::min(rows, task.data.file.records);
}

int64_t LiveBytes(const ScanTask& task) {
  const DataFile& file = task.data.file;
  if (file.records <= 0) return file.size;
  const double deleted =
      static_cast<double>(KnownDeletedRows(task)) / static_cast<double>(file.records);
  return static_cast<int64_t>(static_cast<double>(file.size) * (1 - deleted));
}

DeleteEntries EqualityDeletesOf(const ScanTask& task) {
  DeleteEntries deletes = task.deletes;
  std::erase_if(deletes, [](const auto& entry) {
    return entry->file.content != FileContent::kEqualityDeletes;
  });
  return deletes;
}

bool Contains(const DeleteEntries& deletes, const iceberg::ManifestEntry& entry) {
  return std::ranges::any_of(deletes, [&](const auto& one) {
    return one->file.path == entry.file.path &&
           one->file.content_offset == entry.file.content_offset;
  });
}

bool CanRead(const ScanTask& task) {
  const auto is_readable = [](const DataFile& file) {
    return !file.key_metadata &&
           (EqualsIgnoringCase(file.format, "PARQUET") || IsDeletionVector(file));
  };
  return is_readable(task.data.file) &&
         std::ranges::all_of(task.deletes, [&](const auto& one) { return is_readable(one->file); });
}

}  // namespace frazil

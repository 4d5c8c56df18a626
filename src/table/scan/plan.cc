#include "table/scan/plan.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "base/parallel.h"
#include "iceberg/values.h"
#include "table/scan/ranges.h"
#include "table/snapshot_files.h"

namespace frazil {
namespace {

using iceberg::FieldId;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;

class Pruner {
 public:
  Pruner(const iceberg::TableMetadata& metadata, const PlanOptions& options)
      : schema_(options.schema ? *options.schema : metadata.schema()), filter_(options.filter) {
    for (const iceberg::PartitionSpec& spec : metadata.specs) {
      specs_.emplace(spec.id, Spec{spec.fields, iceberg::PartitionTypesIn(metadata, spec),
                                   ProjectOnto(spec, schema_, filter_)});
    }
  }

  bool MayMatch(const ManifestFile& manifest) const {
    const auto spec = specs_.find(manifest.spec);
    if (spec == specs_.end() || !manifest.partitions) return true;
    return frazil::MayMatch(spec->second.filter, [&](FieldId field) {
      const size_t i = spec->second.IndexOf(field);
      if (i >= manifest.partitions->size()) return ValueRange{};
      return RangeOf((*manifest.partitions)[i], spec->second.types[i]);
    });
  }

  bool MayMatch(const iceberg::DataFile& file) const {
    const auto spec = specs_.find(file.spec);
    const auto partition = [&](FieldId field) {
      const size_t i = spec->second.IndexOf(field);
      return i < file.partition.size() ? RangeOf(file.partition[i]) : ValueRange{};
    };
    if (spec != specs_.end() && !frazil::MayMatch(spec->second.filter, partition)) return false;
    // A delete file's bounds are not those of the rows that it deletes.
    if (file.content != iceberg::FileContent::kData) return true;
    return frazil::MayMatch(filter_, [&](FieldId column) {
      const auto path = iceberg::PathTo(schema_, column);
      if (path.empty()) return ValueRange{};
      ValueRange range = RangeOf(file, column, path.back()->type);
      // Not every writer counts a null struct as a null of its fields.
      range.may_have_nulls = range.may_have_nulls || path.size() > 1;
      return range;
    });
  }

 private:
  struct Spec {
    std::vector<iceberg::PartitionField> fields;
    std::vector<iceberg::Type> types;
    Predicate filter;

    size_t IndexOf(FieldId field) const {
      return std::ranges::find(fields, field, &iceberg::PartitionField::id) - fields.begin();
    }
  };

  const iceberg::Schema& schema_;
  const Predicate& filter_;
  std::map<iceberg::SpecId, Spec> specs_;
};

// What `make` makes of each live entry that may match, in the manifests' order.
template <typename Item>
Result<std::vector<Item>> Collect(const Table& table, const std::vector<ManifestFile>& manifests,
                                  const Pruner& pruner,
                                  const std::function<Item(ManifestEntry)>& make) {
  std::vector<std::vector<Item>> parts(manifests.size());
  ARROW_RETURN_NOT_OK(ForEachSideBySide(manifests.size(), [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(auto entries,
                          ReadManifest(*table.storage, *table.metadata, manifests[i]));
    for (ManifestEntry& entry : entries) {
      if (entry.is_live() && pruner.MayMatch(entry.file))
        parts[i].push_back(make(std::move(entry)));
    }
    return Status::OK();
  }));
  std::vector<Item> all;
  for (std::vector<Item>& part : parts) std::ranges::move(part, std::back_inserter(all));
  return all;
}

}  // namespace

Result<ScanPlan> PlanScan(const Table& table, const iceberg::Snapshot* snapshot,
                          const PlanOptions& options) {
  ScanPlan plan;
  if (snapshot == nullptr) return plan;
  ARROW_ASSIGN_OR_RAISE(auto manifests, LiveManifests(*table.storage, *table.metadata, *snapshot));
  const Pruner pruner(*table.metadata, options);
  std::vector<ManifestFile> of_data;
  std::vector<ManifestFile> of_deletes;
  int64_t files = 0;
  for (ManifestFile& manifest : manifests) {
    const bool is_data = manifest.content == iceberg::ManifestContent::kData;
    if (is_data) {
      ++plan.manifests;
      files += manifest.counts->added_files + manifest.counts->existing_files;
    }
    if (options.skipped_manifests.contains(manifest.path)) continue;
    if (pruner.MayMatch(manifest)) (is_data ? of_data : of_deletes).push_back(std::move(manifest));
  }

  ARROW_ASSIGN_OR_RAISE(auto deletes,
                        Collect<ManifestEntry>(table, of_deletes, pruner, std::identity()));
  const DeleteIndex index(*table.metadata, std::move(deletes));
  ARROW_ASSIGN_OR_RAISE(
      plan.tasks, Collect<ScanTask>(table, of_data, pruner, [&](ManifestEntry entry) {
        DeleteEntries applying = index.For(entry);
        if (!options.keeps_metrics) entry.file.metrics.clear();
        return ScanTask{
            .data = std::move(entry), .deletes = std::move(applying), .snapshot = snapshot->id};
      }));
  std::ranges::stable_sort(plan.tasks, {},
                           [](const ScanTask& task) { return task.data.data_sequence; });
  plan.manifests_skipped = plan.manifests - std::ssize(of_data);
  plan.files_skipped = files - std::ssize(plan.tasks);
  return plan;
}

std::vector<ScanTask> SplitTasks(std::vector<ScanTask> tasks, int64_t target_bytes) {
  std::vector<ScanTask> parts;
  for (ScanTask& task : tasks) {
    for (const int64_t offset : task.data.file.split_offsets) {
      if (offset - task.begin < target_bytes || offset >= task.end) continue;
      parts.emplace_back(task).end = offset;
      task.begin = offset;
    }
    parts.push_back(std::move(task));
  }
  return parts;
}

}  // namespace frazil

#include "table/add_data.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "iceberg/evolution.h"
#include "iceberg/manifest.h"
#include "iceberg/summary.h"
#include "table/carry_over.h"
#include "table/orphan_fence.h"
#include "table/snapshot_files.h"
#include "table/snapshot_writer.h"

namespace frazil {
namespace {

using iceberg::ManifestEntry;
using iceberg::ManifestFile;

// Other writers pick the snapshots to check for conflicts by this.
std::string_view OperationOf(const FileChanges& changes) {
  if (changes.rewritten_at) return "replace";
  const auto data_files =
      std::ranges::count(changes.added, iceberg::FileContent::kData, &iceberg::DataFile::content);
  const bool deletes =
      changes.removes_all || !changes.removed.empty() || data_files < std::ssize(changes.added);
  if (!deletes) return "append";
  return data_files == 0 ? "delete" : "overwrite";
}

Status CheckWritable(const iceberg::TableMetadata& table, const NewData& data) {
  if (table.properties.contains("encryption.key-id")) {
    return Error(ErrorKind::kUsage, "the table is encrypted, and Frazil writes only plain files");
  }
  if (data.files.empty()) return Status::OK();
  const iceberg::PartitionSpec* spec = table.FindSpec(data.spec.id);
  if (spec == nullptr || spec->fields != data.spec.fields) {
    return Error(ErrorKind::kConflict, "another writer has changed the table's partitioning");
  }
  const iceberg::SortOrder* order = table.FindSortOrder(data.sort_order.id);
  if (!data.sort_order.fields.empty() &&
      (order == nullptr || order->fields != data.sort_order.fields)) {
    return Error(ErrorKind::kConflict, "another writer has changed the table's sort order");
  }
  return Status::OK();
}

}  // namespace

void AddForAttempt(const std::vector<iceberg::DataFile>& files, Draft& draft,
                   FileChanges& changes) {
  for (const iceberg::DataFile& file : files) {
    // Deletion vectors share a file.
    const auto& known = draft.attempt_files();
    if (known.empty() || known.back() != file.path) draft.AddAttemptFile(file.path);
  }
  changes.added.append_range(files);
}

Status SetSchema(Draft& draft, iceberg::Schema schema) {
  const iceberg::TableMetadata& table = draft.metadata();
  if (schema == table.schema()) return Status::OK();
  for (const iceberg::Schema& old : table.schemas) {
    schema.id = std::max(schema.id, iceberg::SchemaId{std::to_underlying(old.id) + 1});
  }
  const auto last_column_id = std::max(table.last_column_id, iceberg::HighestFieldId(schema));
  if (const auto mapping = FindProperty(table.properties, iceberg::kNameMappingProperty)) {
    iceberg::SetProperties update;
    ARROW_ASSIGN_OR_RAISE(update.properties[std::string(iceberg::kNameMappingProperty)],
                          iceberg::ExtendNameMapping(*mapping, schema));
    ARROW_RETURN_NOT_OK(draft.Add(std::move(update)));
  }
  ARROW_RETURN_NOT_OK(draft.Add(iceberg::AddSchema{std::move(schema), last_column_id}));
  return draft.Add(iceberg::SetCurrentSchema{});
}

NewData DataFor(const iceberg::TableMetadata& table, const iceberg::TableMetadata& written_for,
                const iceberg::Schema& schema, std::vector<iceberg::DataFile> files) {
  NewData data{.schema = schema.fields.empty() ? table.schema() : schema,
               .spec = table.spec(),
               .files = std::move(files)};
  if (data.files.empty()) return data;
  // If another process created the table first, the same ids may mean something else there.
  const iceberg::DataFile& file = data.files.front();
  for (const iceberg::TableMetadata* known : {&table, &written_for}) {
    if (const auto* spec = known->FindSpec(file.spec)) data.spec = *spec;
    const auto* order = known->FindSortOrder(file.sort_order.value_or(iceberg::SortOrderId{}));
    if (order != nullptr) data.sort_order = *order;
  }
  return data;
}

Status PrepareTableFor(const NewData& data, Draft& draft) {
  ARROW_RETURN_NOT_OK(CheckWritable(draft.metadata(), data));
  if (data.schema.fields.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(iceberg::Schema schema, iceberg::MergeById(draft.metadata(), data.schema));
  return SetSchema(draft, std::move(schema));
}

struct AddData::State {
  Result<ManifestFile> Write(Draft& draft, std::span<const ManifestEntry> entries) {
    ARROW_ASSIGN_OR_RAISE(ManifestFile manifest, writer.WriteManifest(draft, entries));
    if (data.resolve) draft.AddAttemptFile(manifest.path);
    return manifest;
  }

  // One for each spec and kind of content.
  Status WriteNewManifests(Draft& draft, const FileChanges& changes) {
    std::map<std::pair<bool, iceberg::SpecId>, std::vector<ManifestEntry>> groups;
    for (const iceberg::DataFile& file : changes.added) {
      const bool is_delete = file.content != iceberg::FileContent::kData;
      groups[{is_delete, file.spec}].push_back(
          {.snapshot = writer.snapshot_id(),
           .data_sequence = is_delete ? std::nullopt : changes.rewritten_at,
           .file = file});
    }
    std::vector<ManifestFile> written;
    for (const auto& [kind, entries] : groups) {
      ARROW_ASSIGN_OR_RAISE(written.emplace_back(), Write(draft, entries));
    }
    new_manifests = std::move(written);
    return Status::OK();
  }

  // Appends to `manifests` what becomes of the parent's, and returns what the parent holds.
  Result<iceberg::FileTally> TakeOver(Draft& draft, const FileChanges& changes,
                                      std::vector<ManifestFile>& manifests,
                                      iceberg::SummaryBuilder& summary) {
    const iceberg::Snapshot* parent = ParentOn(draft.metadata(), data.branch);
    std::vector<ManifestFile> old;
    if (parent != nullptr)
      ARROW_RETURN_NOT_OK(LiveManifests(draft.storage(), draft.metadata(), *parent).Value(&old));
    ARROW_ASSIGN_OR_RAISE(const CarriedOver carried, CarryOver(draft, writer, old, changes));
    manifests.append_range(carried.manifests);
    iceberg::FileTally removed;
    for (const iceberg::DataFile& file : carried.removed) {
      removed.Add(file);
      summary.Removed(file);
    }
    return changes.removes_all ? removed : TotalsAt(draft, parent);
  }

  NewData data;
  SnapshotWriter writer;
  // The format version and the orphan fence under which the manifests so far were written.
  std::pair<int, iceberg::Timestamp> written_for;
  std::optional<std::vector<ManifestFile>> new_manifests;
};

AddData::AddData(NewData data) : state_(std::make_unique<State>(std::move(data))) {}

AddData::~AddData() = default;

Status AddData::Plan(Draft& draft, const Properties& summary) {
  State& state = *state_;
  ARROW_RETURN_NOT_OK(PrepareTableFor(state.data, draft));
  FileChanges changes{.added = state.data.files, .removes_all = state.data.replace};
  // Before `resolve` reads the files: one that was deleted has to be a conflict, not a failed read.
  ARROW_RETURN_NOT_OK(CheckPastOrphanFence(draft, changes.added, state.data.past_fence));
  if (state.data.resolve) {
    ARROW_RETURN_NOT_OK(state.data.resolve(draft, changes));
    // Again, for those that it brings, such as a compaction's, which may have waited as long.
    ARROW_RETURN_NOT_OK(CheckPastOrphanFence(draft, changes.added, state.data.past_fence));
  }
  const iceberg::TableMetadata& table = draft.metadata();
  ARROW_ASSIGN_OR_RAISE(const iceberg::Timestamp fence, OrphanFenceOf(table));
  const std::pair written_for(table.format_version, fence);
  if (std::exchange(state.written_for, written_for) != written_for || state.data.resolve) {
    state.new_manifests.reset();
  }

  if (!state.new_manifests) ARROW_RETURN_NOT_OK(state.WriteNewManifests(draft, changes));
  std::vector<ManifestFile> manifests = *state.new_manifests;
  iceberg::SummaryBuilder tally(table);
  for (const iceberg::DataFile& file : changes.added) tally.Added(file);
  ARROW_ASSIGN_OR_RAISE(const auto before, state.TakeOver(draft, changes, manifests, tally));

  ARROW_ASSIGN_OR_RAISE(Properties entries, tally.Finish(OperationOf(changes), before));
  entries.insert(summary.begin(), summary.end());
  return state.writer.AddSnapshot(draft, state.data.branch, manifests, std::move(entries));
}

iceberg::SnapshotId AddData::snapshot_id() const { return state_->writer.snapshot_id(); }

void AddData::Discard(Storage& storage) {
  state_->writer.Discard(storage);
  state_->written_for = {};
}

}  // namespace frazil

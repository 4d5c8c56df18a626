#include "table/maintain/orphans.h"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/random.h"
#include "base/units.h"
#include "iceberg/metadata_file.h"
#include "storage/location.h"
#include "table/add_data.h"
#include "table/maintain/policy.h"
#include "table/maintain/reach.h"
#include "table/maintain/removal.h"
#include "table/maintain/trash.h"
#include "table/orphan_fence.h"

namespace frazil {
namespace {

// By a hash of the name alone. Any doubt then keeps a file: another spelling of its folder, or a
// collision.
class KnownNames {
 public:
  void Add(std::string_view location) { hashes_.insert(HashOf(location)); }
  bool Has(std::string_view location) const { return hashes_.contains(HashOf(location)); }

 private:
  static size_t HashOf(std::string_view location) {
    return std::hash<std::string_view>()(FileNameOf(location));
  }

  std::unordered_set<size_t> hashes_;
};

Result<KnownNames> NamesKnownTo(const Workplace& place) {
  const Table table = place.table;
  KnownNames names;
  names.Add(table.metadata_location);
  names.Add("version-hint.text");
  for (const auto& entry : table.metadata->metadata_log) names.Add(entry.location);
  // A sink's progress names, in quotes, the files of a batch that is still on its way.
  for (const auto& [key, value] : table.metadata->properties) {
    for (const auto part : value | std::views::split('"')) names.Add(std::string_view(part));
  }
  ARROW_ASSIGN_OR_RAISE(const auto trash, FilesInTrash(table));
  for (const std::string& location : trash) names.Add(location);
  ARROW_RETURN_NOT_OK(ForEachReached(place, *table.metadata,
                                     [&](const TableFile& file) { names.Add(file.location); }));
  return names;
}

Status DropKnown(const Workplace& place, std::vector<StoredFile>& files) {
  ARROW_ASSIGN_OR_RAISE(const KnownNames known, NamesKnownTo(place));
  std::erase_if(files, [&](const StoredFile& file) { return known.Has(file.location); });
  return Status::OK();
}

iceberg::Timestamp WrittenAt(const StoredFile& file) {
  return std::chrono::floor<std::chrono::milliseconds>(file.modified);
}

Result<iceberg::Timestamp> TimeOfTheStore(const Table& table) {
  const std::string probe =
      Concat(iceberg::MetadataFolder(*table.metadata), "/clock-", RandomUuid(), ".avro");
  ARROW_RETURN_NOT_OK(table.storage->Write(probe, ""));
  const Result<std::optional<StoredFile>> stored = table.storage->Stat(probe);
  DeleteUnused(*table.storage, {probe});
  ARROW_RETURN_NOT_OK(stored);
  if (!*stored) return Error(ErrorKind::kConflict, "another process is removing orphans");
  return WrittenAt(**stored);
}

Status RaiseFence(Workplace& place, iceberg::Timestamp fence) {
  AddData nothing({.branch = place.branch, .resolve = [](Draft& draft, FileChanges& changes) {
                     changes.rewritten_at = draft.metadata().last_sequence;
                     return Status::OK();
                   }});
  return place.Commit([&](Draft& draft) -> Status {
    ARROW_ASSIGN_OR_RAISE(const iceberg::Timestamp old, OrphanFenceOf(draft.metadata()));
    if (old >= fence) return Status::OK();
    ARROW_RETURN_NOT_OK(nothing.Plan(draft, {{std::string(kUpkeepJobKey), "orphans"}}));
    return SetOrphanFence(draft, fence);
  });
}

// Leaves those of `orphans` that no writer of Frazil's can commit any more.
Status FenceOff(Workplace& place, std::chrono::milliseconds least_age,
                std::vector<StoredFile>& orphans) {
  if (orphans.empty()) return Status::OK();
  // To a clock that is far ahead, the files of every commit under way look old.
  constexpr std::chrono::seconds kCoarsestTime(2);
  ARROW_ASSIGN_OR_RAISE(const iceberg::Timestamp now, TimeOfTheStore(place.table));
  std::erase_if(orphans, [&](const StoredFile& file) {
    return WrittenAt(file) > now + kCoarsestTime - least_age;
  });
  if (orphans.empty()) return Status::OK();
  const iceberg::Timestamp fence = std::ranges::max(orphans | std::views::transform(WrittenAt));
  ARROW_RETURN_NOT_OK(RaiseFence(place, fence));
  ARROW_RETURN_NOT_OK(place.Reload());
  return DropKnown(place, orphans);
}

// Such as Hadoop's checksums and markers. A partition's folder may start so too.
bool IsHidden(std::string_view path) {
  return std::ranges::any_of(path | std::views::split('/'), [](auto part) {
    const std::string_view name(part);
    return (name.starts_with('.') || name.starts_with('_')) && !name.contains('=');
  });
}

bool HoldsUuid(std::string_view name) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::contains_subrange(name, kShape, [](char c, char shape) {
    return shape == '-' ? c == '-' : std::string_view("0123456789abcdef").contains(c);
  });
}

bool IsNamedByAWriter(std::string_view path) {
  using Place = std::pair<std::string_view, std::string_view>;
  constexpr std::array kPlaces = {Place{"data/", ".parquet"}, Place{"data/", ".puffin"},
                                  Place{"metadata/", ".avro"}, Place{"metadata/", ".metadata.json"},
                                  Place{"deliveries/", ".json"}};
  return HoldsUuid(FileNameOf(path)) && std::ranges::any_of(kPlaces, [&](const Place& place) {
           return path.starts_with(place.first) && path.ends_with(place.second);
         });
}

iceberg::Timestamp NewestTime(const iceberg::TableMetadata& table) {
  iceberg::Timestamp newest;
  for (const iceberg::Snapshot& snapshot : table.snapshots)
    newest = std::max(newest, snapshot.time);
  return newest;
}

// A table that was renamed or dropped keeps its folder, and a new one of its old name moves in.
Status CheckNotShared(const Workplace& place, const std::vector<std::string>& unknown) {
  for (const std::string& location : unknown) {
    if (!IsMetadataFile(location)) continue;
    ARROW_RETURN_NOT_OK(place.Checkpoint());
    const Result<std::string> bytes = place.table.storage->Read(location);
    if (!bytes.ok()) {
      ARROW_ASSIGN_OR_RAISE(const auto stored, place.table.storage->Stat(location));
      if (stored) return bytes.status();
      continue;
    }
    const Result<iceberg::TableMetadata> other = iceberg::ParseMetadataFile(*bytes);
    // One without snapshots has no files to lose. A creation that lost a race leaves such a file.
    if (!other.ok() || other->snapshots.empty()) continue;
    if (other->uuid == place.table.metadata->uuid) {
      if (NewestTime(*other) <= NewestTime(*place.table.metadata)) continue;
      return Error(ErrorKind::kUsage, location, " is a later state of this table, whose files ",
                   "would pass for orphans. Another catalog or name may be writing to it. If a ",
                   "killed writer left it, try again after the next commit");
    }
    return Error(ErrorKind::kUsage, location,
                 " belongs to another table in the same folder, whose files would pass for "
                 "orphans. If that table was dropped, delete its metadata files and try again");
  }
  return Status::OK();
}

Result<std::string> PartToClear(const std::string& root, const OrphanOptions& options) {
  if (!options.folder) return "";
  const std::string folder = PlainForm(JoinLocation(*options.folder, ""));
  if (folder.starts_with(root)) return folder.substr(root.size());
  return Error(ErrorKind::kUsage, *options.folder,
               " is outside the table's location, where Frazil deletes nothing");
}

}  // namespace

Result<std::vector<std::string>> RemoveOrphans(Workplace& place, const OrphanOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto policy, UpkeepPolicy::From(place.table.metadata->properties));
  ARROW_RETURN_NOT_OK(CheckMayDelete(policy));
  ARROW_RETURN_NOT_OK(CheckIsOnlyName(place));
  const std::string location = place.table.metadata->location;
  const std::string root = PlainForm(JoinLocation(location, ""));
  ARROW_ASSIGN_OR_RAISE(const std::string part, PartToClear(root, options));
  const iceberg::Timestamp cutoff = options.older_than.value_or(place.now() - policy.orphan_age);
  const auto least_age =
      std::min<std::chrono::milliseconds>(policy.orphan_age, std::chrono::days(1));
  if (!options.is_dry_run && cutoff > place.now() - least_age) {
    return Error(
        ErrorKind::kUsage, "files younger than ", FormatDuration(least_age), " may be ",
        "those of a commit that is under way. Choose an earlier older_than; or, if nobody ",
        "writes to the table, lower its property frazil.upkeep.orphan-age-ms");
  }

  // The listing first: whatever is committed while it runs is then known.
  ARROW_ASSIGN_OR_RAISE(std::vector<StoredFile> files, place.table.storage->List(location));
  ARROW_RETURN_NOT_OK(place.Reload());
  Territory territory(place.table);
  territory.NoteListing(files);
  ARROW_RETURN_NOT_OK(DropKnown(place, files));

  std::vector<std::string> unknown;
  std::vector<StoredFile> orphans;
  for (const StoredFile& file : files) {
    ARROW_ASSIGN_OR_RAISE(const bool is_own, territory.Owns(file.location));
    const std::string plain = PlainForm(file.location);
    if (!is_own || !plain.starts_with(root)) continue;
    unknown.push_back(file.location);
    const std::string_view path = std::string_view(plain).substr(root.size());
    if (WrittenAt(file) < cutoff && path.starts_with(part) && !IsHidden(path) &&
        (!options.spares_other_names || IsNamedByAWriter(path))) {
      orphans.push_back(file);
    }
  }
  if (!orphans.empty()) ARROW_RETURN_NOT_OK(CheckNotShared(place, unknown));
  if (!options.is_dry_run) ARROW_RETURN_NOT_OK(FenceOff(place, least_age, orphans));
  auto locations =
      orphans | std::views::transform(&StoredFile::location) | std::ranges::to<std::vector>();
  std::ranges::sort(locations);
  return RemoveOwnFiles(place, territory, std::move(locations), options.is_dry_run);
}

}  // namespace frazil

#include "table/maintain/removal.h"

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "base/parallel.h"
#include "storage/location.h"
#include "table/maintain/policy.h"

namespace frazil {
namespace {

constexpr std::string_view kMetadataFolder = "metadata/";
constexpr size_t kDeletesBetweenCheckpoints = 256;

std::string_view FolderOf(std::string_view location) {
  return location.substr(0, location.rfind('/') + 1);
}

}  // namespace

bool IsMetadataFile(std::string_view location) {
  return location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz");
}

Status CheckIsOnlyName(const Workplace& place) {
  const Table& table = place.table;
  const std::filesystem::path folder = table.metadata->location;
  const std::string name = folder.filename();
  for (const TableName& original :
       {TableName{table.name.namespace_levels, name}, {{folder.parent_path().stem()}, name}}) {
    if (original == table.name || !ValidateTableName(original).ok()) continue;
    const Result<std::optional<Table>> loaded = place.catalog.Load(original);
    // Some catalogs refuse, for good, to say that a table does not exist.
    if (KindOf(loaded.status()) == ErrorKind::kRetryable && !loaded.ok()) return loaded.status();
    const std::optional<Table> other = loaded.ValueOr(std::nullopt);
    if (!other || other->metadata->uuid != table.metadata->uuid) continue;
    return Error(ErrorKind::kUsage, "it is a second name for the files of ", ToString(original),
                 ". Use that table, or drop one of the two names, without PURGE");
  }
  return Status::OK();
}

std::string PlainForm(std::string_view location) {
  if (const auto path = LocalPathOf(location)) {
    return std::filesystem::path(*path).lexically_normal().string();
  }
  std::string scheme = SchemeOf(location);
  location.remove_prefix(scheme.size());
  if (scheme == "s3a" || scheme == "s3n") scheme = "s3";
  if (scheme == "abfs") scheme = "abfss";
  return scheme.append(location);
}

Territory::Territory(const Table& table)
    : table_(table),
      root_(Resolve(JoinLocation(table.metadata->location, ""))),
      metadata_folder_(Resolve(iceberg::MetadataFolder(*table.metadata) + "/")) {}

std::string Territory::Resolve(std::string_view location) {
  const auto path = LocalPathOf(location);
  if (!path) return PlainForm(location);
  const auto [folder, is_new] = resolved_folders_.try_emplace(std::string(FolderOf(*path)));
  if (is_new) {
    std::error_code error;
    const auto real = std::filesystem::weakly_canonical(folder->first, error);
    folder->second = JoinLocation(error ? folder->first : real.string(), "");
  }
  return Concat(folder->second, FileNameOf(*path));
}

void Territory::NoteListing(const std::vector<StoredFile>& files) {
  for (const StoredFile& file : files) {
    if (!IsMetadataFile(file.location)) continue;
    std::string folder(FolderOf(Resolve(file.location)));
    if (folder == metadata_folder_ || !folder.starts_with(root_)) continue;
    folder.erase(0, root_.size());
    if (folder.ends_with(kMetadataFolder)) folder.resize(folder.size() - kMetadataFolder.size());
    if (!folder.empty()) is_table_[folder] = true;
  }
}

Result<bool> Territory::IsAnotherTable(const std::string& folder) {
  if (const auto known = is_table_.find(folder); known != is_table_.end()) return known->second;
  const std::string metadata =
      JoinLocation(table_.metadata->location, Concat(folder, kMetadataFolder));
  if (Resolve(metadata) == metadata_folder_) return false;
  ARROW_ASSIGN_OR_RAISE(const auto files, table_.storage->List(metadata));
  return is_table_[folder] = std::ranges::any_of(files, IsMetadataFile, &StoredFile::location);
}

Result<bool> Territory::Owns(std::string_view location) {
  const std::string resolved = Resolve(location);
  if (!resolved.starts_with(root_) || resolved.contains("/../")) return false;
  const std::string_view path = std::string_view(resolved).substr(root_.size());
  for (size_t slash = path.find('/'); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    const std::string folder(path.substr(0, slash + 1));
    const std::string_view rest = path.substr(slash + 1);
    // Only a folder that is laid out like a table is worth a request.
    if (!is_table_.contains(folder) && !rest.starts_with("data/") &&
        !rest.starts_with(kMetadataFolder))
      continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_another, IsAnotherTable(folder));
    if (is_another) return false;
  }
  return true;
}

Result<std::vector<std::string>> RemoveOwnFiles(const Workplace& place, Territory& territory,
                                                std::vector<std::string> locations,
                                                bool is_dry_run) {
  ARROW_ASSIGN_OR_RAISE(const auto policy, UpkeepPolicy::From(place.table.metadata->properties));
  ARROW_RETURN_NOT_OK(CheckMayDelete(policy));
  std::vector<std::string> own;
  for (std::string& location : locations) {
    ARROW_ASSIGN_OR_RAISE(const bool is_own, territory.Owns(location));
    if (is_own) own.push_back(std::move(location));
  }
  for (std::span left = own; !left.empty() && !is_dry_run;) {
    ARROW_RETURN_NOT_OK(place.Checkpoint());
    const std::span part = left.first(std::min(left.size(), kDeletesBetweenCheckpoints));
    ARROW_RETURN_NOT_OK(ForEachSideBySide(
        part.size(), [&](size_t i) { return place.table.storage->Delete(part[i]); }));
    left = left.subspan(part.size());
  }
  return own;
}

}  // namespace frazil

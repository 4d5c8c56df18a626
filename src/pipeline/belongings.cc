#include "pipeline/belongings.h"

#include <set>
#include <utility>
#include <vector>

#include "pipeline/dead_letters.h"
#include "pipeline/position_archive.h"
#include "pipeline/progress.h"
#include "sources/rewinding.h"
#include "table/alter.h"
#include "table/maintain/policy.h"
#include "table/maintain/reach.h"
#include "table/maintain/removal.h"
#include "table/maintain/trash.h"

namespace frazil {
namespace {

Result<std::vector<std::string>> AllFilesOf(const Workplace& place) {
  const iceberg::TableMetadata& table = *place.table.metadata;
  ARROW_ASSIGN_OR_RAISE(const UpkeepPolicy policy, UpkeepPolicy::From(table.properties));
  ARROW_RETURN_NOT_OK(CheckMayDelete(policy));
  ARROW_RETURN_NOT_OK(CheckIsOnlyName(place));
  std::set<std::string> files{place.table.metadata_location};
  // Another table in the same folder may have written it last.
  const std::string hint = iceberg::MetadataFolder(table) + "/version-hint.text";
  if (place.table.metadata_location.contains(Trim(place.table.storage->Read(hint).ValueOr("")))) {
    files.insert(hint);
  }
  for (const auto& entry : table.metadata_log) files.insert(entry.location);
  ARROW_ASSIGN_OR_RAISE(const auto trash, FilesInTrash(place.table, /*only_own=*/true));
  files.insert_range(trash);
  ARROW_RETURN_NOT_OK(
      ForEachReached(place, table, [&](const TableFile& file) { files.insert(file.location); }));
  return std::vector(files.begin(), files.end());
}

Status DropOne(const Workplace& place, bool purges) {
  if (!purges || place.table.is_kept_by_catalog) return place.catalog.DropTable(place.table.name);
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> files, AllFilesOf(place));
  ARROW_RETURN_NOT_OK(place.catalog.DropTable(place.table.name));
  Territory territory(place.table);
  return WithContext(RemoveOwnFiles(place, territory, std::move(files), false).status(),
                     "the table is dropped, but files are left");
}

}  // namespace

Status RenameTable(Catalog& catalog, const Table& table, const TableName& to) {
  std::vector<std::pair<Table, TableName>> moves{{table, to}};
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> archive, LoadArchive(catalog, table.name));
  if (archive) moves.emplace_back(*archive, PositionTableName(to));
  ARROW_ASSIGN_OR_RAISE(const auto letters, catalog.Load(DeadLetterTableName(table.name)));
  if (letters) moves.emplace_back(*letters, DeadLetterTableName(to));
  for (const auto& [moved, name] : moves) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> rival, catalog.Load(name));
    if (rival) return NameIsTaken(name);
  }
  for (const auto& [moved, name] : moves) {
    ARROW_RETURN_NOT_OK(WithContext(catalog.RenameTable(moved, name), "renaming ",
                                    ToString(moved.name), " to ", ToString(name)));
  }
  return Status::OK();
}

Status DropTable(Workplace& place, bool purges) {
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> archive, LoadArchive(place.catalog, place.table.name));
  ARROW_RETURN_NOT_OK(DropOne(place, purges));
  if (!archive) return Status::OK();
  return DropOne({place.catalog, place.clock, *std::move(archive)}, purges);
}

Status InheritProgress(Draft& draft, const std::string& from, const std::string& branch) {
  Properties records;
  for (const std::string& sink : SinksOf(draft.metadata(), from)) {
    records[ProgressPropertyKey(sink, branch)] =
        draft.metadata().properties.at(ProgressPropertyKey(sink, from));
  }
  return records.empty() ? Status::OK() : draft.Add(iceberg::SetProperties{std::move(records)});
}

Status AlignProgress(Draft& draft, const std::string& branch) {
  const iceberg::TableMetadata& table = draft.metadata();
  Properties records;
  std::vector<std::string> forgotten;
  for (const std::string& sink : SinksInHistoryOf(table, branch)) {
    const std::string key = ProgressPropertyKey(sink, branch);
    const auto found = FindProgress(table, sink, branch);
    const std::string text = FindProperty(table.properties, key).value_or("");
    if (Result<Progress> undone = ParseProgress(text); undone.ok() && !found.ok()) {
      // Or it would count again, once all the snapshots before it have expired.
      undone->stamp.sequence = iceberg::SequenceNumber{int64_t{1} << 62};
      ARROW_ASSIGN_OR_RAISE(records[key], FormatProgress(*undone));
    }
    // A later property is how a source that cannot replay learns of the rollback.
    if (!found.ok() || text.contains(Concat('"', kNoReplayKey, '"'))) continue;
    if (const std::optional<Progress>& progress = *found) {
      ARROW_ASSIGN_OR_RAISE(records[key], FormatProgress(*progress));
    } else {
      forgotten.push_back(key);
    }
  }
  ARROW_RETURN_NOT_OK(SetTableProperties(draft, std::move(records)));
  return UnsetTableProperties(draft, std::move(forgotten));
}

Status ForgetProgress(Draft& draft, const std::string& branch) {
  std::vector<std::string> keys;
  for (const std::string& sink : SinksOf(draft.metadata(), branch)) {
    keys.push_back(ProgressPropertyKey(sink, branch));
  }
  return UnsetTableProperties(draft, std::move(keys));
}

}  // namespace frazil

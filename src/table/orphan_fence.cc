#include "table/orphan_fence.h"

#include <chrono>
#include <string>

#include "base/parallel.h"
#include "base/versioned_json.h"

namespace frazil {
namespace {

constexpr std::string_view kKey = "frazil.upkeep.orphan-fence";

// False too for a file that is missing.
Result<bool> IsPastOrphanFence(Storage& storage, const std::string& path,
                               iceberg::Timestamp fence) {
  ARROW_ASSIGN_OR_RAISE(const auto stored, storage.Stat(path));
  return stored && (fence == iceberg::Timestamp() ||
                    std::chrono::floor<std::chrono::milliseconds>(stored->modified) > fence);
}

}  // namespace

Result<iceberg::Timestamp> OrphanFenceOf(const iceberg::TableMetadata& table) {
  const std::optional<std::string> text = FindProperty(table.properties, kKey);
  if (!text) return iceberg::Timestamp();
  const auto from_json = [](const nlohmann::json& record) {
    return iceberg::Timestamp(std::chrono::milliseconds(record.at("written-ms").get<int64_t>()));
  };
  return WithContext(ParseVersioned<iceberg::Timestamp>(*text, from_json), "property ", kKey);
}

Status SetOrphanFence(Draft& draft, iceberg::Timestamp fence) {
  const nlohmann::json record = {{"version", kRecordVersion},
                                 {"written-ms", fence.time_since_epoch().count()}};
  return draft.Add(iceberg::SetProperties{{{std::string(kKey), DumpJson(record)}}});
}

Result<std::vector<iceberg::DataFile>> LostFiles(const Table& table,
                                                 std::span<const iceberg::DataFile> files) {
  ARROW_ASSIGN_OR_RAISE(const iceberg::Timestamp fence, OrphanFenceOf(*table.metadata));
  std::vector<iceberg::DataFile> lost;
  for (const iceberg::DataFile& file : files) {
    ARROW_ASSIGN_OR_RAISE(const bool is_safe, IsPastOrphanFence(*table.storage, file.path, fence));
    if (!is_safe) lost.push_back(file);
  }
  return lost;
}

Status CheckPastOrphanFence(const Draft& draft, std::span<const iceberg::DataFile> files,
                            iceberg::Timestamp known) {
  ARROW_ASSIGN_OR_RAISE(const iceberg::Timestamp fence, OrphanFenceOf(draft.metadata()));
  if (fence <= known) return Status::OK();
  return ForEachSideBySide(files.size(), [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool is_past,
                          IsPastOrphanFence(draft.storage(), files[i].path, fence));
    if (is_past) return Status::OK();
    return Error(ErrorKind::kConflict, files[i].path, " has waited so long for its commit that ",
                 "it passed for an orphan (table property frazil.upkeep.orphan-age-ms)");
  });
}

}  // namespace frazil

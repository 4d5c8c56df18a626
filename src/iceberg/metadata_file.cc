#include "iceberg/metadata_file.h"

#include <algorithm>
#include <format>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/compression.h"
#include "base/json.h"
#include "base/random.h"
#include "iceberg/json.h"

namespace frazil::iceberg {
namespace {

constexpr int64_t kMaxMetadataBytes = int64_t{1} << 30;

// 7 for ".../00007-<uuid>.metadata.json" and for ".../v7.metadata.json".
std::optional<int64_t> VersionOf(std::string_view location) {
  std::string_view name = location.substr(location.rfind('/') + 1);
  if (name.starts_with('v')) name.remove_prefix(1);
  const auto version = ParseInteger(name.substr(0, name.find_first_of("-.")));
  return version && *version < std::numeric_limits<int32_t>::max() ? version : std::nullopt;
}

Result<Codec> MetadataCodec(const Properties& properties) {
  constexpr std::string_view kKey = "write.metadata.compression-codec";
  const std::string name = ToLower(FindProperty(properties, kKey).value_or("none"));
  if (name == "none") return Codec::kNone;
  if (name == "gzip") return Codec::kGzip;
  return Error(ErrorKind::kUsage, "table property ", kKey, " is ", Quoted(name),
               "; set it to none or gzip");
}

Status TrimLog(MetadataFile& file) {
  const Properties& properties = file.metadata.properties;
  ARROW_ASSIGN_OR_RAISE(const int64_t wanted,
                        IntegerProperty(properties, "write.metadata.previous-versions-max", 100));
  ARROW_ASSIGN_OR_RAISE(
      const bool deletes,
      BooleanProperty(properties, "write.metadata.delete-after-commit.enabled", false));
  ARROW_ASSIGN_OR_RAISE(const bool has_gc, BooleanProperty(properties, "gc.enabled", true));
  auto& log = file.metadata.metadata_log;
  const auto first_kept = log.end() - std::min(std::max<int64_t>(wanted, 1), std::ssize(log));
  if (deletes && has_gc) {
    for (auto entry = log.begin(); entry != first_kept; ++entry) {
      file.obsolete.push_back(entry->location);
    }
  }
  log.erase(log.begin(), first_kept);
  return Status::OK();
}

}  // namespace

Result<TableMetadata> ParseMetadataFile(std::string_view bytes) {
  std::string unzipped;
  if (bytes.starts_with("\x1F\x8B")) {
    ARROW_ASSIGN_OR_RAISE(unzipped, Decompress(Codec::kGzip, bytes, kMaxMetadataBytes));
    bytes = unzipped;
  }
  ARROW_ASSIGN_OR_RAISE(const nlohmann::json json, ParseJson(bytes));
  return MetadataFromJson(json);
}

Result<MetadataFile> NextMetadataFile(const TableMetadata* base, std::string_view base_location,
                                      TableMetadata next) {
  MetadataFile file{.metadata = std::move(next)};
  int64_t version = 0;
  if (base != nullptr) {
    file.metadata.metadata_log.push_back(
        {.time = base->last_updated, .location = std::string(base_location)});
    version = VersionOf(base_location).value_or(-1) + 1;
  }
  ARROW_RETURN_NOT_OK(TrimLog(file));
  ARROW_ASSIGN_OR_RAISE(const Codec codec, MetadataCodec(file.metadata.properties));
  file.location = std::format("{}/{:05}-{}{}.metadata.json", MetadataFolder(file.metadata), version,
                              RandomUuid(), codec == Codec::kGzip ? ".gz" : "");
  ARROW_ASSIGN_OR_RAISE(file.bytes, Compress(codec, DumpJson(ToJson(file.metadata)), 6));
  return file;
}

}  // namespace frazil::iceberg

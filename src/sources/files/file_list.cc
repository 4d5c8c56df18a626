#include "sources/files/file_list.h"

#include <unordered_set>
#include <utility>

#include "base/small_file.h"
#include "base/versioned_json.h"
#include "sources/files/position.h"

namespace frazil::files {
namespace {

// Paths are written as their keys, which are UTF-8 whatever their bytes.
InputFile FromJson(const nlohmann::json& line) {
  return {.name = LocationOf(line.at("name").get<std::string>()),
          .location = LocationOf(line.at("location").get<std::string>()),
          .stamp = {.size = line.at("size").get<int64_t>(),
                    .modified = line.at("modified").get<int64_t>(),
                    .inode = line.at("inode").get<uint64_t>()}};
}

}  // namespace

std::string FormatListed(const InputFile& file, bool is_loaded) {
  return DumpJson({{"version", kRecordVersion},
                   {"name", KeyOf(file.name)},
                   {"location", KeyOf(file.location)},
                   {"size", file.stamp.size},
                   {"modified", file.stamp.modified},
                   {"inode", file.stamp.inode},
                   {"loaded", is_loaded}}) +
         "\n";
}

Result<Listing> ReadLists(std::span<const std::string> paths) {
  Listing listing;
  std::unordered_set<std::string> locations;
  ARROW_RETURN_NOT_OK(ForEachLineOf(paths, [&](std::string_view line) -> Status {
    ARROW_ASSIGN_OR_RAISE(InputFile file, ParseVersioned<InputFile>(line, FromJson));
    if (locations.insert(file.location).second) listing.files.push_back(std::move(file));
    return Status::OK();
  }));
  return listing;
}

}  // namespace frazil::files

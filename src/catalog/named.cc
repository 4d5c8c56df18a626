#include "catalog/named.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include "base/small_file.h"

namespace frazil {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = 1 << 20;
// Aliases can make a small file endlessly deep or wide.
constexpr int kMaxDepth = 8;
constexpr size_t kMaxSettingBytes = 4 * kMaxFileBytes;

// By Folded() name.
using Definitions = std::map<std::string, Properties>;

// A variable's name can hold neither a dash nor, by custom, a small letter.
std::string Folded(std::string_view name) {
  std::string folded = ToLower(name);
  std::ranges::replace(folded, '_', '-');
  return folded;
}

bool IsName(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
}

// Joins the keys of nested maps with dots. False if `node` is past the limits.
bool Flatten(const YAML::Node& node, const std::string& key, int depth, size_t& bytes,
             Properties& properties) {
  // Each value costs more than its text.
  bytes += 64 + key.size() + node.Scalar().size();
  if (depth > kMaxDepth || bytes > kMaxSettingBytes) return false;
  if (node.IsScalar()) {
    std::string& value = properties[key];
    value += (value.empty() ? "" : ",") + node.Scalar();
  }
  bool fits = true;
  for (auto item = node.begin(); fits && item != node.end(); ++item) {
    const std::string inner =
        node.IsMap() ? Concat(key, key.empty() ? "" : ".", ToLower(item->first.Scalar())) : key;
    fits = Flatten(node.IsMap() ? item->second : YAML::Node(*item), inner, depth + 1, bytes,
                   properties);
  }
  return fits;
}

Result<Definitions> DefinitionsIn(const YAML::Node& root) {
  const Status misshapen =
      Error(ErrorKind::kUsage, "it does not list catalogs. Write \"catalog:\", ",
            "below it each catalog's name, and below that its settings");
  if (!root.IsMap() && !root.IsNull()) return misshapen;
  Definitions definitions;
  size_t bytes = 0;
  for (const auto& section : root) {
    if (!EqualsIgnoringCase(section.first.Scalar(), "catalog") || section.second.IsNull()) continue;
    if (!section.second.IsMap()) return misshapen;
    for (const auto& catalog : section.second) {
      if (!catalog.second.IsMap() && !catalog.second.IsNull()) return misshapen;
      if (!Flatten(catalog.second, "", 0, bytes, definitions[Folded(catalog.first.Scalar())])) {
        return Error(ErrorKind::kUsage, "its settings nest more than ", kMaxDepth,
                     " deep, or grow past ", kMaxSettingBytes >> 20, " MiB. Check its aliases");
      }
    }
  }
  return definitions;
}

Result<Definitions> ReadDefinitions(const fs::path& path) {
  const Result<std::string> text = ReadStartOfFile(path.native(), kMaxFileBytes + 1);
  if (!text.ok()) return Error(ErrorKind::kUsage, "it cannot be opened. Let this user read it");
  if (text->size() > kMaxFileBytes) {
    return Error(ErrorKind::kUsage, "it is larger than ", kMaxFileBytes >> 20,
                 " MiB. Keep only settings in it");
  }
  try {
    return DefinitionsIn(YAML::Load(*text));
  } catch (const YAML::Exception& error) {
    // What follows a colon is a piece of the file, which may be of a secret.
    return Error(ErrorKind::kUsage, "line ", error.mark.line + 1, " is not valid YAML (",
                 error.msg.substr(0, error.msg.find(':')), "). Check its indentation and quotes");
  }
}

// Only the first file counts, as in PyIceberg. Empty if there is none.
fs::path FindFile() {
  const std::initializer_list<const char*> folders = {std::getenv("PYICEBERG_HOME"),
                                                      std::getenv("HOME"), "."};
  for (const char* folder : folders) {
    if (folder == nullptr || *folder == '\0') continue;
    fs::path path = fs::path(folder) / ".pyiceberg.yaml";
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored)) return path;
  }
  return {};
}

// PYICEBERG_CATALOG__PROD__S3__ACCESS_KEY_ID is s3.access-key-id of the catalog prod.
void AddVariables(Definitions& definitions) {
  constexpr std::string_view kPrefix = "pyiceberg-catalog--";
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    std::string name = Folded(text.substr(0, equals));
    if (!name.starts_with(kPrefix) || equals == text.npos) continue;
    name.erase(0, kPrefix.size());
    const size_t end = name.find("--");
    if (end == name.npos) continue;
    std::string key = name.substr(end + 2);
    for (size_t at = key.find("--"); at != key.npos; at = key.find("--")) key.replace(at, 2, ".");
    definitions[name.substr(0, end)][key] = text.substr(equals + 1);
  }
}

Status UnknownName(const std::string& name, const Definitions& definitions, const fs::path& file) {
  std::vector<std::string> names{"glue"};
  std::string known;
  for (const auto& [other, properties] : definitions) {
    names.push_back(other);
    known += (known.empty() ? " (there is " : ", ") + other;
  }
  const auto nearest = Nearest(Folded(name), names);
  return Error(ErrorKind::kUsage, "no catalog is named ", Quoted(name), " in ",
               file.empty() ? ".pyiceberg.yaml" : file.native(),
               " or the PYICEBERG_CATALOG__ variables", known, known.empty() ? ". " : "). ",
               nearest ? "Did you mean " + *nearest + "?"
                       : "Define it there, or give --catalog a URL such as https://host/path");
}

// What --catalog would be for it.
Result<std::string> AddressOf(const Properties& properties) {
  const std::string type = ToLower(FindProperty(properties, "type").value_or(""));
  if (type == "glue") return type;
  const std::string uri = FindProperty(properties, "uri").value_or("");
  const std::string kind = uri.starts_with("thrift:") ? "hive" : type;
  if (!kind.empty() && kind != "rest" && kind != "sql") {
    return Error(ErrorKind::kUsage, "Frazil cannot use a catalog of type ", Quoted(kind),
                 ". Use one of type rest, sql or glue");
  }
  if (uri.empty()) return Error(ErrorKind::kUsage, "it has no uri. Give it one, or type: glue");
  return uri;
}

}  // namespace

Result<CatalogOptions> ResolveCatalogName(CatalogOptions options) {
  const std::string name = options.catalog;
  if (!IsName(name)) return options;
  const fs::path file = FindFile();
  Definitions definitions;
  if (!file.empty()) {
    ARROW_ASSIGN_OR_RAISE(definitions, WithContext(ReadDefinitions(file), file.native()));
  }
  AddVariables(definitions);
  const auto found = definitions.find(Folded(name));
  if (found == definitions.end()) {
    if (name == "glue" || name == "s3tables") return options;
    return UnknownName(name, definitions, file);
  }

  Properties& properties = options.properties;
  properties.merge(found->second);
  if (name == "glue" && !properties.contains("uri")) properties.emplace("type", "glue");
  ARROW_ASSIGN_OR_RAISE(options.catalog, WithContext(AddressOf(properties), "catalog ", name));
  properties.erase("uri");
  // PyIceberg files a SQL catalog's tables under this name.
  properties.emplace("catalog-name", name);
  if (options.warehouse.empty()) {
    options.warehouse = FindProperty(properties, "warehouse").value_or("");
  }
  return options;
}

}  // namespace frazil

#include "formats/snowplow/iglu_settings.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/json_members.h"
#include "base/small_file.h"
#include "base/url.h"

namespace frazil::snowplow {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxResolverBytes = size_t{1} << 20;
constexpr int64_t kMaxTtlSeconds = int64_t{365} * 24 * 3600;

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

Result<Registry> HttpRegistry(std::string url, std::string api_key) {
  while (url.ends_with('/')) url.pop_back();
  const UrlParts parts = SplitUrl(url);
  if ((parts.scheme != "http" && parts.scheme != "https") || parts.authority.empty()) {
    return Error(ErrorKind::kUsage, "a registry's URL begins with http:// or https://");
  }
  return Registry{.name = ShownUrl(url), .location = url, .api_key = std::move(api_key)};
}

// Nothing for an embedded one that is no folder: it stands for the schemas inside Snowplow's JARs.
Result<std::optional<Registry>> ReadRepository(const Json& repository, const std::string& file) {
  const Json& connection = MemberOf(repository, "connection");
  Registry registry;
  if (const Json& http = MemberOf(connection, "http"); http.is_object()) {
    ARROW_ASSIGN_OR_RAISE(registry, HttpRegistry(TextOf(http, "uri"), TextOf(http, "apikey")));
  } else if (const auto path = TextOf(MemberOf(connection, "embedded"), "path"); !path.empty()) {
    registry.name = registry.location = std::filesystem::path(file).parent_path() / path;
    if (path.ends_with("/iglu-client-embedded") && !IsFolder(registry.location))
      return std::nullopt;
    if (!IsFolder(registry.location)) {
      return Error(ErrorKind::kUsage, "there is no folder ", registry.location);
    }
  } else {
    return Error(ErrorKind::kUsage, R"(its "connection" needs "http" with a "uri", or "embedded" )",
                 R"(with a "path")");
  }
  if (repository.contains("name")) registry.name = TextOf(repository, "name");
  const Json& priority = MemberOf(repository, "priority");
  if (priority.is_number_integer()) registry.priority = priority.get<int64_t>();
  for (const Json& prefix : MemberOf(repository, "vendorPrefixes")) {
    if (prefix.is_string()) registry.vendor_prefixes.push_back(prefix.get<std::string>());
  }
  return registry;
}

Result<IgluSettings> ReadResolver(const std::string& text, const std::string& file) {
  // The parser's own message would quote the file, which may hold a key.
  const Json resolver = ParseJson(text).ValueOr(Json());
  if (!TextOf(resolver, "schema")
           .starts_with("iglu:com.snowplowanalytics.iglu/resolver-config/jsonschema/1-")) {
    return Error(ErrorKind::kUsage, "it is no resolver file, which is JSON with the schema ",
                 "iglu:com.snowplowanalytics.iglu/resolver-config/jsonschema/1-0-3");
  }
  const Json& data = MemberOf(resolver, "data");
  IgluSettings settings;
  if (const Json& ttl = MemberOf(data, "cacheTtl"); ttl.is_number_integer()) {
    settings.cache_ttl =
        std::chrono::seconds(std::clamp<int64_t>(ttl.get<int64_t>(), 0, kMaxTtlSeconds));
  }
  int number = 0;
  for (const Json& repository : MemberOf(data, "repositories")) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Registry> registry,
                          WithContext(ReadRepository(repository, file), "repository ", ++number));
    if (registry) settings.registries.push_back(*registry);
  }
  if (settings.registries.empty()) return Error(ErrorKind::kUsage, "it lists no repositories");
  return settings;
}

}  // namespace

Result<IgluSettings> ReadIgluSettings(const std::string& location, const std::string& api_key) {
  if (location.contains("://")) {
    ARROW_ASSIGN_OR_RAISE(const Registry registry, HttpRegistry(location, api_key));
    return IgluSettings{.registries = {registry}};
  }
  if (!api_key.empty()) {
    return Error(ErrorKind::kUsage,
                 "an API key goes with a URL. In a resolver file, give it as \"apikey\"");
  }
  if (IsFolder(location)) return IgluSettings{.registries = {{location, location}}};
  ARROW_ASSIGN_OR_RAISE(const std::string text, ReadSmallFile(location, kMaxResolverBytes));
  return WithContext(ReadResolver(text, location), location);
}

}  // namespace frazil::snowplow

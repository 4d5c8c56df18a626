#include "formats/snowplow/iglu.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/blame.h"
#include "base/json.h"
#include "base/small_file.h"
#include "base/url.h"

namespace frazil::snowplow {
namespace {

using namespace std::chrono_literals;
using Found = Result<std::optional<std::string>>;

constexpr int64_t kMaxSchemaBytes = int64_t{4} << 20;
constexpr Duration kFirstPause = 500ms;
constexpr Duration kLongestPause = 10s;

Found ReadFromFolder(const std::string& folder, const SchemaKey& key) {
  std::error_code error;
  for (const std::string_view middle : {"/schemas/", "/"}) {
    const std::string path = Concat(folder, middle, key.Path());
    const auto type = std::filesystem::status(path, error).type();
    if (type == std::filesystem::file_type::not_found) continue;
    ARROW_ASSIGN_OR_RAISE(std::string json, ReadSmallFile(path, kMaxSchemaBytes));
    const Status parsed = ParseJson(json).status();
    if (parsed.ok()) return json;
    return Error(ErrorKind::kUsage, "the schema ", path, " is broken (", parsed.message(),
                 "). Mend it, or skip its series, which ends in /", key.version[0], "-*-*");
  }
  if (std::filesystem::is_directory(folder, error)) return std::nullopt;
  return Error(ErrorKind::kRetryable, "the folder of schemas ", folder, " is gone");
}

}  // namespace

Result<std::unique_ptr<Iglu>> Iglu::Open(const IgluSettings& settings, Clock& clock) {
  Properties properties = settings.http;
  properties.insert({{"http.connect-timeout-ms", "5000"}, {"http.timeout-ms", "15000"}});
  ARROW_ASSIGN_OR_RAISE(HttpOptions http, HttpOptionsFrom(properties));
  return std::unique_ptr<Iglu>(new Iglu(settings, std::move(http), clock));
}

Iglu::Iglu(const IgluSettings& settings, HttpOptions http, Clock& clock)
    : http_(std::move(http)), clock_(clock) {
  for (const Registry& registry : settings.registries) places_.push_back({registry});
  std::ranges::stable_sort(places_, {}, [](const Place& place) { return place.registry.priority; });
}

Found Iglu::Fetch(const SchemaKey& key) {
  if (places_.empty()) {
    return Error(ErrorKind::kUsage, "an event needs the schema ", key.Uri(),
                 ", and no registry is named. Give --iglu");
  }
  Status failure;
  for (const bool wants_own : {true, false}) {
    for (Place& place : places_) {
      const bool is_own = std::ranges::any_of(place.registry.vendor_prefixes, [&](auto& prefix) {
        return key.vendor.starts_with(prefix);
      });
      if (is_own != wants_own) continue;
      Found found = Ask(place, key);
      if (found.ok() && *found) return found;
      failure &= found.status();
    }
  }
  ARROW_RETURN_NOT_OK(failure);
  return std::nullopt;
}

Found Iglu::Ask(Place& place, const SchemaKey& key) {
  if (place.registry.is_folder()) return ReadFromFolder(place.registry.location, key);
  if (clock_.Elapsed() < place.retry_at) return place.outage;
  Found found = Download(place, key);
  if (found.ok() || KindOf(found.status()) != ErrorKind::kRetryable) {
    place.pause = {};
    return found;
  }
  place.outage = found.status();
  place.pause = std::clamp(2 * place.pause, kFirstPause, kLongestPause);
  place.retry_at = clock_.Elapsed() + place.pause;
  return found;
}

Found Iglu::Download(Place& place, const SchemaKey& key) {
  const Registry& registry = place.registry;
  HttpRequest request{.url = Concat(registry.location, "/schemas/", key.Path()),
                      .max_response_bytes = kMaxSchemaBytes};
  if (!registry.api_key.empty()) SetHeader(request.headers, "apikey", registry.api_key);
  HttpStep step{};
  Result<HttpResponse> reply = http_.Send(request, &step);
  if (!reply.ok()) {
    const ErrorKind kind = KindOf(reply.status());
    const bool may_pass = kind == ErrorKind::kRetryable || step == HttpStep::kNameLookup ||
                          step == HttpStep::kConnection;
    return Error(may_pass ? ErrorKind::kRetryable : ErrorKind::kUsage, "Iglu registry ",
                 reply.status().message());
  }
  if (reply->status == 404) return std::nullopt;
  if (reply->ok() && ParseJson(reply->body).ok()) {
    place.has_answered = true;
    return std::move(reply->body);
  }
  const std::string problem =
      Concat("Iglu registry ", ShownUrl(request.url), ": status ", reply->status);
  if (reply->status == 401 || reply->status == 403) {
    return Blame("api-key", Error(ErrorKind::kUsage, problem,
                                  ". Check the API key. A static registry has to answer ",
                                  "404 for a schema that it lacks"));
  }
  // A page of excuses from a proxy is an outage too.
  if (reply->is_transient() || (place.has_answered && reply->status < 400)) {
    return MakeError(ErrorKind::kRetryable, problem);
  }
  return Error(ErrorKind::kUsage, problem, ", and no schema. Check the URL, which ends before ",
               "/schemas; that of an Iglu Server ends in /api");
}

std::vector<std::string> Iglu::names() const {
  std::vector<std::string> names;
  for (const Place& place : places_) names.push_back(place.registry.name);
  return names;
}

Result<std::string> CheckIglu(const IgluSettings& settings, Clock& clock) {
  const SchemaKey any{"com.snowplowanalytics.snowplow", "web_page", "jsonschema", {1, 0, 0}};
  for (const Registry& registry : settings.registries) {
    ARROW_ASSIGN_OR_RAISE(const auto iglu, Iglu::Open({{registry}, {}, settings.http}, clock));
    ARROW_RETURN_NOT_OK(iglu->Fetch(any));
  }
  const size_t count = settings.registries.size();
  return count == 1 ? "it answers" : Concat("all ", count, " answer");
}

}  // namespace frazil::snowplow

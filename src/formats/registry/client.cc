#include "formats/registry/client.h"

#include <set>
#include <utility>

#include <arrow/util/base64.h>
#include <nlohmann/json.hpp>

#include "base/blame.h"
#include "base/json.h"
#include "base/json_members.h"
#include "base/url.h"
#include "formats/registry/framing.h"

namespace frazil::registry {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxReferences = 1000;
constexpr int64_t kMaxReplyBytes = int64_t{32} << 20;
constexpr std::string_view kHeaderPrefix = "header.";

// Subject, version or schema not found. A plain 404 may come from a proxy, or from a wrong path.
bool SaysNotFound(const HttpResponse& reply) {
  const Json body = ParseJson(reply.body).ValueOr(Json());
  const Json& code = MemberOf(body, "error_code");
  return reply.status == 404 && code.is_number_integer() && code >= 40401 && code <= 40403;
}

Result<HttpHeaders> HeadersFor(const RegistryConnection& connection) {
  HttpHeaders headers = {{"Accept", "application/vnd.schemaregistry.v1+json, application/json"}};
  if (!connection.token.empty() && !connection.username.empty()) {
    return Error(ErrorKind::kUsage, "a registry takes either TOKEN or USERNAME");
  }
  if (!connection.token.empty()) {
    SetHeader(headers, "Authorization", "Bearer " + connection.token);
  } else if (!connection.username.empty()) {
    const std::string login = connection.username + ':' + connection.password;
    SetHeader(headers, "Authorization", "Basic " + arrow::util::base64_encode(login));
  }
  for (const auto& [key, value] : connection.properties) {
    if (key.starts_with(kHeaderPrefix)) SetHeader(headers, key.substr(kHeaderPrefix.size()), value);
  }
  return headers;
}

}  // namespace

struct Client::Walk {
  SchemaText& schema;
  std::set<std::string> names;
};

Result<std::unique_ptr<Client>> Client::Open(const RegistryConnection& connection) {
  std::string url = connection.url;
  while (url.ends_with('/')) url.pop_back();
  const UrlParts parts = SplitUrl(url);
  if ((parts.scheme != "http" && parts.scheme != "https") || parts.authority.empty()) {
    return Error(ErrorKind::kUsage, "a registry needs a URL that begins with http:// or https://");
  }
  Properties properties = connection.properties;
  properties.insert({{"http.connect-timeout-ms", "5000"},
                     {"http.timeout-ms", "15000"},
                     {"ssl.cabundle", connection.ssl_certificate_authority},
                     {"ssl.client.cert", connection.ssl_certificate},
                     {"ssl.client.key", connection.ssl_key}});
  ARROW_ASSIGN_OR_RAISE(HttpOptions options, HttpOptionsFrom(properties));
  ARROW_ASSIGN_OR_RAISE(HttpHeaders headers, HeadersFor(connection));
  return std::unique_ptr<Client>(
      new Client(std::move(url), std::move(headers), std::move(options)));
}

Client::Client(std::string url, HttpHeaders headers, HttpOptions options)
    : url_(std::move(url)), headers_(std::move(headers)), http_(std::move(options)) {}

Result<Json> Client::Get(const std::string& path) {
  HttpStep step{};
  const Result<HttpResponse> reply = http_.Send(
      {.url = url_ + path, .headers = headers_, .max_response_bytes = kMaxReplyBytes}, &step);
  if (!reply.ok()) {
    const bool is_setting = KindOf(reply.status()) == ErrorKind::kUsage &&
                            (step == HttpStep::kSettings || step == HttpStep::kTls);
    return Error(is_setting ? ErrorKind::kUsage : ErrorKind::kRetryable, "schema registry ",
                 reply.status().message());
  }
  Result<Json> body = ParseJson(reply->body);
  if (!reply->ok() || !body.ok()) return Refusal(*reply, path);
  has_answered_ = true;
  return body;
}

Status Client::Refusal(const HttpResponse& reply, const std::string& path) const {
  if (SaysNotFound(reply)) return Error(ErrorKind::kBadRecord, "the registry does not have it");
  const std::string problem =
      Concat("schema registry ", ShownUrl(url_ + path), ": status ", reply.status);
  if (reply.status == 401 || reply.status == 403) {
    return Blame("password",
                 Error(ErrorKind::kUsage, problem, ". Check USERNAME and PASSWORD, or TOKEN"));
  }
  if (reply.is_transient() || has_answered_) return MakeError(ErrorKind::kRetryable, problem);
  return Error(ErrorKind::kUsage, problem, ", and no answer of a registry. Check URL, which ends ",
               "where the paths of Confluent's API begin");
}

Result<SchemaText> Client::Fetch(std::string_view id) {
  ARROW_ASSIGN_OR_RAISE(const Json reply,
                        Get(Concat(IsGuid(id) ? "/schemas/guids/" : "/schemas/ids/", IdText(id))));
  const std::string kind = TextOf(reply, "schemaType");
  SchemaText schema{.kind = kind == "PROTOBUF" ? SchemaKind::kProtobuf
                            : kind == "JSON"   ? SchemaKind::kJson
                                               : SchemaKind::kAvro,
                    .text = TextOf(reply, "schema")};
  if (schema.text.empty()) {
    return Error(ErrorKind::kRetryable, "schema registry ", ShownUrl(url_),
                 ": its reply has no schema");
  }
  Walk walk{schema};
  ARROW_RETURN_NOT_OK(FetchReferences(reply, walk));
  return schema;
}

Status Client::FetchReferences(const Json& schema, Walk& walk) {
  for (const Json& reference : MemberOf(schema, "references")) {
    const std::string name = TextOf(reference, "name");
    if (!walk.names.insert(name).second) continue;
    if (walk.names.size() > kMaxReferences) {
      return Error(ErrorKind::kBadRecord, "it has more than ", kMaxReferences, " references");
    }
    const Json& version = MemberOf(reference, "version");
    const bool is_numbered = version.is_number_integer() && version > 0;
    // Records outlive the soft deletion of their subject.
    const std::string path =
        Concat("/subjects/", PercentEncode(TextOf(reference, "subject")), "/versions/",
               is_numbered ? DumpJson(version) + "?deleted=true" : "latest");
    ARROW_ASSIGN_OR_RAISE(const Json reply, WithContext(Get(path), "reference ", Quoted(name)));
    ARROW_RETURN_NOT_OK(FetchReferences(reply, walk));
    walk.schema.references.push_back({name, TextOf(reply, "schema")});
  }
  return Status::OK();
}

Result<int64_t> Client::CountSubjects() {
  ARROW_ASSIGN_OR_RAISE(const Json reply, Get("/subjects"));
  if (reply.is_array()) return std::ssize(reply);
  return Refusal({.status = 200}, "/subjects");
}

}  // namespace frazil::registry

#include "catalog/rest/client.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/blame.h"
#include "base/json_members.h"
#include "base/log.h"
#include "base/url.h"
#include "storage/aws/credentials.h"
#include "storage/aws/sigv4.h"
#include "storage/tokens.h"
#include "storage/wire.h"

namespace frazil::rest {
namespace {

std::string_view WithoutSlashes(std::string_view text) {
  while (text.starts_with('/')) text.remove_prefix(1);
  while (text.ends_with('/')) text.remove_suffix(1);
  return text;
}

bool RefusesLogin(int status) { return status == 401 || status == 419; }

std::string_view LoginProperty(const Properties& properties) {
  const std::string& type = properties.at("rest.auth.type");
  if (type == "basic") return "rest.auth.basic.password";
  if (type == "sigv4") return "rest.secret-access-key";
  if (properties.contains("credential")) return "oauth2-server-uri";
  if (properties.contains("token-file")) return "token-file";
  return properties.contains("token") ? "token" : "credential";
}

Result<Config> ReadConfig(const nlohmann::json& body, const Settings& settings,
                          const std::string& warehouse) {
  Config config{.properties = ServerProperties(body, "overrides"), .url = settings.url};
  const auto moved_to = FindProperty(config.properties, "uri");
  config.properties.insert(settings.properties.begin(), settings.properties.end());
  config.properties.merge(ServerProperties(body, "defaults"));
  if (moved_to) {
    ARROW_ASSIGN_OR_RAISE(const std::string url, config.Resolve(*moved_to));
    config.url = PercentEncode(WithoutSlashes(url), Concat(kPathCharacters, "[]"));
  }

  if (settings.product == Product::kS3Tables) {
    config.properties.emplace("prefix", PercentEncode(warehouse));
  }
  const std::string prefix = FindProperty(config.properties, "prefix").value_or("");
  config.base = config.url + "/v1";
  if (!WithoutSlashes(prefix).empty()) {
    config.base += "/" + PercentEncode(WithoutSlashes(prefix), kPathCharacters);
  }
  config.namespace_separator =
      PercentEncode(FindProperty(config.properties, "namespace-separator").value_or("%1F"), "%");
  for (const nlohmann::json& endpoint : MemberOf(body, "endpoints")) {
    if (endpoint.is_string()) config.endpoints.insert(endpoint.get<std::string>());
  }
  return config;
}

// A server may ignore the request for access, but some that are not set up to vend refuse it.
bool RefusesToDelegate(const Reply& reply) {
  const std::string words = ToLower(reply.refusal.text);
  return reply.status == 400 &&
         (words.contains("vended") || words.contains("vending") || words.contains("delegation"));
}

// Anyone may ask STS this, whatever their permissions.
Result<std::string> AskForAccountId(const Properties& properties, const std::string& region,
                                    HttpClient& http, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(const auto credentials, OpenAwsCredentials(properties, "rest"));
  ARROW_ASSIGN_OR_RAISE(const AwsKeys keys, credentials->Get());
  ARROW_ASSIGN_OR_RAISE(const std::string endpoint, StsEndpoint(properties, region));
  HttpRequest request = FormPost(endpoint, "Action=GetCallerIdentity&Version=2011-06-15");
  SignV4(request, keys, region, "sts", clock.Now());
  ARROW_ASSIGN_OR_RAISE(const HttpResponse response, http.Send(request));
  std::string account = wire::XmlText(response.body, "Account");
  if (!response.ok() || account.empty()) {
    return Error(response.is_transient() ? ErrorKind::kRetryable : ErrorKind::kUsage,
                 "STS answered with status ", response.status, " to the AWS keys from ",
                 credentials->origin());
  }
  return account;
}

}  // namespace

bool Config::Declares(std::string_view method, std::string_view route) const {
  return endpoints.contains(Concat(method, " /v1/{prefix}/", route)) ||
         endpoints.contains(Concat(method, " v1/{prefix}/", route));
}

std::string Config::Encode(const Namespace& levels) const {
  std::string encoded;
  for (const std::string& level : levels) {
    encoded += (encoded.empty() ? "" : namespace_separator) + PercentEncode(level);
  }
  return encoded;
}

std::string Config::UrlOf(const Namespace& levels) const {
  return Concat(base, "/namespaces/", Encode(levels));
}

std::string Config::UrlOf(const TableName& name) const {
  return Concat(UrlOf(name.namespace_levels), "/tables/", PercentEncode(name.name));
}

Result<std::string> Config::Resolve(std::string_view reference) const {
  if (!reference.contains("://")) return Concat(url, "/", WithoutSlashes(reference));
  if (url.starts_with("https:") && !OriginOf(reference).starts_with("https:")) {
    return Error(ErrorKind::kUsage, "the catalog points to ", ShownUrl(reference),
                 ", which would get the login without TLS. Have the server give its https:// ",
                 "address; behind a load balancer it may need X-Forwarded-Proto");
  }
  return std::string(reference);
}

Properties ServerProperties(const nlohmann::json& reply, std::string_view name) {
  Properties properties = PropertiesOf(reply, name);
  std::erase_if(properties, [](const auto& property) {
    const std::string& key = property.first;
    return key.starts_with("http.") || key.starts_with("ssl.") || key.ends_with("-file") ||
           key.ends_with("-path") || key.ends_with(".profile-name");
  });
  return properties;
}

Client::Client(Settings settings, HttpOptions http, const RetryPolicy& retries, Clock& clock)
    : settings_(std::move(settings)),
      retries_(retries),
      clock_(clock),
      http_(std::move(http)),
      retrier_(retries, clock) {}

Result<std::shared_ptr<Client>> Client::Make(Settings settings, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(HttpOptions http, HttpOptionsFrom(settings.properties));
  if (settings.is_aws()) DefaultToAwsAuthorities(http);
  ARROW_ASSIGN_OR_RAISE(const RetryPolicy retries,
                        RetryPolicyFrom(settings.properties, "http.retry."));
  auto client = std::make_shared<Client>(std::move(settings), std::move(http), retries, clock);
  ARROW_ASSIGN_OR_RAISE(client->login_, MakeLogin(client->settings_, client->http_, clock));
  return client;
}

Status Client::Reach(ConnectStep* failed_step) {
  HttpStep step = HttpStep::kExchange;
  Status status = retrier_.Run(
      [&](Duration&) { return http_.Send({.url = settings_.url + "/v1/config"}, &step).status(); });
  if (!status.ok() && failed_step != nullptr) *failed_step = StepOf(step);
  return status;
}

Result<const Config*> Client::Connect(ConnectStep* failed_step) {
  const std::scoped_lock lock(mutex_);
  if (!config_) {
    ConnectStep unused{};
    ARROW_ASSIGN_OR_RAISE(config_, FetchConfig(failed_step != nullptr ? *failed_step : unused));
  }
  return &*config_;
}

Result<std::string> Client::Warehouse() {
  if (settings_.product != Product::kS3Tables || settings_.warehouse.starts_with("arn:")) {
    return settings_.warehouse;
  }
  const Properties& properties = settings_.properties;
  const std::string region = FindAwsRegion(properties, "rest").value_or("");
  const Result<std::string> account = retrier_.Run([&](Duration&) -> Result<std::string> {
    if (auto given = FindProperty(properties, "rest.account-id")) return *std::move(given);
    return AskForAccountId(properties, region, http_, clock_);
  });
  if (!account.ok()) {
    return Error(KindOf(account.status()),
                 "cannot tell which AWS account has the table bucket: ", account.status().message(),
                 ". Give --warehouse the bucket's ARN");
  }
  return Concat("arn:", AwsPartitionOf(region).name, ":s3tables:", region, ":", *account,
                ":bucket/", settings_.warehouse);
}

Result<Config> Client::FetchConfig(ConnectStep& step) {
  step = ConnectStep::kLogin;
  ARROW_ASSIGN_OR_RAISE(const std::string warehouse, Warehouse());
  const std::string query = warehouse.empty() ? "" : "?warehouse=" + PercentEncode(warehouse);
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Send({.url = Concat(settings_.url, "/v1/config", query)},
                                                settings_.properties, step));
  const nlohmann::json body = BodyOf(reply).ValueOr({});
  if (!reply.ok() || !(body.contains("defaults") || body.contains("overrides") ||
                       body.contains("endpoints") || body == nlohmann::json::object())) {
    return ExplainConfigRefusal(reply, step);
  }
  step = ConnectStep::kWarehouse;
  return ReadConfig(body, settings_, warehouse);
}

Status Client::ExplainConfigRefusal(const Reply& reply, ConnectStep& step) const {
  const std::string words = ToLower(reply.refusal.text);
  const bool is_of_warehouse =
      words.contains("warehouse") || words.contains("bucket") || words.contains("nosuchcatalog") ||
      (!settings_.warehouse.empty() && words.contains(" " + ToLower(settings_.warehouse)));
  if (is_of_warehouse && reply.status != 403) {
    step = ConnectStep::kWarehouse;
    return Error(ErrorKind::kUsage, "the catalog at ", ShownUrl(settings_.url),
                 settings_.warehouse.empty() ? " needs a warehouse"
                                             : " has no warehouse " + Quoted(settings_.warehouse),
                 " (", reply.refusal.text, "). ", WarehouseAdvice(settings_.product));
  }
  if (reply.status == 403) {
    step = ConnectStep::kLogin;
    return Error(ErrorKind::kUsage, "the catalog at ", ShownUrl(settings_.url), " refuses access (",
                 reply.refusal.text, "). ", login_->Advice(),
                 ". If the login is right: ", PermissionAdvice(settings_.product));
  }
  step = ConnectStep::kPath;
  if (reply.status / 100 == 3) return Refused(reply, "give its configuration");
  return Error(
      ErrorKind::kUsage, "there is no Iceberg REST catalog at ", ShownUrl(settings_.url),
      ": /v1/config gives ", reply.ok() ? "something else" : reply.refusal.text,
      ". Check the port and the path. Polaris is at /api/catalog, Lakekeeper at /catalog, ",
      "Nessie and Gravitino at /iceberg, Unity at /api/2.1/unity-catalog/iceberg-rest");
}

Result<Reply> Client::Send(const Call& call) {
  ConnectStep unused{};
  const Properties& properties = config_->properties;
  if (!call.asks_for_access || !can_delegate_ || config_->delegation() == "none") {
    return Send(call, properties, unused);
  }
  Call asking = call;
  asking.headers.emplace_back(kDelegationHeader, config_->delegation());
  ARROW_ASSIGN_OR_RAISE(Reply asked, Send(asking, properties, unused));
  if (!RefusesToDelegate(asked)) return asked;
  ARROW_ASSIGN_OR_RAISE(Reply reply, Send(call, properties, unused));
  // If the refusal stays, it was not of the header, and other calls may well get credentials.
  if (!RefusesToDelegate(reply) && can_delegate_.exchange(false)) {
    Log(LogLevel::kInfo, Concat("the catalog vends no storage credentials (", asked.refusal.text,
                                "); going on with this machine's"));
  }
  return reply;
}

// While a catalog restarts, the gateway in front of it may have no route, and says so in a page of
// its own. That must not pass for a dropped table.
bool Client::IsFromGateway(const Call& call, const Reply& reply) {
  if (call.url.contains('?')) return false;
  const std::scoped_lock lock(served_mutex_);
  if (reply.ok()) served_.insert(call.url);
  return reply.status == 404 && !Trim(reply.body).empty() && !BodyOf(reply).ok() &&
         served_.contains(call.url);
}

Result<Reply> Client::Send(const Call& call, const Properties& properties, ConnectStep& step) {
  return retrier_.Run([&](Duration& retry_after) -> Result<Reply> {
    ARROW_ASSIGN_OR_RAISE(Reply reply, SendOnce(call, properties, step));
    if (RefusesLogin(reply.status)) {
      step = ConnectStep::kLogin;
      return Blame(LoginProperty(settings_.properties),
                   Error(ErrorKind::kUsage, "the catalog at ", ShownUrl(settings_.url),
                         " refuses the login (", reply.refusal.text, "). ", login_->Advice()));
    }
    if (IsFromGateway(call, reply)) {
      return Error(ErrorKind::kRetryable, ShownUrl(call.url),
                   ": a gateway has lost its route to the catalog (", reply.refusal.text, ")");
    }
    // AWS throttles with status 400 too.
    const bool is_throttled = reply.status == 429 || reply.refusal.type.contains("Throttling");
    const bool is_in_doubt = call.is_commit && !is_throttled && reply.is_transient();
    if (!is_throttled && !reply.is_transient()) return reply;

    retry_after = reply.retry_after;
    if (is_in_doubt) clock_.Sleep(std::min(retry_after, retries_.total));
    return Error(is_in_doubt ? ErrorKind::kCommitUnknown : ErrorKind::kRetryable,
                 ShownUrl(call.url), ": the catalog is ", is_throttled ? "busy" : "failing", " (",
                 reply.refusal.text, ")");
  });
}

Result<Reply> Client::SendOnce(const Call& call, const Properties& properties, ConnectStep& step) {
  HttpHeaders headers{{"Accept", "application/json"}};
  if (!call.body.empty()) headers.emplace_back("Content-Type", "application/json");
  for (const HttpHeaders& more : {call.headers, ExtraHeaders(properties)}) {
    for (const auto& [name, value] : more) SetHeader(headers, name, value);
  }

  bool uses_table_token = !call.token.empty();
  for (bool is_renewed = false;;) {
    HttpRequest request{.method = call.method,
                        .url = call.url,
                        .headers = headers,
                        .body = call.body,
                        .is_repeatable = !call.is_commit};
    if (uses_table_token) {
      SetHeader(request.headers, "Authorization", "Bearer " + call.token);
    } else if (const Status authorized = login_->Authorize(request); !authorized.ok()) {
      step = ConnectStep::kLogin;
      return authorized;
    }
    HttpStep http_step = HttpStep::kExchange;
    Result<HttpResponse> response = http_.Send(request, &http_step);
    step = response.ok() ? ConnectStep::kConnection : StepOf(http_step);
    ARROW_RETURN_NOT_OK(response.status());

    Reply reply{*std::move(response)};
    if (!reply.ok()) reply.refusal = RefusalOf(request, reply, properties);
    if (!RefusesLogin(reply.status) && reply.status != 403) return reply;
    if (std::exchange(uses_table_token, false)) continue;
    if (std::exchange(is_renewed, true) || !login_->Renew(request, reply.status)) return reply;
  }
}

Status Client::Refused(const Reply& reply, std::string_view action) const {
  const auto refused = [&](const auto&... advice) {
    return Error(ErrorKind::kUsage, "the catalog refuses to ", action, " (", reply.refusal.text,
                 ")", advice...);
  };
  if (reply.status / 100 == 3) {
    return refused(". It redirects to ",
                   ShownUrl(FindHeader(reply.headers, "Location").value_or("")),
                   ". If that is the catalog, give --catalog its address; if it is a login page, ",
                   "check the host's name");
  }
  const bool is_of_signature = ToLower(reply.refusal.text).contains("signature");
  switch (reply.status) {
    case 403:
      return refused(". ", is_of_signature ? login_->Advice()
                                           : std::string(PermissionAdvice(settings_.product)));
    case 404:
      return refused(". Check the warehouse and any prefix, and that this catalog can be written");
    case 405:
    case 406:
    case 501:
      return refused(". It does not offer that, and may be read-only. ",
                     PermissionAdvice(settings_.product));
    case 413:
      return refused(". The request is too large: raise the limit of the server or its gateway");
    default:
      return refused();
  }
}

}  // namespace frazil::rest

#include "storage/aws/credentials.h"

#include <array>
#include <atomic>
#include <utility>

#include "base/http.h"
#include "base/url.h"
#include "storage/aws/sdk.h"
#include "storage/aws/sigv4.h"
#include "storage/renewing.h"
#include "storage/settings.h"
#include "storage/shown_text.h"
#include "storage/tokens.h"
#include "storage/wire.h"

namespace frazil {
namespace {

class FixedKeys final : public AwsCredentials {
 public:
  FixedKeys(AwsKeys keys, std::string origin)
      : keys_(std::move(keys)), origin_(std::move(origin)) {}

  Result<AwsKeys> Get() override { return keys_; }
  bool Renew(const AwsKeys&) override { return false; }
  std::string origin() const override { return origin_; }

 private:
  AwsKeys keys_;
  std::string origin_;
};

class FoundKeys final : public AwsCredentials {
 public:
  FoundKeys(std::string profile, std::string_view service)
      : profile_(std::move(profile)), service_(service) {}

  Result<AwsKeys> Get() override {
    static std::atomic<bool> has_found = false;
    if (std::optional<AwsKeys> keys = SdkKeys(profile_)) {
      has_found = true;
      return *std::move(keys);
    }
    if (!profile_.empty()) {
      return Error(
          ErrorKind::kUsage, "no AWS credentials were found in ", origin(),
          ". Check its name in ~/.aws/config and ~/.aws/credentials, or run aws sso login");
    }
    // The SDK does not say why it has none. If it had some before, their source is likely down.
    return Error(has_found ? ErrorKind::kRetryable : ErrorKind::kUsage,
                 "no AWS credentials were found in the environment, ~/.aws or this machine's "
                 "role. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or ",
                 service_, ".access-key-id and ", service_, ".secret-access-key");
  }

  bool Renew(const AwsKeys& keys) override { return SdkKeys(profile_) != keys; }

  std::string origin() const override {
    return profile_.empty() ? "AWS's default chain" : "the profile " + Quoted(profile_);
  }

 private:
  std::string profile_;
  std::string service_;
};

struct RoleRequest {
  std::shared_ptr<AwsCredentials> caller;
  std::string role;
  std::string endpoint;
  std::string region;
  std::string form;
  std::shared_ptr<HttpClient> http;
};

Status StsFailure(const RoleRequest& role, const HttpResponse& reply) {
  const std::string code = ShownText(wire::XmlText(reply.body, "Code"), {});
  const std::string said = Concat("STS answered ", reply.status, " ", code, ": ",
                                  ShownText(wire::XmlText(reply.body, "Message"), {}));
  if (reply.is_transient() || code == "Throttling") return Error(ErrorKind::kRetryable, said);
  if (code == "AccessDenied") {
    return Error(ErrorKind::kUsage, said, ". The keys from ", role.caller->origin(),
                 " need sts:AssumeRole on it, and its trust policy must accept them and "
                 "client.assume-role.external-id");
  }
  return Error(ErrorKind::kUsage, said, ". Check the role's ARN, sts.endpoint and the keys from ",
               role.caller->origin());
}

Result<Expiring<AwsKeys>> AssumeRole(const RoleRequest& role) {
  ARROW_ASSIGN_OR_RAISE(const AwsKeys caller, role.caller->Get());
  HttpRequest request = FormPost(role.endpoint + "/", role.form);
  SignV4(request, caller, role.region, "sts", SystemClock().Now());
  ARROW_ASSIGN_OR_RAISE(const HttpResponse reply, role.http->Send(request));
  AwsKeys keys{wire::XmlText(reply.body, "AccessKeyId"),
               wire::XmlText(reply.body, "SecretAccessKey"),
               wire::XmlText(reply.body, "SessionToken")};
  const auto expires = wire::ParseTime(wire::XmlText(reply.body, "Expiration"));
  if (!reply.ok() || keys.access_key_id.empty() || !expires) return StsFailure(role, reply);
  return Expiring<AwsKeys>{std::move(keys), *expires};
}

class AssumedRole final : public AwsCredentials {
 public:
  AssumedRole(const RoleRequest& request, const std::string& caller_identity)
      : role_(request.role),
        keys_(SharedRenewing<AwsKeys>(
            Concat(caller_identity, "\n", request.endpoint, "\n", request.form), [request] {
              return WithContext(AssumeRole(request), "cannot assume the role ", request.role);
            })) {}

  Result<AwsKeys> Get() override {
    ARROW_ASSIGN_OR_RAISE(const auto keys, keys_.Get());
    return *keys;
  }

  bool Renew(const AwsKeys& keys) override {
    keys_.Expire(keys);
    return true;
  }

  std::string origin() const override { return "the role " + role_; }

 private:
  std::string role_;
  Renewing<AwsKeys>& keys_;
};

// SERVICE.name, or else client.name.
std::string ServiceSetting(const Properties& properties, std::string_view service,
                           std::string_view name) {
  return FirstSetting(properties, {Concat(service, ".", name), Concat("client.", name)});
}

// `identity` gets text that differs for different keys.
Result<std::shared_ptr<AwsCredentials>> OwnKeys(const Properties& properties,
                                                std::string_view service, std::string& identity) {
  const auto fixed = [&](std::string id, std::string secret,
                         std::string token) -> Result<std::shared_ptr<AwsCredentials>> {
    AwsKeys keys{std::string(Trim(FirstSetting(properties, {id}))),
                 std::string(Trim(FirstSetting(properties, {secret}))),
                 std::string(Trim(FirstSetting(properties, {token})))};
    if (keys.access_key_id.empty() && keys.secret_access_key.empty()) return nullptr;
    std::erase(id, '$');
    std::erase(secret, '$');
    if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
      return Error(ErrorKind::kUsage, "only one of ", id, " and ", secret, " is set. Set both");
    }
    identity = Concat(keys.access_key_id, "\n", keys.secret_access_key, "\n", keys.session_token);
    return std::make_shared<FixedKeys>(std::move(keys), Concat(id, " and ", secret));
  };
  for (const std::string& prefix : {std::string(service), std::string("client")}) {
    ARROW_ASSIGN_OR_RAISE(auto keys, fixed(prefix + ".access-key-id", prefix + ".secret-access-key",
                                           prefix + ".session-token"));
    if (keys) return keys;
  }
  identity = ServiceSetting(properties, service, "profile-name");
  if (identity.empty()) {
    // The first link of the default chain, which is not worth starting the SDK for.
    ARROW_ASSIGN_OR_RAISE(
        auto keys, fixed("$AWS_ACCESS_KEY_ID", "$AWS_SECRET_ACCESS_KEY", "$AWS_SESSION_TOKEN"));
    if (keys) return keys;
  }
  return std::make_shared<FoundKeys>(identity, service);
}

Status DescribeRole(const Properties& properties, std::string_view service, RoleRequest& request) {
  request.region = FirstSetting(properties, {"client.assume-role.region"});
  if (request.region.empty()) {
    request.region = FindAwsRegion(properties, service).value_or("us-east-1");
  }
  if (!IsPlainName(request.region)) {
    return Error(ErrorKind::kUsage, Quoted(request.region), " is no AWS region, such as eu-west-1");
  }
  ARROW_ASSIGN_OR_RAISE(request.endpoint, StsEndpoint(properties, request.region));
  ARROW_ASSIGN_OR_RAISE(HttpOptions http, HttpOptionsFrom(properties));
  DefaultToAwsAuthorities(http);
  request.http = std::make_shared<HttpClient>(std::move(http));
  ARROW_ASSIGN_OR_RAISE(const int64_t seconds,
                        IntegerProperty(properties, "client.assume-role.timeout-sec", 3600, 1));
  const std::string session =
      FirstSetting(properties, {Concat(service, ".role-session-name"), "client.role-session-name",
                                "client.assume-role.session-name"});
  request.form =
      wire::Form({{"Action", "AssumeRole"},
                  {"Version", "2011-06-15"},
                  {"RoleArn", request.role},
                  {"RoleSessionName", session.empty() ? "frazil" : session},
                  {"DurationSeconds", std::to_string(seconds)},
                  {"ExternalId", FirstSetting(properties, {"client.assume-role.external-id"})}});
  return Status::OK();
}

}  // namespace

Result<std::shared_ptr<AwsCredentials>> OpenAwsCredentials(const Properties& properties,
                                                           std::string_view service) {
  std::string identity;
  ARROW_ASSIGN_OR_RAISE(auto own, OwnKeys(properties, service, identity));
  RoleRequest request{
      .caller = own,
      .role = FirstSetting(
          properties, {Concat(service, ".role-arn"), "client.role-arn", "client.assume-role.arn"})};
  if (request.role.empty()) return own;
  ARROW_RETURN_NOT_OK(DescribeRole(properties, service, request));
  return std::make_shared<AssumedRole>(request, identity);
}

std::optional<std::string> FindAwsRegion(const Properties& properties, std::string_view service) {
  std::string region = FirstSetting(
      properties, {Concat(service, ".signing-region"), Concat(service, ".region"), "client.region",
                   "client.assume-role.region", "$AWS_REGION", "$AWS_DEFAULT_REGION"});
  if (region.empty())
    region = SdkProfileRegion(ServiceSetting(properties, service, "profile-name"));
  if (region.empty()) return std::nullopt;
  return region;
}

AwsPartition AwsPartitionOf(std::string_view region) {
  constexpr auto kPartitions = std::to_array<std::pair<std::string_view, AwsPartition>>({
      {"cn-", {"aws-cn", "amazonaws.com.cn"}},
      {"us-gov-", {"aws-us-gov", "amazonaws.com"}},
      {"eusc-", {"aws-eusc", "amazonaws.eu"}},
      {"us-iso-", {"aws-iso", "c2s.ic.gov"}},
      {"us-isob-", {"aws-iso-b", "sc2s.sgov.gov"}},
      {"eu-isoe-", {"aws-iso-e", "cloud.adc-e.uk"}},
      {"us-isof-", {"aws-iso-f", "csp.hci.ic.gov"}},
  });
  for (const auto& [start, partition] : kPartitions) {
    if (region.starts_with(start)) return partition;
  }
  return {"aws", "amazonaws.com"};
}

std::string AwsHost(std::string_view service, std::string_view region) {
  return Concat(service, ".", region, ".", AwsPartitionOf(region).domain);
}

std::string AwsEndpoint(std::string_view service, std::string_view region) {
  return "https://" + AwsHost(service, PercentEncode(region));
}

Result<std::string> StsEndpoint(const Properties& properties, std::string_view region) {
  ARROW_ASSIGN_OR_RAISE(
      std::string url,
      EndpointSetting(properties, {"sts.endpoint", "$AWS_ENDPOINT_URL_STS", "$AWS_ENDPOINT_URL"}));
  if (url.empty()) url = AwsEndpoint("sts", region);
  return url;
}

void DefaultToAwsAuthorities(HttpOptions& options) {
  if (options.ca_file.empty()) options.ca_file = FirstSetting({}, {"$AWS_CA_BUNDLE"});
}

}  // namespace frazil

#include "catalog/rest/login.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <optional>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/blame.h"
#include "base/json_members.h"
#include "base/url.h"
#include "catalog/rest/reply.h"
#include "storage/aws/credentials.h"
#include "storage/aws/sigv4.h"
#include "storage/azure/entra.h"
#include "storage/google/credentials.h"
#include "storage/tokens.h"
#include "storage/wire.h"

namespace frazil::rest {
namespace {

constexpr const char* kAuthorization = "Authorization";

class FixedLogin final : public Login {
 public:
  FixedLogin(std::string header, std::string advice)
      : header_(std::move(header)), advice_(std::move(advice)) {}

  Status Authorize(HttpRequest& request) override {
    if (!header_.empty()) SetHeader(request.headers, kAuthorization, header_);
    return Status::OK();
  }
  std::string Advice() const override { return advice_; }

 private:
  std::string header_;
  std::string advice_;
};

// Something else keeps the file fresh, as Kubernetes does for a service account.
class TokenFileLogin final : public Login {
 public:
  explicit TokenFileLogin(std::string path) : path_(std::move(path)) {}

  Status Authorize(HttpRequest& request) override {
    const std::string header = Header();
    if (header.empty()) {
      return Error(ErrorKind::kUsage, "token-file names a file that is missing or empty. ",
                   "Give the path of a file that holds the token");
    }
    SetHeader(request.headers, kAuthorization, header);
    return Status::OK();
  }
  bool Renew(const HttpRequest& request, int /*status*/) override {
    return FindHeader(request.headers, kAuthorization) != Header();
  }
  std::string Advice() const override {
    return Concat("The token in ", path_, " is wrong or has expired. Renew it");
  }

 private:
  std::string Header() const {
    std::string token;
    std::ifstream(path_) >> token;
    return token.empty() ? "" : "Bearer " + token;
  }

  std::string path_;
};

// OAuth2 client credentials. It renews by asking again, since not every identity provider can
// exchange one token for the next.
class OAuthLogin final : public Login {
 public:
  OAuthLogin(const Settings& settings, HttpClient& http, Clock& clock)
      : properties_(settings.properties),
        url_(FindProperty(properties_, "oauth2-server-uri").value_or("v1/oauth/tokens")),
        http_(http),
        clock_(clock),
        tokens_([this] { return Fetch(); }, clock, GivenToken(properties_)) {
    if (!url_.contains("://")) url_ = settings.url + (url_.starts_with('/') ? "" : "/") + url_;
    // Polaris wants its realm's header here too. Another host must not see the catalog's keys.
    if (OriginOf(url_) == OriginOf(settings.url)) headers_ = ExtraHeaders(properties_);
    SetHeader(headers_, "Content-Type", "application/x-www-form-urlencoded");
  }

  Status Authorize(HttpRequest& request) override {
    ARROW_ASSIGN_OR_RAISE(const auto token, tokens_.Get());
    SetHeader(request.headers, kAuthorization, Concat(kBearer, *token));
    return Status::OK();
  }

  bool Renew(const HttpRequest& request, int status) override {
    if (status == 403) return false;
    const std::string header = FindHeader(request.headers, kAuthorization).value_or("");
    if (header.starts_with(kBearer)) tokens_.Expire(header.substr(kBearer.size()));
    return true;
  }

  std::string Advice() const override {
    return Concat("It does not accept a new token from ", ShownUrl(url_), " with the scope ",
                  Quoted(Scope()), ". Check oauth2-server-uri and scope");
  }

 private:
  static constexpr std::string_view kBearer = "Bearer ";

  // It serves until the catalog refuses it.
  static std::optional<IssuedToken> GivenToken(const Properties& properties) {
    std::string token = FindProperty(properties, "token").value_or("");
    if (token.empty()) return std::nullopt;
    return IssuedToken{std::move(token)};
  }

  std::string Scope() const {
    if (is_polaris_) return "PRINCIPAL_ROLE:ALL";
    return FindProperty(properties_, "scope").value_or("catalog");
  }

  std::string Form() const {
    const std::string& credential = properties_.at("credential");
    const size_t colon = credential.find(':');
    return wire::Form({{"grant_type", "client_credentials"},
                       {"client_id", colon == std::string::npos ? "" : credential.substr(0, colon)},
                       {"client_secret", credential.substr(colon + 1)},
                       {"scope", Scope()},
                       {"audience", FindProperty(properties_, "audience").value_or("")},
                       {"resource", FindProperty(properties_, "resource").value_or("")}});
  }

  Result<IssuedToken> Fetch() {
    const std::string form = Form();
    const HttpRequest request{.method = "POST",
                              .url = url_,
                              .headers = headers_,
                              .body = form,
                              .max_response_bytes = 1 << 20};
    const WallTime asked_at = clock_.Now();
    ARROW_ASSIGN_OR_RAISE(const HttpResponse response,
                          WithContext(http_.Send(request), "asking for a token"));
    if (response.ok()) return TokenIn(BodyOf(response).ValueOr({}), asked_at);

    const Refusal refusal = RefusalOf(request, response, properties_);
    // Polaris behind another path than its usual one.
    if (refusal.type == "invalid_scope" && !is_polaris_ && !properties_.contains("scope")) {
      is_polaris_ = true;
      return Fetch();
    }
    return Explain(response, refusal);
  }

  Result<IssuedToken> TokenIn(const nlohmann::json& body, WallTime asked_at) const {
    std::string token = TextOf(body, "access_token");
    if (token.empty()) {
      return Error(ErrorKind::kUsage, ShownUrl(url_), " answered without an access_token. ",
                   "Set oauth2-server-uri to the identity provider's token URL");
    }
    // Some services give the number as text, and some give none.
    const nlohmann::json& expires_in = MemberOf(body, "expires_in");
    const double seconds =
        expires_in.is_number()
            ? expires_in.get<double>()
            : static_cast<double>(ParseInteger(TextOf(body, "expires_in")).value_or(3600));
    const auto lifetime = std::chrono::floor<Duration>(
        std::chrono::duration<double>(std::clamp(seconds, 0.0, 365 * 86400.0)));
    return IssuedToken{std::move(token), asked_at + lifetime};
  }

  Status Explain(const HttpResponse& response, const Refusal& refusal) const {
    const std::string service = "the token service at " + ShownUrl(url_);
    if (response.is_transient()) {
      return Error(ErrorKind::kRetryable, service, " is failing (", refusal.text, ")");
    }
    if (refusal.type == "invalid_scope") {
      return Blame("scope",
                   Error(ErrorKind::kUsage, service, " refuses the scope ", Quoted(Scope()), " (",
                         refusal.text, "). Give one that this client has with --set scope=SCOPE"));
    }
    if (response.status == 400 || response.status == 401 || response.status == 403) {
      return Blame("credential",
                   Error(ErrorKind::kUsage, service, " refuses the client's id or secret (",
                         refusal.text, "). Check --set credential=ID:SECRET"));
    }
    return Blame(
        properties_.contains("oauth2-server-uri") ? "oauth2-server-uri" : "uri",
        Error(ErrorKind::kUsage, "there is no token service at ", ShownUrl(url_), " (",
              refusal.text, "). Check the path in --catalog; if the catalog issues no tokens, ",
              "set oauth2-server-uri to the identity provider's token URL"));
  }

  const Properties properties_;
  std::string url_;
  HttpHeaders headers_;
  HttpClient& http_;
  Clock& clock_;
  std::atomic<bool> is_polaris_ = false;
  Renewing<std::string> tokens_;
};

class SigV4Login final : public Login {
 public:
  SigV4Login(std::shared_ptr<AwsCredentials> credentials, std::string region, std::string service,
             Clock& clock)
      : credentials_(std::move(credentials)),
        region_(std::move(region)),
        service_(std::move(service)),
        clock_(clock) {}

  Status Authorize(HttpRequest& request) override {
    ARROW_ASSIGN_OR_RAISE(const AwsKeys keys, credentials_->Get());
    SignV4(request, keys, region_, service_, clock_.Now());
    return Status::OK();
  }

  bool Renew(const HttpRequest& request, int /*status*/) override {
    const Result<AwsKeys> keys = credentials_->Get();
    if (!keys.ok()) return true;  // Authorize() will say why.
    const std::string signature = FindHeader(request.headers, kAuthorization).value_or("");
    return !signature.contains(keys->access_key_id) || credentials_->Renew(*keys);
  }

  std::string Advice() const override {
    return Concat("Check the AWS keys from ", credentials_->origin(), ", rest.signing-region (",
                  region_, ") and rest.signing-name (", service_, ")");
  }

 private:
  std::shared_ptr<AwsCredentials> credentials_;
  std::string region_;
  std::string service_;
  Clock& clock_;
};

// The login that Google's or Azure's own tools would find, which their stores use too.
class CloudLogin final : public Login {
 public:
  using Find = Result<AccessToken> (*)(const Properties&);

  CloudLogin(Find find, Properties properties) : find_(find), properties_(std::move(properties)) {}

  Status Authorize(HttpRequest& request) override {
    ARROW_ASSIGN_OR_RAISE(const AccessToken token, find_(properties_));
    SetHeader(request.headers, kAuthorization, "Bearer " + token.value);
    return Status::OK();
  }

  bool Renew(const HttpRequest& request, int status) override {
    if (status == 403) return false;
    const Result<AccessToken> token = find_(properties_);
    if (!token.ok()) return true;  // Authorize() will say why.
    return FindHeader(request.headers, kAuthorization) != "Bearer " + token->value ||
           (token->renew && token->renew());
  }

  std::string Advice() const override {
    return Concat("Check the login from ",
                  find_(properties_).ValueOr({.origin = "this machine"}).origin);
  }

 private:
  Find find_;
  Properties properties_;
};

Result<std::unique_ptr<Login>> MakeSigV4Login(const Properties& properties, Clock& clock) {
  std::optional<std::string> region = FindAwsRegion(properties, "rest");
  if (!region) {
    return Error(ErrorKind::kUsage, "SigV4 needs a region. Add --set rest.signing-region=REGION");
  }
  ARROW_ASSIGN_OR_RAISE(auto credentials, OpenAwsCredentials(properties, "rest"));
  return std::make_unique<SigV4Login>(
      std::move(credentials), *std::move(region),
      FindProperty(properties, "rest.signing-name").value_or("execute-api"), clock);
}

Result<std::unique_ptr<Login>> MakeBasicLogin(const Properties& properties) {
  const auto user = FindProperty(properties, "rest.auth.basic.username");
  const auto password = FindProperty(properties, "rest.auth.basic.password");
  if (!user || !password) {
    return Error(ErrorKind::kUsage,
                 "set both rest.auth.basic.username and rest.auth.basic.password");
  }
  return std::make_unique<FixedLogin>(
      "Basic " + wire::Base64(Concat(*user, ":", *password)),
      "Check rest.auth.basic.username and rest.auth.basic.password");
}

Result<std::unique_ptr<Login>> MakeBearerLogin(const Settings& settings, HttpClient& http,
                                               Clock& clock) {
  if (settings.properties.contains("credential")) {
    return std::make_unique<OAuthLogin>(settings, http, clock);
  }
  if (auto path = FindProperty(settings.properties, "token-file")) {
    return std::make_unique<TokenFileLogin>(*std::move(path));
  }
  if (const auto token = FindProperty(settings.properties, "token")) {
    return std::make_unique<FixedLogin>(
        Concat("Bearer ", Trim(*token)),
        "The token is wrong or has expired. Give a new one, or --set credential=ID:SECRET so that "
        "Frazil renews it");
  }
  return Error(ErrorKind::kUsage, "OAuth2 needs --set credential=ID:SECRET, or --set token=TOKEN");
}

}  // namespace

Result<std::unique_ptr<Login>> MakeLogin(const Settings& settings, HttpClient& http, Clock& clock) {
  const std::string& type = settings.properties.at("rest.auth.type");
  if (type == "oauth2") return MakeBearerLogin(settings, http, clock);
  if (type == "basic") return MakeBasicLogin(settings.properties);
  if (type == "sigv4") return MakeSigV4Login(settings.properties, clock);
  if (type == "google") return std::make_unique<CloudLogin>(GoogleToken, settings.properties);
  if (type == "entra") return std::make_unique<CloudLogin>(EntraToken, settings.properties);
  if (type == "none") {
    return std::make_unique<FixedLogin>(
        "",
        "It wants a login. Add --set credential=ID:SECRET, --set token=TOKEN or --set "
        "rest.auth.type=sigv4");
  }
  return Error(ErrorKind::kUsage, "rest.auth.type is ", Quoted(type),
               ". Give one of none, oauth2, basic, sigv4, google, entra");
}

HttpHeaders ExtraHeaders(const Properties& properties) {
  constexpr std::string_view kPrefix = "header.";
  HttpHeaders headers;
  for (const auto& [key, value] : properties) {
    if (key.starts_with(kPrefix)) SetHeader(headers, key.substr(kPrefix.size()), value);
  }
  return headers;
}

}  // namespace frazil::rest

#include "storage/aws/json_client.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/blame.h"
#include "base/json.h"
#include "base/json_members.h"
#include "base/url.h"
#include "storage/aws/sigv4.h"
#include "storage/settings.h"
#include "storage/shown_text.h"

namespace frazil {
namespace {

bool IsOneOf(std::string_view error, std::initializer_list<std::string_view> beginnings) {
  return std::ranges::any_of(beginnings, [&](auto start) { return error.starts_with(start); });
}

// The service has turned the call away untouched.
bool IsThrottled(const HttpResponse& response, std::string_view error) {
  return response.status == 429 ||
         IsOneOf(error, {"Throttl", "KMSThrottling", "TooManyRequests", "RequestLimitExceeded",
                         "ProvisionedThroughputExceeded", "ResourceNotReady"});
}

// Some of these come with status 400.
bool IsFailing(const HttpResponse& response, std::string_view error) {
  return response.is_transient() ||
         IsOneOf(error, {"Internal", "OperationTimeout", "ServiceUnavailable", "RequestTimeout",
                         "FederationSourceRetryable"});
}

bool RefusesKeys(std::string_view error) {
  return IsOneOf(error, {"UnrecognizedClient", "InvalidClientTokenId", "InvalidSignature",
                         "SignatureDoesNotMatch", "IncompleteSignature", "ExpiredToken"});
}

// A failure without an `error` is not in AWS's form.
AwsReply RefusalIn(const HttpResponse& response, const AwsKeys& keys) {
  const nlohmann::json body = ParseJson(response.body).ValueOr({});
  std::string type = TextOf(body, "__type");
  if (type.empty()) type = FindHeader(response.headers, "x-amzn-ErrorType").value_or("");
  // As in "com.amazonaws.glue#AccessDeniedException:http://...".
  type = type.substr(0, type.find(':'));
  AwsReply reply{.error = ShownText(type.substr(type.find('#') + 1), {})};
  reply.refusal = reply.error.empty() ? Concat("status ", response.status) : reply.error;
  const std::string message = TextOf(body, "message") + TextOf(body, "Message");
  const Properties secrets{{"secret-access-key", keys.secret_access_key},
                           {"session-token", keys.session_token}};
  if (!message.empty()) reply.refusal += ": " + ShownText(message, secrets);
  return reply;
}

std::string EndpointVariable(std::string name) {
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return "$AWS_ENDPOINT_URL_" + name;
}

}  // namespace

AwsJsonClient::AwsJsonClient(AwsService service, HttpOptions http, const RetryPolicy& retries,
                             Clock& clock)
    : service_(std::move(service)),
      http_(std::move(http)),
      retrier_(retries, clock),
      clock_(clock) {}

Result<std::unique_ptr<AwsJsonClient>> AwsJsonClient::Make(AwsService service,
                                                           const Properties& properties,
                                                           Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(HttpOptions http, HttpOptionsFrom(properties));
  DefaultToAwsAuthorities(http);
  ARROW_ASSIGN_OR_RAISE(const RetryPolicy retries, RetryPolicyFrom(properties, "http.retry."));
  std::unique_ptr<AwsJsonClient> client(
      new AwsJsonClient(std::move(service), std::move(http), retries, clock));
  const std::string& name = client->service_.name;

  client->region_ = FindAwsRegion(properties, name).value_or("");
  if (client->region_.empty() || !IsPlainName(client->region_)) {
    return Blame(client->Property("region"),
                 Error(ErrorKind::kUsage, client->service_.title,
                       " needs a region, such as eu-west-1. Set AWS_REGION, or ", name, ".region"));
  }
  ARROW_ASSIGN_OR_RAISE(client->url_,
                        EndpointSetting(properties, {client->Property("endpoint"),
                                                     EndpointVariable(name), "$AWS_ENDPOINT_URL"}));
  if (client->url_.empty()) client->url_ = AwsEndpoint(name, client->region_);
  ARROW_ASSIGN_OR_RAISE(client->credentials_, OpenAwsCredentials(properties, name));
  return client;
}

Result<AwsReply> AwsJsonClient::Send(const AwsCall& call, ConnectStep* failed_step) {
  ConnectStep unused{};
  ConnectStep& step = failed_step != nullptr ? *failed_step : unused;
  return retrier_.Run([&](Duration& retry_after) { return Attempt(call, retry_after, step); });
}

Result<AwsReply> AwsJsonClient::Attempt(const AwsCall& call, Duration& retry_after,
                                        ConnectStep& step) {
  for (bool is_renewed = false;; is_renewed = true) {
    step = ConnectStep::kLogin;
    const Result<AwsKeys> keys = credentials_->Get();
    ARROW_RETURN_NOT_OK(Blame(Property("access-key-id"), keys.status()));
    ARROW_ASSIGN_OR_RAISE(HttpResponse response, Post(call, *keys, step));
    if (response.ok() && !Trim(response.body).starts_with('<')) {
      return AwsReply{.operation = std::string(call.operation), .body = std::move(response.body)};
    }
    AwsReply reply = RefusalIn(response, *keys);
    reply.operation = call.operation;
    const bool is_throttled =
        IsThrottled(response, reply.error) ||
        (call.waits_for_rivals && reply.error.starts_with("ConcurrentModification"));
    if (is_throttled || IsFailing(response, reply.error)) {
      retry_after = response.retry_after;
      return Error(
          is_throttled || call.is_repeatable ? ErrorKind::kRetryable : ErrorKind::kCommitUnknown,
          service_.title, " is ", is_throttled ? "busy" : "failing", " (", reply.refusal, ")");
    }
    if (reply.error.empty()) {
      return Blame(Property("endpoint"),
                   Error(ErrorKind::kUsage, "the server at ", ShownUrl(url_), " is not ",
                         service_.title, " (", reply.refusal, "). Check ", Property("endpoint")));
    }
    if (!RefusesKeys(reply.error)) return reply;
    step = ConnectStep::kLogin;
    if (is_renewed || !credentials_->Renew(*keys)) return LoginFailure(reply);
  }
}

Result<HttpResponse> AwsJsonClient::Post(const AwsCall& call, const AwsKeys& keys,
                                         ConnectStep& step) {
  HttpRequest request{.method = "POST",
                      .url = url_ + "/",
                      .headers = {{"Content-Type", "application/x-amz-json-1.1"},
                                  {"X-Amz-Target", Concat(service_.target, ".", call.operation)}},
                      .body = call.body,
                      .is_repeatable = call.is_repeatable};
  SignV4(request, keys, region_, service_.name, clock_.Now());
  HttpStep http_step = HttpStep::kExchange;
  Result<HttpResponse> response = http_.Send(request, &http_step);
  step = StepOf(http_step);
  if (response.ok() || step == ConnectStep::kTls) return response;
  const bool is_by_region = url_.ends_with(AwsHost(service_.name, region_));
  return Blame(Property(is_by_region ? "region" : "endpoint"), response.status());
}

Status AwsJsonClient::LoginFailure(const AwsReply& reply) const {
  const auto failure = [&](std::string_view property, std::string_view cause, const auto&... fix) {
    return Blame(property, Error(ErrorKind::kUsage, service_.title, " ", cause, " (", reply.refusal,
                                 "). ", fix...));
  };
  const std::string origin = credentials_->origin();
  if (reply.refusal.contains("Signature expired") || reply.refusal.contains("not yet current")) {
    return failure("", "refuses this machine's time", "Set the clock");
  }
  if (reply.refusal.contains("valid region")) {
    return failure(Property("region"), "is in another region than " + region_, "Set ",
                   Property("region"), " to that of ", ShownUrl(url_));
  }
  if (reply.error.starts_with("ExpiredToken")) {
    return failure(Property("session-token"), "refuses keys that have expired",
                   "Renew the keys from ", origin);
  }
  if (reply.error.contains("Signature")) {
    return failure(Property("secret-access-key"), "refuses the secret key", "Check the keys from ",
                   origin);
  }
  return failure(Property("access-key-id"), "does not know the access key or its session token",
                 "Check the keys from ", origin, ", and that their account has the region ",
                 region_);
}

Status AwsJsonClient::Refused(const AwsReply& reply, std::string_view action) const {
  std::string fix;
  if (reply.refusal.contains("Lake Formation")) {
    fix = Concat(". Grant that in Lake Formation to the keys from ", credentials_->origin());
  } else if (reply.is_denied()) {
    fix = Concat(". Allow ", service_.name, ":", reply.operation, " to the keys from ",
                 credentials_->origin());
  }
  return Error(ErrorKind::kUsage, service_.title, " refuses to ", action, " (", reply.refusal, ")",
               fix);
}

ServerDescription AwsJsonClient::Describe() const {
  return {.address = ShownUrl(url_),
          .login = "the keys from " + credentials_->origin(),
          .uses_tls = url_.starts_with("https:")};
}

std::string AwsJsonClient::Property(std::string_view name) const {
  return Concat(service_.name, ".", name);
}

}  // namespace frazil

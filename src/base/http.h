// The HTTP client for catalogs, object stores and token services.
//
// It sends a request once: see base/retry.h for more. It follows no redirect, so no credential
// reaches a host that it was not meant for. No message holds a header's value, a body or a query.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"

namespace frazil {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// The first header of that name, in any letter case.
std::optional<std::string> FindHeader(const HttpHeaders& headers, std::string_view name);
// Replaces all headers of that name.
void SetHeader(HttpHeaders& headers, std::string name, std::string value);

// Tells a certificate or a key from the path of a file that holds one. Settings may be either.
inline bool IsPem(std::string_view setting) { return setting.contains("-----BEGIN "); }

struct HttpOptions {
  Duration connect_timeout = std::chrono::seconds(10);  // http.connect-timeout-ms
  // http.timeout-ms: how long no byte may move in either direction. It is checked once a second.
  Duration timeout = std::chrono::seconds(60);
  std::string ca_file;      // ssl.cabundle: authorities to trust beside the system's.
  std::string client_cert;  // ssl.client.cert
  std::string client_key;   // ssl.client.key
  // http.proxy: a URL, or empty for no proxy. Nothing: https_proxy and its kin decide.
  std::optional<std::string> proxy;
};

// From the properties that are named above.
Result<HttpOptions> HttpOptionsFrom(const Properties& properties);

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // Already encoded, and sent as it is.
  HttpHeaders headers;
  std::string_view body;
  // Whether it does no harm to send it twice.
  bool is_repeatable = true;
  int64_t max_response_bytes = int64_t{256} << 20;
};

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;
  std::string body;
  Duration retry_after{};  // What Retry-After asks for; zero without it.

  bool ok() const { return status >= 200 && status < 300; }
  // A timeout, throttling or a server's fault that may pass.
  bool is_transient() const {
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
  }
};

// How far a request came before it failed.
enum class HttpStep { kSettings, kNameLookup, kConnection, kTls, kExchange };

// Keeps connections open for reuse. Safe to share between threads. Making one costs nothing:
// libcurl and TLS are set up by the first request.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options = {});
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // A reply with any status is a success. Otherwise the message names the cause and the fix:
  //
  //   kCommitUnknown  The request is not repeatable, and may have arrived.
  //   kRetryable      The fault may pass. A request that is not repeatable was never sent.
  //   kUsage          It was never sent, and a setting is wrong. A host that cannot be found or
  //                   reached counts as that until it has answered this process once.
  //   kFatal          The reply is too large, or is not HTTP.
  Result<HttpResponse> Send(const HttpRequest& request, HttpStep* failed_step = nullptr);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace frazil

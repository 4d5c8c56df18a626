// Calls to a REST catalog: its configuration, login, retries, and the words for a refusal.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/connect_step.h"
#include "base/error.h"
#include "base/http.h"
#include "base/retry.h"
#include "catalog/rest/login.h"
#include "catalog/rest/reply.h"
#include "catalog/rest/settings.h"
#include "catalog/table_name.h"

namespace frazil::rest {

// What /v1/config has settled.
struct Config {
  Properties properties;  // The server's defaults, then the user's, then the server's overrides.
  std::string url;        // The catalog's.
  std::string base;       // The URL with "/v1" and any prefix.
  std::string namespace_separator;  // Encoded.
  std::set<std::string, std::less<>> endpoints;

  const std::string& delegation() const { return properties.at("rest.access-delegation"); }
  // `route` follows the prefix, as in "namespaces/{namespace}/tables".
  bool Declares(std::string_view method, std::string_view route) const;
  std::string Encode(const Namespace& levels) const;
  std::string UrlOf(const Namespace& levels) const;
  std::string UrlOf(const TableName& name) const;
  // A URL that the server gave, which may be relative to the catalog's.
  Result<std::string> Resolve(std::string_view reference) const;
};

// The properties of a reply, without those that configure this machine.
Properties ServerProperties(const nlohmann::json& reply, std::string_view name);

struct Call {
  std::string method = "GET";
  std::string url;
  std::string body;  // JSON.
  HttpHeaders headers;
  bool is_commit = false;        // It is sent again only if it surely had no effect.
  std::string token;             // A table's own, which is tried before the login.
  bool asks_for_access = false;  // To the table's files, as rest.access-delegation says.
};

struct Reply : HttpResponse {
  Refusal refusal;  // Unless ok().
};

// Safe to share between threads.
class Client {
 public:
  // Asks no server. `clock` outlives the client.
  static Result<std::shared_ptr<Client>> Make(Settings settings, Clock& clock);
  Client(Settings settings, HttpOptions http, const RetryPolicy& retries, Clock& clock);

  const Settings& settings() const { return settings_; }

  // Whether the server answers at all. A login may fail before that is known.
  Status Reach(ConnectStep* failed_step);

  // Fetches the configuration on first use. It lasts as long as the client.
  Result<const Config*> Connect(ConnectStep* failed_step = nullptr);

  // Retries transient faults, and renews the login. It gives a reply of any other status for the
  // caller to judge. A commit that may have been applied is a kCommitUnknown. Call Connect() first.
  Result<Reply> Send(const Call& call);

  // The usage error for a reply that the caller has no use for. `action` is as "load table n.t".
  Status Refused(const Reply& reply, std::string_view action) const;

 private:
  Result<Reply> Send(const Call& call, const Properties& properties, ConnectStep& step);
  Result<Reply> SendOnce(const Call& call, const Properties& properties, ConnectStep& step);
  Result<Config> FetchConfig(ConnectStep& step);
  Status ExplainConfigRefusal(const Reply& reply, ConnectStep& step) const;
  Result<std::string> Warehouse();
  bool IsFromGateway(const Call& call, const Reply& reply);

  const Settings settings_;
  const RetryPolicy retries_;
  Clock& clock_;
  HttpClient http_;
  Retrier retrier_;
  std::unique_ptr<Login> login_;
  std::atomic<bool> can_delegate_ = true;

  std::mutex served_mutex_;
  std::set<std::string> served_;  // URLs without a query that have had a success.

  std::mutex mutex_;  // Held until there is a configuration.
  std::optional<Config> config_;
};

}  // namespace frazil::rest

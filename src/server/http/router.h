// From a request to the route that answers it. Every route passes the same checks here.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "server/http/exchange.h"
#include "sql/access/caller.h"

namespace frazil::server::http {

struct Call {
  Result<std::string> Body(size_t max_bytes) const { return request.read_body(max_bytes); }
  Result<nlohmann::json> JsonBody() const;         // An object.
  std::string Query(std::string_view name) const;  // Empty if it is absent.

  Request& request;
  std::map<std::string, std::string> names;  // What the path has for each {name}, decoded.
  Result<sql::Caller> caller;                // It has succeeded, unless the route is for anyone.
};

struct Route {
  std::string_view method;
  std::string_view path;
  std::string_view summary;
  std::function<Result<Reply>(Call&)> answer;
  bool is_for_anyone = false;
  // The names of their schemas in the OpenAPI description, if they have any.
  std::string_view request_schema;
  std::string_view reply_schema;
};

struct RouterOptions {
  std::vector<Route> routes;
  sql::Caller::RegistrySource registry;
  // On loopback, a request has to name this machine, or one of these.
  bool is_on_loopback = true;
  std::vector<std::string> allowed_hosts;
};

// It adds /openapi.json, which describes the routes.
std::function<Reply(Request&)> MakeRouter(RouterOptions options);

Reply JsonReply(const nlohmann::json& body, int status = 200);

// In openapi.cc.
std::string OpenApiOf(const std::vector<Route>& routes);

}  // namespace frazil::server::http

#include "server/http/router.h"

#include <algorithm>
#include <utility>

#include <arpa/inet.h>
#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "base/json.h"
#include "base/split.h"
#include "base/url.h"
#include "server/authentication.h"
#include "server/execution.h"
#include "storage/wire.h"

namespace frazil::server::http {
namespace {

// Java writes a space as a plus, in a path too.
std::string Decoded(std::string_view part) {
  std::string text(part);
  std::ranges::replace(text, '+', ' ');
  return PercentDecode(text);
}

std::optional<std::map<std::string, std::string>> Match(std::string_view pattern,
                                                        std::string_view path) {
  const auto wanted = Split(pattern, '/');
  const auto given = Split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].starts_with('{') && !given[i].empty()) {
      names.emplace(wanted[i].substr(1, wanted[i].size() - 2), Decoded(given[i]));
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return names;
}

std::string WithoutPort(const std::string& host) {
  return host.starts_with('[') ? host.substr(0, host.find(']') + 1)
                               : host.substr(0, host.find(':'));
}

bool NamesThisMachine(const std::string& name) {
  in_addr address{};
  return name == "localhost" || name == "[::1]" ||
         (inet_pton(AF_INET, name.c_str(), &address) == 1 && name.starts_with("127."));
}

// A page of another site can make a browser send a request here, even under that site's own name.
Status CheckSite(const Request& request, const RouterOptions& options) {
  const std::string host = ToLower(request.Header("Host").value_or("localhost"));
  const auto is_allowed = [&](const std::string& name) {
    return std::ranges::contains(options.allowed_hosts, WithoutPort(name));
  };
  if (options.is_on_loopback && !NamesThisMachine(WithoutPort(host)) && !is_allowed(host)) {
    return Refuse(Cause::kDenied, "this server does not answer to the name ",
                  Quoted(WithoutPort(host)),
                  ". If a proxy stands before it, start it with --allow-host");
  }
  const std::optional<std::string> origin = request.Header("Origin");
  const std::string from = origin ? ToLower(SplitUrl(*origin).authority) : host;
  const std::string site = request.Header("Sec-Fetch-Site").value_or("none");
  // A person may follow a link to it.
  const bool is_link = request.method == "GET" && request.Header("Sec-Fetch-Dest") == "document";
  if ((from == host || is_allowed(from)) && (site == "none" || site == "same-origin" || is_link)) {
    return Status::OK();
  }
  return Refuse(Cause::kDenied, "a page from another site may not call this server");
}

Result<sql::Caller> CallerOf(const Request& request, const RouterOptions& options) {
  ARROW_ASSIGN_OR_RAISE(
      std::string role,
      Authenticate(*options.registry(), request.Header("Authorization"), SystemClock().Now()));
  return sql::Caller(std::move(role), options.registry);
}

Result<Reply> Answer(Request& request, const RouterOptions& options) {
  ARROW_RETURN_NOT_OK(CheckSite(request, options));
  const Route* best = nullptr;
  std::string methods;
  for (const Route& route : options.routes) {
    if (!Match(route.path, request.path)) continue;
    methods += Concat(methods.empty() ? "" : ", ", route.method);
    const bool stands_in = best == nullptr && request.method == "HEAD" && route.method == "GET";
    if (route.method == request.method || stands_in) best = &route;
  }
  if (methods.empty())
    return Refuse(Cause::kNoObject, "there is no such route. /openapi.json lists them");
  if (best == nullptr) {
    Reply reply = ErrorReply(405, "MethodNotAllowedException", "this route takes " + methods);
    reply.headers.emplace_back("Allow", methods);
    return reply;
  }
  Call call{request, Match(best->path, request.path).value(), CallerOf(request, options)};
  if (!best->is_for_anyone) ARROW_RETURN_NOT_OK(call.caller);
  return best->answer(call);
}

}  // namespace

Result<nlohmann::json> Call::JsonBody() const {
  ARROW_ASSIGN_OR_RAISE(const std::string text, Body(kMaxRequestBytes));
  Result<nlohmann::json> json = ParseJson(text);
  // The parser's own words would quote the body.
  if (json.ok() && json->is_object()) return json;
  return Error(ErrorKind::kUsage, "the body has to be a JSON object, at most ", kMaxDocumentDepth,
               " deep");
}

std::string Call::Query(std::string_view name) const {
  for (const auto& [key, value] : wire::ParseQuery(request.query)) {
    if (key == name) return value;
  }
  return "";
}

Reply JsonReply(const nlohmann::json& body, int status) { return {status, DumpJson(body)}; }

std::function<Reply(Request&)> MakeRouter(RouterOptions options) {
  options.routes.push_back({.method = "GET",
                            .path = "/openapi.json",
                            .summary = "This description.",
                            .is_for_anyone = true});
  options.routes.back().answer = [text = OpenApiOf(options.routes)](Call&) {
    return Reply{.body = text};
  };
  return [options = std::move(options)](Request& request) {
    Result<Reply> answer = Answer(request, options);
    Reply reply = answer.ok() ? *std::move(answer) : ErrorReply(answer.status());
    // A browser logs every other status as a fault of the page, though the page deals with it.
    if (reply.status >= 400 && request.Header("Frazil-Errors") == "inline") reply.status = 200;
    return reply;
  };
}

}  // namespace frazil::server::http

#include "server/server.h"

#include <utility>

#include <sys/resource.h>

#include "base/log.h"
#include "server/http/routes.h"
#include "server/postgres/port.h"
#include "sql/access/passwords.h"

namespace frazil::server {
namespace {

std::string UrlOf(std::string_view scheme, const std::string& address, const Listener& listener) {
  return Concat(scheme, address.contains(':') ? "[" + address + "]" : address, ":",
                listener.port());
}

std::string HttpUrl(const PortOptions& ports, const Listener& listener) {
  return UrlOf(ports.tls ? "https://" : "http://", ports.address, listener);
}

// Connections and spools each hold a descriptor, and the usual soft limit is only 1024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65'536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(ServiceOptions options,
                                              const NetworkOptions& network) {
  RaiseDescriptorLimit();
  const PortOptions& ports = network.ports;
  ARROW_ASSIGN_OR_RAISE(const bool is_on_loopback, IsLoopback(ports.address));
  options.password = network.password;
  options.needs_password = !is_on_loopback;
  auto server = std::make_unique<Server>();
  ARROW_ASSIGN_OR_RAISE(server->service_, Service::Open(std::move(options), SystemClock()));
  ARROW_ASSIGN_OR_RAISE(server->sql_,
                        WithContext(Listener::Bind(ports, network.sql_port), "--sql-port"));
  ARROW_ASSIGN_OR_RAISE(server->http_,
                        WithContext(Listener::Bind(ports, network.http_port), "--http-port"));
  Service& service = *server->service_;
  service.StartSinks();

  http::RouterOptions router{
      .routes = http::MonitoringRoutes({std::bind_front(&Service::SinksFor, &service),
                                        std::bind_front(&Service::SpoolsFor, &service),
                                        [&service] { return !service.is_stopping(); }}),
      .registry = std::bind_front(&Service::registry, &service),
      .is_on_loopback = is_on_loopback,
      .allowed_hosts = network.allowed_hosts};
  for (const auto routes :
       {http::IngestRoutes, http::ApiRoutes, http::UploadRoutes, http::CatalogRoutes}) {
    router.routes.append_range(routes(service));
  }
  router.routes.append_range(http::ConsoleRoutes());
  server->sql_->Start(postgres::HandlerFor(service, ports));
  server->http_->Start(http::HandlerFor(ports, http::MakeRouter(std::move(router))));
  if (!is_on_loopback && !ports.tls) {
    Log(LogLevel::kWarning,
        "tokens and rows cross the network in the clear. Give --tls-cert and --tls-key");
  }
  Log(LogLevel::kInfo,
      Concat("Serving SQL at ", UrlOf("postgresql://frazil@", ports.address, *server->sql_),
             "/frazil and HTTP at ", HttpUrl(ports, *server->http_)));
  return server;
}

// The ports answer until the sinks have ended: one may write through the REST catalog.
Server::~Server() {
  if (service_) service_->Stop();
}

Result<std::unique_ptr<Listener>> StartMonitor(const NetworkOptions& network,
                                               std::function<std::vector<SinkFacts>()> sinks,
                                               std::function<bool()> is_ready) {
  ARROW_ASSIGN_OR_RAISE(const bool is_on_loopback, IsLoopback(network.ports.address));
  if (!is_on_loopback && !network.password) return PasswordIsNeeded();
  const auto registry = std::make_shared<sql::Registry>();
  registry->roles.begin()->second.verifier = sql::VerifierFor(network.password.value_or(""), "");
  ARROW_ASSIGN_OR_RAISE(
      auto listener, WithContext(Listener::Bind(network.ports, network.http_port), "--http-port"));
  const http::Monitored monitored{
      .sinks = [sinks = std::move(sinks)](const sql::Caller&) { return sinks(); },
      .is_ready = std::move(is_ready)};
  listener->Start(http::HandlerFor(
      network.ports,
      http::MakeRouter({http::MonitoringRoutes(monitored), [registry] { return registry; },
                        is_on_loopback, network.allowed_hosts})));
  Log(LogLevel::kInfo,
      Concat("Serving metrics at ", HttpUrl(network.ports, *listener), "/metrics"));
  return listener;
}

}  // namespace frazil::server

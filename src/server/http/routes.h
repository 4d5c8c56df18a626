// All that the HTTP port answers. To add a route, list it in one of these.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "server/http/router.h"
#include "server/status/sink_facts.h"
#include "sources/webhook/spool.h"

namespace frazil::server {
class Service;
}

namespace frazil::server::http {

// What a process has to show, be it a server or not. Each gives what the caller may see.
struct Monitored {
  std::function<std::vector<SinkFacts>(const sql::Caller&)> sinks;
  // Empty for a process that has no webhooks.
  std::function<std::map<std::string, webhook::SpoolStatus>(const sql::Caller&)> spools;
  std::function<bool()> is_ready;
};

// `service` outlives the routes.
std::vector<Route> MonitoringRoutes(const Monitored& monitored);  // monitoring.cc
std::vector<Route> ApiRoutes(Service& service);                   // api.cc
std::vector<Route> IngestRoutes(Service& service);                // ingest.cc
std::vector<Route> UploadRoutes(Service& service);                // uploads.cc
std::vector<Route> ConsoleRoutes();                               // console.cc
std::vector<Route> CatalogRoutes(Service& service);               // rest_catalog.cc

}  // namespace frazil::server::http

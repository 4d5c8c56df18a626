// The two ways in which a process opens ports: as a server, or only to be watched.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "server/net/listener.h"
#include "server/service.h"

namespace frazil::server {

struct NetworkOptions {
  PortOptions ports;
  int sql_port = 6875;
  int http_port = 6876;
  std::vector<std::string> allowed_hosts;  // In lower case.
  std::optional<std::string> password;     // The administrator's.
};

// It serves until it is destroyed, which has all sinks commit first.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(ServiceOptions service,
                                               const NetworkOptions& network);
  ~Server();

 private:
  std::unique_ptr<Service> service_;
  std::unique_ptr<Listener> sql_;
  std::unique_ptr<Listener> http_;
};

// /metrics, /healthz and /readyz, until the result is destroyed.
Result<std::unique_ptr<Listener>> StartMonitor(const NetworkOptions& network,
                                               std::function<std::vector<SinkFacts>()> sinks,
                                               std::function<bool()> is_ready);

}  // namespace frazil::server

// The port that speaks Postgres's protocol.
#pragma once

#include "server/net/listener.h"

namespace frazil::server {
class Service;
}

namespace frazil::server::postgres {

// `service` outlives the result.
Listener::Handler HandlerFor(Service& service, const PortOptions& options);

}  // namespace frazil::server::postgres

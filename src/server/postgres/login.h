// From a new connection to a role: TLS, the startup message and SCRAM.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/properties.h"
#include "server/postgres/messages.h"
#include "sql/access/registry.h"

namespace frazil::server::postgres {

struct Startup {
  // The key of another connection, if to cancel that is all it has come for.
  std::optional<uint64_t> cancels;
  Properties settings;  // With "user".
};

// With `tls`, a client that does not ask for it is refused.
Result<Startup> ReceiveStartup(Channel& channel, const TlsContext* tls);

// Gives the role. An open server takes anyone it does not know for its administrator.
Result<std::string> LogIn(Channel& channel, const sql::Registry& registry, const std::string& user);

}  // namespace frazil::server::postgres

// Postgres's simple and extended protocols, for a client that has logged in.
#pragma once

#include "base/error.h"
#include "server/postgres/client.h"
#include "server/postgres/messages.h"

namespace frazil::server::postgres {

// Until the client leaves. It fails only if the connection cannot go on.
Status Converse(Channel& channel, Client& client);

}  // namespace frazil::server::postgres

// The tables that a server has of its own, as queries find them.
#pragma once

#include <string>

#include "sql/session.h"

namespace frazil::server {

class Service;

// They show what the session's role may see. Each is filled once, so that a statement sees one
// state of it. Both references outlive the result.
sql::SystemTables SystemTablesFor(Service& service, const sql::Session& session,
                                  std::string statement);

}  // namespace frazil::server

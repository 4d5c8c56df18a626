// Which of a publication's tables a sink takes, and whether it can.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "sources/postgres/postgres_source.h"
#include "sources/postgres/server.h"

namespace frazil::postgres {

// The same for two tables whose rows would overwrite each other's. `pattern` is
// PublicationOptions::upserted_table.
std::string TargetOf(const PublishedTable& table, const std::string& pattern);

// Fails if the user may not read one of them, or if two have the same target.
Result<std::vector<PublishedTable>> UsableTables(Server& server, const PublicationOptions& options);

}  // namespace frazil::postgres

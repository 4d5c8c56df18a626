// What `frazil check` asks of a publication.
#include <algorithm>
#include <utility>

#include "base/units.h"
#include "sources/postgres/postgres_source.h"
#include "sources/postgres/usable_tables.h"

namespace frazil::postgres {

void CheckPublication(const PublicationOptions& options, Checklist& checklist) {
  Result<PostgresConnection> connection = options.endpoint.Connect();
  if (!checklist.Require("login", connection.status())) return;
  Server server(*std::move(connection));
  checklist.Require("wal_level", server.CheckWalLevel());
  const Status may_replicate = server.CheckMayReplicate();
  checklist.Require("replication", may_replicate.ok()
                                       ? options.endpoint.Connect(/*replicates=*/true).status()
                                       : may_replicate);
  const auto tables = UsableTables(server, options);
  if (!checklist.Require("tables", tables.status(),
                         tables.ok() ? FormatCount(std::ssize(*tables), "table") : ""))
    return;
  const auto keyless = std::ranges::find(*tables, false, &PublishedTable::has_identity);
  checklist.Prefer("keys", keyless == tables->end()
                               ? Status::OK()
                               : Error(ErrorKind::kUsage, keyless->full_name(),
                                       " has no key, so Postgres refuses to update or delete its "
                                       "rows while it is published. "
                                       "Give it a primary key, or REPLICA IDENTITY FULL"));
}

}  // namespace frazil::postgres

// Postgres as a Source: a publication's tables through logical replication, or one query's rows.
// docs/postgres.md has the rules.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/checklist.h"
#include "base/clock.h"
#include "base/error.h"
#include "sources/postgres/server.h"
#include "sources/source.h"

namespace frazil::postgres {

struct PublicationOptions {
  Endpoint endpoint;
  std::string publication;
  std::vector<std::string> tables;  // None: all that it has, now or later.
  std::string reader;               // The slot is named after it.
  std::string upserted_table;  // A pattern that has to give each table a name of its own; or empty.
  bool copies_again_if_lost = false;
  bool to_end = false;
};

// Both contact nobody before the first Seek(). `clock` outlives the source.
std::unique_ptr<Source> OpenPublication(PublicationOptions options, Clock& clock);
// It has no positions: each source gives all the rows once, as one transaction.
std::unique_ptr<Source> OpenExtract(Endpoint endpoint, std::string query);

void CheckPublication(const PublicationOptions& options, Checklist& checklist);
void CheckExtract(const Endpoint& endpoint, const std::string& query, Checklist& checklist);

}  // namespace frazil::postgres

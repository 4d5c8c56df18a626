// CREATE DESTINATION: a catalog and a namespace under one name, for sinks to share.
#pragma once

#include <memory>

#include "catalog/table_name.h"
#include "sql/connection.h"
#include "sql/table_link.h"

namespace frazil::sql {

struct Destination : Object {
  static constexpr ObjectKind kKind = ObjectKind::kDestination;
  Destination() : Object(kKind) {}

  TableLink LinkTo(std::string table) const { return {catalog, {levels, std::move(table)}}; }

  std::shared_ptr<const Connection> catalog;  // Null for the command line's.
  Namespace levels;
};

Result<Statement> ParseCreateDestination(Parser& parser);

// Reads "name (TABLE 't')".
Result<TableLink> ParseTableInDestination(Parser& parser);

}  // namespace frazil::sql

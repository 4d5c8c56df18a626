// All that a server has been told, as it stands at one moment, and the steps from one to the next.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "sql/access/registry.h"
#include "sql/objects.h"

namespace frazil::sql {
struct SinkDefinition;
}

namespace frazil::server {

struct SavedState;

struct Definitions {
  sql::Objects objects;
  std::vector<std::shared_ptr<const sql::SinkDefinition>> sinks;  // As sql::AllSinks() gives them.
  sql::Registry registry;
};

// With no registry yet. Fails if the objects cannot run together.
Result<Definitions> DefinitionsOf(const sql::Objects& objects);

// Forgets the objects that are gone, and gives those that are new an id and this standing.
void Enrol(Definitions& definitions, const sql::Standing& standing);

// The objects of a file, and then the saved ones. The file's replace those of their names. With
// `has_file`, those that an earlier file has left are dropped, unless others use them.
Result<Definitions> Merge(sql::Objects from_file, bool has_file, SavedState saved, WallTime now);

}  // namespace frazil::server

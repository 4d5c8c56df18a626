// The column for each schema that events name, worked out from all the versions before it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "formats/snowplow/iglu.h"
#include "formats/snowplow/shape.h"
#include "formats/snowplow/snowplow_format.h"

namespace frazil::snowplow {

struct EntityType {
  SchemaKey key;
  std::optional<Shape> shape;  // Nothing if it is skipped, has no column or has a fault.
  std::string column;          // What follows the prefix; for a recovery column, up to the hash.
  std::string recovery_hash;   // Empty unless it breaks its series.

  std::string fault;                     // Why its events are rejected.
  std::vector<std::string> searched_in;  // The registries, if the fault is that none has it.
};

// Safe to share between threads.
class EntityTypes {
 public:
  using Ptr = std::shared_ptr<const EntityType>;

  // `clock` outlives it.
  EntityTypes(SnowplowOptions options, std::unique_ptr<Iglu> iglu, Clock& clock);

  // Asks the registries only if it has to. Fails as Iglu::Fetch does.
  Result<Ptr> Find(const SchemaKey& key);
  // The same, but it also asks if what it knows is old.
  Status Refresh(const SchemaKey& key);
  bool IsFresh(const SchemaKey& key);

  bool respects_nullability() const { return options_.respects_nullability; }

 private:
  struct Entry {
    Ptr type;
    Duration expiry = Duration::max();
  };

  std::optional<Entry> Known(const SchemaKey& key);
  Ptr Remember(EntityType type);
  Result<EntityType> Resolve(const SchemaKey& key);
  Status Derive(EntityType& type);
  Result<std::optional<SchemaTree>> Fetch(const SchemaKey& key);
  Result<std::optional<Shape>> MergeVersionsBefore(EntityType& type);

  const SnowplowOptions options_;
  Clock& clock_;
  std::mutex entries_mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  // Apart from the other, so that a slow registry holds up no event whose schemas are known.
  std::mutex iglu_mutex_;
  const std::unique_ptr<Iglu> iglu_;
};

}  // namespace frazil::snowplow

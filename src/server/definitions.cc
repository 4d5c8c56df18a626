#include "server/definitions.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/cause.h"
#include "base/log.h"
#include "server/state/store.h"
#include "sql/landing.h"
#include "sql/session.h"

namespace frazil::server {
namespace {

using sql::ObjectKey;

// Of the saved objects.
std::set<ObjectKey> StillWanted(const sql::Objects& from_file, bool has_file,
                                const SavedState& saved) {
  std::set<ObjectKey> wanted;
  for (const SavedObject& object : saved.objects | std::views::reverse) {
    if (from_file.Find(object.key.kind, object.key.name)) {
      wanted.erase(object.key);
    } else if (wanted.contains(object.key) || !has_file ||
               !saved.registry.StandingOf(object.key).is_from_file) {
      wanted.insert(object.key);
      wanted.insert_range(object.uses);
    } else {
      Log(LogLevel::kInfo, Concat("The file no longer has the ", ToString(object.key.kind), " ",
                                  object.key.name, ", so the server forgets it."));
    }
  }
  return wanted;
}

}  // namespace

Result<Definitions> DefinitionsOf(const sql::Objects& objects) {
  Definitions definitions;
  ARROW_ASSIGN_OR_RAISE(definitions.objects, sql::Relinked(objects));
  ARROW_ASSIGN_OR_RAISE(definitions.sinks, sql::AllSinks(definitions.objects));
  std::set<std::string> names;
  for (const auto& sink : definitions.sinks) {
    if (names.insert(sink->name).second) continue;
    return Refuse(Cause::kExists, "two sinks or materialized views would have the name ",
                  sink->name, ", by which their status goes. Choose another");
  }
  return definitions;
}

void Enrol(Definitions& definitions, const sql::Standing& standing) {
  sql::Registry& registry = definitions.registry;
  for (const ObjectKey& key :
       registry.standings | std::views::keys | std::ranges::to<std::vector>()) {
    if (!definitions.objects.Find(key.kind, key.name)) registry.Forget(key);
  }
  for (const auto& object : definitions.objects.all()) {
    const auto [entry, is_new] = registry.standings.try_emplace(object->key(), standing);
    if (is_new) entry->second.id = ++registry.last_id;
  }
}

Result<Definitions> Merge(sql::Objects from_file, bool has_file, SavedState saved, WallTime now) {
  const std::set<ObjectKey> wanted = StillWanted(from_file, has_file, saved);
  for (const auto& object : from_file.all()) {
    const auto known = saved.registry.standings.find(object->key());
    if (known == saved.registry.standings.end() || known->second.is_from_file) continue;
    known->second.is_from_file = true;
    known->second.owner = sql::kAdministrator;
  }
  sql::Objects objects = std::move(from_file);
  for (const SavedObject& object : saved.objects) {
    if (!wanted.contains(object.key)) continue;
    const Status status = sql::Restore(object.text, objects);
    if (status.ok()) continue;
    return Error(
        ErrorKind::kFatal, "the saved ", ToString(object.key.kind), " ", object.key.name,
        " cannot be defined again. Mend the cause, or define it anew in a file for frazil ",
        "serve: ", status.message());
  }
  ARROW_ASSIGN_OR_RAISE(Definitions definitions, DefinitionsOf(objects));
  definitions.registry = std::move(saved.registry);
  Enrol(definitions, {.created = now, .is_from_file = true});
  return definitions;
}

}  // namespace frazil::server

#include "formats/snowplow/entity_types.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace frazil::snowplow {
namespace {

// How long a schema counts as missing, unless the resolver says. Short, since its events are
// rejected meanwhile.
constexpr Duration kMissingTtl = std::chrono::seconds(10);
// Events can name any number of schemas that do not exist.
constexpr size_t kMaxEntries = 10'000;
constexpr int kMaxVersions = 1000;

}  // namespace

EntityTypes::EntityTypes(SnowplowOptions options, std::unique_ptr<Iglu> iglu, Clock& clock)
    : options_(std::move(options)), clock_(clock), iglu_(std::move(iglu)) {}

Result<EntityTypes::Ptr> EntityTypes::Find(const SchemaKey& key) {
  if (const std::optional<Entry> known = Known(key)) return known->type;
  ARROW_ASSIGN_OR_RAISE(EntityType type, Resolve(key));
  return Remember(std::move(type));
}

Status EntityTypes::Refresh(const SchemaKey& key) {
  if (IsFresh(key)) return Status::OK();
  const std::optional<Entry> known = Known(key);
  Result<EntityType> type = Resolve(key);
  // A schema that has served goes on serving, whatever has become of its registry.
  if (known && known->type->fault.empty() && (!type.ok() || !type->fault.empty())) {
    type = *known->type;
  }
  ARROW_RETURN_NOT_OK(type.status());
  Remember(*std::move(type));
  return Status::OK();
}

bool EntityTypes::IsFresh(const SchemaKey& key) {
  const std::optional<Entry> known = Known(key);
  return known && clock_.Elapsed() < known->expiry;
}

std::optional<EntityTypes::Entry> EntityTypes::Known(const SchemaKey& key) {
  const std::scoped_lock lock(entries_mutex_);
  const auto found = entries_.find(key.Path());
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

EntityTypes::Ptr EntityTypes::Remember(EntityType type) {
  Entry entry{std::make_shared<EntityType>(std::move(type))};
  std::optional<Duration> ttl = options_.iglu.cache_ttl;
  if (!entry.type->fault.empty()) ttl = ttl.value_or(kMissingTtl);
  if (ttl) entry.expiry = clock_.Elapsed() + *ttl;
  const std::scoped_lock lock(entries_mutex_);
  if (entries_.size() >= kMaxEntries) {
    std::erase_if(entries_, [](const auto& other) { return !other.second.type->shape; });
  }
  const bool is_new = entries_.insert_or_assign(entry.type->key.Path(), entry).second;
  if (is_new && !entry.type->recovery_hash.empty()) {
    Log(LogLevel::kWarning,
        Concat(entry.type->key.Uri(), " changes a type of an earlier version, so its values go to ",
               "a column of their own"));
  }
  return entry.type;
}

Result<EntityType> EntityTypes::Resolve(const SchemaKey& key) {
  EntityType type{.key = key, .column = key.ColumnName()};
  if (std::ranges::any_of(options_.skipped, [&](const auto& some) { return some.Matches(key); })) {
    return type;
  }
  const std::scoped_lock lock(iglu_mutex_);
  const Status status = Derive(type);
  if (!status.ok() && KindOf(status) != ErrorKind::kBadRecord) return status;
  type.fault = status.message();
  return type;
}

Status EntityTypes::Derive(EntityType& type) {
  ARROW_ASSIGN_OR_RAISE(const std::optional<SchemaTree> schema, Fetch(type.key));
  if (!schema) {
    type.searched_in = iglu_->names();
    return Error(ErrorKind::kBadRecord, "no registry has the schema ", type.key.Uri());
  }
  ARROW_ASSIGN_OR_RAISE(std::optional<Shape> own,
                        WithContext(ShapeOf(*schema), "the schema ", type.key.Uri()));
  if (!own) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::optional<Shape> before, MergeVersionsBefore(type));
  type.shape = before ? Merge(*before, *own) : own;
  if (type.shape) return Status::OK();
  type.shape = std::move(own);
  type.column += Concat("_recovered_", type.key.Version('_'), '_');
  type.recovery_hash = RecoveryHash(*schema);
  return Status::OK();
}

Result<std::optional<SchemaTree>> EntityTypes::Fetch(const SchemaKey& key) {
  ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> json, iglu_->Fetch(key));
  if (!json) return std::nullopt;
  return WithContext(SchemaTree::Parse(*json), "the schema ", key.Uri());
}

// A static registry cannot list versions, so each revision is counted up until one is missing.
Result<std::optional<Shape>> EntityTypes::MergeVersionsBefore(EntityType& type) {
  std::optional<Shape> merged;
  SchemaKey next = type.key;
  auto& [model, revision, addition] = next.version;
  revision = addition = 0;
  for (int count = 0; next.version != type.key.version; ++count) {
    if (count == kMaxVersions) {
      return Error(ErrorKind::kBadRecord, "the schema ", type.key.Uri(), " follows more than ",
                   kMaxVersions, " versions");
    }
    ARROW_ASSIGN_OR_RAISE(const std::optional<SchemaTree> schema, Fetch(next));
    if (!schema && (addition == 0 || revision == type.key.version[1])) {
      type.searched_in = iglu_->names();
      return Error(ErrorKind::kBadRecord, "no registry has the schema ", next.Uri(),
                   ", which comes before ", type.key.Version(), " and so decides its column");
    }
    if (!schema) {
      ++revision;
      addition = 0;
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const std::optional<Shape> shape,
                          WithContext(ShapeOf(*schema), "the schema ", next.Uri()));
    if (shape) merged = merged ? Merge(*merged, *shape).value_or(*merged) : *shape;
    ++addition;
  }
  return merged;
}

}  // namespace frazil::snowplow

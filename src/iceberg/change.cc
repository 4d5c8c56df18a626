#include "iceberg/change.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "iceberg/evolution.h"
#include "iceberg/transform.h"

namespace frazil::iceberg {
namespace {

// Numbers `added` and appends it, unless the list has its equal under some id. Returns the id.
template <typename T, typename Id>
Id AddOrReuse(std::vector<T>& values, T added, Id first_id) {
  Id next_id = first_id;
  for (const T& value : values) {
    added.id = value.id;
    if (added == value) return value.id;
    next_id = std::max(next_id, Id{std::to_underlying(value.id) + 1});
  }
  added.id = next_id;
  values.push_back(std::move(added));
  return next_id;
}

template <typename T, typename Id>
Status Choose(const std::vector<T>& values, std::optional<Id> id, std::string_view what,
              Id& chosen) {
  if (!id || std::ranges::find(values, *id, &T::id) == values.end()) {
    return Error(ErrorKind::kFatal, "the change chooses a ", what, " that the table lacks");
  }
  chosen = *id;
  return Status::OK();
}

// Says what has changed in a table so that a requirement fails, or nothing if it holds.
struct Violation {
  const TableMetadata& table;

  std::string operator()(const AssertCreate& /*unused*/) const { return "it exists already"; }
  std::string operator()(const AssertUuid& wanted) const {
    return EqualsIgnoringCase(wanted.uuid, table.uuid) ? "" : "its UUID has changed";
  }
  std::string operator()(const AssertRef& wanted) const {
    const Snapshot* head = table.Head(wanted.name);
    const bool holds = head == nullptr ? !wanted.snapshot : wanted.snapshot == head->id;
    return holds ? "" : Concat("branch ", Quoted(wanted.name), " has moved");
  }
  std::string operator()(const AssertLastColumnId& wanted) const {
    return wanted.id == table.last_column_id ? "" : "columns have been added";
  }
  std::string operator()(const AssertCurrentSchema& wanted) const {
    return wanted.id == table.current_schema ? "" : "its schema has changed";
  }
  std::string operator()(const AssertLastPartitionId& wanted) const {
    return wanted.id == table.last_partition_id ? "" : "partition fields have been added";
  }
  std::string operator()(const AssertDefaultSpec& wanted) const {
    return wanted.id == table.default_spec ? "" : "its partitioning has changed";
  }
  std::string operator()(const AssertDefaultSortOrder& wanted) const {
    return wanted.id == table.default_sort_order ? "" : "its sort order has changed";
  }
};

// The requirement that guards an update.
struct Guard {
  const TableMetadata& base;
  using Guarded = std::optional<Requirement>;

  Guarded operator()(const AddSchema& /*unused*/) const {
    return AssertLastColumnId{base.last_column_id};
  }
  Guarded operator()(const SetCurrentSchema& /*unused*/) const {
    return AssertCurrentSchema{base.current_schema};
  }
  // Or rows would go into a column that has just been dropped, or has another name now.
  Guarded operator()(const AddSnapshot& /*unused*/) const {
    return AssertCurrentSchema{base.current_schema};
  }
  Guarded operator()(const AddSpec& /*unused*/) const {
    return AssertLastPartitionId{base.last_partition_id};
  }
  Guarded operator()(const SetDefaultSpec& /*unused*/) const {
    return AssertDefaultSpec{base.default_spec};
  }
  Guarded operator()(const SetDefaultSortOrder& /*unused*/) const {
    return AssertDefaultSortOrder{base.default_sort_order};
  }
  Guarded operator()(const auto& /*unused*/) const { return std::nullopt; }
};

// The refs that have to stand still for an update. A server drops a ref whose snapshot is removed.
std::vector<std::string> RefsOf(const Update& update, const TableMetadata& base) {
  if (const auto* set = std::get_if<SetRef>(&update)) return {set->name};
  if (const auto* removed = std::get_if<RemoveRef>(&update)) return {removed->name};
  if (!std::holds_alternative<RemoveSnapshots>(update)) return {};
  return base.refs | std::views::keys | std::ranges::to<std::vector>();
}

const char* StatisticsKey(bool of_partitions) {
  return of_partitions ? "partition-statistics" : "statistics";
}

void EraseStatistics(const std::set<SnapshotId>& snapshots, const char* key,
                     nlohmann::json& others) {
  if (!others.contains(key) || !others[key].is_array()) return;
  std::erase_if(others[key].get_ref<nlohmann::json::array_t&>(), [&](const nlohmann::json& file) {
    const auto id = file.find("snapshot-id");
    return id != file.end() && id->is_number_integer() &&
           snapshots.contains(SnapshotId{id->get<int64_t>()});
  });
}

Result<std::string> WithoutStatisticsOf(const std::set<SnapshotId>& snapshots,
                                        const std::string& other_json) {
  if (other_json.empty()) return other_json;
  ARROW_ASSIGN_OR_RAISE(nlohmann::json others, ParseJson(other_json));
  for (const bool of_partitions : {false, true}) {
    EraseStatistics(snapshots, StatisticsKey(of_partitions), others);
  }
  return DumpJson(others);
}

Result<TableMetadata> CheckRequirements(const TableMetadata* base, const TableChange& change) {
  if (base == nullptr) {
    if (!change.creates_table()) return Error(ErrorKind::kConflict, "the table is gone");
    const bool has_version = std::ranges::any_of(change.updates, [](const Update& update) {
      return std::holds_alternative<UpgradeFormatVersion>(update);
    });
    return TableMetadata{.format_version = has_version ? 1 : kDefaultFormatVersion};
  }
  for (const Requirement& requirement : change.requirements) {
    const std::string violation = std::visit(Violation{*base}, requirement);
    if (!violation.empty()) {
      return Error(ErrorKind::kConflict, "another writer has changed the table: ", violation);
    }
  }
  return *base;
}

template <typename Fields>
Status CheckSources(const Fields& fields, const Schema& schema, std::string_view what) {
  for (const auto& field : fields) {
    const TransformKind kind = field.transform.kind;
    if (kind == TransformKind::kVoid || kind == TransformKind::kUnknown) continue;
    const auto path = PathTo(schema, field.source);
    if (!path.empty() && Accepts(field.transform, path.back()->type)) continue;
    return Error(ErrorKind::kUsage, "the table's ", what, " would be by ",
                 ToString(field.transform), " of field ", std::to_underlying(field.source),
                 ", which ", path.empty() ? "it lacks" : "is " + ToString(path.back()->type));
  }
  return Status::OK();
}

// Java cannot load a table that fails this. Two changes that are each right can lead to one.
Status CheckLayout(const TableMetadata& table) {
  return CheckSources(table.spec().fields, table.schema(), "partitioning") &
         CheckSources(table.sort_order().fields, table.schema(), "sort order");
}

// Nobody could read the steps of a transaction, so time travel must not find them.
void DropStepsFromLog(const TableChange& change, TableMetadata& table) {
  for (const Update& update : change.updates) {
    const auto* added = std::get_if<AddSnapshot>(&update);
    if (added == nullptr || table.FindSnapshot(added->snapshot.id) == table.Head()) continue;
    std::erase_if(table.snapshot_log,
                  [&](const auto& entry) { return entry.snapshot == added->snapshot.id; });
  }
}

}  // namespace

bool TableChange::creates_table() const {
  return std::ranges::any_of(requirements, [](const Requirement& requirement) {
    return std::holds_alternative<AssertCreate>(requirement);
  });
}

TableChange Creation(const TableMetadata& staged) {
  TableChange change{.requirements = {AssertCreate{}}};
  change.updates = {AssignUuid{staged.uuid},
                    UpgradeFormatVersion{staged.format_version},
                    AddSchema{staged.schema(), staged.last_column_id},
                    SetCurrentSchema{},
                    AddSpec{staged.spec()},
                    SetDefaultSpec{},
                    AddSortOrder{staged.sort_order()},
                    SetDefaultSortOrder{},
                    SetLocation{staged.location}};
  if (!staged.properties.empty()) change.updates.emplace_back(SetProperties{staged.properties});
  return change;
}

TableChange ChangeTo(const TableMetadata& base, std::vector<Update> updates) {
  TableChange change{.updates = std::move(updates)};
  if (!base.uuid.empty()) change.requirements.emplace_back(AssertUuid{base.uuid});
  std::set<size_t> guarded;
  std::set<std::string> guarded_refs;
  for (const Update& update : change.updates) {
    auto requirement = std::visit(Guard{base}, update);
    if (requirement && guarded.insert(requirement->index()).second) {
      change.requirements.push_back(std::move(*requirement));
    }
    for (const std::string& name : RefsOf(update, base)) {
      if (!guarded_refs.insert(name).second) continue;
      const Snapshot* head = base.Head(name);
      change.requirements.emplace_back(
          AssertRef{name, head == nullptr ? std::nullopt : std::optional(head->id)});
    }
  }
  return change;
}

Updater::Updater(TableMetadata base, Timestamp now) : table_(std::move(base)) {
  // Java refuses logs that step back, which they would if this clock is behind another writer's.
  table_.last_updated = std::max(table_.last_updated, now);
}

Status Updater::Apply(const Update& update) {
  return std::visit([this](const auto& one) { return Do(one); }, update);
}

Status Updater::Do(const AssignUuid& update) {
  table_.uuid = update.uuid;
  return Status::OK();
}

Status Updater::Do(const UpgradeFormatVersion& update) {
  if (update.version < table_.format_version || update.version > kMaxFormatVersion) {
    return Error(ErrorKind::kUsage, "a table cannot go from format version ", table_.format_version,
                 " to ", update.version);
  }
  table_.format_version = update.version;
  return Status::OK();
}

Status Updater::Do(const SetLocation& update) {
  table_.location = update.location;
  return Status::OK();
}

Status Updater::Do(const SetProperties& update) {
  for (const auto& [key, value] : update.properties) table_.properties[key] = value;
  return Status::OK();
}

Status Updater::Do(const RemoveProperties& update) {
  for (const std::string& key : update.keys) table_.properties.erase(key);
  return Status::OK();
}

Status Updater::Do(const AddSchema& update) {
  ARROW_RETURN_NOT_OK(CheckSchema(update.schema, table_.format_version));
  added_schema_ = AddOrReuse(table_.schemas, update.schema, SchemaId{0});
  table_.last_column_id =
      std::max({table_.last_column_id, update.last_column_id, HighestFieldId(update.schema)});
  return Status::OK();
}

Status Updater::Do(const SetCurrentSchema& update) {
  return Choose(table_.schemas, update.id ? update.id : added_schema_, "schema",
                table_.current_schema);
}

Status Updater::Do(const AddSpec& update) {
  added_spec_ = AddOrReuse(table_.specs, update.spec, SpecId{0});
  for (const PartitionField& field : update.spec.fields) {
    table_.last_partition_id = std::max(table_.last_partition_id, field.id);
  }
  return Status::OK();
}

Status Updater::Do(const SetDefaultSpec& update) {
  return Choose(table_.specs, update.id ? update.id : added_spec_, "partition spec",
                table_.default_spec);
}

Status Updater::Do(const AddSortOrder& update) {
  if (update.order.fields.empty()) {
    added_order_ = SortOrderId{0};
    if (table_.FindSortOrder(SortOrderId{0}) == nullptr) table_.sort_orders.emplace_back();
  } else {
    added_order_ = AddOrReuse(table_.sort_orders, update.order, SortOrderId{1});
  }
  return Status::OK();
}

Status Updater::Do(const SetDefaultSortOrder& update) {
  return Choose(table_.sort_orders, update.id ? update.id : added_order_, "sort order",
                table_.default_sort_order);
}

Status Updater::Do(const AddSnapshot& update) {
  const Snapshot& snapshot = update.snapshot;
  if (table_.FindSnapshot(snapshot.id) != nullptr) {
    return Error(ErrorKind::kConflict, "the table has snapshot ", std::to_underlying(snapshot.id),
                 " already");
  }
  // No requirement covers these two: a commit to any other branch takes them as well.
  if (table_.format_version >= 2 && snapshot.sequence <= table_.last_sequence) {
    return Error(ErrorKind::kConflict, "another writer has taken sequence number ",
                 std::to_underlying(snapshot.sequence));
  }
  if (table_.format_version >= 3) {
    if (!snapshot.first_row_id || *snapshot.first_row_id < table_.next_row_id) {
      return Error(ErrorKind::kConflict, "another writer has taken the snapshot's row ids");
    }
    table_.next_row_id = *snapshot.first_row_id + snapshot.added_rows.value_or(0);
  }
  table_.last_sequence = std::max(table_.last_sequence, snapshot.sequence);
  table_.last_updated = std::max(table_.last_updated, snapshot.time);
  table_.snapshots.push_back(snapshot);
  added_snapshot_ = snapshot.id;
  return Status::OK();
}

Status Updater::Do(const SetRef& update) {
  const Snapshot* snapshot = table_.FindSnapshot(update.ref.snapshot);
  if (snapshot == nullptr) {
    return Error(ErrorKind::kConflict, "the table has no snapshot ",
                 std::to_underlying(update.ref.snapshot));
  }
  if (update.name == kMainBranch && update.ref.is_tag) {
    return Error(ErrorKind::kUsage, "main is a branch, and cannot be a tag");
  }
  if (update.name == kMainBranch && snapshot != table_.Head()) {
    // Time travel goes by this log, so a new snapshot must be found at its own time.
    Timestamp time = snapshot->id == added_snapshot_ ? snapshot->time : table_.last_updated;
    if (!table_.snapshot_log.empty()) time = std::max(time, table_.snapshot_log.back().time);
    table_.snapshot_log.push_back({.time = time, .snapshot = snapshot->id});
  }
  table_.refs[update.name] = update.ref;
  return Status::OK();
}

Status Updater::Do(const RemoveRef& update) {
  table_.refs.erase(update.name);
  return Status::OK();
}

Status Updater::Do(const RemoveSnapshots& update) {
  const std::set<SnapshotId> ids(update.ids.begin(), update.ids.end());
  for (const auto& [name, ref] : table_.refs) {
    if (!ids.contains(ref.snapshot)) continue;
    return Error(ErrorKind::kConflict, Quoted(name), " refers to snapshot ",
                 std::to_underlying(ref.snapshot));
  }
  std::erase_if(table_.snapshots, [&](const Snapshot& one) { return ids.contains(one.id); });
  // With a gap in the log, time travel would take an older snapshot for a removed one.
  auto& log = table_.snapshot_log;
  const auto last_removed = std::find_if(
      log.rbegin(), log.rend(), [&](const auto& entry) { return ids.contains(entry.snapshot); });
  log.erase(log.begin(), last_removed.base());
  return WithoutStatisticsOf(ids, table_.other_json).Value(&table_.other_json);
}

Status Updater::Do(const RemoveSchemas& update) {
  std::erase_if(table_.schemas,
                [&](const Schema& schema) { return std::ranges::contains(update.ids, schema.id); });
  return Status::OK();
}

Status Updater::Do(const RemoveSpecs& update) {
  std::erase_if(table_.specs, [&](const PartitionSpec& spec) {
    return std::ranges::contains(update.ids, spec.id);
  });
  return Status::OK();
}

Status Updater::Do(const SetStatistics& update) {
  ARROW_ASSIGN_OR_RAISE(nlohmann::json others,
                        ParseJson(table_.other_json.empty() ? "{}" : table_.other_json));
  const char* const key = StatisticsKey(update.of_partitions);
  EraseStatistics({update.snapshot}, key, others);
  if (!others[key].is_array()) others[key] = nlohmann::json::array();
  if (!update.json.empty()) {
    ARROW_ASSIGN_OR_RAISE(others[key].emplace_back(), ParseJson(update.json));
  }
  table_.other_json = DumpJson(others);
  return Status::OK();
}

Result<TableMetadata> Apply(const TableMetadata* base, const TableChange& change, Timestamp now) {
  ARROW_ASSIGN_OR_RAISE(TableMetadata start, CheckRequirements(base, change));
  Updater updater(std::move(start), now);
  for (const Update& update : change.updates) ARROW_RETURN_NOT_OK(updater.Apply(update));
  TableMetadata table = std::move(updater).Finish();
  ARROW_RETURN_NOT_OK(CheckWhole(table));
  // A fault that another writer has left is no reason to refuse this change.
  if (Status layout = CheckLayout(table); !layout.ok()) {
    if (base == nullptr || CheckLayout(*base).ok()) return layout;
  }
  DropStepsFromLog(change, table);
  return table;
}

}  // namespace frazil::iceberg

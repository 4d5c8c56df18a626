#include "pipeline/courier.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/parallel.h"
#include "iceberg/json.h"
#include "pipeline/receipt.h"
#include "pipeline/record_json.h"
#include "table/add_data.h"
#include "table/commit.h"
#include "table/orphan_fence.h"

namespace frazil {
namespace {

using nlohmann::json;

constexpr std::string_view kTopic = "delivered";

std::string FormatList(const Courier::List& list) {
  json parcels = json::array();
  for (const Courier::Parcel& parcel : list.parcels) {
    parcels.push_back({{"table", ToString(parcel.name)},
                       {"table-uuid", parcel.table_uuid},
                       {"schema", iceberg::ToJson(parcel.schema)},
                       {"files", FilesToJson(parcel.files)}});
    if (parcel.upserts) parcels.back()["upserts"] = UpsertsToJson(*parcel.upserts);
  }
  return DumpJson({{"version", kRecordVersion},
                   {"branch", list.branch},
                   {"replace", list.replace},
                   {"tables", std::move(parcels)}});
}

Result<Courier::List> ListFromJson(const json& record) {
  Courier::List list{record.at("branch").get<std::string>(), record.at("replace").get<bool>()};
  for (const json& entry : record.at("tables")) {
    Courier::Parcel& parcel = list.parcels.emplace_back();
    ARROW_ASSIGN_OR_RAISE(parcel.name, ParseTableName(entry.at("table").get<std::string>()));
    ARROW_ASSIGN_OR_RAISE(parcel.schema, iceberg::SchemaFromJson(entry.at("schema")));
    parcel.table_uuid = entry.at("table-uuid").get<std::string>();
    parcel.files = FilesFromJson(entry.at("files"));
    if (entry.contains("upserts")) parcel.upserts = UpsertsFromJson(entry.at("upserts"));
  }
  return list;
}

// The names of all the tables that the sink has filled.
Result<std::set<std::string>> RoutesIn(const iceberg::TableMetadata& companion,
                                       const std::string& key) {
  using Names = std::set<std::string>;
  const std::optional<std::string> text = FindProperty(companion.properties, key);
  if (!text) return Names{};
  return WithContext(
      ParseVersioned<Names>(*text,
                            [](const json& record) { return record.at("tables").get<Names>(); }),
      "property ", key);
}

// Orphan removal can take files that have waited for days.
Status Lost(const std::string& location) {
  return Error(
      ErrorKind::kFatal, location,
      " was deleted, or passed for an orphan, before the sink's last batch had reached all "
      "its tables. Write it anew from a copy; or take that batch out of the tables that "
      "have it, and roll the companion table back by one snapshot to read it again");
}

std::vector<iceberg::DataFile> FilesOf(const Courier::Parcel& parcel) {
  std::vector<iceberg::DataFile> files = parcel.files;
  if (parcel.upserts) files.append_range(NotesOf(*parcel.upserts));
  return files;
}

Status CheckNotLost(const Table& table, const Courier::Parcel& parcel) {
  ARROW_ASSIGN_OR_RAISE(const auto lost, LostFiles(table, FilesOf(parcel)));
  return lost.empty() ? Status::OK() : Lost(lost.front().path);
}

struct StoredList {
  std::optional<Courier::List> list;  // Nothing if it is lost, or has been delivered meanwhile.
  bool is_lost = false;
};

Result<StoredList> ReadList(Catalog& catalog, const Table& companion, const std::string& location,
                            const Receipt& receipt) {
  const Result<std::string> text = companion.storage->Read(location);
  if (text.ok()) {
    ARROW_ASSIGN_OR_RAISE(
        Courier::List list,
        WithContext(ParseVersioned<Courier::List>(*text, ListFromJson), location));
    return StoredList{.list = std::move(list)};
  }
  // Whoever finishes the delivery deletes the list.
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> newest, catalog.Load(companion.name));
  if (newest && receipt.IsIn(*newest->metadata).ValueOr(false)) return StoredList{};
  ARROW_ASSIGN_OR_RAISE(const std::optional<StoredFile> stored, companion.storage->Stat(location));
  if (stored) return text.status();
  return StoredList{.is_lost = true};
}

}  // namespace

Result<std::vector<std::string>> LostDeliveries(Catalog& catalog, const Table& companion,
                                                std::string_view sink, const Progress& progress) {
  std::vector<std::string> lost;
  const Receipt receipt(kTopic, sink, companion, progress);
  ARROW_ASSIGN_OR_RAISE(const bool is_done, receipt.IsIn(*companion.metadata));
  if (is_done || !progress.deliveries) return lost;
  ARROW_ASSIGN_OR_RAISE(const StoredList stored,
                        ReadList(catalog, companion, *progress.deliveries, receipt));
  if (stored.is_lost) return std::vector{*progress.deliveries};
  if (!stored.list) return lost;
  for (const Courier::Parcel& parcel : stored.list->parcels) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog.Load(parcel.name));
    if (!table) continue;
    ARROW_ASSIGN_OR_RAISE(const auto files, LostFiles(*table, FilesOf(parcel)));
    // Only now, since a delivery clears some of its files away.
    ARROW_ASSIGN_OR_RAISE(table, catalog.Load(parcel.name));
    if (!table || table->metadata->uuid != parcel.table_uuid) continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_there, receipt.IsIn(*table->metadata));
    if (is_there) continue;
    for (const iceberg::DataFile& file : files) lost.push_back(file.path);
  }
  return lost;
}

Courier::Courier(Catalog& catalog, Clock& clock, Options options)
    : catalog_(catalog), clock_(clock), options_(std::move(options)) {}

Result<std::string> Courier::Announce(const Table& companion, const std::string& batch_id,
                                      std::span<const Delivery> deliveries) {
  std::vector<Table> tables(deliveries.size());
  const Status prepared = ForEachSideBySide(
      deliveries.size(), [&](size_t i) { return Prepare(deliveries[i]).Value(&tables[i]); });
  if (!prepared.ok()) tables_.clear();
  ARROW_RETURN_NOT_OK(prepared);

  List list{options_.branch, options_.replace};
  for (size_t i = 0; i < deliveries.size(); ++i) {
    const Table& table = tables[i];
    list.parcels.push_back({table.name, table.metadata->uuid, deliveries[i].schema,
                            deliveries[i].files, deliveries[i].upserts, deliveries[i].past_fence});
    tables_[table.name] = table;
  }
  if (options_.replace) ARROW_RETURN_NOT_OK(AddEmptyParcels(companion, list));
  const std::string location =
      Concat(companion.metadata->location, "/deliveries/", batch_id, ".json");
  ARROW_RETURN_NOT_OK(companion.storage->Write(location, FormatList(list)));
  announced_ = std::move(list);
  return announced_location_ = location;
}

Result<Table> Courier::Prepare(const Delivery& delivery) const {
  const Table& written_for = delivery.table;
  Table table = written_for;
  // Rows that are committed for a table that has been dropped would go nowhere.
  if (!table.is_staged()) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> newest, catalog_.Load(table.name));
    if (!newest || newest->metadata->uuid != table.metadata->uuid) {
      return Error(ErrorKind::kConflict, "table ", ToString(table.name), " was dropped");
    }
    table = *newest;
    if (!options_.replace) {
      ARROW_RETURN_NOT_OK(
          WithContext(CheckNotRolledBack(*table.metadata, kTopic, options_.sink, options_.branch),
                      "table ", ToString(table.name)));
    }
  }
  const NewData data =
      DataFor(*table.metadata, *written_for.metadata, delivery.schema, delivery.files);
  const Status status = Commit(catalog_, clock_, table, [&](Draft& draft) {
    return CheckPastOrphanFence(draft, delivery.files, delivery.past_fence) &
           PrepareTableFor(data, draft);
  });
  if (status.ok()) return table;
  // Whatever became of the new columns, no row is committed yet.
  if (KindOf(status) != ErrorKind::kCommitUnknown) return status;
  return MakeError(ErrorKind::kRetryable, status.message());
}

Status Courier::AddEmptyParcels(const Table& companion, List& list) {
  ARROW_ASSIGN_OR_RAISE(std::set<std::string> others, RoutesIn(*companion.metadata, RoutesKey()));
  for (const Parcel& parcel : list.parcels) others.erase(ToString(parcel.name));
  for (const std::string& text : others) {
    ARROW_ASSIGN_OR_RAISE(const TableName name, ParseTableName(text));
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table>& table = tables_[name], catalog_.Load(name));
    if (table) list.parcels.push_back({name, table->metadata->uuid, table->metadata->schema()});
  }
  return Status::OK();
}

Status Courier::Settle(Table& companion, const Progress& progress) {
  if (!progress.deliveries) return Status::OK();
  const std::string& location = *progress.deliveries;
  const Receipt receipt(kTopic, options_.sink, companion, progress);
  ARROW_ASSIGN_OR_RAISE(const bool is_done, receipt.IsIn(*companion.metadata));
  if (is_done) return Status::OK();

  const bool is_recovery = location != std::exchange(announced_location_, {});
  List list = std::exchange(announced_, {});
  if (is_recovery) {
    ARROW_ASSIGN_OR_RAISE(StoredList stored, ReadList(catalog_, companion, location, receipt));
    if (stored.is_lost) return Lost(location);
    if (!stored.list) return Status::OK();
    list = *std::move(stored.list);
  }
  ARROW_RETURN_NOT_OK(DeliverAll(list, receipt, is_recovery));
  ARROW_RETURN_NOT_OK(NoteDelivered(companion, list, receipt));
  DeleteUnused(*companion.storage, {location});
  return Status::OK();
}

Status Courier::DeliverAll(const List& list, const Receipt& receipt, bool is_recovery) {
  for (const Parcel& parcel : list.parcels) {
    tables_.try_emplace(parcel.name);
    if (parcel.upserts) upserters_.try_emplace(parcel.name, options_.index_memory);
  }
  return ForEachSideBySide(list.parcels.size(), [&](size_t i) {
    return Deliver(list, list.parcels[i], receipt, is_recovery);
  });
}

Status Courier::Deliver(const List& list, const Parcel& parcel, const Receipt& receipt,
                        bool is_recovery) {
  std::optional<Table>& table = tables_.at(parcel.name);
  if (is_recovery) ARROW_RETURN_NOT_OK(catalog_.Load(parcel.name).Value(&table));
  const auto is_there = [&] { return table && table->metadata->uuid == parcel.table_uuid; };
  if (is_there()) {
    const Status added = Add(list, parcel, receipt, is_recovery);
    if (added.ok() || !catalog_.Load(parcel.name).Value(&table).ok()) return added;
    // Another process may have delivered it, and cleared away the files that only served for that.
    if (is_there()) return receipt.IsIn(*table->metadata).ValueOr(false) ? Status::OK() : added;
  }
  table.reset();
  Log(LogLevel::kWarning, Concat("table ", ToString(parcel.name),
                                 " was dropped, and the rows that were on their way went with it"));
  return Status::OK();
}

Status Courier::Add(const List& list, const Parcel& parcel, const Receipt& receipt,
                    bool is_recovery) {
  Table& table = *tables_.at(parcel.name);
  ARROW_ASSIGN_OR_RAISE(const bool is_done, receipt.IsIn(*table.metadata));
  if (is_done) return catalog_.Repair(table);
  if (is_recovery) ARROW_RETURN_NOT_OK(CheckNotLost(table, parcel));
  NewData data = DataFor(*table.metadata, *table.metadata, parcel.schema, parcel.files);
  data.branch = list.branch;
  data.replace = list.replace;
  data.past_fence = parcel.past_fence;
  if (parcel.upserts) upserters_.at(parcel.name).Attach(*parcel.upserts, data);
  const Result<bool> added = AddOnce(catalog_, clock_, table, std::move(data), receipt);
  if (!added.ok() && KindOf(added.status()) == ErrorKind::kConflict) {
    ARROW_RETURN_NOT_OK(CheckNotLost(table, parcel));
  }
  ARROW_ASSIGN_OR_RAISE(const bool has_added, added);
  if (has_added && parcel.upserts) upserters_.at(parcel.name).CleanUp(*table.storage);
  return Status::OK();
}

Status Courier::NoteDelivered(Table& companion, const List& list, const Receipt& receipt) {
  return Commit(catalog_, clock_, companion, [&](Draft& draft) -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool is_there, receipt.IsIn(draft.metadata()));
    if (is_there) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(std::set<std::string> names, RoutesIn(draft.metadata(), RoutesKey()));
    const size_t known = names.size();
    for (const Parcel& parcel : list.parcels) names.insert(ToString(parcel.name));
    ARROW_RETURN_NOT_OK(receipt.AddTo(draft));
    // No requirement guards a property, and if this came late it would undo a later batch's
    // receipt.
    if (const auto ref = draft.metadata().refs.find(list.branch);
        ref != draft.metadata().refs.end()) {
      ARROW_RETURN_NOT_OK(draft.Add(iceberg::SetRef{list.branch, ref->second}));
    }
    if (names.size() == known) return Status::OK();
    const std::string record = DumpJson({{"version", kRecordVersion}, {"tables", names}});
    return draft.Add(iceberg::SetProperties{{{RoutesKey(), record}}});
  });
}

std::optional<Table> Courier::Find(const TableName& name) const {
  const auto found = tables_.find(name);
  return found == tables_.end() ? std::nullopt : found->second;
}

std::string Courier::RoutesKey() const {
  return SinkPropertyKey("routes", options_.sink, options_.branch);
}

}  // namespace frazil

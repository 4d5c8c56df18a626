#include "pipeline/receipt.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace frazil {
namespace {

// The summary entry that names the property with the snapshot's receipt.
constexpr std::string_view kReceiptKey = "frazil.receipt";

CommitStamp StampOf(const iceberg::Snapshot& snapshot) {
  return {snapshot.sequence, snapshot.time};
}

}  // namespace

Receipt::Receipt(std::string_view topic, std::string_view sink, const Table& origin,
                 const Progress& progress)
    : key_(SinkPropertyKey(topic, sink, progress.branch)),
      mark_{.table_uuid = origin.metadata->uuid, .stamp = progress.stamp},
      batch_id_(progress.batches.empty() ? "" : progress.batches.back()) {}

Result<bool> Receipt::IsIn(const iceberg::TableMetadata& table) const {
  const std::optional<std::string> text = FindProperty(table.properties, key_);
  if (!text) return false;
  ARROW_ASSIGN_OR_RAISE(const DeliveryMark stored,
                        WithContext(ParseDeliveryMark(*text), "property ", key_));
  return stored.table_uuid == mark_.table_uuid && stored.stamp >= mark_.stamp;
}

Status Receipt::AddTo(Draft& draft) const {
  return draft.Add(iceberg::SetProperties{{{key_, FormatDeliveryMark(mark_)}}});
}

Properties Receipt::summary() const {
  return {{std::string(kBatchIdKey), batch_id_}, {std::string(kReceiptKey), key_}};
}

Status CheckNotRolledBack(const iceberg::TableMetadata& table, std::string_view topic,
                          std::string_view sink, std::string_view branch) {
  const std::string key = SinkPropertyKey(topic, sink, iceberg::kMainBranch);
  const std::vector<const iceberg::Snapshot*> ancestry = table.Ancestry(branch);
  if (ancestry.empty() || !table.properties.contains(key)) return Status::OK();
  ARROW_RETURN_NOT_OK(
      WithContext(ParseDeliveryMark(table.properties.at(key)).status(), "property ", key));
  const iceberg::Snapshot* last = ancestry.back();
  for (const iceberg::Snapshot& snapshot : table.snapshots) {
    const auto receipt = snapshot.summary.find(kReceiptKey);
    const bool is_own = receipt != snapshot.summary.end() && receipt->second == key;
    if (is_own && StampOf(snapshot) > StampOf(*last)) last = &snapshot;
  }
  if (std::ranges::contains(ancestry, last)) return Status::OK();
  return Error(ErrorKind::kFatal, "it was rolled back, and the sink cannot read again for one of ",
               "its tables alone. Go back to snapshot ", std::to_underlying(last->id),
               " with set_current_snapshot; or, to go on without those rows, unset the table's ",
               "property ", key);
}

Result<bool> AddOnce(Catalog& catalog, Clock& clock, Table& table, NewData data,
                     const Receipt& receipt) {
  AddData action(std::move(data));
  ARROW_RETURN_NOT_OK(Commit(catalog, clock, table, [&](Draft& draft) -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool is_there, receipt.IsIn(draft.metadata()));
    if (is_there) return Status::OK();
    ARROW_RETURN_NOT_OK(action.Plan(draft, receipt.summary()));
    return receipt.AddTo(draft);
  }));
  return table.metadata->FindSnapshot(action.snapshot_id()) != nullptr;
}

}  // namespace frazil

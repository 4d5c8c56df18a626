#include "table/alter.h"

#include <algorithm>
#include <utility>

#include "base/random.h"
#include "iceberg/alteration.h"
#include "table/maintain/policy.h"
#include "table/scan/projection.h"
#include "table/write/table_writer.h"

namespace frazil {
namespace {

Status Upgrade(Draft& draft, const std::string& text) {
  const int64_t version = ParseInteger(text).value_or(0);
  if (version < 1 || version > iceberg::kMaxFormatVersion) {
    return Error(ErrorKind::kUsage, "format-version is 1, 2 or 3, and not ", Quoted(text));
  }
  if (version == draft.metadata().format_version) return Status::OK();
  // Only version 1 may lack it.
  if (draft.metadata().uuid.empty())
    ARROW_RETURN_NOT_OK(draft.Add(iceberg::AssignUuid{RandomUuid()}));
  return draft.Add(iceberg::UpgradeFormatVersion{static_cast<int>(version)});
}

}  // namespace

Status SetTableProperties(Draft& draft, Properties properties) {
  if (const auto version = properties.extract("format-version")) {
    ARROW_RETURN_NOT_OK(Upgrade(draft, version.mapped()));
  }
  std::erase_if(properties, [&](const auto& entry) {
    return FindProperty(draft.metadata().properties, entry.first) == entry.second;
  });
  if (properties.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(draft.Add(iceberg::SetProperties{std::move(properties)}));
  const Table table = draft.table();
  ARROW_RETURN_NOT_OK(UpkeepPolicy::From(table.metadata->properties));
  ARROW_RETURN_NOT_OK(NameMappingOf(*table.metadata));
  constexpr int64_t kTrialMemory = int64_t{1} << 30;
  return TableWriter::Make(table.storage, TargetOf(*table.metadata), {.memory_bytes = kTrialMemory})
      .status();
}

Status UnsetTableProperties(Draft& draft, std::vector<std::string> keys) {
  std::erase_if(keys, [&](const auto& key) { return !draft.metadata().properties.contains(key); });
  return keys.empty() ? Status::OK() : draft.Add(iceberg::RemoveProperties{std::move(keys)});
}

Status SetPartitioning(Draft& draft, std::span<const iceberg::Term> terms) {
  ARROW_ASSIGN_OR_RAISE(iceberg::PartitionSpec spec, iceberg::EvolveSpec(draft.metadata(), terms));
  if (spec.fields == draft.metadata().spec().fields) return Status::OK();
  const auto& specs = draft.metadata().specs;
  const auto old = std::ranges::find(specs, spec.fields, &iceberg::PartitionSpec::fields);
  if (old != specs.end()) return draft.Add(iceberg::SetDefaultSpec{old->id});
  ARROW_RETURN_NOT_OK(draft.Add(iceberg::AddSpec{std::move(spec)}));
  return draft.Add(iceberg::SetDefaultSpec{});
}

Status SetSortOrder(Draft& draft, std::span<const iceberg::Term> terms) {
  ARROW_ASSIGN_OR_RAISE(iceberg::SortOrder order, BindSortOrder(terms, draft.metadata().schema()));
  if (order.fields == draft.metadata().sort_order().fields) return Status::OK();
  const auto& orders = draft.metadata().sort_orders;
  const auto old = std::ranges::find(orders, order.fields, &iceberg::SortOrder::fields);
  if (old != orders.end()) return draft.Add(iceberg::SetDefaultSortOrder{old->id});
  ARROW_RETURN_NOT_OK(draft.Add(iceberg::AddSortOrder{std::move(order)}));
  return draft.Add(iceberg::SetDefaultSortOrder{});
}

}  // namespace frazil

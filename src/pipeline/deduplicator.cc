#include "pipeline/deduplicator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/units.h"
#include "table/scan/reader.h"
#include "table/snapshot_writer.h"
#include "table/write/batches.h"

namespace frazil {
namespace {

constexpr size_t kFirstSlots = 4096;

uint32_t SecondOf(WallTime time) {
  const int64_t second = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  return static_cast<uint32_t>(std::clamp<int64_t>(second, 1, UINT32_MAX));
}

Status Lacks(std::string_view column, std::string_view type) {
  return Error(ErrorKind::kUsage, "finding duplicates needs the column ", column, ", as a ", type);
}

}  // namespace

Deduplicator::Deduplicator(Deduplication rule, int64_t memory_bytes)
    : rule_(std::move(rule)),
      max_slots_(std::max(kFirstSlots, std::bit_floor(memory_bytes / sizeof(Entry)))),
      slots_(kFirstSlots) {}

Status Deduplicator::Recall(const Table& table, std::string_view branch,
                            const std::string& time_column, WallTime now) {
  const iceberg::Snapshot* head = ParentOn(*table.metadata, branch);
  if (head == nullptr) return Status::OK();
  ReadOptions options;
  for (const std::string& name : rule_.columns) {
    const iceberg::Field* field = iceberg::FindField(table.metadata->schema().fields, name);
    if (field == nullptr) return Status::OK();
    if (field->type.kind != iceberg::TypeKind::kString) return Lacks(name, "string");
    options.columns.fields.push_back(*field);
  }
  const iceberg::Field* time = iceberg::FindField(table.metadata->schema().fields, time_column);
  if (time == nullptr || time->type.kind != iceberg::TypeKind::kTimestampTz) {
    return Lacks(time_column, "timestamptz");
  }
  options.columns.fields.push_back(*time);
  const WallTime since = now - rule_.window;
  options.filter = {Predicate::Op::kGreaterOrEqual, time->id, {since.time_since_epoch().count()}};
  forgotten_ = SecondOf(since) - 1;

  ARROW_ASSIGN_OR_RAISE(const ScanPlan plan, PlanScan(table, head, {.filter = options.filter}));
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, std::move(options)));
  const auto remember = [&](const BatchPtr& batch) {
    const Columns columns = Columns(batch->column_data()).first(rule_.columns.size());
    const auto* times = batch->column_data().back()->GetValues<int64_t>(1);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto entry = EntryOf(columns, row, WallTime(Duration(times[row])));
      if (entry && entry->second > forgotten_) Insert(*entry);
    }
    return Status::OK();
  };
  for (const ScanTask& task : plan.tasks) ARROW_RETURN_NOT_OK(reader->ForEachBatch(task, remember));
  return Status::OK();
}

Result<int64_t> Deduplicator::Filter(Decoded& decoded, WallTime now) {
  arrow::ArrayDataVector columns;
  for (const std::string& name : rule_.columns) {
    const int at = static_cast<const arrow::StructType&>(*decoded.rows->type).GetFieldIndex(name);
    if (at < 0 || decoded.rows->child_data[at]->type->id() != arrow::Type::STRING) {
      return Lacks(name, "string");
    }
    columns.push_back(decoded.rows->child_data[at]);
  }
  forgotten_ = std::max(forgotten_, SecondOf(now - rule_.window) - 1);
  std::vector<RowRef> kept;
  for (uint32_t row = 0; row < decoded.rows->length; ++row) {
    const std::optional<Entry> entry = EntryOf(columns, row, now);
    if (!entry || Insert(*entry)) kept.push_back({0, row});
  }
  const int64_t left_out = decoded.rows->length - std::ssize(kept);
  for (auto* array : {&decoded.rows, &decoded.rescued}) {
    if (left_out > 0 && *array) ARROW_RETURN_NOT_OK(Gather({*array}, kept).Value(array));
  }
  return left_out;
}

std::optional<Deduplicator::Entry> Deduplicator::EntryOf(Columns columns, int64_t row,
                                                         WallTime loaded) {
  XXH128_hash_t all{};
  for (const auto& column : columns) {
    if (column->IsNull(row)) return std::nullopt;
    const std::string_view value = ValueBytes(*column, row);
    const XXH128_hash_t hash = XXH3_128bits_withSeed(value.data(), value.size(), all.low64);
    all = {hash.low64 ^ all.high64, hash.high64 ^ all.low64};
  }
  return Entry{all.low64, static_cast<uint32_t>(all.high64), SecondOf(loaded)};
}

bool Deduplicator::Insert(const Entry& entry) {
  Entry& slot = SlotFor(entry);
  const bool is_known = slot.second > forgotten_;
  used_ += slot.second == 0 ? 1 : 0;
  if (!is_known) slot = entry;
  if (used_ > slots_.size() / 4 * 3) MakeRoom();
  return !is_known;
}

Deduplicator::Entry& Deduplicator::SlotFor(const Entry& entry) {
  for (size_t at = entry.low;; ++at) {
    Entry& slot = slots_[at & (slots_.size() - 1)];
    if (slot.second == 0 || (slot.low == entry.low && slot.high == entry.high)) return slot;
  }
}

void Deduplicator::MakeRoom() {
  std::vector<Entry> entries = std::exchange(slots_, {});
  std::erase_if(entries, [&](const Entry& entry) { return entry.second <= forgotten_; });
  if (const size_t most = max_slots_ / 2; entries.size() > most) {
    std::ranges::nth_element(entries, entries.begin() + static_cast<ptrdiff_t>(most),
                             std::greater(), &Entry::second);
    entries.resize(most);
    if (!std::exchange(has_warned_, true)) {
      Log(LogLevel::kWarning,
          Concat("more rows came within ", FormatDuration(rule_.window), " than memory holds, so ",
                 "duplicates are found only among the last ", most,
                 ". Give more --memory, or a shorter time"));
    }
  }
  entries.shrink_to_fit();
  slots_.resize(std::clamp(std::bit_ceil(2 * entries.size()), kFirstSlots, max_slots_));
  for (const Entry& entry : entries) SlotFor(entry) = entry;
  used_ = entries.size();
}

}  // namespace frazil

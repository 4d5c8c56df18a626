#include "pipeline/position_archive.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <xxhash.h>

#include "base/hex.h"
#include "iceberg/arrow_schema.h"
#include "pipeline/side_table.h"
#include "table/scan/reader.h"

namespace frazil {
namespace {

using iceberg::TypeKind;
using SegmentsById = std::map<std::string, PositionEntries>;

// A batch's own positions get more room than older ones, so that a topic whose many partitions all
// move in every batch seldom needs the companion.
constexpr size_t kMaxOlderBytes = size_t{8} << 10;
constexpr size_t kMaxBatchBytes = size_t{32} << 10;
constexpr int64_t kWriterBytes = int64_t{32} << 20;
constexpr int64_t kRowsPerBatch = 4096;

iceberg::Schema Columns() {
  return {.fields = {{.name = "segment", .type = {.kind = TypeKind::kString}, .required = true},
                     {.name = "key", .type = {.kind = TypeKind::kString}, .required = true},
                     {.name = "position", .type = {.kind = TypeKind::kString}}}};
}

size_t StoredBytes(const PositionEntries& entries) {
  constexpr size_t kPunctuation = 6;
  size_t bytes = 0;
  for (const auto& [key, position] : entries) {
    bytes += key.size() + (position ? position->size() : 0) + kPunctuation;
  }
  return bytes;
}

// Named by its content, a segment is written once however often its commit is planned anew.
std::string SegmentId(const PositionEntries& entries) {
  XXH128_hash_t hash{};
  const auto mix = [&](std::string_view text) {
    hash = XXH3_128bits_withSeed(text.data(), text.size(), hash.low64 ^ hash.high64);
  };
  for (const auto& [key, position] : entries) {
    mix(key);
    mix(position ? "=" + *position : "");
  }
  XXH128_canonical_t bytes;
  XXH128_canonicalFromHash(&bytes, hash);
  return Hex({reinterpret_cast<const char*>(bytes.digest), sizeof(bytes.digest)});
}

// How many segments stay as they are: those that outweigh all the newer entries together. So n
// positions lie in at most log n segments, and each is written at most log n times.
size_t SegmentsToKeep(const Progress& progress) {
  size_t kept = progress.segments.size();
  auto newer = static_cast<int64_t>(progress.positions.size());
  for (size_t i = progress.segments.size(); i-- > 0;) {
    if (progress.segments[i].entries <= newer) kept = i;
    newer += progress.segments[i].entries;
  }
  return kept;
}

// Any engine may have compacted the files, so they can hold rows of other segments too.
Status ReadRows(TableReader& reader, const ScanTask& task, SegmentsById& wanted) {
  return reader.ForEachBatch(task, [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    const arrow::StringArray ids(batch->column_data(0));
    const arrow::StringArray keys(batch->column_data(1));
    const arrow::StringArray positions(batch->column_data(2));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto segment = wanted.find(ids.GetString(row));
      if (segment == wanted.end()) continue;
      segment->second[keys.GetString(row)] =
          positions.IsValid(row) ? std::optional(positions.GetString(row)) : std::nullopt;
    }
    return Status::OK();
  });
}

Status WriteRows(TableWriter& writer, const iceberg::Schema& schema, const std::string& id,
                 const PositionEntries& entries) {
  for (auto entry = entries.begin(); entry != entries.end();) {
    arrow::StringBuilder ids;
    arrow::StringBuilder keys;
    arrow::StringBuilder positions;
    for (; entry != entries.end() && ids.length() < kRowsPerBatch; ++entry) {
      const auto& [key, position] = *entry;
      ARROW_RETURN_NOT_OK(ids.Append(id));
      ARROW_RETURN_NOT_OK(keys.Append(key));
      ARROW_RETURN_NOT_OK(position ? positions.Append(*position) : positions.AppendNull());
    }
    const int64_t rows = ids.length();
    arrow::ArrayVector columns;
    for (arrow::ArrayBuilder* builder : {&ids, &keys, &positions}) {
      ARROW_RETURN_NOT_OK(builder->Finish(&columns.emplace_back()));
    }
    ARROW_RETURN_NOT_OK(
        writer.Append(arrow::RecordBatch::Make(iceberg::ToArrow(schema), rows, columns)));
  }
  return Status::OK();
}

Status Lost(std::string_view how) {
  return Error(ErrorKind::kFatal, "it lists the input that has been loaded, and ", how,
               ". Restore it, or load all the input again with --mode replace");
}

}  // namespace

TableName PositionTableName(TableName target) {
  target.name += "_positions";
  return target;
}

Result<std::optional<Table>> LoadArchive(Catalog& catalog, const TableName& target) {
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog.Load(PositionTableName(target)));
  if (table && !SideTableTarget(*table, Columns()).ok()) table.reset();
  return table;
}

PositionArchive::PositionArchive(Catalog& catalog, Clock& clock, TableName target)
    : catalog_(catalog), clock_(clock), companion_(PositionTableName(std::move(target))) {}

Result<std::optional<std::string>> PositionArchive::Find(const Progress& progress,
                                                         const std::string& key) {
  if (const auto own = progress.positions.find(key); own != progress.positions.end()) {
    return own->second;
  }
  ARROW_RETURN_NOT_OK(Fetch(progress.segments));
  for (size_t i = progress.segments.size(); i-- > 0;) {
    const PositionEntries& entries = segments_.at(progress.segments[i].id);
    if (const auto found = entries.find(key); found != entries.end()) return found->second;
  }
  return std::nullopt;
}

Result<Positions> PositionArchive::All(const Progress& progress) {
  ARROW_RETURN_NOT_OK(Fetch(progress.segments));
  Positions all;
  const auto overlay = [&](const PositionEntries& entries) {
    for (const auto& [key, position] : entries) {
      if (position) {
        all[key] = *position;
      } else {
        all.erase(key);
      }
    }
  };
  for (const Segment& segment : progress.segments) overlay(segments_.at(segment.id));
  overlay(progress.positions);
  return all;
}

Status PositionArchive::Update(Progress& progress, const Advances& advances) {
  PositionEntries newest;
  for (const auto& [key, advance] : advances) {
    progress.positions.erase(key);
    if (advance.to || !progress.segments.empty()) newest.emplace(key, advance.to);
  }
  const bool batch_is_long = StoredBytes(newest) > kMaxBatchBytes;
  if (batch_is_long || StoredBytes(progress.positions) > kMaxOlderBytes) {
    ARROW_RETURN_NOT_OK(MoveOut(progress));
  }
  // A long batch is a segment of its own, which stays the same if others commit first.
  if (batch_is_long) return AddSegment(progress, std::move(newest));
  progress.positions.merge(newest);
  return Status::OK();
}

void PositionArchive::KeepOnly(const Progress& progress) {
  std::erase_if(segments_, [&](const auto& held) {
    return !std::ranges::contains(progress.segments, held.first, &Segment::id);
  });
}

Status PositionArchive::Fetch(const std::vector<Segment>& segments) {
  const auto is_held = [&](const Segment& segment) { return segments_.contains(segment.id); };
  if (std::ranges::all_of(segments, is_held)) return Status::OK();
  std::vector<Segment> missing = segments;
  std::erase_if(missing, is_held);
  return SideTableFailure(ReadCompanion(missing), companion_);
}

Status PositionArchive::ReadCompanion(const std::vector<Segment>& segments) {
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog_.Load(companion_));
  if (!table) return Lost("is missing");
  const iceberg::Snapshot* head = table->metadata->Head();
  if (head == nullptr) return Lost("is empty");
  ARROW_ASSIGN_OR_RAISE(const WriteTarget target, SideTableTarget(*table, Columns()));

  SegmentsById wanted;
  Predicate filter{Predicate::Op::kIn, target.schema.fields[0].id};
  for (const Segment& segment : segments) {
    wanted.try_emplace(segment.id);
    filter.values.emplace_back(segment.id);
  }
  ARROW_ASSIGN_OR_RAISE(const ScanPlan plan, PlanScan(*table, head, {.filter = filter}));
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(*table, {target.schema, filter}));
  for (const ScanTask& task : plan.tasks) ARROW_RETURN_NOT_OK(ReadRows(*reader, task, wanted));
  for (const Segment& segment : segments) {
    if (std::ssize(wanted[segment.id]) != segment.entries) return Lost("has lost rows");
  }
  segments_.merge(wanted);
  return Status::OK();
}

Status PositionArchive::MoveOut(Progress& progress) {
  ARROW_RETURN_NOT_OK(Fetch(progress.segments));
  const size_t kept = SegmentsToKeep(progress);
  PositionEntries merged = std::exchange(progress.positions, {});
  for (; progress.segments.size() > kept; progress.segments.pop_back()) {
    const PositionEntries& older = segments_.at(progress.segments.back().id);
    merged.insert(older.begin(), older.end());
  }
  // With nothing older to hide, forgotten keys can go.
  if (kept == 0) std::erase_if(merged, [](const auto& entry) { return !entry.second; });
  return AddSegment(progress, std::move(merged));
}

Status PositionArchive::AddSegment(Progress& progress, PositionEntries entries) {
  if (entries.empty()) return Status::OK();
  const std::string id = SegmentId(entries);
  progress.segments.push_back({.id = id, .entries = std::ssize(entries)});
  if (segments_.contains(id)) return Status::OK();
  ARROW_RETURN_NOT_OK(SideTableFailure(WriteSegment(id, entries), companion_));
  segments_.emplace(id, std::move(entries));
  has_written_ = true;
  return Status::OK();
}

std::optional<TableName> PositionArchive::TakeWritten() {
  return std::exchange(has_written_, false) ? std::optional(companion_) : std::nullopt;
}

Status PositionArchive::WriteSegment(const std::string& id, const PositionEntries& entries) {
  ARROW_ASSIGN_OR_RAISE(Table table,
                        LoadOrCreateSideTable(catalog_, clock_, companion_, Columns()));
  if (!segments_.empty() && table.metadata->Head() == nullptr) return Lost("has been dropped");
  ARROW_ASSIGN_OR_RAISE(const WriteTarget target, SideTableTarget(table, Columns()));
  ARROW_ASSIGN_OR_RAISE(TableWriter writer,
                        TableWriter::Make(table.storage, target, {.memory_bytes = kWriterBytes}));
  ARROW_RETURN_NOT_OK(WriteRows(writer, target.schema, id, entries));
  ARROW_ASSIGN_OR_RAISE(const auto files, std::move(writer).Finish());

  AddData append(DataFor(target, files));
  Status committed = Commit(catalog_, clock_, table, [&](Draft& draft) {
    if (draft.metadata().FindSnapshot(append.snapshot_id()) != nullptr) return Status::OK();
    return append.Plan(draft);
  });
  if (!committed.ok() && KindOf(committed) != ErrorKind::kCommitUnknown) {
    append.Discard(*table.storage);
    DeleteFiles(*table.storage, files);
  }
  return committed;
}

}  // namespace frazil

#include "pipeline/prepared.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/parallel.h"
#include "base/random.h"
#include "base/small_file.h"
#include "iceberg/evolution.h"
#include "iceberg/json.h"
#include "pipeline/record_json.h"
#include "pipeline/sink_table.h"
#include "table/add_data.h"

namespace frazil {
namespace {

using nlohmann::json;

constexpr int kMaxAttempts = 10;

struct Prepared {
  std::string table_uuid;
  std::string branch;
  iceberg::Schema schema;
  iceberg::FieldId last_column_id{};  // Of the table that it was written for.
  std::vector<iceberg::DataFile> files;
  Advances advances;
  PendingDeadLetters dead_letters;
  SinkCounts counts;
};

json ToJson(const std::optional<std::string>& text) { return text ? json(*text) : json(); }

std::optional<std::string> PositionFrom(const json& text) {
  return text.is_null() ? std::nullopt : std::optional(text.get<std::string>());
}

Result<Prepared> FromJson(const json& record) {
  Prepared batch{.table_uuid = record.at("table-uuid").get<std::string>(),
                 .branch = record.at("branch").get<std::string>(),
                 .last_column_id = iceberg::FieldId{record.at("last-column-id").get<int32_t>()},
                 .files = FilesFromJson(record.at("files")),
                 .counts = {.rows = record.at("rows").get<int64_t>(),
                            .rescued = record.at("rescued").get<int64_t>()}};
  ARROW_ASSIGN_OR_RAISE(batch.schema, iceberg::SchemaFromJson(record.at("schema")));
  for (const auto& [key, ends] : record.at("positions").items()) {
    batch.advances[key] = {PositionFrom(ends.at(0)), PositionFrom(ends.at(1))};
  }
  if (const auto letters = record.find("dead-letters"); letters != record.end()) {
    batch.dead_letters = DeadLettersFromJson(*letters);
  }
  for (const auto& file : batch.dead_letters.files) batch.counts.dead_letters += file.records;
  batch.counts.records = batch.counts.rows + batch.counts.dead_letters;
  return batch;
}

Result<std::vector<Prepared>> ReadAll(std::span<const std::string> paths, const Table& table,
                                      const std::string& branch) {
  std::vector<Prepared> batches;
  ARROW_RETURN_NOT_OK(ForEachLineOf(paths, [&](std::string_view line) -> Status {
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), ParseVersioned<Prepared>(line, FromJson));
    if (batches.back().table_uuid == table.metadata->uuid && batches.back().branch == branch) {
      return Status::OK();
    }
    return Error(ErrorKind::kUsage, "the batch was prepared for another table or branch");
  }));
  return batches;
}

// Leaves the fields after `last`, and those that hold one. The others may have been dropped or
// renamed since. Says whether there is any.
bool KeepOnlyNew(std::vector<iceberg::Field>& fields, iceberg::FieldId last,
                 bool is_struct = true) {
  std::vector<iceberg::Field> kept;
  for (iceberg::Field& field : fields) {
    const bool has_fields = field.type.kind == iceberg::TypeKind::kStruct;
    if (field.id > last || KeepOnlyNew(field.type.fields, last, has_fields)) kept.push_back(field);
  }
  const bool has_new = !kept.empty();
  if (is_struct) fields = std::move(kept);
  return has_new;
}

// Makes one batch of all those that fit the table and each other.
class Merger {
 public:
  Merger(const Table& table, std::optional<Table> letter_table, Positions positions)
      : storage_(*table.storage),
        letter_table_(std::move(letter_table)),
        positions_(std::move(positions)),
        draft_(*table.metadata, storage_, {}) {}

  Status Add(const Prepared& next) {
    const auto schema = iceberg::MergeById(draft_.metadata(), next.schema);
    if (!Continues(next.advances) || !HasTableFor(next.dead_letters)) return Status::OK();
    if (!schema.ok()) {
      KeepOnlyNew(misfits_.emplace_back(next.schema).fields, next.last_column_id);
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(SetSchema(draft_, *schema));
    batch_.files.append_range(next.files);
    batch_.advances.insert_range(next.advances);
    batch_.dead_letters.files.append_range(next.dead_letters.files);
    counts_ += next.counts;
    ++taken_;
    return Status::OK();
  }

  const SinkCounts& counts() const { return counts_; }
  int64_t taken() const { return taken_; }

  Result<Batch> Finish(iceberg::InnerFields inner) {
    ARROW_RETURN_NOT_OK(CheckFilesExist());
    const iceberg::TableMetadata& table = draft_.metadata();
    batch_.schema = table.schema();
    for (const iceberg::Schema& wanted : misfits_) {
      batch_.schema =
          iceberg::MergeByName(std::move(batch_.schema), wanted, table.last_column_id, inner);
    }
    if (!batch_.dead_letters.files.empty()) batch_.dead_letters.table = letter_table_;
    return std::move(batch_);
  }

 private:
  bool Continues(const Advances& advances) const {
    return std::ranges::all_of(advances, [&](const auto& entry) {
      const auto& [key, advance] = entry;
      const auto held = positions_.find(key);
      return !batch_.advances.contains(key) &&
             (held == positions_.end() ? !advance.from : advance.from == held->second);
    });
  }

  bool HasTableFor(const PendingDeadLetters& letters) const {
    return letters.files.empty() ||
           (letter_table_ && letter_table_->metadata->uuid == letters.table_uuid);
  }

  // Those of a batch that was committed, rolled back and expired are gone.
  Status CheckFilesExist() const {
    return ForEachSideBySide(batch_.files.size(), [&](size_t i) -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto stored, storage_.Stat(batch_.files[i].path));
      if (stored) return Status::OK();
      return Error(
          ErrorKind::kFatal, batch_.files[i].path,
          " does not exist. Prepare its batch again, where this machine can see its files");
    });
  }

  Storage& storage_;
  const std::optional<Table> letter_table_;
  const Positions positions_;
  Draft draft_;  // Never committed. It has the columns of the batches so far.
  Batch batch_{.id = RandomUuid(), .is_borrowed = true};
  std::vector<iceberg::Schema> misfits_;
  SinkCounts counts_;
  int64_t taken_ = 0;
};

// A kConflict if another writer has got in the way.
Result<SinkReport> CommitOnce(Committer& committer, Catalog& catalog, const SinkOptions& options,
                              std::span<const Prepared> batches) {
  const Table table = *committer.table();
  ARROW_ASSIGN_OR_RAISE(auto letter_table, catalog.Load(DeadLetterTableName(options.table)));
  ARROW_ASSIGN_OR_RAISE(Positions positions, committer.LoadPositions());
  Merger merger(table, std::move(letter_table), std::move(positions));
  for (const Prepared& batch : batches) ARROW_RETURN_NOT_OK(merger.Add(batch));
  ARROW_ASSIGN_OR_RAISE(Batch batch, merger.Finish(InnerFieldsFor(options)));

  SinkReport report{.committed = merger.counts(),
                    .data_files = std::ssize(batch.files),
                    .batches_left_out = std::ssize(batches) - merger.taken(),
                    .schema_before = table.metadata->schema()};
  for (const iceberg::DataFile& file : batch.files) report.data_bytes += file.size;
  ARROW_ASSIGN_OR_RAISE(CommitOutcome outcome, committer.Commit(std::move(batch)));
  if (outcome.stale) return MakeError(ErrorKind::kConflict, *outcome.stale);
  report.snapshots = outcome.snapshot ? 1 : 0;
  report.schema = outcome.table->metadata->schema();
  report.table = std::move(outcome.table);
  return report;
}

}  // namespace

std::string FormatPrepared(const Table& table, const std::string& branch, const Batch& batch,
                           const SinkCounts& counts, int64_t files_refused) {
  json record = {{"version", kRecordVersion},
                 {"table-uuid", table.metadata->uuid},
                 {"branch", branch},
                 {"schema", iceberg::ToJson(batch.schema)},
                 {"last-column-id", std::to_underlying(table.metadata->last_column_id)},
                 {"files", FilesToJson(batch.files)},
                 {"positions", json::object()},
                 {"rows", counts.rows},
                 {"rescued", counts.rescued},
                 {"files_refused", files_refused}};
  for (const auto& [key, advance] : batch.advances) {
    record["positions"][key] = json::array({ToJson(advance.from), ToJson(advance.to)});
  }
  if (const DeadLetterFiles& letters = batch.dead_letters; letters.table) {
    record["dead-letters"] =
        DeadLettersToJson({.table_uuid = letters.table->metadata->uuid, .files = letters.files});
  }
  return DumpJson(record) + "\n";
}

Result<SinkReport> CommitPrepared(Catalog& catalog, Clock& clock, const SinkOptions& options,
                                  const std::string& source, std::span<const std::string> paths) {
  ARROW_ASSIGN_OR_RAISE(const auto committer,
                        Committer::Open(catalog, clock, CommitterOptionsOf(options, source)));
  const std::optional<Table> table = committer->table();
  if (!table) return Error(ErrorKind::kFatal, "there is no table ", ToString(options.table));
  ARROW_ASSIGN_OR_RAISE(const auto batches, ReadAll(paths, *table, options.branch));
  for (int attempt = 1;; ++attempt) {
    Result<SinkReport> report = CommitOnce(*committer, catalog, options, batches);
    if (report.ok() || KindOf(report.status()) != ErrorKind::kConflict || attempt == kMaxAttempts) {
      return report;
    }
    ARROW_RETURN_NOT_OK(committer->Reload());
  }
}

}  // namespace frazil

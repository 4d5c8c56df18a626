#include "pipeline/verify.h"

#include <algorithm>
#include <utility>

#include "pipeline/courier.h"
#include "pipeline/dead_letters.h"
#include "pipeline/position_archive.h"
#include "pipeline/progress.h"
#include "pipeline/router.h"
#include "table/refs.h"
#include "table/write/batches.h"

namespace frazil {
namespace {

using iceberg::Snapshot;

bool Follows(const Progress& later, const Progress& earlier) {
  return later.batches.size() > 1 && !earlier.batches.empty() &&
         later.batches[later.batches.size() - 2] == earlier.batches.back();
}

class ProgressCheck {
 public:
  ProgressCheck(Catalog& catalog, Clock& clock, const Table& table, std::string branch,
                Findings& findings)
      : catalog_(catalog),
        clock_(clock),
        table_(table),
        branch_(std::move(branch)),
        findings_(findings) {}

  Status Visit(const std::string& sink) {
    CheckChain(sink);
    return findings_.AddOrFail(CheckNewest(sink), {"progress", "sink " + sink});
  }

 private:
  // Each record names the batch that it was built on. Any other means a batch missing or repeated.
  void CheckChain(const std::string& sink) {
    const auto add = [&](const Snapshot& snapshot, std::string_view problem) {
      findings_.Add({"progress", "sink " + sink,
                     Concat("its batch in snapshot ", std::to_underlying(snapshot.id), problem)});
    };
    std::optional<Progress> later;
    const Snapshot* later_snapshot = nullptr;
    for (const Snapshot* snapshot : table_.metadata->Ancestry(branch_)) {
      const auto text = FindProperty(snapshot->summary, ProgressSummaryKey(sink));
      if (!text) {
        if (!later && IsLastBatchOf(sink, *snapshot)) {
          add(*snapshot, " has lost its record, so its next run would load those records again");
        }
        continue;
      }
      Result<Progress> record = ParseProgress(*text);
      if (!record.ok()) {
        // CheckNewest() tells of the newest, and replacing the rows is the way on from one.
        if (!later || later->since == later->stamp) return;
        add(*snapshot, ": " + record.status().message());
        return;
      }
      if (later && !Follows(*later, *record)) {
        add(*later_snapshot,
            Concat(" was not built on its batch before, in snapshot ",
                   std::to_underlying(snapshot->id), ", so records may be missing or repeated"));
      }
      later = *std::move(record);
      later_snapshot = snapshot;
    }
  }

  bool IsLastBatchOf(const std::string& sink, const Snapshot& snapshot) const {
    const auto text = FindProperty(table_.metadata->properties, ProgressPropertyKey(sink, branch_));
    const Result<Progress> last = ParseProgress(text.value_or(""));
    return last.ok() && !last->batches.empty() &&
           last->batches.back() == FindProperty(snapshot.summary, kBatchIdKey);
  }

  Status CheckDeadLetters(const TableName& home, const std::string& sink,
                          const Progress& progress) {
    ARROW_ASSIGN_OR_RAISE(const auto lost, LostDeadLetters(catalog_, DeadLetterTableName(home),
                                                           table_, sink, progress));
    for (const std::string& path : lost) {
      findings_.Add({"progress", path, "it is missing, and holds dead letters of sink " + sink});
    }
    return Status::OK();
  }

  Status CheckNewest(const std::string& sink) {
    ARROW_ASSIGN_OR_RAISE(const auto progress, FindProgress(*table_.metadata, sink, branch_));
    if (!progress) return Status::OK();
    ARROW_RETURN_NOT_OK(PositionArchive(catalog_, clock_, table_.name).All(*progress));
    // A user's own table may be named like a companion. The record's UUID picks the right one.
    ARROW_RETURN_NOT_OK(CheckDeadLetters(table_.name, sink, *progress));
    if (const std::optional<TableName> home = HomeOfCompanion(table_.name)) {
      ARROW_RETURN_NOT_OK(CheckDeadLetters(*home, sink, *progress));
    }
    ARROW_ASSIGN_OR_RAISE(const auto undelivered,
                          LostDeliveries(catalog_, table_, sink, *progress));
    for (const std::string& path : undelivered) {
      findings_.Add(
          {"progress", path, "it is missing, and is part of the last batch of sink " + sink});
    }
    return Status::OK();
  }

  Catalog& catalog_;
  Clock& clock_;
  const Table& table_;
  const std::string branch_;
  Findings& findings_;
};

Result<std::vector<iceberg::FieldId>> KeyOf(const iceberg::Schema& schema,
                                            const std::vector<std::string>& names) {
  if (names.empty()) return schema.identifier_fields;
  std::vector<iceberg::FieldId> key;
  for (const std::string& name : names) {
    const auto path = iceberg::PathTo(schema, name);
    if (path.empty()) return Error(ErrorKind::kUsage, "there is no column ", name, " for the key");
    if (path.back()->type.kind >= iceberg::TypeKind::kUnknown ||
        ColumnPathOf(schema, path.back()->id).empty()) {
      return Error(ErrorKind::kUsage, "column ", name,
                   " cannot be in a key. Name columns of plain ",
                   "types that are in no list or map");
    }
    key.push_back(path.back()->id);
  }
  return key;
}

Status CheckRows(const Table& table, const Snapshot* head, const std::vector<iceberg::FieldId>& key,
                 int64_t memory_bytes, Findings& findings, Verification& result) {
  ARROW_ASSIGN_OR_RAISE(const ScanPlan plan, PlanScan(table, head, {.keeps_metrics = true}));
  for (const ScanTask& task : plan.tasks) {
    const iceberg::DataFile& file = task.data.file;
    if (EqualsIgnoringCase(file.format, "parquet") && !file.key_metadata) continue;
    return Error(ErrorKind::kUsage, "Frazil reads only Parquet that is not encrypted, and so not ",
                 file.path, ". Check the rest with --metadata-only");
  }
  ARROW_ASSIGN_OR_RAISE(result.rows, CheckData(table, plan.tasks, findings));
  if (key.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(CheckKeys(table, plan.tasks, key, memory_bytes, findings));
  for (const iceberg::FieldId id : key) {
    result.key.push_back(iceberg::DottedName(iceberg::PathTo(table.metadata->schema(), id)));
  }
  return Status::OK();
}

// Upkeep may have deleted the files of snapshots that expired while they were being checked.
Status ForgetExpired(Catalog& catalog, const Table& table, const Snapshot* head,
                     std::vector<Finding>& findings) {
  if (findings.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> now, catalog.Load(table.name));
  if (!now || (head != nullptr && now->metadata->FindSnapshot(head->id) == nullptr)) {
    return Error(ErrorKind::kRetryable, "the snapshot has expired while it was being checked. Run ",
                 "this again, or tag the snapshot and verify the tag");
  }
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.snapshot && now->metadata->FindSnapshot(*finding.snapshot) == nullptr;
  });
  return Status::OK();
}

// A tag is read with the columns of its time, as a query reads it.
Table AsSeenBy(Table table, const std::string& ref) {
  const auto found = table.metadata->refs.find(ref);
  if (found == table.metadata->refs.end() || !found->second.is_tag) return table;
  const std::optional<iceberg::SchemaId> schema = table.metadata->Head(ref)->schema;
  if (!schema || table.metadata->FindSchema(*schema) == nullptr) return table;
  auto then = std::make_shared<iceberg::TableMetadata>(*table.metadata);
  then->current_schema = *schema;
  table.metadata = std::move(then);
  return table;
}

}  // namespace

Result<Verification> Verify(Catalog& catalog, Clock& clock, const Table& newest,
                            const VerifyOptions& options) {
  const Table table = AsSeenBy(newest, options.branch);
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (options.branch != iceberg::kMainBranch)
    ARROW_RETURN_NOT_OK(GetHead(metadata, options.branch));
  const Snapshot* head = metadata.Head(options.branch);
  ARROW_ASSIGN_OR_RAISE(const auto key, KeyOf(metadata.schema(), options.key));
  Verification result{.sinks = SinksInHistoryOf(metadata, options.branch)};
  Findings findings;
  ARROW_ASSIGN_OR_RAISE(result.metadata, CheckMetadata(table, head, findings));
  if (options.reads_rows) {
    ARROW_RETURN_NOT_OK(
        findings.AddOrFail(CheckRows(table, head, key, options.memory_bytes, findings, result),
                           {"data", "branch " + options.branch}));
  }
  ProgressCheck progress(catalog, clock, table, options.branch, findings);
  for (const std::string& sink : result.sinks) ARROW_RETURN_NOT_OK(progress.Visit(sink));
  result.findings = std::move(findings).Take();
  ARROW_RETURN_NOT_OK(ForgetExpired(catalog, table, head, result.findings));
  return result;
}

}  // namespace frazil

#include "pipeline/open_batch.h"

#include <utility>

#include "base/log.h"
#include "base/random.h"
#include "pipeline/rescue_advice.h"
#include "pipeline/router.h"

namespace frazil {
namespace {

// How much of a run's trouble its report spells out.
constexpr size_t kShownRejections = 3;

}  // namespace

SinkCounts BatchTally::total() const {
  SinkCounts total = counts;
  for (const auto& [name, table] : tables) total += table.counts;
  return total;
}

void AddTally(const BatchTally& batch, bool is_routed, SinkReport& report) {
  report.committed += batch.total();
  for (const auto& [name, tally] : batch.tables) {
    TableTally& all = report.tables[name];
    const auto notes_before = all.rescue_notes;
    all += tally;
    if (!is_routed) all.counts += batch.counts;
    report.snapshots += tally.snapshots;
    report.data_files += tally.data_files;
    report.data_bytes += tally.data_bytes;
    for (const auto& [column, note] : all.rescue_notes) {
      report.rescue_notes[column] = note;
      if (notes_before.contains(column)) continue;
      Log(LogLevel::kWarning,
          (is_routed ? ToString(name) + ": " : "") + AdviceOn(name, column, note));
    }
  }
  for (const std::string& rejection : batch.first_rejections) {
    if (report.first_rejections.size() == kShownRejections) break;
    Log(LogLevel::kWarning, report.first_rejections.emplace_back(rejection));
  }
}

OpenBatch::OpenBatch(const SinkOptions& options, Catalog& catalog, Clock& clock)
    : options_(options),
      dead_letters_(catalog, clock, DeadLetterTableName(HomeOf(options.table)),
                    WithTemporaryFolder(options.memory_bytes / 16)) {}

Status OpenBatch::Reject(const Refusal& refusal) {
  tally_.counts += {.records = 1, .dead_letters = 1};
  const auto message = [&] {
    return Concat(refusal.origin, ", ", refusal.place, ": ", refusal.error);
  };
  if (options_.on_bad_record == BadRecordPolicy::kFail) {
    return Error(
        ErrorKind::kBadRecord, message(),
        ". Mend the record, or use --on-bad-record dead_letter to put it aside and go on.");
  }
  if (tally_.first_rejections.size() < kShownRejections) {
    tally_.first_rejections.push_back(message());
  }
  if (options_.dry_run) return Status::OK();
  return dead_letters_.Add({refusal.origin, refusal.place,
                            refusal.report.empty() ? refusal.error : refusal.report, refusal.record,
                            refusal.details});
}

Status OpenBatch::Advance(const Chunk& chunk) {
  for (const Refusal& refusal : chunk.refusals) ARROW_RETURN_NOT_OK(Reject(refusal));
  for (const auto& [key, advance] : chunk.advances) {
    advances_.try_emplace(key, advance).first->second.to = advance.to;
  }
  tally_.counts.input_bytes += chunk.input_bytes;
  is_mid_transaction_ = chunk.is_mid_transaction;
  if (chunk.removals) removals_ = chunk.removals;
  tally_.last_serial = chunk.serial;
  return Status::OK();
}

Status OpenBatch::Finish(Batch& batch) {
  batch.id = RandomUuid();
  batch.advances = std::move(advances_);
  batch.removals = std::move(removals_);
  return std::move(dead_letters_).Finish().Value(&batch.dead_letters);
}

}  // namespace frazil

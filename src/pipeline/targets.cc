#include "pipeline/targets.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/util/parallel.h>

#include "base/parallel.h"
#include "iceberg/evolution.h"
#include "pipeline/sink_table.h"
#include "table/maintain/policy.h"

namespace frazil {
namespace {

// The companion holds no rows, but a table needs a column.
iceberg::TableDefinition CompanionDefinition(bool keeps_tables) {
  const iceberg::Field column{.name = "unused", .type = {.kind = iceberg::TypeKind::kBoolean}};
  return {.schema = iceberg::WithFreshIds({.fields = {column}}),
          .properties = WithUpkeepDefaults(
              {{"comment", "Holds the progress of a Frazil sink that routes rows to many tables."}},
              keeps_tables)};
}

}  // namespace

Targets::Targets(const SinkOptions& options, Catalog& catalog, Clock& clock, Committer& committer,
                 Target::Stager stage, std::optional<Router> router)
    : options_(options),
      catalog_(catalog),
      clock_(clock),
      committer_(committer),
      stage_(std::move(stage)),
      router_(std::move(router)) {}

Status Targets::Reload() {
  if (router_) {
    targets_.clear();
    return Status::OK();
  }
  if (const std::optional<Table> found = committer_.table()) {
    ARROW_ASSIGN_OR_RAISE(const bool has_changed,
                          ReconcileTable(options_, catalog_, clock_, *found));
    if (has_changed) ARROW_RETURN_NOT_OK(committer_.Reload());
  }
  return targets_.try_emplace(options_.table, options_, clock_, stage_)
      .first->second.Adopt(committer_.table());
}

Result<Target*> Targets::Open(const TableName& name) {
  if (const auto known = targets_.find(name); known != targets_.end()) return &known->second;
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog_.Load(name));
  if (table) {
    ARROW_ASSIGN_OR_RAISE(const bool has_changed,
                          ReconcileTable(options_, catalog_, clock_, *table));
    if (has_changed) ARROW_RETURN_NOT_OK(catalog_.Load(name).Value(&table));
  }
  const auto stage = [this, name](const iceberg::TableDefinition& definition) {
    return catalog_.StageCreate(name, definition);
  };
  Target& target = targets_.try_emplace(name, options_, clock_, stage).first->second;
  ARROW_RETURN_NOT_OK(target.Adopt(std::move(table)));
  return &target;
}

const std::shared_ptr<const Layout>& Targets::layout() const {
  return router_ ? router_->probe() : targets_.begin()->second.layout();
}

Status Targets::Write(DecodedChunk& next, const Refuser& refuse) {
  if (router_) return Route(next, refuse);
  const Chunk& chunk = next.chunk;
  ARROW_RETURN_NOT_OK(WithContext(next.decoded.status(), chunk.origin));
  return targets_.begin()->second.Write(
      chunk, chunk.records, std::move(next.decoded), next.layout,
      [&](const Rejected& rejected) { return refuse(RefusalOf(chunk, rejected)); });
}

Status Targets::Route(DecodedChunk& next, const Refuser& refuse) {
  const Chunk& chunk = next.chunk;
  std::vector<Refusal> refusals;
  ARROW_ASSIGN_OR_RAISE(const std::vector<Share> shares,
                        router_->Split(chunk, std::move(next.decoded), refusals));
  for (const Refusal& refusal : refusals) ARROW_RETURN_NOT_OK(refuse(refusal));

  struct Work {
    Target* target = nullptr;
    std::shared_ptr<const Layout> layout;
    Result<Decoded> decoded;
  };
  std::vector<Work> works(shares.size());
  for (size_t i = 0; i < shares.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(works[i].target,
                          WithContext(Open(shares[i].table), ToString(shares[i].table)));
    works[i].layout = works[i].target->layout();
  }
  ARROW_RETURN_NOT_OK(arrow::internal::ParallelFor(static_cast<int>(shares.size()), [&](int i) {
    works[i].decoded = chunk.decoder->Decode(shares[i].records, *works[i].layout);
    return Status::OK();
  }));
  for (size_t i = 0; i < shares.size(); ++i) {
    const Share& share = shares[i];
    const auto reject = [&](Rejected rejected) {
      rejected.number = share.numbers.at(rejected.ordinal);
      rejected.error = Concat("table ", ToString(share.table), ": ", rejected.error);
      return refuse(RefusalOf(chunk, std::move(rejected)));
    };
    Work& work = works[i];
    ARROW_RETURN_NOT_OK(WithContext(
        work.target->Write(chunk, share.records, std::move(work.decoded), work.layout, reject),
        ToString(share.table)));
  }
  return KeepWithinMemory();
}

// The writer that holds the most ends its files, since those are the least small.
Status Targets::KeepWithinMemory() {
  std::vector<std::pair<int64_t, ChangeWriter*>> writers;
  int64_t total = 0;
  for (auto& [name, target] : targets_) {
    if (ChangeWriter* writer = target.writer())
      total += writers.emplace_back(writer->memory_bytes(), writer).first;
  }
  if (total <= WriterMemory(options_)) return Status::OK();
  std::ranges::sort(writers);
  for (; total > WriterMemory(options_); writers.pop_back()) {
    ARROW_RETURN_NOT_OK(writers.back().second->Release());
    total -= writers.back().first;
  }
  return Status::OK();
}

SinkCounts Targets::counts() const {
  SinkCounts counts;
  for (const auto& [name, target] : targets_) counts += target.tally().counts;
  return counts;
}

bool Targets::has_filled_a_file() {
  return std::ranges::any_of(targets_, [](auto& entry) {
    const ChangeWriter* writer = entry.second.writer();
    return writer != nullptr && writer->has_filled_a_file();
  });
}

iceberg::Schema Targets::schema() const {
  return router_ ? iceberg::Schema{} : targets_.begin()->second.schema();
}

bool Targets::is_surveying() const {
  return std::ranges::any_of(targets_,
                             [](const auto& entry) { return entry.second.is_surveying(); });
}

Status Targets::EndSurvey() {
  for (auto& [name, target] : targets_) {
    const Status status = target.EndSurvey();
    ARROW_RETURN_NOT_OK(router_ ? WithContext(status, ToString(name)) : status);
  }
  return Status::OK();
}

void Targets::DropBatch() {
  for (auto& [name, target] : targets_) target.DropBatch();
}

Result<std::map<TableName, TableTally>> Targets::EndBatch(bool has_dead_letters, Batch& batch) {
  std::map<TableName, TableTally> tallies;
  if (router_) {
    ARROW_RETURN_NOT_OK(EndRoutedBatch(batch, tallies));
    const bool needs_companion = has_dead_letters || !batch.deliveries.empty();
    if (needs_companion && !options_.dry_run && !committer_.table())
      ARROW_RETURN_NOT_OK(stage_(CompanionDefinition(options_.keeps_tables)));
    return tallies;
  }
  Target& target = targets_.begin()->second;
  ARROW_RETURN_NOT_OK(target.CompleteSchema(has_dead_letters));
  ARROW_ASSIGN_OR_RAISE(Delivery delivery, target.EndBatch(tallies[options_.table]));
  batch.schema = std::move(delivery.schema);
  batch.files = std::move(delivery.files);
  batch.upserts = std::move(delivery.upserts);
  batch.past_fence = delivery.past_fence;
  return tallies;
}

Status Targets::EndRoutedBatch(Batch& batch, std::map<TableName, TableTally>& tallies) {
  std::vector<std::pair<Target*, TableTally*>> filled;
  for (auto& [name, target] : targets_) {
    if (target.tally().counts.records > 0 || target.writer() != nullptr)
      filled.emplace_back(&target, &tallies[name]);
  }
  batch.deliveries.resize(filled.size());
  return ForEachSideBySide(filled.size(), [&](size_t i) {
    return filled[i].first->EndBatch(*filled[i].second).Value(&batch.deliveries[i]);
  });
}

Status Targets::NoteCommitted(const CommitOutcome& outcome) {
  if (!router_ && outcome.table) targets_.begin()->second.NoteCommitted(*outcome.table);
  for (const auto& [name, table] : outcome.delivered) {
    if (!table) return Error(ErrorKind::kConflict, "table ", ToString(name), " was dropped");
    targets_.at(name).NoteCommitted(*table);
  }
  return Status::OK();
}

}  // namespace frazil

#include "server/status/sink_facts.h"

#include <utility>

#include "pipeline/progress.h"
#include "pipeline/query_positions.h"
#include "sources/kafka/position.h"
#include "sources/webhook/spool_source.h"
#include "sql/sink.h"

namespace frazil::server {
namespace {

std::optional<int64_t> OffsetOf(const std::string& source, const std::string& position) {
  if (source == "webhook") return webhook::ParsePosition(position);
  if (source != "kafka") return std::nullopt;
  const auto parsed = kafka::ParsePosition(position);
  return parsed.ok() ? std::optional(parsed->offset) : std::nullopt;
}

}  // namespace

CommittedProgress CommittedProgress::Of(const SinkFacts& facts) {
  CommittedProgress committed{.time = facts.status.last_commit};
  if (!facts.status.progress_holder) return committed;
  const SinkOptions& options = facts.sink->options;
  const std::optional<Progress> progress =
      FindProgress(*facts.status.progress_holder, ProgressNameOf(options), options.branch)
          .ValueOr(std::nullopt);
  if (!progress) return committed;
  for (const auto& [key, position] : progress->positions) {
    if (!position || key == kQueryRecordKey) continue;
    const CommittedPart& part =
        committed.parts.emplace_back(key, *position, OffsetOf(progress->source, *position));
    if (part.offset) committed.offset = committed.offset.value_or(0) + *part.offset;
  }
  committed.offset = committed.offset.value_or(std::to_underlying(progress->stamp.sequence));
  committed.time = committed.time.value_or(progress->stamp.time);
  return committed;
}

std::string IdOf(const sql::Standing& standing) { return Concat("u", standing.id); }

}  // namespace frazil::server

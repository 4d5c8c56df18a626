#include "pipeline/progress.h"

#include <chrono>
#include <cstddef>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "pipeline/record_json.h"

namespace frazil {
namespace {

using nlohmann::json;

constexpr std::string_view kProgressPrefix = "frazil.progress.";

json StampToJson(const CommitStamp& stamp) {
  return {{"sequence", std::to_underlying(stamp.sequence)},
          {"time-ms", stamp.time.time_since_epoch().count()}};
}

CommitStamp StampFromJson(const json& value) {
  return {
      .sequence = iceberg::SequenceNumber{value.at("sequence").get<int64_t>()},
      .time = iceberg::Timestamp(std::chrono::milliseconds(value.at("time-ms").get<int64_t>()))};
}

Progress ProgressFromJson(const json& record) {
  Progress progress{.source = record.at("source").get<std::string>(),
                    .branch = record.at("branch").get<std::string>(),
                    .stamp = StampFromJson(record.at("commit")),
                    .since = StampFromJson(record.at("since")),
                    .batches = record.at("batches").get<std::vector<std::string>>()};
  for (const auto& [key, position] : record.at("positions").get_ref<const json::object_t&>()) {
    std::optional<std::string>& entry = progress.positions[key];
    if (!position.is_null()) entry = position.get<std::string>();
  }
  for (const json& segment : record.value("segments", json::array())) {
    progress.segments.push_back({.id = segment.at("id").get<std::string>(),
                                 .entries = segment.at("entries").get<int64_t>()});
  }
  if (record.contains("dead-letters")) {
    progress.dead_letters = DeadLettersFromJson(record.at("dead-letters"));
  }
  if (record.contains("deliveries"))
    progress.deliveries = record.at("deliveries").get<std::string>();
  return progress;
}

// The sink's name comes last and is free text, so the branch's may hold no dot.
std::string BranchPrefix(std::string_view prefix, std::string_view branch) {
  std::string key(prefix);
  for (const char c : branch) {
    key += c == '.' ? "%2E" : c == '%' ? "%25" : std::string(1, c);
  }
  return key + ".";
}

// What the properties say of the time before `oldest`, the oldest ancestor left.
Result<std::optional<Progress>> FindBefore(const iceberg::Snapshot& oldest,
                                           const iceberg::TableMetadata& table,
                                           std::string_view sink, std::string_view branch) {
  // Some engines clear the parent's id when they expire it, so only stamps can tell of a cut.
  const CommitStamp cut{.sequence = oldest.sequence, .time = oldest.time};
  std::optional<Progress> newest;
  std::optional<std::string> lost;
  for (const auto& [name, ref] : table.refs) {
    const std::string key = ProgressPropertyKey(sink, name);
    const std::optional<std::string> text = FindProperty(table.properties, key);
    // A branch with the same oldest ancestor has the same history before it.
    if (!text || table.Ancestry(name).back() != &oldest) continue;
    ARROW_ASSIGN_OR_RAISE(Progress stored, WithContext(ParseProgress(*text), "property ", key));
    if (stored.stamp < cut) {
      if (!newest || newest->stamp < stored.stamp) newest = std::move(stored);
    } else if (stored.since < cut) {
      lost = key;
      if (name != branch) continue;
      newest.reset();
      break;
    }
  }
  if (newest || !lost) return newest;
  return Error(ErrorKind::kFatal, "branch ", branch, " was set back to a point whose progress has ",
               "expired, so it is unknown what it holds. Roll it forward again, or load all the ",
               "input with --mode replace, or remove the table property ", *lost,
               " to load everything on top of the rows that are there");
}

}  // namespace

std::string ProgressSummaryKey(std::string_view sink) { return Concat(kProgressPrefix, sink); }

std::string ProgressPropertyKey(std::string_view sink, std::string_view branch) {
  return BranchPrefix(kProgressPrefix, branch).append(sink);
}

Result<std::string> FormatProgress(const Progress& progress) {
  json positions = json::object();
  for (const auto& [key, position] : progress.positions) {
    positions[key] = position ? json(*position) : json();
  }
  json record = {{"version", kRecordVersion},
                 {"source", progress.source},
                 {"branch", progress.branch},
                 {"commit", StampToJson(progress.stamp)},
                 {"since", StampToJson(progress.since)},
                 {"batches", progress.batches},
                 {"positions", std::move(positions)}};
  for (const Segment& segment : progress.segments) {
    record["segments"].push_back({{"id", segment.id}, {"entries", segment.entries}});
  }
  if (progress.dead_letters) record["dead-letters"] = DeadLettersToJson(*progress.dead_letters);
  if (progress.deliveries) record["deliveries"] = *progress.deliveries;
  try {
    // Bytes that are not UTF-8 must fail: a key with them replaced would never match again.
    return record.dump();
  } catch (const json::exception& error) {
    return Error(ErrorKind::kFatal, "cannot store the progress: ", error.what());
  }
}

Result<Progress> ParseProgress(std::string_view text) {
  return ParseVersioned<Progress>(text, ProgressFromJson);
}

Result<std::optional<Progress>> FindProgress(const iceberg::TableMetadata& table,
                                             std::string_view sink, std::string_view branch) {
  if (!table.refs.contains(branch)) branch = iceberg::kMainBranch;
  const std::vector<const iceberg::Snapshot*> ancestry = table.Ancestry(branch);
  if (ancestry.empty()) return std::nullopt;
  const std::string key = ProgressSummaryKey(sink);
  for (const iceberg::Snapshot* snapshot : ancestry) {
    const auto found = snapshot->summary.find(key);
    if (found == snapshot->summary.end()) continue;
    return WithContext(ParseProgress(found->second), key, " of snapshot ",
                       std::to_underlying(snapshot->id));
  }
  return FindBefore(*ancestry.back(), table, sink, branch);
}

std::vector<std::string> SinksOf(const iceberg::TableMetadata& table, std::string_view branch) {
  const std::string prefix = BranchPrefix(kProgressPrefix, branch);
  std::vector<std::string> sinks;
  for (const auto& [key, value] : table.properties) {
    if (key.starts_with(prefix)) sinks.push_back(key.substr(prefix.size()));
  }
  return sinks;
}

std::vector<std::string> SinksInHistoryOf(const iceberg::TableMetadata& table,
                                          std::string_view branch) {
  std::set<std::string> sinks(std::from_range, SinksOf(table, branch));
  for (const iceberg::Snapshot* snapshot : table.Ancestry(branch)) {
    for (const auto& [key, value] : snapshot->summary) {
      if (key.starts_with(kProgressPrefix)) sinks.insert(key.substr(kProgressPrefix.size()));
    }
  }
  return {sinks.begin(), sinks.end()};
}

std::string SinkPropertyKey(std::string_view topic, std::string_view sink,
                            std::string_view branch) {
  return BranchPrefix(Concat("frazil.", topic, "."), branch).append(sink);
}

std::string FormatDeliveryMark(const DeliveryMark& mark) {
  return DumpJson({{"version", kRecordVersion},
                   {"table-uuid", mark.table_uuid},
                   {"commit", StampToJson(mark.stamp)}});
}

Result<DeliveryMark> ParseDeliveryMark(std::string_view text) {
  return ParseVersioned<DeliveryMark>(text, [](const json& record) {
    return DeliveryMark{.table_uuid = record.at("table-uuid").get<std::string>(),
                        .stamp = StampFromJson(record.at("commit"))};
  });
}

}  // namespace frazil

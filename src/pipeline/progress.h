// The record of how far a sink has come, which every one of its commits stores twice: in the
// snapshot's summary and in a table property. No I/O. docs/exactly-once.md has the stored form.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "iceberg/metadata.h"

namespace frazil {

// The summary entry that holds the id of a snapshot's batch.
inline constexpr std::string_view kBatchIdKey = "frazil.batch-id";

// Orders a table's commits. The time decides only in format version 1, which numbers none.
struct CommitStamp {
  iceberg::SequenceNumber sequence{};
  iceberg::Timestamp time;

  auto operator<=>(const CommitStamp&) const = default;
};

// Positions by key. Nothing stands for a forgotten key, which hides an older position.
using PositionEntries = std::map<std::string, std::optional<std::string>>;

// Entries that have moved to the companion table. A segment never changes.
struct Segment {
  std::string id;
  int64_t entries = 0;

  bool operator==(const Segment&) const = default;
};

struct PendingDeadLetters {
  std::string table_uuid;  // Of the dead-letter table.
  std::vector<iceberg::DataFile> files;

  bool operator==(const PendingDeadLetters&) const = default;
};

struct Progress {
  std::string source;
  std::string branch;                // Where it was written. Other branches may inherit it.
  CommitStamp stamp;                 // Of the commit that wrote it.
  CommitStamp since;                 // Of the first record that it descends from.
  std::vector<std::string> batches;  // The ids of the last few, oldest first.
  PositionEntries positions;         // These hide those in `segments`.
  std::vector<Segment> segments;     // Oldest first. A newer one hides an older one.
  // Those of the last batch. Nobody commits on top of them before they are in their table.
  std::optional<PendingDeadLetters> dead_letters;
  // Likewise, of a sink that routes: the file that lists what the last batch has for each table.
  std::optional<std::string> deliveries;

  bool operator==(const Progress&) const = default;
};

std::string ProgressSummaryKey(std::string_view sink);
std::string ProgressPropertyKey(std::string_view sink, std::string_view branch);

Result<std::string> FormatProgress(const Progress& progress);
Result<Progress> ParseProgress(std::string_view text);

// The record that holds for the head of `branch`; for a missing branch, that of main. Nothing if
// the sink has not committed there. An error if rollback and expiry have together lost the answer.
Result<std::optional<Progress>> FindProgress(const iceberg::TableMetadata& table,
                                             std::string_view sink, std::string_view branch);

// The sinks that have a progress property for `branch`.
std::vector<std::string> SinksOf(const iceberg::TableMetadata& table, std::string_view branch);
// Those, and the ones that have only a record in one of its snapshots.
std::vector<std::string> SinksInHistoryOf(const iceberg::TableMetadata& table,
                                          std::string_view branch);

// What a table that takes files from another's commits keeps for each sink: the last of those
// commits.
struct DeliveryMark {
  std::string table_uuid;  // Of the table that the commit went to.
  CommitStamp stamp;
};

std::string SinkPropertyKey(std::string_view topic, std::string_view sink, std::string_view branch);
std::string FormatDeliveryMark(const DeliveryMark& mark);
Result<DeliveryMark> ParseDeliveryMark(std::string_view text);

}  // namespace frazil

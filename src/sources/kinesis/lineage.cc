#include "sources/kinesis/lineage.h"

#include <algorithm>
#include <optional>

#include "base/log.h"

namespace frazil::kinesis {
namespace {

Position AtOldest(const Stream& stream, WallTime now) {
  return {.stream_created = stream.created, .read_up_to = now, .retention = stream.retention};
}

class Tracer {
 public:
  Tracer(const Stream& stream, const ShardPositions& positions, Share share, WallTime now)
      : stream_(stream), positions_(positions), share_(share), now_(now) {}

  Lineage Trace() && {
    for (const auto& [id, shard] : stream_.shards) {
      for (const std::string& parent : shard.parents) children_[parent].push_back(id);
    }
    for (const auto& [id, shard] : stream_.shards) {
      if (share_.Holds(shard.range)) TraceListed(id, shard);
    }
    for (const auto& [id, position] : positions_) {
      if (!stream_.shards.contains(id)) TraceExpired(id, position);
    }
    return std::move(lineage_);
  }

 private:
  void TraceListed(const std::string& id, const Shard& shard) {
    const auto known = positions_.find(id);
    if (known == positions_.end()) return Begin(id, shard);
    if (!known->second.is_finished) lineage_.readable[id] = known->second;
    if (known->second.is_finished && !children_.contains(id)) lineage_.awaits_listing = true;
  }

  // A shard opens as its parents close, so it has nothing older than what was read of any of them.
  void Begin(const std::string& id, const Shard& shard) {
    std::optional<Position> first;
    std::vector<std::string> unread;
    for (const std::string& parent : shard.parents) {
      const auto known = positions_.find(parent);
      const auto listed = stream_.shards.find(parent);
      if (listed != stream_.shards.end() &&
          (known == positions_.end() || !known->second.is_finished)) {
        if (!share_.Holds(listed->second.range)) lineage_.awaits_other_shares = true;
        return;
      }
      if (known == positions_.end()) {
        unread.push_back(parent);
        continue;
      }
      const Position last = IsLost(known->second) ? AtOldest(stream_, now_) : known->second;
      if (!first || last.read_up_to > first->read_up_to) first = last;
    }
    // The first commit gave a position to each shard that had no parent.
    lineage_.lost.append_range(shard.parents.empty() ? std::vector{id} : unread);
    Position& position = lineage_.readable[id] = first.value_or(AtOldest(stream_, now_));
    position.sequence.clear();
    position.is_finished = false;
  }

  void TraceExpired(const std::string& id, const Position& position) {
    if (IsLost(position)) {
      lineage_.lost.push_back(id);
    } else if (!position.is_finished && !children_.contains(id)) {
      lineage_.awaits_listing = true;  // It cannot have expired, so the listing is behind.
      return;
    }
    const auto has_begun = [&](const std::string& child) {
      return positions_.contains(child) || lineage_.readable.contains(child);
    };
    if (!children_.contains(id) || std::ranges::all_of(children_.at(id), has_begun))
      lineage_.spent.push_back(id);
  }

  // For one that is not listed. If it expired any sooner, all that it held was older than is
  // wanted.
  bool IsLost(const Position& position) const {
    return !position.is_finished && position.Expiry(stream_.retention) <= now_;
  }

  const Stream& stream_;
  const ShardPositions& positions_;
  const Share share_;
  const WallTime now_;
  std::map<std::string, std::vector<std::string>> children_;
  Lineage lineage_;
};

}  // namespace

ShardPositions FirstPositions(const Stream& stream, const KinesisSourceOptions& options,
                              WallTime now) {
  Position first = AtOldest(stream, now);
  // Not Kinesis's LATEST, which is another place each time that it is asked for.
  const std::optional<WallTime> start = options.starts_at_latest ? now : options.start_time;
  if (start && *start > now - stream.retention) {
    first.start = first.read_up_to = std::chrono::floor<std::chrono::milliseconds>(*start);
  } else if (start && stream.created < now - stream.retention) {
    Log(LogLevel::kWarning, Concat("the stream ", options.stream, " no longer holds records from ",
                                   "START TIMESTAMP, so reading begins at its oldest"));
  }
  ShardPositions positions;
  for (const auto& [id, shard] : stream.shards) {
    const auto is_listed = [&](const std::string& other) { return stream.shards.contains(other); };
    if (std::ranges::none_of(shard.parents, is_listed)) {
      positions[id] = first;
      continue;
    }
    for (const std::string& parent : shard.parents) {
      if (!is_listed(parent)) (positions[parent] = first).is_finished = true;
    }
  }
  return positions;
}

Lineage TraceLineage(const Stream& stream, const ShardPositions& positions, Share share,
                     WallTime now) {
  return Tracer(stream, positions, share, now).Trace();
}

Status NoteMissingRecords(const KinesisSourceOptions& options, const std::string& shard) {
  const std::string what =
      Concat(shard, " of the stream ", options.stream, " was left unread for longer than the ",
             "stream's retention, so records may have expired before they were loaded");
  if (!options.skips_missing_records) {
    return Error(ErrorKind::kFatal, what, ". To go on without them, give the source ON MISSING ",
                 "RECORDS = 'skip'");
  }
  Log(LogLevel::kWarning, what + "; going on without them");
  return Status::OK();
}

}  // namespace frazil::kinesis

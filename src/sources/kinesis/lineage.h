// Which shards can be read, given what has been: a shard only after all of its parents. No I/O.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "sources/kinesis/client.h"
#include "sources/kinesis/kinesis_source.h"
#include "sources/kinesis/position.h"

namespace frazil::kinesis {

using ShardPositions = std::map<std::string, Position>;  // By id.

// For a sink that has no progress: a position for each shard that has no parent in `stream`.
ShardPositions FirstPositions(const Stream& stream, const KinesisSourceOptions& options,
                              WallTime now);

struct Lineage {
  ShardPositions readable;           // Of this share, and not finished.
  std::vector<std::string> lost;     // They, or ancestors, have expired before they were finished.
  std::vector<std::string> spent;    // Their positions are no longer needed.
  bool awaits_other_shares = false;  // A shard of this one has a parent that another is reading.
  bool awaits_listing = false;       // A finished shard's children are not listed yet.
};

// The children of lost shards are readable, from their oldest records.
Lineage TraceLineage(const Stream& stream, const ShardPositions& positions, Share share,
                     WallTime now);

// Fails unless the options allow for it, and then warns.
Status NoteMissingRecords(const KinesisSourceOptions& options, const std::string& shard);

}  // namespace frazil::kinesis

// The Source seam: records, with the positions that they came from.
//
// A source has parts (files, partitions), each with a key and a position. Both are UTF-8 text that
// only the source understands. The table stores them in the commit that holds the rows.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"
#include "formats/records.h"

namespace frazil {

struct Rejected;
struct Removals;

using Positions = std::map<std::string, std::string>;

// A commit lands only if the table holds exactly `from` for the key.
struct Advance {
  std::optional<std::string> from;  // Nothing: the table has no position for the key.
  std::optional<std::string> to;    // Nothing: the table forgets the key.
};
using Advances = std::map<std::string, Advance>;

// A record that a stage before the sink, such as a query, could not make a row of.
struct Refusal {
  std::string origin;
  std::string place;
  std::string error;
  std::string record;
  Properties details;
  std::string report;  // As in Rejected.
};

struct Chunk {
  int64_t serial = 0;  // Larger than that of every chunk before it, across Seek() too.
  std::string origin;  // The file or topic, for messages and dead letters.
  Records records;
  std::shared_ptr<const Decoder> decoder;  // Null if the chunk only moves positions.
  // Each key's `from` is the `to` of the last chunk that named it.
  Advances advances;
  int64_t input_bytes = 0;  // Its share of SourceStatus::total_bytes.
  // Part of a table's first copy: no two such rows since its last truncate share a key.
  bool has_distinct_keys = false;
  bool is_mid_transaction = false;           // No commit may follow it.
  bool ends_batch = false;                   // It is to be committed without delay.
  std::shared_ptr<const Removals> removals;  // Of the sink's table. Only where it ends a batch.
  std::vector<Refusal> refusals;
  // What the source knows of all its records, for {name} in a routed table's name: "topic".
  std::map<std::string, std::string> labels;
};

// For one of the records of `chunk`.
Refusal RefusalOf(const Chunk& chunk, Rejected rejected);

struct SourceStatus {
  std::optional<int64_t> total_bytes;  // All that there is to read in this run, if that is known.
  std::optional<int64_t> lag_records;  // That a stream holds and has not given yet.
  std::optional<Duration> lag_time;  // The age of the oldest of those, where they are not counted.
  int64_t files_skipped = 0;         // Loaded before, and unchanged since.
  // Inputs that were left unread, each with its cause and fix. They fail the run once all else has
  // been committed.
  std::vector<std::string> refused;
};

// One thread at a time.
class Source {
 public:
  virtual ~Source() = default;

  // What the positions belong to, such as "files". A table refuses those of another source.
  virtual std::string identity() const = 0;

  // Starts from the positions that the table holds. Called again, it takes back every chunk that
  // was not acknowledged: their records are read again, unless `committed` is past them.
  virtual Status Seek(Positions committed) = 0;

  // The next chunk, of about `max_bytes`. Gives nothing if none came within `wait`, or at the end.
  // After an error, the chunks given before it may still be committed. kConflict means that the
  // source's share of the parts has changed: it needs a Seek() to the table's newest positions.
  virtual Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) = 0;
  virtual bool at_end() const = 0;

  // Takes in nothing more. Read() gives what could not be read again later, and then ends.
  virtual void Stop() = 0;

  // Every chunk up to and including this one is committed.
  virtual void Acknowledge(int64_t serial) = 0;

  virtual SourceStatus status() const = 0;
};

// The failure with which Source::Read() asks for a Seek().
Status NeedsSeek(std::string_view why);
// The failure for a stored position that is not of a version that the source knows.
Status UnreadablePosition(std::string_view position);

}  // namespace frazil

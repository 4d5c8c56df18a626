// A made-up stream with partitions, a Source that reads it, and the model of what it should leave.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "faults/lake.h"
#include "pipeline/sink.h"
#include "sources/source.h"

namespace frazil::faults {

struct Event {
  enum class Kind : uint8_t { kRow, kTombstone, kBroken };

  Kind kind = Kind::kRow;
  int id = 0;  // All the events of one id are in one partition.
  int value = 0;
  std::string side;   // "a" or "b", to partition or route by.
  std::string extra;  // The name of a column that few events have, or empty.

  std::string Json() const;
};

struct StreamShape {
  int partitions = 2;
  int events = 6;  // In each.
  bool has_keys = false;
  bool has_broken_records = false;
  bool is_routed = false;
  bool has_long_names = false;  // Positions then move to the companion table.
};

using Offsets = std::vector<int>;  // By partition.

struct Stream {
  Stream(const StreamShape& shape, uint64_t seed);

  // For the table n.t, or for n.t_a and n.t_b.
  SinkOptions Options() const;

  Offsets end() const { return Offsets(shape.partitions, shape.events); }
  std::string KeyOf(int partition) const;
  Offsets OffsetsOf(const Positions& positions) const;

  // What the tables hold once the events before `offsets` are committed.
  Contents Model(const Offsets& offsets) const;

  const StreamShape shape;
  std::vector<std::vector<Event>> events;
};

struct Reading {
  std::vector<int> partitions;  // Empty: all.
  // How many events the next chunk has, at most. Each chunk is a batch.
  std::function<int()> chunk_size = [] { return 3; };
  // The sink is sent back to the table after each batch, so only one of its threads has work.
  bool is_in_step = false;
  std::function<void(const Offsets&)> on_acknowledged;  // May be empty.
};

// `stream` outlives it.
std::unique_ptr<Source> OpenStream(const Stream& stream, Reading reading);

// Its calls are "source.seek", "source.read" and "source.acknowledge".
std::unique_ptr<Source> WithFaults(std::unique_ptr<Source> source, Faults& faults);

std::shared_ptr<const Decoder> JsonDecoder(bool has_keys);

// What the sink of Stream::Options() has committed.
Result<Offsets> CommittedOffsets(Lake& lake, const Stream& stream);

}  // namespace frazil::faults

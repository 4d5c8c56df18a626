// Reads one shard page by page, and makes sure that no record has expired between two pages.
#pragma once

#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "sources/kinesis/client.h"
#include "sources/kinesis/kinesis_source.h"
#include "sources/kinesis/position.h"

namespace frazil::kinesis {

// One thread at a time.
class ShardReader {
 public:
  // `client`, `options` and `clock` outlive the reader.
  ShardReader(const Client& client, const KinesisSourceOptions& options, std::string shard,
              HashRange range, Position position, Clock& clock);

  // The records after position(), which moves past them. After a failure it may be called again.
  Result<Page> Next(Duration retention);

  const Position& position() const { return position_; }
  bool is_caught_up() const { return is_caught_up_; }

 private:
  Result<Page> Fetch();
  Status CheckEnd(const Page& page) const;
  void WarnOfStrays() const;
  Status CheckForGap(Page& page, Duration retention);

  const Client& client_;
  const KinesisSourceOptions& options_;
  const std::string shard_;
  Clock& clock_;
  Strays strays_;
  Position position_;
  std::string iterator_;
  bool is_caught_up_ = false;
  bool is_checking_ = false;  // The iterator begins with the last record that was read.
  bool is_in_empty_stretch_ = false;
  bool has_skipped_ = false;
};

}  // namespace frazil::kinesis

// All that is known of one sink without asking anybody, for tables, metrics and the JSON API.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/runner.h"
#include "sql/access/registry.h"

namespace frazil::sql {
struct SinkDefinition;
}

namespace frazil::server {

struct SinkFacts {
  std::string name;
  std::shared_ptr<const sql::SinkDefinition> sink;
  sql::Standing standing;
  SinkStatus status;
  std::shared_ptr<SinkHistory> history = std::make_shared<SinkHistory>();
};

struct CommittedPart {
  std::string key;
  std::string position;
  std::optional<int64_t> offset;  // Of the next record, where the source numbers them.
};

// What the sink's table held when it last looked. Unlike its counts, this outlasts a restart.
struct CommittedProgress {
  static CommittedProgress Of(const SinkFacts& facts);

  std::vector<CommittedPart> parts;
  // The sum of their offsets; or if they have none, the sequence number of the last commit.
  std::optional<int64_t> offset;
  std::optional<WallTime> time;
};

std::string IdOf(const sql::Standing& standing);  // "u7"

}  // namespace frazil::server

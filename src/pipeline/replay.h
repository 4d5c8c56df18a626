// Puts a sink's dead letters through it again, once their cause is mended.
//
// The replay is a sink of its own, whose positions are the letters that it has taken. So each gets
// into the table once, wherever the process is killed. One that fails again is a new dead letter.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "pipeline/sink.h"
#include "sources/source.h"

namespace frazil {

// Fails for a sink whose old records could do harm.
Result<SinkOptions> ReplayOf(SinkOptions sink);

struct ReplayInput {
  std::shared_ptr<const Decoder> messages;  // For a stream's records; null for those of files.
  std::shared_ptr<const MessageFormat> snowplow;  // For those of files, if they are such events.
  std::optional<std::string> query_input;  // Takes only the letters of this input of a query.
};

// The letters that are in the dead-letter table of `table` when the source is first read.
std::unique_ptr<Source> OpenDeadLetters(std::shared_ptr<Catalog> catalog, const TableName& table,
                                        ReplayInput input);

// Takes the letters that `replay`, which is from ReplayOf, has committed out of their table.
Status DropReplayedLetters(Catalog& catalog, Clock& clock, const SinkOptions& replay);

}  // namespace frazil

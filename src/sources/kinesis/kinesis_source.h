// A Kinesis data stream as a Source. docs/kinesis.md states its rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"
#include "sources/kinesis/share.h"
#include "sources/source.h"

namespace frazil {

// The comments name the options of CREATE SOURCE, as messages do.
struct KinesisSourceOptions {
  Properties properties;  // As AwsJsonClient reads them for the service "kinesis".
  std::string stream;     // STREAM: a name or an ARN.
  // Where a sink that has no progress begins. With neither, it is at the oldest record.
  bool starts_at_latest = false;           // START AT = 'latest'
  std::optional<WallTime> start_time;      // START TIMESTAMP
  kinesis::Share share;                    // SHARDS
  bool skips_missing_records = false;      // ON MISSING RECORDS = 'skip'
  bool skips_stray_messages = false;       // ON STRAY MESSAGES = 'skip'
  bool restarts_recreated_stream = false;  // ON RECREATED STREAM = 'start_over'

  bool once = false;                        // Reads up to where the shards end now.
  std::shared_ptr<const Decoder> decoder;   // From MakeMessageDecoder.
  int64_t memory_bytes = int64_t{1} << 30;  // The sink's budget, of which replies take a part.
};

// Checks the options, and contacts nobody: the first Read() does. `clock` outlives the source.
Result<std::unique_ptr<Source>> OpenKinesisSource(KinesisSourceOptions options, Clock& clock);

// For `frazil check`: makes each call that reading takes, and says what it found.
Result<std::string> CheckKinesisStream(const KinesisSourceOptions& options, Clock& clock);

}  // namespace frazil

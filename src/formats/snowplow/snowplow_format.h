// Snowplow's enriched events, as rows of the table that its Lake Loader would write.
// docs/snowplow.md has the rules.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "formats/messages/message_format.h"
#include "formats/snowplow/iglu_settings.h"
#include "formats/snowplow/schema_key.h"
#include "iceberg/schema.h"

namespace frazil {

struct SnowplowOptions {
  snowplow::IgluSettings iglu;
  std::vector<snowplow::SchemaPattern> skipped;
  bool respects_nullability = true;  // If not, every field below the top level is optional.
};

inline constexpr std::string_view kLoadTimeColumn = "load_tstamp";

// Those that every table of events begins with.
std::vector<iceberg::Field> AtomicColumns();

// Contacts nobody. `clock` outlives the format.
Result<std::shared_ptr<const MessageFormat>> MakeSnowplowFormat(SnowplowOptions options,
                                                                Clock& clock);

}  // namespace frazil

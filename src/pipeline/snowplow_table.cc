#include "pipeline/snowplow_table.h"

#include <string>

#include "formats/snowplow/snowplow_format.h"
#include "iceberg/definitions.h"

namespace frazil {
namespace {

// Statistics of thousands of nested fields would make up most of every manifest.
Properties TableProperties() {
  Properties properties{{"write.spark.accept-any-schema", "true"},
                        {"write.metadata.metrics.max-inferred-column-defaults", "0"}};
  for (const char* column : {"load_tstamp", "collector_tstamp", "derived_tstamp",
                             "dvce_created_tstamp", "true_tstamp", "event_name", "app_id"}) {
    properties[Concat("write.metadata.metrics.column.", column)] = "full";
  }
  return properties;
}

}  // namespace

void UseSnowplowTable(const SnowplowTable& table, SinkOptions& sink) {
  sink.fixed_columns = AtomicColumns();
  sink.max_columns = kMaxColumns;
  sink.conventions = {
      .partition_by = iceberg::ParsePartitionTerms("day(load_tstamp), event_name").ValueOrDie(),
      .properties = TableProperties(),
      .sparse_prefixes = {std::string(snowplow::kEventPrefix),
                          std::string(snowplow::kContextsPrefix)},
      .load_time_column = std::string(kLoadTimeColumn)};
  if (table.deduplicate_within) {
    sink.deduplication = {{"event_id", "event_fingerprint"}, *table.deduplicate_within};
  }
}

}  // namespace frazil

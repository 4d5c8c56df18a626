// CREATE SINK.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/query_source.h"
#include "pipeline/refresher.h"
#include "pipeline/schedule.h"
#include "pipeline/sink.h"
#include "sql/connection.h"
#include "sql/source.h"
#include "sql/table_link.h"

namespace frazil::sql {

struct SinkDefinition : Object {
  static constexpr ObjectKind kKind = ObjectKind::kSink;
  SinkDefinition() : Object(kKind) {}

  // It reads streams, by the names that its query has for them,
  std::map<std::string, std::shared_ptr<const SourceDefinition>> sources;
  std::string query;  // Empty if it takes its one source as it is.
  // or else tables, in which these streams land.
  std::optional<RefreshRules> refresh;
  std::vector<std::shared_ptr<const SourceDefinition>> landed;
  std::vector<std::string> input_name;  // If it names one and has no query.
  std::vector<TableLink> tables;        // All that it reads.

  std::shared_ptr<const Connection> catalog;  // Null for the command line's.
  std::shared_ptr<const Connection> aws;      // Null for the catalog's own access to storage.

  SinkOptions options;  // But for the memory.
  std::optional<Schedule> schedule;
  std::string cron;  // These two are the schedule as it was written.
  std::string time_zone;
  std::string group_id;
  bool is_implied = false;  // It lands a stream for a view, in a table that the user did not name.
  std::optional<ObjectKey> origin;  // The view that it refreshes, or the source that it lands.

  // Whose owner it runs as, and whose pause holds it.
  ObjectKey principal() const { return origin.value_or(key()); }
};

// Tells apart all who read a source. `spelling` is one of the keys of the sink's `sources`.
std::string UseOf(const SinkDefinition& sink, const std::string& spelling);

std::span<const OptionSpec> SinkOptionSpecs();  // Those after WITH.

DeclaredColumns DeclaredColumnsOf(const SinkDefinition& sink);

Result<Statement> ParseCreateSink(Parser& parser);

// Reads "[CATALOG CONNECTION name] (NAMESPACE 'n', TABLE 't')".
Result<TableLink> ParseTableLink(Parser& parser, bool may_route = false);

// Reads "[WITH (…)]" for the sink of a materialized view, and says whether that has an interval.
Result<bool> ParseViewOptions(Parser& parser, SinkDefinition& sink);

}  // namespace frazil::sql

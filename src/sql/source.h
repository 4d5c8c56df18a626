// CREATE SOURCE. To add a kind, write a Connector in sources/, and list its parser in
// source.cc.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/checklist.h"
#include "formats/format_options.h"
#include "iceberg/schema.h"
#include "pipeline/replay.h"
#include "pipeline/snowplow_table.h"
#include "sources/source.h"
#include "sql/objects.h"
#include "sql/options.h"
#include "sql/statement.h"
#include "sql/table_link.h"

namespace frazil::sql {

class Environment;
class IamPolicy;

enum class Envelope : uint8_t { kNone, kUpsert, kDebezium };

// One sink's use of a source. Each sink reads for itself.
struct Reading {
  Environment& environment;
  bool to_end = false;    // Give what there is now, and end.
  bool replaces = false;  // The sink replaces its table's rows, so it needs all of the input.
  int64_t memory_bytes = int64_t{1} << 30;
  std::string warehouse;  // Where the sink writes.
  // The reader's name at the server, such as a consumer group's: the same in each process that runs
  // the sink, and different for any other.
  std::string reader;
  bool is_reader_chosen = false;  // By the user, so use it as it is.
  bool upserts = false;           // The sink applies the source's changes, and does not log them.
  std::string upserted_table;     // The sink's pattern, if a later row can replace an earlier one.
  std::string use;                // As UseOf() gives it.
};

// What differs between the kinds of source. Safe to share between threads.
class Connector {
 public:
  virtual ~Connector() = default;

  virtual Result<std::unique_ptr<Source>> Open(const Reading& reading) const = 0;
  // Whether it has deletes to give to a sink that upserts, whatever its envelope.
  virtual bool has_deletes() const { return false; }
  // Whether each run gives all its rows again.
  virtual bool is_snapshot() const { return false; }
  // Why its records cannot replace a table's rows. Empty if they can.
  virtual std::string_view why_not_whole() const { return ""; }
  // Whether its first records can be read with no trace left at its server.
  virtual bool can_be_sampled() const { return true; }
  // How to decode its dead letters.
  virtual Result<ReplayInput> ForReplay() const { return ReplayInput{}; }
  // For `frazil check --policy`: what reading it takes on AWS.
  virtual void ListRights(const Environment& /*environment*/, IamPolicy& /*policy*/) const {}
  // For `frazil check`: tries what Open() would read, and changes nothing.
  virtual void Check(const Reading& reading, Checklist& checklist) const = 0;
};

struct SourceDefinition : Object {
  static constexpr ObjectKind kKind = ObjectKind::kSource;
  SourceDefinition() : Object(kKind) {}

  std::vector<iceberg::Field> columns;  // Declared ones; the rest are inferred.
  std::optional<DateOrder> date_order;
  Envelope envelope = Envelope::kNone;
  std::optional<SnowplowTable> snowplow;  // If that is its format.
  bool fails_on_bad_record = false;       // For the sinks of INSERT, which have no options.
  std::vector<std::string> primary_key;   // Of a connector table, for its landing.
  // It has one of these.
  std::shared_ptr<const Connector> connector;
  std::optional<TableLink> table;
};

Result<Statement> ParseCreateSource(Parser& parser);

// Each reads the statement from after the kind's name to its end.
Status ParseFilesSource(Parser& parser, SourceDefinition& source);
Status ParseGeneratorSource(Parser& parser, SourceDefinition& source);
Status ParseIcebergSource(Parser& parser, SourceDefinition& source);
Status ParseKafkaSource(Parser& parser, SourceDefinition& source);
Status ParseKinesisSource(Parser& parser, SourceDefinition& source);
Status ParsePostgresSource(Parser& parser, SourceDefinition& source);
Status ParseWebhookSource(Parser& parser, SourceDefinition& source);

Status ParseEnvelope(Parser& parser, Envelope& envelope);  // [ENVELOPE NONE | UPSERT | DEBEZIUM]

}  // namespace frazil::sql

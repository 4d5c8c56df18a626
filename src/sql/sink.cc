#include "sql/sink.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/units.h"
#include "pipeline/keying.h"
#include "pipeline/router.h"
#include "sql/destination.h"
#include "sql/sink_input.h"

namespace frazil::sql {
namespace {

constexpr int kMaxTables = 100'000;

constexpr auto kTableOptions = std::to_array<OptionSpec>({{"NAMESPACE"}, {"TABLE"}});

constexpr auto kWithOptions = std::to_array<OptionSpec>({
    {"COMMIT INTERVAL"},
    {"PARTITION BY", Takes::kTerms},
    {"SORT BY", Takes::kTerms},
    {"FORMAT VERSION"},
    {"PROPERTIES", Takes::kProperties},
    {"BRANCH"},
    {"ON BAD RECORD", Takes::kChoice, "dead_letter|fail"},
    {"MAINTENANCE", Takes::kChoice, "auto|off"},
    {"SCHEMA EVOLUTION", Takes::kChoice, "on|off"},
    {"DELETES", Takes::kChoice, "position|equality|none"},
    {"SOFT DELETES", Takes::kBoolean},
    {"VERSION COLUMN"},
    {"MAX COLUMNS"},
    {"MAX TABLES"},
    {"WRITE MODE", Takes::kChoice, "insert|truncate_insert|append|replace"},
    {"SCHEDULE"},
    {"TIME ZONE"},
    {"GROUP ID"},
    {"SNAPSHOT", Takes::kBoolean},
});

constexpr auto kViewOptions = std::to_array<OptionSpec>({
    {"COMMIT INTERVAL"},
    {"PARTITION BY", Takes::kTerms},
    {"SORT BY", Takes::kTerms},
    {"FORMAT VERSION"},
    {"PROPERTIES", Takes::kProperties},
    {"MAINTENANCE", Takes::kChoice, "auto|off"},
    {"SCHEDULE"},
    {"TIME ZONE"},
});

Status ParseTarget(Parser& parser, SinkDefinition& sink) {
  const bool is_named = parser.Accept("INTO DESTINATION");
  if (!is_named) ARROW_RETURN_NOT_OK(parser.Expect("INTO ICEBERG"));
  ARROW_ASSIGN_OR_RAISE(const TableLink link, is_named
                                                  ? ParseTableInDestination(parser)
                                                  : ParseTableLink(parser, /*may_route=*/true));
  sink.catalog = link.catalog;
  sink.options.table = link.name;
  if (!parser.Accept("USING AWS CONNECTION")) return Status::OK();
  return UseConnection(parser, "AWS").Value(&sink.aws);
}

// Whether the sink upserts. Unless it says, it does so if it has a key, or its source has changes.
Result<bool> ParseMode(Parser& parser, bool is_implied) {
  if (parser.Accept("MODE APPEND")) return false;
  if (parser.Accept("MODE UPSERT")) return true;
  if (!parser.Sees("ENVELOPE")) return is_implied;
  Envelope envelope = Envelope::kNone;
  ARROW_RETURN_NOT_OK(ParseEnvelope(parser, envelope));
  return envelope != Envelope::kNone;
}

bool ReadsChanges(const SinkDefinition& sink) {
  return std::ranges::any_of(
      sink.sources, [](const auto& entry) { return entry.second->envelope != Envelope::kNone; });
}

// `clauses` are those of the key and the envelope, and `start` is their first token.
Status FitUpsertToStreams(const SinkDefinition& sink, const Place& start, const Place& clauses,
                          UpsertOptions& upsert) {
  if (ReadsChanges(sink) && !sink.query.empty()) {
    return ErrorAt(start,
                   "a query sees each change by itself, so it cannot keep the current rows of a "
                   "source of changes. "
                   "Take the source as it is, or add ENVELOPE NONE for a log of the changes, or "
                   "put the query in a materialized view");
  }
  const SourceDefinition& source = *sink.sources.begin()->second;
  if (source.snowplow && sink.query.empty()) {
    return ErrorAt(clauses, "Snowplow's events are only appended. To leave out those that come ",
                   "twice, give the source DEDUPLICATE WITHIN");
  }
  upsert.takes_changes = sink.query.empty() && (source.envelope == Envelope::kDebezium ||
                                                source.connector->has_deletes());
  // A source of changes shows its key only with its records, so the sink checks it then.
  if (upsert.is_enforced && !upsert.takes_changes) {
    return ErrorAt(clauses, "no key is known to be unique in ",
                   sink.query.empty() ? "this source" : "a query's result",
                   ". Add NOT ENFORCED to let the last record of a key win");
  }
  return Status::OK();
}

Status ParseKeyAndEnvelope(Parser& parser, SinkDefinition& sink) {
  const Place start = parser.Here();
  UpsertOptions upsert;
  if (parser.Accept("KEY")) {
    ARROW_ASSIGN_OR_RAISE(upsert.key, parser.Identifiers());
    upsert.is_enforced = parser.Accept("ENFORCED") || !parser.Accept("NOT ENFORCED");
  }
  parser.Accept("FORMAT PARQUET");
  const bool has_mode = parser.Sees("MODE") || parser.Sees("ENVELOPE");
  ARROW_ASSIGN_OR_RAISE(const bool upserts,
                        ParseMode(parser, ReadsChanges(sink) || !upsert.key.empty()));
  const Place clauses = parser.Since(start);
  if (sink.refresh) {
    sink.refresh->is_log = has_mode && !upserts;
    // It is the refresh that proves the key, since only then are the tables known.
    sink.refresh->is_key_enforced = std::exchange(upsert.is_enforced, false);
    upsert.takes_changes = true;
  }
  if (!upserts) {
    if (upsert.key.empty()) return Status::OK();
    return ErrorAt(
        clauses,
        "a sink that only appends has no use for a KEY. Leave it out, or use ENVELOPE UPSERT");
  }
  if (!sink.refresh) ARROW_RETURN_NOT_OK(FitUpsertToStreams(sink, start, clauses, upsert));
  sink.options.upsert = std::move(upsert);
  return Status::OK();
}

Status ReadUpsertOptions(const Options& with, std::optional<UpsertOptions>& upsert) {
  for (const std::string_view name : {"DELETES", "SOFT DELETES", "VERSION COLUMN"}) {
    if (!upsert && with.Has(name))
      return with.Fail(name, "this is for a sink that upserts. Give it a KEY");
  }
  if (!upsert) return Status::OK();
  upsert->deletes = with.Text("DELETES").transform(DeleteModeNamed);
  upsert->has_soft_deletes = with.Boolean("SOFT DELETES").value_or(false);
  upsert->version_column = with.Text("VERSION COLUMN");
  return Status::OK();
}

// Those of kViewOptions.
Status ReadCommonOptions(const Options& with, SinkDefinition& sink) {
  SinkOptions& options = sink.options;
  ARROW_RETURN_NOT_OK(
      with.Read("PARTITION BY", iceberg::ParsePartitionTerms, options.partition_by));
  ARROW_RETURN_NOT_OK(with.Read("SORT BY", iceberg::ParseSortTerms, options.sort_by));
  ARROW_RETURN_NOT_OK(with.ReadInteger("FORMAT VERSION", 2, 3, options.format_version));
  if (with.HoldsSecret("PROPERTIES")) {
    return with.Fail("PROPERTIES", "whoever reads the table can read its properties, so they take ",
                     "no secret. Put it in the PROPERTIES of the catalog's connection");
  }
  options.properties = with.PropertiesOf("PROPERTIES");
  ARROW_RETURN_NOT_OK(with.Read("COMMIT INTERVAL", ParseDuration, options.commit_interval));
  options.keeps_tables = with.Text("MAINTENANCE") != "off";
  sink.cron = with.TextOr("SCHEDULE");
  const std::string& zone = sink.time_zone = with.TextOr("TIME ZONE");
  ARROW_RETURN_NOT_OK(with.Need("TIME ZONE", "SCHEDULE") &
                      with.Blame("TIME ZONE", CheckTimeZone(zone)));
  return with.Read(
      "SCHEDULE", [&](const std::string& cron) { return Schedule::Parse(cron, zone); },
      sink.schedule);
}

Status ReadSinkOptions(const Options& with, SinkDefinition& sink) {
  SinkOptions& options = sink.options;
  ARROW_RETURN_NOT_OK(with.ReadInteger("MAX COLUMNS", 1, kMaxColumns, options.max_columns));
  ARROW_RETURN_NOT_OK(with.ReadInteger("MAX TABLES", 1, kMaxTables, options.max_tables));
  options.evolves_schema = with.Text("SCHEMA EVOLUTION") != "off";
  options.branch = with.TextOr("BRANCH", options.branch);
  if (Trim(options.branch).empty()) return with.Fail("BRANCH", "a branch needs a name");
  if (with.Text("ON BAD RECORD") == "fail") options.on_bad_record = BadRecordPolicy::kFail;
  const std::string mode = with.TextOr("WRITE MODE");
  options.replace = mode == "truncate_insert" || mode == "replace";
  for (const auto& [name, source] : sink.sources) {
    const std::string_view why = source->connector->why_not_whole();
    if (!options.replace || why.empty()) continue;
    return with.Fail("WRITE MODE", "the source ", name, " ", why,
                     ", so it cannot replace a table's rows. Leave WRITE MODE out");
  }
  sink.group_id = with.TextOr("GROUP ID");
  if (with.Boolean("SNAPSHOT") != false) return Status::OK();
  return with.Fail("SNAPSHOT", "a sink begins where its source does. To leave out a topic's old ",
                   "records, give the source START AT = 'latest'");
}

Status CheckHasOwnGroup(const SinkDefinition& sink, const Options& with, const Objects& objects) {
  if (sink.group_id.empty()) return Status::OK();
  for (const auto& other : objects.All<SinkDefinition>()) {
    if (other->group_id != sink.group_id || other->name == sink.name) continue;
    return with.Fail(
        "GROUP ID", "sink ", other->name,
        " has this group too, so each would get only some of the partitions. Give each its own");
  }
  return Status::OK();
}

}  // namespace

std::string UseOf(const SinkDefinition& sink, const std::string& spelling) {
  return sink.name + '\n' + spelling;
}

std::span<const OptionSpec> SinkOptionSpecs() { return kWithOptions; }

DeclaredColumns DeclaredColumnsOf(const SinkDefinition& sink) {
  DeclaredColumns columns;
  for (const auto& [name, source] : sink.sources) columns[name] = source->columns;
  return columns;
}

Result<TableLink> ParseTableLink(Parser& parser, bool may_route) {
  TableLink link;
  if (parser.Accept("CATALOG CONNECTION")) {
    ARROW_ASSIGN_OR_RAISE(link.catalog, UseConnection(parser, "ICEBERG CATALOG"));
  }
  ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kTableOptions));
  ARROW_RETURN_NOT_OK(options.Require("TABLE", "NAME"));
  TableName& table = link.name;
  if (options.Has("NAMESPACE")) {
    table = {SplitAtDots(options.TextOr("NAMESPACE")), "table"};
    ARROW_RETURN_NOT_OK(options.Blame("NAMESPACE", ValidateTableName(table)));
    table.name = options.TextOr("TABLE");
    ARROW_RETURN_NOT_OK(options.Blame("TABLE", ValidateTableName(table)));
  } else {
    ARROW_RETURN_NOT_OK(options.Read("TABLE", ParseTableName, table));
  }
  if (may_route && IsRouted(table)) {
    ARROW_RETURN_NOT_OK(options.Blame("TABLE", Router::Make(table, kMaxTables).status()));
  }
  return link;
}

Result<bool> ParseViewOptions(Parser& parser, SinkDefinition& sink) {
  ARROW_ASSIGN_OR_RAISE(const Options with, Options::ParseWith(parser, kViewOptions));
  ARROW_RETURN_NOT_OK(ReadCommonOptions(with, sink));
  return with.Has("COMMIT INTERVAL");
}

Result<Statement> ParseCreateSink(Parser& parser) {
  const auto sink = std::make_shared<SinkDefinition>();
  return ParseCreate(parser, sink, [&]() -> Status {
    sink->type = "iceberg";
    sink->options.name = sink->name;
    ARROW_RETURN_NOT_OK(ParseInCluster(parser, *sink));
    ARROW_RETURN_NOT_OK(ParseSinkInput(parser, *sink));
    ARROW_RETURN_NOT_OK(ParseTarget(parser, *sink));
    ARROW_RETURN_NOT_OK(ParseKeyAndEnvelope(parser, *sink));
    ARROW_ASSIGN_OR_RAISE(const Options with, Options::ParseWith(parser, kWithOptions));
    ARROW_RETURN_NOT_OK(ReadCommonOptions(with, *sink));
    ARROW_RETURN_NOT_OK(ReadSinkOptions(with, *sink));
    ARROW_RETURN_NOT_OK(CheckHasOwnGroup(*sink, with, parser.objects()));
    if (sink->refresh && IsRouted(sink->options.table) && !sink->options.upsert &&
        !sink->refresh->is_log) {
      return ErrorAt(sink->place,
                     "a sink that routes the rows of a table needs a KEY to apply their changes "
                     "by, or ENVELOPE NONE for a log of them");
    }
    return ReadUpsertOptions(with, sink->options.upsert);
  });
}

}  // namespace frazil::sql

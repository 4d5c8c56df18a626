// The tables of the schema frazil. docs/status.md describes them.
#include <array>
#include <deque>

#include "base/parallel.h"
#include "catalog/listing.h"
#include "pipeline/dead_letters.h"
#include "pipeline/router.h"
#include "server/service.h"
#include "server/status/grid.h"
#include "sql/destination.h"
#include "sql/inputs.h"
#include "sql/secret.h"
#include "sql/sink.h"
#include "sql/tables.h"
#include "sql/view_store.h"
#include "table/maintain/health.h"

namespace frazil::server {
namespace {

using sql::ObjectKind;

const sql::Caller& CallerOf(const Viewer& viewer) { return viewer.session.environment.caller; }

std::vector<SinkFacts> SinksOf(const Viewer& viewer) {
  return viewer.service.SinksFor(CallerOf(viewer));
}

std::string_view KindOf(const sql::SinkDefinition& sink) {
  return !sink.origin ? "sink" : sink.is_implied ? "landing" : "view";
}

std::string_view ModeOf(const SinkOptions& options) {
  return options.replace ? "truncate_insert" : options.upsert ? "upsert" : "insert";
}

Result<Grid> Sinks(const Viewer& viewer) {
  Grid rows;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    const sql::SinkDefinition& sink = *facts.sink;
    const std::deque<SinkEvent> events = facts.history->events();
    const auto origin = viewer.session.objects.Find(sink.principal().kind, sink.principal().name);
    rows.push_back({IdOf(facts.standing),
                    facts.name,
                    KindOf(sink),
                    ToString(facts.status.state),
                    NullIfEmpty(facts.status.error.message()),
                    events.empty() ? Value() : Value(events.back().time),
                    facts.status.next_run,
                    sink.catalog ? Value(sink.catalog->name) : Value(),
                    NamespaceOf(sink.options.table),
                    sink.options.table.name,
                    sink.options.branch,
                    ModeOf(sink.options),
                    sink.options.commit_interval,
                    facts.standing.owner,
                    NullIfEmpty(sink.cluster),
                    facts.standing.created,
                    origin && !sink.is_implied ? Value(origin->shown_text) : Value(),
                    NullIfEmpty(sink.cron),
                    NullIfEmpty(sink.time_zone),
                    ToString(DeadLetterTableName(HomeOf(sink.options.table)))});
  }
  return rows;
}

template <ObjectKind kKind>
Result<Grid> ObjectsOf(const Viewer& viewer) {
  const auto registry = viewer.service.registry();
  Grid rows;
  for (const auto& object : viewer.session.objects.all()) {
    if (object->kind != kKind || !CallerOf(viewer).Sees(object->key())) continue;
    const sql::Standing standing = registry->StandingOf(object->key());
    rows.push_back({IdOf(standing), object->name, standing.owner, standing.created,
                    object->shown_text, object->type, NullIfEmpty(object->cluster)});
  }
  return rows;
}

Result<Grid> Destinations(const Viewer& viewer) {
  const auto registry = viewer.service.registry();
  Grid rows;
  for (const auto& each : viewer.session.objects.All<sql::Destination>()) {
    if (!CallerOf(viewer).Sees(each->key())) continue;
    const sql::Standing standing = registry->StandingOf(each->key());
    rows.push_back({IdOf(standing), each->name, standing.owner, standing.created, each->shown_text,
                    each->catalog ? Value(each->catalog->name) : Value(),
                    frazil::ToString(each->levels)});
  }
  return rows;
}

Result<Grid> Dependencies(const Viewer& viewer) {
  Grid rows;
  for (const auto& object : viewer.session.objects.all()) {
    if (!CallerOf(viewer).Sees(object->key())) continue;
    for (const auto& used : object->uses) {
      rows.push_back({ToString(object->kind), object->name, ToString(used->kind), used->name});
    }
  }
  for (const SinkFacts& facts : SinksOf(viewer)) {
    const sql::ObjectKey key = facts.sink->principal();
    for (const std::string& table : sql::FullNamesOf(facts.sink->tables))
      rows.push_back({ToString(key.kind), key.name, "table", table});
  }
  return rows;
}

Result<Grid> History(const Viewer& viewer) {
  Grid rows;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    for (const SinkEvent& event : facts.history->events()) {
      rows.push_back({IdOf(facts.standing), facts.name, event.time, ToString(event.state),
                      NullIfEmpty(event.error), event.rows});
    }
  }
  return rows;
}

Result<Grid> Runs(const Viewer& viewer) {
  Grid rows;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    for (const SinkRun& run : facts.history->runs()) {
      rows.push_back({IdOf(facts.standing), facts.name, run.time, run.duration, run.rows,
                      NullIfEmpty(run.error)});
    }
  }
  return rows;
}

Result<Grid> Statistics(const Viewer& viewer) {
  Grid rows;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    const SinkStatus& status = facts.status;
    const SinkCounts& counts = status.committed;
    const CommittedProgress progress = CommittedProgress::Of(facts);
    rows.push_back({IdOf(facts.standing), facts.name, status.records_read, status.bytes_read,
                    counts.records, counts.input_bytes, counts.rows, counts.dead_letters,
                    counts.rescued, status.snapshots, status.restarts, progress.offset,
                    status.source.lag_records, status.lag_bytes, status.source.lag_time,
                    progress.time});
  }
  return rows;
}

Result<Grid> Positions(const Viewer& viewer) {
  Grid rows;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    for (const CommittedPart& part : CommittedProgress::Of(facts).parts) {
      rows.push_back({IdOf(facts.standing), facts.name, part.key, part.position, part.offset});
    }
  }
  return rows;
}

Result<Grid> Upkeep(const Viewer& viewer) {
  Grid rows;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    for (const UpkeepRun& run : facts.history->upkeep()) {
      rows.push_back({facts.name, NamespaceOf(run.table), run.table.name, run.time, run.duration,
                      run.files_compacted, run.files_written, run.snapshots_expired,
                      run.files_deleted, NullIfEmpty(run.summary), NullIfEmpty(run.error)});
    }
  }
  return rows;
}

Result<Grid> Webhooks(const Viewer& viewer) {
  Grid rows;
  for (const auto& [name, spool] : viewer.service.SpoolsFor(CallerOf(viewer))) {
    rows.push_back({name, spool.end.record, spool.end.record - spool.first_record, spool.bytes,
                    spool.max_bytes});
  }
  return rows;
}

// Those of the command line's catalog, and those that sinks write in others.
Result<std::vector<sql::TableLink>> TablesOf(const Viewer& viewer) {
  ARROW_ASSIGN_OR_RAISE(const auto catalog, sql::OpenCatalogOf({}, viewer.session.environment));
  ARROW_ASSIGN_OR_RAISE(const auto names, TablesBelow(*catalog, {}));
  std::vector<sql::TableLink> links;
  for (const TableName& name : names) {
    if (name.name != sql::kViewStoreName) links.push_back({nullptr, name});
  }
  std::set<std::pair<std::string, TableName>> seen;
  for (const SinkFacts& facts : SinksOf(viewer)) {
    const auto& connection = facts.sink->catalog;
    std::set<TableName> written;
    if (facts.status.progress_holder && !IsRouted(facts.sink->options.table))
      written.insert(facts.sink->options.table);
    for (const auto& [name, tally] : facts.status.tables) written.insert(name);
    for (const TableName& name : written) {
      if (connection && seen.emplace(connection->name, name).second)
        links.push_back({connection, name});
    }
  }
  return links;
}

Status AddHealth(const Viewer& viewer, const sql::TableLink& link, std::vector<Value>& row) {
  ARROW_ASSIGN_OR_RAISE(const auto catalog, sql::OpenCatalogOf(link, viewer.session.environment));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog->Load(link.name));
  if (!table) return NoSuchTable(*catalog, link.name);
  ARROW_ASSIGN_OR_RAISE(const Health health, Health::Of(*table));
  const iceberg::Snapshot* const head = table->metadata->Head();
  row.append_range(std::vector<Value>{Value(), health.rows, health.deleted_rows, health.data_files,
                                      health.small_files, health.data_bytes, health.delete_files,
                                      health.manifests, health.snapshots,
                                      head == nullptr ? Value() : Value(WallTime(head->time))});
  return Status::OK();
}

Result<Grid> TableHealth(const Viewer& viewer) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<sql::TableLink> links, TablesOf(viewer));
  Grid rows(links.size());
  ARROW_RETURN_NOT_OK(ForEachSideBySide(links.size(), [&](size_t i) {
    const sql::TableLink& link = links[i];
    rows[i] = {link.catalog ? Value(link.catalog->name) : Value(), NamespaceOf(link.name),
               link.name.name};
    const Status status = AddHealth(viewer, link, rows[i]);
    if (!status.ok())
      rows[i].emplace_back(
          sql::WithoutSecretsOf(CallerOf(viewer), viewer.session.objects, status).message());
    return viewer.session.CheckNotCancelled();
  }));
  return rows;
}

#define FRAZIL_OBJECT_COLUMNS \
  "id string, name string, owner string, created_at timestamptz, create_sql string"

constexpr auto kTables = std::to_array<SystemTable>({
    {"frazil", "sinks",
     "id string, name string, kind string, status string, error string, "
     "status_since timestamptz, next_run_at timestamptz, connection string, namespace string, "
     "table_name string, branch string, write_mode string, commit_interval_seconds double, "
     "owner string, cluster string, created_at timestamptz, create_sql string, schedule string, "
     "time_zone string, dead_letter_table string",
     Sinks},
    {"frazil", "destinations", FRAZIL_OBJECT_COLUMNS ", connection string, namespace string",
     Destinations},
    {"frazil", "sink_runs",
     "id string, name string, started_at timestamptz, seconds double, rows_written long, "
     "error string",
     Runs},
    {"frazil", "sources", FRAZIL_OBJECT_COLUMNS ", type string, cluster string",
     ObjectsOf<ObjectKind::kSource>},
    {"frazil", "views", FRAZIL_OBJECT_COLUMNS ", type string, cluster string",
     ObjectsOf<ObjectKind::kView>},
    {"frazil", "connections", FRAZIL_OBJECT_COLUMNS ", type string",
     ObjectsOf<ObjectKind::kConnection>},
    {"frazil", "secrets", FRAZIL_OBJECT_COLUMNS, ObjectsOf<ObjectKind::kSecret>},
    {"frazil", "dependencies", "kind string, name string, uses_kind string, uses_name string",
     Dependencies},
    {"frazil", "sink_history",
     "id string, name string, occurred_at timestamptz, status string, error string, "
     "rows_written long",
     History},
    {"frazil", "sink_statistics",
     "id string, name string, records_read long, bytes_read long, records_committed long, "
     "bytes_committed long, rows_written long, dead_letters long, rescued long, snapshots long, "
     "restarts long, committed_offset long, lag_records long, lag_bytes long, "
     "lag_seconds double, last_commit_at timestamptz",
     Statistics},
    {"frazil", "sink_positions",
     "id string, name string, part string, stored_position string, committed_offset long",
     Positions},
    {"frazil", "upkeep_runs",
     "sink string, namespace string, table_name string, started_at timestamptz, seconds double, "
     "files_compacted long, files_written long, snapshots_expired long, files_deleted long, "
     "summary string, error string",
     Upkeep},
    {"frazil", "webhooks",
     "name string, records_received long, records_in_spool long, spool_bytes long, "
     "max_spool_bytes long",
     Webhooks},
    {"frazil", "table_health",
     "connection string, namespace string, table_name string, error string, stored_rows long, "
     "deleted_rows long, data_files long, small_files long, data_bytes long, delete_files long, "
     "manifests long, snapshots long, last_commit_at timestamptz",
     TableHealth},
    {.space = "mz_catalog",
     .name = "mz_sinks",
     .view = "SELECT id, name, 'iceberg' AS type, coalesce(cluster, 'default') AS cluster_id "
             "FROM frazil.sinks WHERE kind = 'sink'"},
    {.space = "mz_catalog",
     .name = "mz_iceberg_sinks",
     .view = "SELECT id, namespace, table_name AS \"table\" FROM frazil.sinks WHERE kind = 'sink'"},
    {.space = "mz_internal",
     .name = "mz_sink_statuses",
     .view = "SELECT id, name, 'iceberg' AS type, status_since AS last_status_change_at, CASE "
             "WHEN status IN ('scheduled', 'finished') THEN 'running' WHEN status = 'stopped' THEN "
             "'starting' ELSE status END AS status, error FROM frazil.sinks WHERE kind = 'sink'"},
    {.space = "mz_internal",
     .name = "mz_sink_statistics",
     .view = "SELECT id, committed_offset AS \"offset\", records_read AS messages_staged, "
             "records_committed AS messages_committed, bytes_read AS bytes_staged, bytes_committed "
             "FROM frazil.sink_statistics WHERE name IN (SELECT name FROM mz_sinks)"},
});

}  // namespace

std::span<const SystemTable> StatusTables() { return kTables; }

}  // namespace frazil::server

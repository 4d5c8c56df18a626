#include "sources/postgres/server.h"

#include <algorithm>
#include <chrono>

namespace frazil::postgres {
namespace {

using Row = PostgresConnection::Row;

int64_t IntegerIn(const std::optional<std::string>& text) {
  return text.and_then(ParseInteger).value_or(0);
}

// Older servers lack some columns of pg_publication_tables, so those are read through JSON. They
// lack pg_publication_namespace too, so its rows are found by what they depend on.
constexpr std::string_view kTables = R"(
  SELECT c.oid, p.schemaname, p.tablename, c.relkind = 'p',
    has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE'),
    c.relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid
      AND (indisreplident OR (indisprimary AND c.relreplident = 'd'))),
    to_jsonb(p) ->> 'rowfilter',
    CASE WHEN has_table_privilege(c.oid, 'SELECT') THEN greatest(c.relpages,
      (SELECT max(relpages) FROM pg_partition_tree(c.oid) JOIN pg_class ON oid = relid)) END,
    (SELECT max(attnum) FROM pg_attribute WHERE atthasmissing
      AND (attrelid = c.oid OR attrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
    (SELECT coalesce(max(r.oid), max(s.objid), max(b.oid)) FROM pg_publication b
      LEFT JOIN LATERAL (SELECT objid FROM pg_depend
        WHERE classid = to_regclass('pg_catalog.pg_publication_namespace')
          AND refobjid IN (b.oid, c.relnamespace) GROUP BY objid HAVING count(*) = 2) s ON true
      LEFT JOIN pg_publication_rel r ON prpubid = b.oid
        AND (prrelid = c.oid OR prrelid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))
      WHERE b.pubname = $1)
  FROM pg_publication_tables p
  JOIN pg_namespace n ON n.nspname = p.schemaname
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.tablename
  WHERE p.pubname = $1 ORDER BY 2, 3)";

constexpr std::string_view kColumns = R"(
  SELECT attname, atttypid, atttypmod
  FROM pg_attribute a, pg_publication_tables p
  WHERE p.pubname = $1 AND p.schemaname = $2 AND p.tablename = $3 AND attrelid = $4::oid
    AND attnum > 0 AND NOT attisdropped AND coalesce(to_jsonb(p) -> 'attnames' ? attname, true)
    AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000)
  ORDER BY attnum)";

// The index by which Postgres names old rows, or else the primary key. A deferrable one may hold a
// key twice within a transaction.
constexpr std::string_view kKey = R"(
  SELECT attname FROM (
    SELECT indrelid, indkey, indnkeyatts FROM pg_index
    WHERE indrelid = $1::oid AND (indisreplident OR indisprimary) AND indimmediate
    ORDER BY indisreplident DESC LIMIT 1) i,
    unnest(indkey::int2[]) WITH ORDINALITY k (number, place), pg_attribute
  WHERE attrelid = indrelid AND attnum = number AND place <= indnkeyatts ORDER BY place)";

}  // namespace

Result<PostgresConnection> Endpoint::Connect(bool replicates, ConnectStep* failed_step) const {
  Properties all = keywords;
  // A sink may pause its reading for as long as a catalog is down. A first copy must not leave out
  // rows that a policy hides. Keepalives free the slot of a machine that has died.
  all["options"] +=
      " -c DateStyle=ISO -c TimeZone=UTC -c IntervalStyle=iso_8601 -c bytea_output=hex"
      " -c extra_float_digits=3 -c statement_timeout=0 -c wal_sender_timeout=0"
      " -c lock_timeout=0 -c idle_session_timeout=0 -c idle_in_transaction_session_timeout=0"
      " -c row_security=off -c tcp_keepalives_idle=30 -c tcp_keepalives_interval=10"
      " -c tcp_keepalives_count=3";
  if (replicates) all["replication"] = "database";
  return PostgresConnection::Open(all, is_patient, failed_step);
}

Result<std::vector<Row>> Ask(PostgresConnection& connection, std::string_view sql,
                             std::initializer_list<std::string_view> parameters) {
  auto rows =
      connection.Run(sql, {parameters.begin(), parameters.size()}, std::chrono::minutes(10));
  if (rows.ok() || KindOf(rows.status()) != ErrorKind::kCommitUnknown) return rows;
  return MakeError(ErrorKind::kRetryable, rows.status().message());
}

std::string QuotedName(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

Result<std::string> Server::AskOne(std::string_view sql) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, Ask(connection_, sql));
  return rows.empty() ? "" : rows[0][0].value_or("");
}

Status Server::CheckWalLevel() {
  ARROW_ASSIGN_OR_RAISE(const std::string level, AskOne("SHOW wal_level"));
  if (level == "logical") return Status::OK();
  return Error(
      ErrorKind::kUsage, "the server's wal_level is ", level,
      ", so it logs too little to replicate. Run ALTER SYSTEM SET "
      "wal_level = logical and restart it; on Amazon RDS set rds.logical_replication to 1");
}

Status Server::CheckMayReplicate() {
  ARROW_ASSIGN_OR_RAISE(const std::string may, AskOne(R"(
    SELECT bool_or(rolname = current_user AND (rolsuper OR rolreplication)
      OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) FROM pg_roles)"));
  if (may == "t") return Status::OK();
  return Error(ErrorKind::kUsage, "the user may not replicate. Run ALTER ROLE ",
               QuotedName(connection_.user()),
               " REPLICATION; on Amazon RDS grant it rds_replication");
}

Result<std::string> Server::SystemId() {
  return AskOne(
      "SELECT system_identifier || '/' || oid FROM pg_control_system(), pg_database WHERE datname "
      "= current_database()");
}

Result<Lsn> Server::FlushedLsn() {
  return AskOne(
             "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE "
             "pg_current_wal_flush_lsn() END")
      .Map(ParseLsn);
}

Result<int64_t> Server::Timeline() {
  return AskOne(R"(SELECT CASE WHEN NOT pg_is_in_recovery()
    THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint END)")
      .Map(IntegerIn);
}

Result<std::optional<SlotState>> Server::FindSlot(const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, Ask(connection_, R"(
    SELECT wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL
    FROM pg_replication_slots s WHERE slot_name = $1)",
                                             {name}));
  if (rows.empty()) return std::nullopt;
  return SlotState{.is_lost = rows[0][0] == "t"};
}

Result<std::vector<PublishedTable>> Server::Tables(const std::string& publication,
                                                   const std::vector<std::string>& wanted) {
  ARROW_ASSIGN_OR_RAISE(
      const auto found,
      Ask(connection_, "SELECT FROM pg_publication WHERE pubname = $1", {publication}));
  if (found.empty()) {
    return Error(ErrorKind::kUsage, connection_.name(), " has no publication ", Quoted(publication),
                 ". Run CREATE PUBLICATION ", QuotedName(publication), " FOR TABLE … there");
  }
  ARROW_ASSIGN_OR_RAISE(const auto rows, Ask(connection_, kTables, {publication}));
  std::vector<PublishedTable> tables;
  for (const Row& row : rows) {
    tables.push_back({static_cast<uint32_t>(IntegerIn(row[0])), *row[1], *row[2], row[3] == "t",
                      row[4] == "t", row[5] == "t", row[6].value_or(""), IntegerIn(row[7]),
                      IntegerIn(row[8]), IntegerIn(row[9])});
  }
  const auto is_named = [](const PublishedTable& table, const std::string& name) {
    return name == table.name || name == table.full_name();
  };
  for (const std::string& name : wanted) {
    if (std::ranges::any_of(tables,
                            [&](const PublishedTable& table) { return is_named(table, name); }))
      continue;
    return Error(ErrorKind::kUsage, "publication ", Quoted(publication), " has no table ",
                 Quoted(name),
                 ". Add it with ALTER PUBLICATION; for a partitioned table also SET "
                 "(publish_via_partition_root = true)");
  }
  std::erase_if(tables, [&](const PublishedTable& table) {
    return !wanted.empty() && std::ranges::none_of(wanted, [&](const std::string& name) {
      return is_named(table, name);
    });
  });
  return tables;
}

Result<Relation> Server::Describe(const std::string& publication, const PublishedTable& table) {
  ARROW_ASSIGN_OR_RAISE(const auto rows,
                        Ask(connection_, kColumns,
                            {publication, table.schema, table.name, std::to_string(table.oid)}));
  Relation relation;
  for (const Row& row : rows) {
    ARROW_ASSIGN_OR_RAISE(ValueType type,
                          Resolve(IntegerIn(row[1]), static_cast<int32_t>(IntegerIn(row[2]))));
    relation.columns.push_back({*row[0], std::move(type)});
  }
  ARROW_ASSIGN_OR_RAISE(relation.key, KeyOf(table.oid));
  return relation;
}

Result<std::vector<std::string>> Server::KeyOf(uint32_t table) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, Ask(connection_, kKey, {std::to_string(table)}));
  std::vector<std::string> names;
  for (const Row& row : rows) names.push_back(*row[0]);
  return names;
}

Result<ValueType> Server::Resolve(uint32_t type, int32_t modifier) {
  if (const auto known = types_.find({type, modifier}); known != types_.end()) return known->second;
  // The elements of a box[] are parted by semicolons, so it stays text.
  ARROW_ASSIGN_OR_RAISE(const auto rows, Ask(connection_, R"(
    SELECT typbasetype, typtypmod, CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END
    FROM pg_type WHERE oid = $1::oid)",
                                             {std::to_string(type)}));
  ValueType resolved = TypeOf(type, modifier);
  if (const int64_t base = rows.empty() ? 0 : IntegerIn(rows[0][0])) {
    ARROW_ASSIGN_OR_RAISE(resolved, Resolve(base, static_cast<int32_t>(IntegerIn(rows[0][1]))));
  } else if (const int64_t element = rows.empty() ? 0 : IntegerIn(rows[0][2])) {
    ARROW_ASSIGN_OR_RAISE(resolved, Resolve(element, modifier).Map(ArrayOf));
  }
  return types_[{type, modifier}] = resolved;
}

}  // namespace frazil::postgres

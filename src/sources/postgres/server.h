// What the source asks of Postgres in plain SQL: its settings, tables, types and slots.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/postgres.h"
#include "formats/postgres/relation_decoder.h"
#include "formats/postgres/wire.h"

namespace frazil::postgres {

struct Endpoint {
  Properties keywords;      // libpq's.
  bool is_patient = false;  // A server that cannot be reached is an outage, and no mistake.

  // With the settings that fix how values are written as text.
  Result<PostgresConnection> Connect(bool replicates = false,
                                     ConnectStep* failed_step = nullptr) const;
};

// As PostgresConnection::Run. Nothing that the source runs changes data, so a lost connection is
// kRetryable.
Result<std::vector<PostgresConnection::Row>> Ask(
    PostgresConnection& connection, std::string_view sql,
    std::initializer_list<std::string_view> parameters = {});

std::string QuotedName(std::string_view name);

struct PublishedTable {
  uint32_t oid = 0;
  std::string schema;
  std::string name;
  bool is_partitioned = false;
  bool is_readable = false;
  bool has_identity =
      false;  // Without one, Postgres refuses updates and deletes of a published table.
  std::string row_filter;
  int64_t pages = 0;  // 0 if the user may not read it by ranges of pages.
  // The last column that was added with a default, which older rows got without a change.
  int64_t last_filled_column = 0;
  int64_t membership = 0;  // Changes when the table joins the publication, or its filter does.

  std::string full_name() const { return schema + "." + name; }
};

struct SlotState {
  bool is_lost = false;
};

// One thread at a time.
class Server {
 public:
  explicit Server(PostgresConnection connection) : connection_(std::move(connection)) {}

  PostgresConnection& connection() { return connection_; }

  // Each explains what is missing, and how to mend it.
  Status CheckWalLevel();
  Status CheckMayReplicate();

  Result<std::string> SystemId();
  Result<Lsn> FlushedLsn();
  // 0 on a standby, whose timeline can change in the middle of a stream.
  Result<int64_t> Timeline();
  Result<std::optional<SlotState>> FindSlot(const std::string& name);

  // Of the publication. `wanted` may narrow them, by names with or without their schemas.
  Result<std::vector<PublishedTable>> Tables(const std::string& publication,
                                             const std::vector<std::string>& wanted);
  Result<Relation> Describe(const std::string& publication, const PublishedTable& table);
  Result<std::vector<std::string>> KeyOf(uint32_t table);
  Result<ValueType> Resolve(uint32_t type, int32_t modifier);

 private:
  Result<std::string> AskOne(std::string_view sql);

  PostgresConnection connection_;
  std::map<std::pair<uint32_t, int32_t>, ValueType> types_;
};

}  // namespace frazil::postgres

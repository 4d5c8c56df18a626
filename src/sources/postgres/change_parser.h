// pgoutput's messages, as chunks of one table each. No I/O.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sources/postgres/pile.h"
#include "sources/postgres/server.h"
#include "sources/source.h"

namespace frazil::postgres {

// A table whose first copy holds every transaction that committed before `copied_at`.
struct CopiedTable {
  PublishedTable table;
  Lsn copied_at = 0;
};
using CopiedTables = std::map<uint32_t, CopiedTable>;

// With no records yet, and in the middle of a transaction.
Chunk ChunkFor(const PublishedTable& table, std::shared_ptr<const Decoder> decoder);

// What the messages leave to the server's catalog.
struct CatalogLookups {
  std::function<Result<std::vector<std::string>>(uint32_t table)> key_of;
  std::function<Result<ValueType>(uint32_t type, int32_t modifier)> resolve;
};

class ChangeParser {
 public:
  // `tables` outlives it. Changes to other tables are passed over.
  ChangeParser(Lsn from, CatalogLookups lookups, const CopiedTables& tables)
      : lookups_(std::move(lookups)), tables_(tables), reached_(from) {}

  // One message of the replication stream. It keeps most changes until Flush(). Says whether the
  // server wants an answer.
  Result<bool> Take(std::string_view message, std::deque<Chunk>& chunks);
  void Flush(std::deque<Chunk>& chunks);

  int64_t pending_bytes() const { return pending_bytes_; }
  bool is_in_transaction() const { return transaction_.has_value(); }
  // Every transaction that committed before this has been taken.
  Lsn reached() const { return reached_; }

 private:
  struct Pending {
    std::shared_ptr<const Decoder> decoder;
    std::string description;  // The message that announced the columns.
    Pile pile;
  };

  Status TakeChange(std::string_view message, std::deque<Chunk>& chunks);
  Status Add(uint32_t table, char tag, std::string_view rest);
  Result<std::shared_ptr<const Decoder>> DecoderFor(std::string_view description) const;
  void Flush(uint32_t table, std::deque<Chunk>& chunks);

  const CatalogLookups lookups_;
  const CopiedTables& tables_;
  std::map<uint32_t, Pending> pending_;
  int64_t pending_bytes_ = 0;
  std::optional<Lsn> transaction_;  // Where the open one commits.
  Lsn reached_;
};

}  // namespace frazil::postgres

// A replication slot's transactions, in the order of their commits, as chunks of one table each.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "sources/postgres/change_parser.h"
#include "sources/postgres/copy_stream.h"
#include "sources/postgres/server.h"
#include "sources/source.h"

namespace frazil::postgres {

class ChangeStream {
 public:
  // `server` and `tables` outlive it. Changes to other tables are passed over.
  static Result<std::unique_ptr<ChangeStream>> Start(const Endpoint& endpoint,
                                                     const std::string& slot,
                                                     const std::string& publication, Lsn from,
                                                     Server& server, const CopiedTables& tables,
                                                     Clock& clock);
  ChangeStream(CopyStream stream, Lsn from, Server& server, const CopiedTables& tables,
               Clock& clock);
  ~ChangeStream();

  // Adds to `chunks` about `max_bytes` of changes, or what comes within `wait`. It stops early at
  // the first transaction's end from `until` on.
  Status Read(int64_t max_bytes, Duration wait, std::optional<Lsn> until,
              std::deque<Chunk>& chunks);

  bool is_in_transaction() const { return parser_.is_in_transaction(); }
  // Every transaction that committed before this has been given.
  Lsn reached() const { return parser_.reached(); }

  // Lets the server drop its log up to there.
  Status Confirm(Lsn lsn);

 private:
  Status Report(bool wants_reply);

  CopyStream stream_;
  ChangeParser parser_;
  Clock& clock_;
  Lsn confirmed_ = 0;
  Duration last_report_{};
};

}  // namespace frazil::postgres

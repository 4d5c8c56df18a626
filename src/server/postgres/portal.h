// A statement with its values, and the rows that it has yet to give.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "server/execution.h"
#include "server/postgres/messages.h"

namespace frazil::server::postgres {

struct Prepared {
  std::string text;
  std::vector<int32_t> parameter_types;
  std::optional<std::vector<int32_t>> column_types;  // As the client was last told.
};

struct Portal {
  bool IsBinary(size_t column) const;

  // At most `max_rows` of them; null at the end.
  Result<std::shared_ptr<arrow::RecordBatch>> Take(int64_t max_rows);

  void SendColumns(Channel& channel) const;  // Or that it has none.
  // Sends at most `max_rows`, and then its tag, or that there may be more.
  Status SendRows(Channel& channel, int64_t max_rows);

  std::shared_ptr<Prepared> prepared;  // Null unless it was bound to one.
  std::string text;
  std::vector<int16_t> formats;  // None, one for all columns, or one for each.
  bool outlasts_transaction = false;
  std::optional<Outcome> outcome;  // Nothing until it has run.
  std::shared_ptr<arrow::RecordBatch> unsent;
};

using Portals = std::map<std::string, std::shared_ptr<Portal>>;

// Fails past the limit. Each may hold a running query.
Status AddPortal(Portals& portals, const std::string& name, std::shared_ptr<Portal> portal);
Result<std::shared_ptr<Portal>> FindPortal(const Portals& portals, const std::string& name);

// Of each column. None if there are no rows.
std::vector<int32_t> OidsOf(const sql::Rows& rows);

}  // namespace frazil::server::postgres

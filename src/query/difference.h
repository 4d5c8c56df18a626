// SQL over rows that come and go. Its "weighted" queries call their columns c0, c1 and so on, so
// that no user's name is in the way, and end with `w`: how many times the row comes, or goes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "iceberg/schema.h"
#include "query/workspace.h"
#include "table/removals.h"

namespace frazil::query {

// What one commit does to a table.
struct Edit {
  std::shared_ptr<Workspace> workspace;
  Removals removals;
  std::optional<Statement> rows;  // To add.
};

// The parts for 0 to `count`, with `joint` between them.
std::string Listed(size_t count, const std::function<std::string(size_t)>& part,
                   std::string_view joint = ", ");
std::string Numbered(size_t column);  // "c0"

// The rows of `from`, which has `columns` in that order, with this weight.
std::string Weighted(const iceberg::Schema& columns, const std::string& from, int weight);

// The sum of weighted queries, without the rows that cancel out.
std::string Net(size_t columns, std::span<const std::string> weighted);

// The rows of a net query, each as many times as its weight says, with `op`: 'c' for one that comes
// and 'd' for one that goes. Where both have one key, they are 'u' and 'b'.
std::string WithOperations(const std::string& net, std::span<const size_t> key);

// "c0 AS id, c1 AS name"
std::string ByName(const iceberg::Schema& columns);

// What table_changes() gives.
std::string TableChangesSql(const iceberg::Schema& table, const std::string& added,
                            const std::string& removed);

// The least and the greatest value of some columns, where a scan can skip files by them.
struct Range {
  size_t index = 0;  // Among those that were asked for.
  std::string least;
  std::string greatest;
};
Result<std::vector<Range>> RangesOf(Workspace& workspace, const std::string& from,
                                    std::span<const iceberg::Field> columns);
// A condition that `columns` are within them.
std::string Within(std::span<const Range> ranges, std::span<const iceberg::Field> columns);

// Adds the rows that `sql` names by file and position. Gives how many it named, with repeats.
Result<int64_t> CollectRemovals(Workspace& workspace, const std::string& sql, Removals& removals);

}  // namespace frazil::query

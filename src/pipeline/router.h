// Divides records among the tables that their values name. docs/routing.md has the rules.
//
// Records are divided before their types are inferred, so each table gets only its own columns. A
// first, cheap decoding, the probe, reads just the fields that the name is made of.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "catalog/table_name.h"
#include "formats/decoder.h"
#include "formats/layout.h"
#include "sources/source.h"

namespace frazil {

// Some records of a chunk, all for one table.
struct Share {
  TableName table;
  Records records;
  std::vector<int64_t> numbers;  // That each record has in the chunk.
};

// Whether the name has a {column} in it.
bool IsRouted(const TableName& pattern);

// What the sink's own tables are named after: the table, or for a pattern one without its braces.
TableName HomeOf(const TableName& pattern);
TableName CompanionOf(const TableName& pattern);
// Nothing if no companion can have that name.
std::optional<TableName> HomeOfCompanion(TableName companion);
// Where the sink keeps its progress: in the table, or for a pattern in its companion.
TableName ProgressHolderOf(const TableName& pattern);

// One thread at a time.
class Router {
 public:
  static Result<Router> Make(const TableName& pattern, int max_tables);

  const std::shared_ptr<const Layout>& probe() const { return probe_; }
  // False if the source's labels name the table, or the chunk has no records. From any thread.
  bool NeedsProbe(const Chunk& chunk) const;

  // `probed` is the chunk decoded with probe(), if it needs that. Records that have no table are
  // added to `refusals`. The shares of one table are in order, and sized to keep all cores busy.
  Result<std::vector<Share>> Split(const Chunk& chunk, Result<Decoded> probed,
                                   std::vector<Refusal>& refusals);

 private:
  using Values = std::vector<std::optional<std::string>>;  // One for each of `columns_`.
  using Groups = std::map<TableName, std::vector<Trace>>;

  Router() = default;
  Status Group(const Chunk& chunk, const Decoded& probed, Groups& groups,
               std::vector<Refusal>& refusals);
  // A kBadRecord if the values name no table.
  Result<TableName> NameFor(const Values& values, const Chunk& chunk);

  TableName pattern_;
  std::vector<std::string> columns_;
  std::shared_ptr<const Layout> probe_;
  size_t max_tables_ = 0;
  std::map<TableName, std::string> tables_;  // Each with the labels that named it.
};

}  // namespace frazil

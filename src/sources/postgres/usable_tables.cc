#include "sources/postgres/usable_tables.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace frazil::postgres {
namespace {

Status CheckReadable(const std::vector<PublishedTable>& tables, const std::string& user) {
  const auto table = std::ranges::find(tables, false, &PublishedTable::is_readable);
  if (table == tables.end()) return Status::OK();
  return Error(ErrorKind::kUsage, "the user may not read ", table->full_name(),
               ". Run GRANT SELECT ON ", QuotedName(table->schema), ".", QuotedName(table->name),
               " TO ", QuotedName(user), ", and grant it USAGE on the schema");
}

}  // namespace

// Names are folded as the router folds them (SafeName in pipeline/router.cc).
std::string TargetOf(const PublishedTable& table, const std::string& pattern) {
  if (pattern.empty()) return std::to_string(table.oid);
  if (!pattern.contains("{table}")) return "";
  std::string target = pattern;
  for (auto [column, name] : {std::pair("{schema}", table.schema), {"{table}", table.name}}) {
    std::ranges::replace_if(name, [](char c) { return c == '.' || c == ' '; }, '_');
    ReplaceAll(target, column, ToLower(name));
  }
  return target;
}

Result<std::vector<PublishedTable>> UsableTables(Server& server,
                                                 const PublicationOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto tables, server.Tables(options.publication, options.tables));
  ARROW_RETURN_NOT_OK(CheckReadable(tables, server.connection().user()));
  std::map<std::string, const PublishedTable*> targets;
  for (const PublishedTable& table : tables) {
    const auto [other, is_new] = targets.emplace(TargetOf(table, options.upserted_table), &table);
    if (is_new) continue;
    if (other->first.empty()) {
      return Error(
          ErrorKind::kUsage, "the source has ", tables.size(),
          " tables, and the sink only one. Put {table} in the sink's TABLE, or name one table "
          "with FOR TABLES");
    }
    return Error(
        ErrorKind::kUsage, other->second->full_name(), " and ", table.full_name(),
        " would go to the same table. Put {schema} in the sink's NAMESPACE or TABLE, or leave "
        "one out with FOR TABLES");
  }
  return tables;
}

}  // namespace frazil::postgres

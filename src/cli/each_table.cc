#include "cli/each_table.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/units.h"
#include "catalog/listing.h"
#include "cli/signals.h"

namespace frazil::cli {
namespace {

Result<std::vector<TableName>> NamedTables(const Arguments& arguments, Catalog& catalog) {
  std::vector<TableName> names;
  for (const std::string& text : arguments.operands()) {
    ARROW_ASSIGN_OR_RAISE(names.emplace_back(), ParseTableName(text));
  }
  for (const std::string& text : arguments.Texts(kNamespaceFlag.name)) {
    ARROW_ASSIGN_OR_RAISE(const TableName inside, ParseTableName(text + ".t"));
    ARROW_ASSIGN_OR_RAISE(const auto found, TablesBelow(catalog, inside.namespace_levels));
    if (found.empty()) {
      return Error(ErrorKind::kUsage, "namespace ", text, " has no tables. frazil sql ",
                   "'SHOW TABLES' lists those that there are");
    }
    names.append_range(found);
  }
  return names;
}

}  // namespace

Status CheckNamesTables(const Arguments& arguments) {
  if (!arguments.operands().empty() || arguments.Has(kNamespaceFlag.name)) return Status::OK();
  return Error(ErrorKind::kUsage, "name the tables, or give --namespace");
}

Status ForEachTable(const Arguments& arguments, Catalog& catalog, std::string_view work,
                    const std::function<Status(Table table)>& visit) {
  const auto load_and_visit = [&](const TableName& name) -> Status {
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog.Load(name));
    return table ? visit(*std::move(table)) : NoSuchTable(catalog, name);
  };
  ARROW_ASSIGN_OR_RAISE(const std::vector<TableName> names, NamedTables(arguments, catalog));
  if (names.size() == 1) return load_and_visit(names[0]);
  int64_t failures = 0;
  for (const TableName& name : names) {
    const Status status = StopOnSignal::has_fired() ? Status::OK() : load_and_visit(name);
    if (status.ok()) continue;
    Log(LogLevel::kError, status.message());
    ++failures;
  }
  if (failures == 0) return Status::OK();
  return Error(ErrorKind::kFatal, work, " of ", FormatCount(failures, "table"), " failed");
}

}  // namespace frazil::cli

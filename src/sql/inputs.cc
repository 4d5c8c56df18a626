#include "sql/inputs.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/split.h"
#include "query/confinement.h"
#include "query/difference.h"
#include "query/nodes.h"
#include "query/resolver.h"
#include "sql/query_text.h"
#include "sql/tables.h"
#include "sql/views.h"

namespace frazil::sql {
namespace {

constexpr int kMaxViewsInAQuery = 1000;

Status Collect(Parser& parser, query::Syntax& query, Inputs& inputs, int& views) {
  const Objects& objects = parser.objects();
  return query::ForEachNamedTable(query, [&](query::Syntax& table, query::Syntax&) -> Status {
    const std::vector<std::string> name = query::NameOf(table);
    if (name.empty()) return Status::OK();
    const auto source = FindObject<SourceDefinition>(objects, name);
    const auto view = FindObject<ViewDefinition>(objects, name);
    if (source) parser.NoteUse(source);
    if (view) parser.NoteUse(view);
    if (source && !source->table) {
      inputs.streams[frazil::ToString(name)] = source;
      return Status::OK();
    }
    const TableLink link = LinkOf(objects, name);
    if (link.catalog && !source) parser.NoteUse(link.catalog);
    inputs.tables.push_back(link);
    if (source || !view) return Status::OK();
    if (view->refresh) {
      inputs.has_materialized_view = true;
      return Status::OK();
    }
    if (++views > kMaxViewsInAQuery) {
      return Error(ErrorKind::kUsage, "the query leads to views more than ", kMaxViewsInAQuery,
                   " times, or ", view->name, " reads itself");
    }
    ARROW_ASSIGN_OR_RAISE(query::Syntax inner, ParseQueryText(view->query));
    query::NameColumns(inner);
    auto streams = std::exchange(inputs.streams, {});
    ARROW_RETURN_NOT_OK(Collect(parser, inner, inputs, views));
    if (!inputs.streams.empty()) {
      query::ReadSubquery(table, std::move(inner));
      inputs.has_changed_query = true;
    }
    inputs.streams.merge(streams);
    return Status::OK();
  });
}

}  // namespace

Result<Inputs> FindInputs(Parser& parser, query::Syntax& query) {
  if (parser.script().is_confined) ARROW_RETURN_NOT_OK(query::CheckConfined(query));
  Inputs inputs;
  int views = 0;
  ARROW_RETURN_NOT_OK(Collect(parser, query, inputs, views));
  return inputs;
}

std::string FullNameOf(std::vector<std::string> parts) {
  const std::string name = ToLower(ObjectName(std::move(parts)));
  return name.contains('.') ? name : "public." + name;
}

std::set<std::string> FullNamesOf(const std::vector<TableLink>& tables) {
  std::set<std::string> names;
  for (const TableLink& table : tables) names.insert(ToLower(ToString(table.name)));
  return names;
}

std::shared_ptr<const Object> FindObject(const Objects& objects, ObjectKind kind,
                                         std::vector<std::string> parts) {
  if (auto found = objects.Find(kind, ObjectName(parts))) return found;
  // DuckDB keeps the letter case that a name was written in.
  return objects.Find(kind, ObjectName(InLowerCase(std::move(parts))));
}

std::vector<std::string> SplitAtDots(std::string_view text) { return SplitIntoStrings(text, '.'); }

std::string NameInSql(const std::vector<std::string>& parts) {
  return query::Listed(parts.size(), [&](size_t i) { return query::SqlName(parts[i]); }, ".");
}

}  // namespace frazil::sql

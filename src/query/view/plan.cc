#include "query/view/plan.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "query/nodes.h"
#include "query/view/expressions.h"
#include "query/view/normal_form.h"

namespace frazil::query {
namespace {

// A SELECT that only filters and projects one subquery.
bool IsWrapper(const Syntax& query) {
  if (!Has(query, "from_table") || !Has(query["from_table"], "subquery")) return false;
  const auto scope = ScopeOf(query);
  return scope.ok() && !*scope && !Has(query["from_table"], "column_name_alias");
}

// The stored rows of a group can be found if the result has its keys. Says whether it has all of
// them; or nothing if there are no groups to find.
std::optional<bool> FindGroups(ViewPlan& plan) {
  std::vector<const Syntax*> selects{&plan.query};
  while (IsWrapper(*selects.back())) {
    selects.push_back(&(*selects.back())["from_table"]["subquery"]["node"]);
  }
  if (!Has(*selects.back(), "from_table")) return std::nullopt;
  const auto scope = ScopeOf(*selects.back()).ValueOr(std::nullopt);
  if (!scope) return std::nullopt;
  plan.depth = selects.size() - 1;
  for (const Syntax& key : *scope) {
    std::optional<std::string> name = ExportedAs(*selects.back(), key);
    for (size_t i = plan.depth; name && i-- > 0;) {
      name = ExportedAs(*selects[i], ColumnReference({*name}));
    }
    const iceberg::Field* column = name ? iceberg::FindField(plan.schema.fields, *name) : nullptr;
    if (column == nullptr) continue;
    plan.keys.push_back(key);
    plan.key_columns.push_back(column - plan.schema.fields.data());
  }
  if (plan.keys.empty() && !scope->empty()) return std::nullopt;
  return plan.keys.size() == scope->size();
}

Result<Partials> FindPartials(const ViewPlan& plan, bool has_all_keys, const ViewOptions& options) {
  Syntax query = plan.query;
  const Syntax& select = plan.Grouping(query);
  std::string_view why;
  if (!options.may_keep_partials) why = "only a materialized view keeps partial aggregates";
  if (plan.depth > 0) why = "the GROUP BY is not in the outermost SELECT";
  if (!has_all_keys) why = "not all of the GROUP BY is among its columns";
  if (HasWindow(select) || !Aggregates(select)) why = "a row depends on the others of its group";
  if (!why.empty()) return Error(ErrorKind::kUsage, why);
  return Partials::Of(*plan.workspace, select);
}

Status ChooseMethod(ViewPlan& plan, const ViewOptions& options) {
  const std::optional<bool> has_all_keys = FindGroups(plan);
  ARROW_RETURN_NOT_OK(
      MakeIncremental(plan.query, has_all_keys ? &plan.Grouping(plan.query) : nullptr));
  if (!has_all_keys) {
    plan.method = Method::kTransform;
    plan.reason = "its changes follow from those of its tables";
    return Status::OK();
  }
  const Status merges = FindPartials(plan, *has_all_keys, options).Value(&plan.partials);
  plan.method = merges.ok() ? Method::kMerge : Method::kRegroup;
  plan.reason = merges.ok() ? "its aggregates are counts, sums, averages, minima and maxima"
                            : merges.message();
  return Status::OK();
}

}  // namespace

std::string_view ToString(Method method) {
  constexpr std::array kNames = {"transform the changed rows", "merge partial aggregates",
                                 "recompute the groups that changed",
                                 "recompute all and write the difference"};
  return kNames[std::to_underlying(method)];
}

Syntax& ViewPlan::Grouping(Syntax& copy_of_query) const {
  Syntax* select = &copy_of_query;
  for (size_t i = 0; i < depth; ++i) select = &(*select)["from_table"]["subquery"]["node"];
  return *select;
}

Status CheckResultColumns(const iceberg::Schema& schema) {
  std::set<std::string> seen;
  for (const iceberg::Field& field : schema.fields) {
    const std::string name = ToLower(field.name);
    // The name that DuckDB makes up, such as "(a + 1)", would be the table's for good.
    if (name.starts_with('(') || name.starts_with('\'') || name.starts_with("case ")) {
      return Error(ErrorKind::kUsage, "column ", seen.size() + 1,
                   " of the query has no name. Give it one with AS");
    }
    if (name == "_file" || name == "_pos" || name == "_partials" || name == "_row_id") {
      return Error(ErrorKind::kUsage, "the name ", name, " is reserved. Choose another with AS");
    }
    if (!seen.insert(name).second) {
      return Error(ErrorKind::kUsage, "two columns of the query are called ", Quoted(field.name),
                   ". Rename one with AS, or leave it out with EXCLUDE");
    }
  }
  return Status::OK();
}

Result<ViewPlan> PlanView(std::shared_ptr<Workspace> workspace, Syntax query, const Reads& reads,
                          const ViewOptions& options) {
  ViewPlan plan{.workspace = std::move(workspace), .query = query};
  ARROW_ASSIGN_OR_RAISE(plan.sql, ToSql(plan.workspace->connection(), query));
  ARROW_ASSIGN_OR_RAISE(plan.schema, plan.workspace->Describe(plan.sql));

  Status incremental = Normalize(*plan.workspace, plan.query);
  if (incremental.ok()) {
    plan.unique_keys = FindUniqueKeys(plan.query, [&](size_t relation) {
      const auto read = std::ranges::find(reads.tables, relation, &Read::relation);
      return read == reads.tables.end() ? UniqueKeys() : options.keys_of(read->table);
    });
  }
  const std::string unsteady = reads.other.empty() ? FindUnsteady(query) : reads.other;
  plan.is_unsteady = !unsteady.empty();
  if (plan.is_unsteady) {
    incremental = Error(ErrorKind::kUsage, "it uses ", unsteady,
                        ", so its rows can change while those of its tables do not");
  }
  if (incremental.ok()) incremental = ChooseMethod(plan, options);
  if (incremental.ok()) return plan;
  plan.query = std::move(query);
  plan.reason = incremental.message();
  return plan;
}

}  // namespace frazil::query

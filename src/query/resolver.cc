#include "query/resolver.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include <nlohmann/json.hpp>

#include "iceberg/reserved_fields.h"
#include "iceberg/values.h"
#include "query/difference.h"
#include "query/metadata_tables.h"
#include "query/nodes.h"
#include "table/scan/changes.h"

namespace frazil::query {
namespace {

using iceberg::Snapshot;
using iceberg::TableMetadata;

constexpr int kMaxViewDepth = 32;
// Views that each read the next one twice would otherwise take all the memory.
constexpr size_t kMaxReads = 2000;

struct Version {
  const Snapshot* snapshot = nullptr;
  const iceberg::Schema* schema = nullptr;
};

Version AsItWas(const TableMetadata& table, const Snapshot& snapshot) {
  const iceberg::Schema* schema = snapshot.schema ? table.FindSchema(*snapshot.schema) : nullptr;
  return {&snapshot, schema == nullptr ? &table.schema() : schema};
}

Result<Version> FindVersion(const Table& table, const std::string& version) {
  const TableMetadata& metadata = *table.metadata;
  if (const auto ref = metadata.refs.find(version); ref != metadata.refs.end()) {
    const Snapshot& head = *metadata.Head(version);
    // All branches are written with the table's columns of today.
    return ref->second.is_tag ? AsItWas(metadata, head) : Version{&head, &metadata.schema()};
  }
  const auto id = ParseInteger(version);
  if (const Snapshot* found = id ? metadata.FindSnapshot(iceberg::SnapshotId{*id}) : nullptr) {
    return AsItWas(metadata, *found);
  }
  const std::string name = ToString(table.name);
  return Error(ErrorKind::kUsage, name, " has no snapshot, branch or tag ", Quoted(version),
               ". See ", name, ".snapshots and ", name, ".refs for those that it has");
}

Result<Version> FindTime(const Table& table, int64_t milliseconds) {
  const iceberg::Timestamp time{std::chrono::milliseconds(milliseconds)};
  const Snapshot* current = nullptr;
  for (const iceberg::SnapshotLogEntry& entry : table.metadata->snapshot_log) {
    if (entry.time <= time) current = table.metadata->FindSnapshot(entry.snapshot);
  }
  if (current != nullptr) return AsItWas(*table.metadata, *current);
  const std::string name = ToString(table.name);
  return Error(ErrorKind::kUsage, name, " has no snapshot that was current at ",
               iceberg::ToText({iceberg::TypeKind::kTimestampTz}, milliseconds * 1000), ". See ",
               name, ".history for how far back it goes");
}

std::vector<std::string> PathOf(const Syntax& column) {
  std::vector<std::string> path;
  for (const Syntax& joined : column["column_names"]) {
    for (const auto part : std::views::split(joined.get_ref<const std::string&>(), kNameJoint)) {
      path.emplace_back(part.begin(), part.end());
    }
  }
  return path;
}

std::string Joined(const std::vector<std::string>& name) { return ToLower(frazil::ToString(name)); }

using TableVisitor = std::function<Status(Syntax& table, Syntax& select)>;

bool IsTableChanges(const Syntax& node) {
  return Has(node, "function") && TextOf(node["function"], "function_name") == "table_changes";
}

// `scope` has the names of WITH clauses, in lower case; `select` is the query around `node`.
Status VisitTables(Syntax& node, std::set<std::string> scope, Syntax* select,
                   const TableVisitor& visit) {
  if (!node.is_structured() || TextOf(node, "class") == "CONSTANT") return Status::OK();
  if (IsQuery(node)) {
    select = &node;
    if (Has(node, "cte_name")) scope.insert(ToLower(TextOf(node, "cte_name")));
    for (Syntax& entry : node["cte_map"]["map"]) {
      ARROW_RETURN_NOT_OK(VisitTables(entry["value"], scope, select, visit));
      scope.insert(ToLower(TextOf(entry, "key")));
    }
  }
  for (const auto& [key, part] : node.items()) {
    if (key != "cte_map") ARROW_RETURN_NOT_OK(VisitTables(part, scope, select, visit));
  }
  if (TextOf(node, "type") != "BASE_TABLE" && !IsTableChanges(node)) return Status::OK();
  const std::vector<std::string> name = NameOf(node);
  if (name.size() == 1 && scope.contains(ToLower(name[0]))) return Status::OK();
  return visit(node, *select);
}

std::string ImpliedName(const Syntax& item) {
  if (TextOf(item, "class") == "CAST") return ImpliedName(item["child"]);
  if (std::string name = ColumnNameOf(item); !name.empty()) return name;
  const std::string_view function = TextOf(item, "function_name");
  if (item.value("is_operator", false) || function == "unnest") return "";
  return function == "count_star" ? "count" : std::string(function);
}

// For one query. Each view in it gets its own.
class Resolver {
 public:
  Resolver(Workspace& workspace, const Names& names, Reads& reads, int depth)
      : workspace_(workspace), names_(names), reads_(reads), depth_(depth) {}

  Status Run(Syntax& query, const std::set<std::string>& temporary) {
    NoteNames(query);
    ARROW_RETURN_NOT_OK(
        ForEachNamedTable(query, std::bind_front(&Resolver::ResolveTable, this), temporary));
    ShortenColumnNames(query);
    return Status::OK();
  }

 private:
  void NoteNames(Syntax& query) {
    Walk(query, [&](Syntax& node) {
      const std::string alias = ToLower(TextOf(node, "alias"));
      if (TextOf(node, "type") == "BASE_TABLE" && alias.empty()) {
        names_by_alias_[ToLower(TextOf(node, "table_name"))].insert(Joined(NameOf(node)));
      } else if (node.contains("column_name_alias")) {
        names_by_alias_[alias].insert(alias);
      } else if (TextOf(node, "class") == "COLUMN_REF") {
        for (std::vector<std::string> path = PathOf(node); path.size() > 2;) {
          path.pop_back();
          qualifiers_.insert(Joined(path));
        }
      }
      return true;
    });
  }

  // An alias has one part, so `shop.orders.id` has to become `orders.id`.
  void ShortenColumnNames(Syntax& query) const {
    Walk(query, [&](Syntax& node) {
      if (TextOf(node, "class") != "COLUMN_REF") return true;
      std::vector<std::string> path = PathOf(node);
      for (const auto& [name, alias] : unaliased_) {
        if (name.size() > 1 && path.size() > name.size() &&
            std::equal(name.begin(), name.end(), path.begin(), EqualsIgnoringCase)) {
          path.erase(path.begin(), path.begin() + std::ssize(name) - 1);
          path[0] = alias;
          break;
        }
      }
      node["column_names"] = path;
      return false;
    });
  }

  Status ResolveTable(Syntax& node, Syntax& select) {
    if (IsTableChanges(node)) return ResolveChanges(node);
    const std::vector<std::string> name = NameOf(node);
    // No table's name has these in it, so DuckDB may take it for a file.
    if (name.size() == 1 && name[0].find_first_of("./") != std::string::npos) {
      reads_.other = "a file";
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(const NamedTable named, names_.find(name));
    if (TextOf(node, "alias").empty()) {
      node["alias"] = unaliased_.emplace_back(name, AliasOf(name)).second;
    }
    if (!named.view.empty()) return ResolveView(node, Joined(name), named.view);
    if (named.rows) {
      ReadRelation(node, workspace_.Add(named.rows));
      reads_.other = "the server's status";
      return Status::OK();
    }
    const Table& table = named.table;
    Version version{table.metadata->Head(), &table.metadata->schema()};
    if (Has(node, "at_clause")) {
      ARROW_ASSIGN_OR_RAISE(version, Travel(table, node["at_clause"]));
    }
    if (named.metadata_table.empty()) return ReadRows(node, select, table, version);
    ARROW_ASSIGN_OR_RAISE(auto rows,
                          ReadMetadataTable(named.metadata_table, table, version.snapshot));
    ReadRelation(node, workspace_.Add(std::move(rows)));
    reads_.other = "a metadata table";
    return Status::OK();
  }

  Status ReadRows(Syntax& node, Syntax& select, const Table& table, const Version& version) {
    iceberg::Schema schema = *version.schema;
    AddMetadataColumns(select, TextOf(node, "alias"), schema);
    if (schema.fields.empty()) {
      return Error(ErrorKind::kUsage, ToString(table.name), " has no columns");
    }
    if (reads_.tables.size() == kMaxReads) {
      return Error(ErrorKind::kUsage, "with its views, the query names tables more than ",
                   kMaxReads, " times. Materialize some of the views");
    }
    if (schema.fields.size() > version.schema->fields.size()) reads_.other = "a metadata column";
    const size_t relation = workspace_.AddSnapshot(table, version.snapshot, std::move(schema));
    ReadRelation(node, relation);
    reads_.tables.push_back({relation, table, version.snapshot});
    return Status::OK();
  }

  Status ResolveView(Syntax& node, const std::string& name, const std::string& text) {
    if (Has(node, "at_clause")) {
      return Error(ErrorKind::kUsage, "the view ", name, " has no past versions. Its tables have");
    }
    if (depth_ == kMaxViewDepth) {
      return Error(ErrorKind::kUsage, "views nest more than ", kMaxViewDepth, " deep at ", name,
                   ", or it reads itself. Change its query");
    }
    ARROW_ASSIGN_OR_RAISE(Syntax query, names_.parse(workspace_.connection(), text));
    NameColumns(query);
    const Status resolved = Resolver(workspace_, names_, reads_, depth_ + 1).Run(query, {});
    ARROW_RETURN_NOT_OK(depth_ == 0 ? WithContext(resolved, "view ", name) : resolved);
    ReadSubquery(node, std::move(query));
    return Status::OK();
  }

  Status ResolveChanges(Syntax& node) {
    const Syntax arguments = node["function"]["children"];
    TextRow values;
    for (const Syntax& argument : arguments) {
      ARROW_ASSIGN_OR_RAISE(values.emplace_back(), Evaluate(argument, "", ""));
    }
    const std::string name = values.empty() ? "" : values[0].value_or("");
    if (values.size() < 2 || values.size() > 3 || name.empty()) {
      return Error(ErrorKind::kUsage, "write table_changes('NAMESPACE.TABLE', FROM, TO), with the ",
                   "ids of two snapshots. FROM may be NULL, and TO left out");
    }
    values.resize(3);
    const auto parts = name | std::views::split('.') | std::ranges::to<std::vector<std::string>>();
    ARROW_ASSIGN_OR_RAISE(const NamedTable named, names_.find(parts));
    if (!named.view.empty() || !named.metadata_table.empty() || named.rows) {
      return Error(ErrorKind::kUsage, name, " has no snapshots, so it has no changes");
    }
    const Table& table = named.table;
    Version from;
    Version to{table.metadata->Head(), &table.metadata->schema()};
    if (const auto& id = values[1]) ARROW_RETURN_NOT_OK(FindVersion(table, *id).Value(&from));
    if (const auto& id = values[2]) ARROW_RETURN_NOT_OK(FindVersion(table, *id).Value(&to));
    ARROW_ASSIGN_OR_RAISE(ChangePlan plan, PlanChanges(table, from.snapshot, to.snapshot));
    const size_t added = workspace_.AddTasks(table, std::move(plan.added), *to.schema);
    const size_t removed = workspace_.AddTasks(table, std::move(plan.removed), *to.schema);
    ARROW_ASSIGN_OR_RAISE(Syntax query,
                          ParseSelect(workspace_.connection(),
                                      TableChangesSql(*to.schema, ScanOf(added), ScanOf(removed))));
    node["table_name"] = "table_changes";
    ReadSubquery(node, std::move(query));
    reads_.other = "table_changes()";
    return Status::OK();
  }

  Result<std::optional<std::string>> Evaluate(const Syntax& expression, std::string_view before,
                                              std::string_view after) {
    ARROW_ASSIGN_OR_RAISE(const auto sql, ExpressionToSql(workspace_.connection(), expression));
    ARROW_ASSIGN_OR_RAISE(const TextRow row,
                          workspace_.FirstRow(Concat("SELECT ", before, sql, after)));
    return row.empty() ? std::nullopt : row[0];
  }

  // The last part, unless the query has that for something else too, and tells them apart.
  std::string AliasOf(const std::vector<std::string>& name) const {
    const auto& rivals = names_by_alias_.at(ToLower(name.back()));
    const auto is_spelt_out = [&](const std::string& rival) { return qualifiers_.contains(rival); };
    return rivals.size() > 1 && std::ranges::any_of(rivals, is_spelt_out) ? Joined(name)
                                                                          : name.back();
  }

  Result<Version> Travel(const Table& table, Syntax& clause) {
    const bool is_time = EqualsIgnoringCase(TextOf(clause, "unit"), "TIMESTAMP");
    ARROW_ASSIGN_OR_RAISE(const auto value, is_time
                                                ? Evaluate(clause["expr"], "floor(epoch_us((",
                                                           ")::TIMESTAMPTZ)::DECIMAL(38) * 0.001)")
                                                : Evaluate(clause["expr"], "", ""));
    if (!value) return Error(ErrorKind::kUsage, "the value after AS OF is null");
    return is_time ? FindTime(table, ParseInteger(*value).value_or(0)) : FindVersion(table, *value);
  }

  // A table has those that its SELECT names, and `*` has none.
  static void AddMetadataColumns(Syntax& select, std::string_view alias, iceberg::Schema& schema) {
    for (const iceberg::Field& column : {iceberg::FilePathColumn(), iceberg::PositionColumn(),
                                         iceberg::RowIdColumn(), iceberg::LastUpdatedColumn()}) {
      bool is_named = false;
      for (Syntax& part : select) {
        WalkOwn(part, [&](Syntax& node) {
          is_named =
              is_named || (TextOf(node, "class") == "COLUMN_REF" &&
                           ToLower(node["column_names"].back().get<std::string>()) == column.name);
        });
      }
      if (!is_named || iceberg::FindField(schema.fields, column.name) != nullptr) continue;
      schema.fields.push_back(column);
      WalkOwn(select["select_list"], [&](Syntax& star) {
        if (TextOf(star, "class") != "STAR" || Has(star, "expr")) return;
        const std::string_view relation = TextOf(star, "relation_name");
        Syntax& hidden = star["exclude_list"];
        if ((relation.empty() || EqualsIgnoringCase(relation, alias)) &&
            std::find(hidden.begin(), hidden.end(), column.name) == hidden.end()) {
          hidden.push_back(column.name);
        }
      });
    }
  }

  Workspace& workspace_;
  const Names& names_;
  Reads& reads_;
  const int depth_;
  std::vector<std::pair<std::vector<std::string>, std::string>> unaliased_;  // With their aliases.
  // In lower case.
  std::map<std::string, std::set<std::string>> names_by_alias_;
  std::set<std::string> qualifiers_;
};

}  // namespace

Result<Reads> Resolve(Workspace& workspace, const Names& names, Syntax& query,
                      const std::set<std::string>& temporary) {
  Reads reads;
  ARROW_RETURN_NOT_OK(Resolver(workspace, names, reads, 0).Run(query, temporary));
  return reads;
}

Result<std::string> ResolveText(Workspace& workspace, const Names& names, const std::string& text,
                                const std::set<std::string>& temporary) {
  ARROW_ASSIGN_OR_RAISE(Syntax query, names.parse(workspace.connection(), text));
  ARROW_RETURN_NOT_OK(Resolve(workspace, names, query, temporary));
  return ToSql(workspace.connection(), std::move(query));
}

Status ForEachNamedTable(Syntax& query, const TableVisitor& visit, std::set<std::string> scope) {
  return VisitTables(query, std::move(scope), &query, visit);
}

void NameColumns(Syntax& query) {
  if (Has(query, "left")) return NameColumns(query["left"]);
  for (Syntax& item : query["select_list"]) {
    if (TextOf(item, "alias").empty() && TextOf(item, "class") != "COLUMN_REF") {
      item["alias"] = ImpliedName(item);
    }
  }
}

}  // namespace frazil::query

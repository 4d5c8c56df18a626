#include "query/modification.h"

#include <algorithm>
#include <array>
#include <utility>

#include <nlohmann/json.hpp>

#include "formats/layout.h"
#include "iceberg/reserved_fields.h"
#include "iceberg/values.h"
#include "query/nodes.h"
#include "query/types.h"
#include "query/view/plan.h"
#include "table/scan/changes.h"

namespace frazil::query {
namespace {

using iceberg::Field;
using When = Action::When;
using Does = Action::Does;
using Values = std::vector<std::string>;  // One expression for each of the table's columns.

constexpr const char* kSource = "frazil_source";
constexpr const char* kPut = "(FROM frazil_edit WHERE op = 'put')";

// A comment may end the user's text.
std::string Enclosed(const std::string& text) { return "(" + text + "\n)"; }

std::string DefaultOf(const Field& field) {
  if (iceberg::IsNull(field.write_default)) return "NULL";
  const std::string text = SqlText(iceberg::ToText(field.type, field.write_default));
  return SqlTypeName(field.type) == "BLOB" ? "unhex(" + text + ")" : text;
}

class Planner {
 public:
  Planner(std::shared_ptr<Workspace> workspace, const Names& names, std::optional<Table> table,
          iceberg::Schema schema, Modification modification)
      : workspace_(*workspace),
        names_(names),
        table_(std::move(table)),
        schema_(std::move(schema)),
        change_(std::move(modification)),
        edit_{std::move(workspace)} {}

  Result<Edit> Run() && {
    if (const iceberg::Snapshot* head = table_ ? table_->metadata->Head() : nullptr) {
      edit_.removals.base = head->id;
    }
    edit_.removals.copies_on_write = table_ && WantsCopyOnWrite(*table_);
    ARROW_RETURN_NOT_OK(change_.query.empty() ? Change() : Insert());
    return std::move(edit_);
  }

 private:
  size_t width() const { return schema_.fields.size(); }
  std::string Typed(const std::string& value, size_t i) const {
    return Concat("CAST(", Enclosed(value), " AS ", SqlTypeName(schema_.fields[i].type), ")");
  }
  Result<std::string> Resolved(const std::string& text) const {
    return ResolveText(workspace_, names_, change_.with + "\n" + text, {kSource});
  }

  Result<size_t> IndexOf(const std::string& name) const {
    if (const Field* field = iceberg::FindField(schema_.fields, name)) {
      return field - schema_.fields.data();
    }
    std::vector<std::string> known;
    for (const Field& field : schema_.fields) known.push_back(field.name);
    const auto nearest = Nearest(name, known);
    return Error(ErrorKind::kUsage, "it has no column ", Quoted(name), ". ",
                 nearest ? "Did you mean " + *nearest + "?" : "ALTER TABLE can add one");
  }

  // `values` goes over `all`, by these names or else in order.
  Status Assign(const std::vector<std::string>& columns, const std::vector<std::string>& values,
                Values& all) const {
    // Whoever loads the table adds _rescued unasked, so a list of all columns may do without it.
    const bool ends_with_rescued = schema_.fields.back().name == kRescuedColumn;
    const size_t wanted = columns.empty() ? width() : columns.size();
    if (values.size() != wanted &&
        !(columns.empty() && ends_with_rescued && values.size() + 1 == wanted)) {
      return Error(ErrorKind::kUsage, "there are ", values.size(), " values for ", wanted,
                   " columns. Give one for each, or name the columns in brackets");
    }
    std::vector<bool> is_given(width());
    for (size_t i = 0; i < values.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const size_t column,
                            columns.empty() ? Result<size_t>(i) : IndexOf(columns[i]));
      if (is_given[column]) {
        return Error(ErrorKind::kUsage, "column ", Quoted(columns[i]), " is given twice");
      }
      is_given[column] = true;
      all[column] =
          EqualsIgnoringCase(values[i], "DEFAULT") ? DefaultOf(schema_.fields[column]) : values[i];
    }
    return Status::OK();
  }

  Values Defaults() const {
    Values values;
    for (const Field& field : schema_.fields) values.push_back(DefaultOf(field));
    return values;
  }

  // The query's rows with the table's columns, numbered.
  Result<std::string> InsertedRows() {
    ARROW_ASSIGN_OR_RAISE(
        Syntax query, names_.parse(workspace_.connection(), change_.with + "\n" + change_.query));
    if (schema_.fields.empty()) NameColumns(query);
    ARROW_RETURN_NOT_OK(Resolve(workspace_, names_, query));
    ARROW_ASSIGN_OR_RAISE(const std::string sql, ToSql(workspace_.connection(), std::move(query)));
    ARROW_ASSIGN_OR_RAISE(const iceberg::Schema given, workspace_.Describe(sql));
    if (schema_.fields.empty()) {
      ARROW_RETURN_NOT_OK(CheckResultColumns(given));
      schema_ = given;
    }
    std::vector<std::string> values;
    for (const Field& field : given.fields) {
      values.push_back(Concat("#", values.size() + 1));
      if (change_.is_by_name) change_.columns.push_back(field.name);
    }
    Values all = Defaults();
    ARROW_RETURN_NOT_OK(Assign(change_.columns, values, all));
    const auto column = [&](size_t i) { return Concat(Typed(all[i], i), " AS c", i); };
    return Concat("SELECT ", Listed(width(), column), " FROM (", sql, ")");
  }

  Status Insert() {
    ARROW_ASSIGN_OR_RAISE(const std::string rows, InsertedRows());
    if (!change_.actions.empty()) return InsertOrElse(rows);
    if (schema_.identifier_fields.empty()) return Give("(" + rows + ")", /*has_row_ids=*/false);
    ARROW_RETURN_NOT_OK(workspace_.Store(
        "frazil_edit",
        Concat("SELECT NULL::VARCHAR AS file, NULL::BIGINT AS pos, 'put' AS op, * FROM (", rows,
               ")")));
    ARROW_RETURN_NOT_OK(GuardKey());
    return Give(kPut, /*has_row_ids=*/false);
  }

  Status CheckConflictKey() const {
    const size_t parts = schema_.identifier_fields.size();
    const auto name = [&](size_t i) {
      return iceberg::DottedName(iceberg::PathTo(schema_, schema_.identifier_fields[i]));
    };
    const auto sorted = [](std::vector<std::string> names) {
      for (std::string& each : names) each = ToLower(each);
      std::ranges::sort(names);
      return names;
    };
    std::vector<std::string> key;
    for (size_t i = 0; i < parts; ++i) key.push_back(name(i));
    if (!table_ || key.empty() ||
        (!change_.conflict_key.empty() && sorted(key) != sorted(change_.conflict_key))) {
      return Error(ErrorKind::kUsage, "rows can conflict only in the table's primary key, and ",
                   key.empty() ? "it has none" : "that is (" + Listed(parts, name) + ")",
                   ". Use MERGE to match other columns");
    }
    return Status::OK();
  }

  // As a MERGE. Of the query's own rows with one key, the last replaces, and the first is kept.
  Status InsertOrElse(const std::string& rows) {
    const size_t parts = schema_.identifier_fields.size();
    ARROW_RETURN_NOT_OK(CheckConflictKey());
    const bool keeps_first = change_.actions[0].does == Does::kNothing;
    ARROW_RETURN_NOT_OK(workspace_.Store(
        kSource,
        Concat("SELECT ", ByName(schema_), " FROM (SELECT *, row_number() OVER () AS place FROM (",
               rows, ")) given QUALIFY row_number() OVER (PARTITION BY ",
               Listed(parts, [&](size_t i) { return KeyPart("given", i, true); }),
               " ORDER BY given.place", keeps_first ? "" : " DESC", ") = 1")));
    change_.source_alias = "excluded";
    // OR REPLACE keeps the columns that the statement does not list.
    if (Action& action = change_.actions[0]; !keeps_first && action.values.empty()) {
      action.columns = change_.columns;
      for (const std::string& each : action.columns)
        action.values.push_back("excluded." + SqlName(each));
    }
    const auto is_equal = [&](size_t i) {
      return Concat(KeyPart(change_.qualifier, i, false), " = ", KeyPart("excluded", i, false));
    };
    change_.on = "ON " + Listed(parts, is_equal, " AND ");
    change_.actions.push_back({.when = When::kNotMatched, .does = Does::kInsert});
    return RunActions();
  }

  Status Change() {
    for (const char* name : {"_file", "_pos"}) {
      if (iceberg::FindField(schema_.fields, name) == nullptr) continue;
      return Error(ErrorKind::kUsage, "its column ", name, " hides where a row is. Rename it");
    }
    if (!change_.source.empty()) {
      // Once, so that all clauses see the same rows.
      ARROW_ASSIGN_OR_RAISE(const std::string source, Resolved("SELECT * FROM " + change_.source));
      ARROW_RETURN_NOT_OK(workspace_.Store(kSource, source));
    }
    return RunActions();
  }

  std::string FromFor(When when) const {
    const std::string& target = change_.target;
    if (change_.on.empty()) {
      return Concat(target, change_.others.empty() ? "" : "\n, ", change_.others,
                    change_.where.empty() ? "" : "\nWHERE " + Enclosed(change_.where));
    }
    const std::string source = Concat(kSource, " AS ", change_.source_alias);
    if (when == When::kNotMatched) return Concat(source, " ANTI JOIN ", target, " ", change_.on);
    return Concat(target, when == When::kMatched ? " JOIN " : " ANTI JOIN ", source, " ",
                  change_.on);
  }

  Result<Values> ValuesOf(Action action) {
    Values all = Defaults();
    for (size_t i = 0; action.does == Does::kUpdate && i < width(); ++i) {
      all[i] = Concat(change_.qualifier, ".", SqlName(schema_.fields[i].name));
    }
    if (action.values.empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto source, workspace_.Describe(Concat("FROM ", kSource)));
      for (const Field& field : source.fields) {
        if (iceberg::FindField(schema_.fields, field.name) == nullptr) continue;
        action.columns.push_back(field.name);
        action.values.push_back(Concat(change_.source_alias, ".", SqlName(field.name)));
      }
    }
    ARROW_RETURN_NOT_OK(Assign(action.columns, action.values, all));
    const auto is_in_key = [&](const std::string& name) {
      return std::ranges::any_of(schema_.identifier_fields, [&](iceberg::FieldId id) {
        return EqualsIgnoringCase(iceberg::PathTo(schema_, id)[0]->name, name);
      });
    };
    makes_keys_ = makes_keys_ || action.does == Does::kInsert ||
                  std::ranges::any_of(action.columns, is_in_key);
    return all;
  }

  bool HasAction(Does does) const {
    return std::ranges::contains(change_.actions, does, &Action::does);
  }
  bool has_row_ids() const {
    return table_->metadata->format_version >= 3 && HasAction(Does::kUpdate);
  }

  // For each row of this kind: its file, position and id; what becomes of it; and its new values.
  Result<std::string> BranchFor(When when, bool puts) {
    std::string operation;
    Values cases(puts ? width() : 0);
    for (const Action& action : change_.actions) {
      if (action.when != when) continue;
      const std::string test = Concat(
          " WHEN ", action.condition.empty() ? "true" : Enclosed(action.condition), " THEN ");
      const bool is_put = action.does == Does::kUpdate || action.does == Does::kInsert;
      operation += test + (is_put                         ? "'put'"
                           : action.does == Does::kDelete ? "'delete'"
                                                          : "NULL::VARCHAR");
      Values values(width(), "NULL");
      if (is_put) ARROW_RETURN_NOT_OK(ValuesOf(action).Value(&values));
      for (size_t i = 0; i < cases.size(); ++i) cases[i] += test + Typed(values[i], i);
    }
    const auto own = [&](std::string_view column, std::string_view type, bool is_wanted = true) {
      return when == When::kNotMatched || !is_wanted ? Concat("NULL::", type)
                                                     : Concat(change_.qualifier, ".", column);
    };
    std::string items =
        Concat(own("_file", "VARCHAR"), ", ", own("_pos", "BIGINT"), ", ",
               own("_row_id", "BIGINT", has_row_ids()), ", CASE", operation, " END");
    for (const std::string& each : cases) items += Concat(", CASE", each, " END");
    ARROW_ASSIGN_OR_RAISE(const std::string sql,
                          Resolved(Concat("SELECT ", items, " FROM ", FromFor(when))));
    return Concat("FROM (", sql, ") edit(file, pos, id, op", puts ? ", " : "",
                  Listed(cases.size(), Numbered), ") WHERE op IS NOT NULL");
  }

  Status RunActions() {
    const bool puts = HasAction(Does::kUpdate) || HasAction(Does::kInsert);
    std::string all;
    for (const When when : {When::kMatched, When::kNotMatched, When::kNotMatchedBySource}) {
      if (!std::ranges::contains(change_.actions, when, &Action::when)) continue;
      ARROW_ASSIGN_OR_RAISE(const std::string branch, BranchFor(when, puts));
      all += Concat(all.empty() ? "(" : " UNION ALL (", branch, ")");
    }
    ARROW_RETURN_NOT_OK(workspace_.Store("frazil_edit", all));
    ARROW_ASSIGN_OR_RAISE(
        const int64_t named,
        CollectRemovals(workspace_, "SELECT file, pos FROM frazil_edit WHERE pos IS NOT NULL",
                        edit_.removals));
    if (!puts) return Status::OK();
    if (named > edit_.removals.count() && HasAction(Does::kUpdate)) {
      return Error(ErrorKind::kBadRecord, "one of its rows matches several others, so it is not ",
                   "clear which values it should get. Leave one for each, as with QUALIFY");
    }
    if (makes_keys_ && !schema_.identifier_fields.empty()) {
      ARROW_RETURN_NOT_OK(GuardKey());
    } else if (HasAction(Does::kInsert)) {
      ARROW_RETURN_NOT_OK(GuardMatches());
    }
    return Give(kPut, has_row_ids());
  }

  std::string KeyPart(const std::string& table, size_t index, bool is_numbered) const {
    const auto path = iceberg::PathTo(schema_, schema_.identifier_fields[index]);
    std::string part = table;
    for (const Field* field : path) {
      const bool is_top = field == path[0] && is_numbered;
      part += "." + (is_top ? Numbered(field - schema_.fields.data()) : SqlName(field->name));
    }
    return part;
  }

  // No key is there twice afterwards.
  Status GuardKey() {
    const size_t parts = schema_.identifier_fields.size();
    const auto keys_of = [&](const std::string& table, bool is_numbered) {
      return Listed(parts,
                    [&](size_t i) { return Concat(KeyPart(table, i, is_numbered), " AS k", i); });
    };
    const std::string keys = Concat("(SELECT ", keys_of("e", true), " FROM ", kPut, " e)");
    const std::string rivals = Concat(
        " t SEMI JOIN ", keys, " n ON ",
        Listed(
            parts, [&](size_t i) { return Concat(KeyPart("t", i, false), " = n.k", i); }, " AND "));
    std::string all = "FROM " + keys;
    if (edit_.removals.base) {
      ARROW_ASSIGN_OR_RAISE(const std::string stored, RowsNear(keys));
      all += Concat(" UNION ALL SELECT ", keys_of("t", false), " FROM (", stored, ")", rivals,
                    " ANTI JOIN frazil_edit e ON e.file = t._file AND e.pos = t._pos");
    }
    ARROW_ASSIGN_OR_RAISE(
        const TextRow twice,
        workspace_.FirstRow(Concat("SELECT * FROM (", all, ") WHERE k0 IS NOT NULL GROUP BY ",
                                   Listed(parts, [](size_t i) { return Concat("k", i); }),
                                   " HAVING count(*) > 1")));
    Guard([rivals](size_t added) { return "SELECT 1 FROM " + ScanOf(added) + rivals; });
    if (twice.empty()) return Status::OK();
    return Error(ErrorKind::kBadRecord, "two rows would have the primary key (",
                 Listed(parts, [&](size_t i) { return twice[i].value_or("null"); }),
                 "). To keep one, use INSERT OR REPLACE, INSERT OR IGNORE or MERGE");
  }

  // Those in the files that may have one of `keys`.
  Result<std::string> RowsNear(const std::string& keys) {
    std::vector<Field> given;
    std::vector<Field> stored;
    for (size_t i = 0; i < schema_.identifier_fields.size(); ++i) {
      const auto path = iceberg::PathTo(schema_, schema_.identifier_fields[i]);
      if (path.size() > 1) continue;
      given.push_back({.name = Concat("k", i), .type = path[0]->type});
      stored.push_back(*path[0]);
    }
    ARROW_ASSIGN_OR_RAISE(const std::vector<Range> ranges, RangesOf(workspace_, keys, given));
    iceberg::Schema columns = schema_;
    columns.fields.append_range(std::array{iceberg::FilePathColumn(), iceberg::PositionColumn()});
    return Concat("FROM ",
                  ScanOf(workspace_.AddSnapshot(*table_, table_->metadata->Head(), columns)),
                  " WHERE ", Within(ranges, stored));
  }

  // A row that found no match, and was inserted, might have found one among another writer's.
  Status GuardMatches() {
    ARROW_ASSIGN_OR_RAISE(
        Syntax query, names_.parse(workspace_.connection(), Concat(change_.with, "\nSELECT 1 FROM ",
                                                                   FromFor(When::kMatched))));
    ARROW_RETURN_NOT_OK(Resolve(workspace_, names_, query, {kSource}));
    Guard([query, &connection = workspace_.connection()](size_t added) mutable {
      ReadRelation(query["from_table"]["left"], added);
      return ToSql(connection, query);
    });
    return Status::OK();
  }

  // `rivals` gives the query for those of another writer's new rows that make the edit void.
  void Guard(std::function<Result<std::string>(size_t added)> rivals) {
    edit_.removals.check = [workspace = edit_.workspace, base = edit_.removals.base,
                            schema = schema_, rivals = std::move(rivals)](
                               const Table& table, const iceberg::Snapshot* head) -> Status {
      const iceberg::Snapshot* from = base ? table.metadata->FindSnapshot(*base) : nullptr;
      ARROW_ASSIGN_OR_RAISE(ChangePlan changes, PlanChanges(table, from, head));
      ARROW_ASSIGN_OR_RAISE(const std::string sql,
                            rivals(workspace->AddTasks(table, std::move(changes.added), schema)));
      ARROW_ASSIGN_OR_RAISE(const TextRow rival, workspace->FirstRow(sql));
      if (rival.empty()) return Status::OK();
      return Error(ErrorKind::kConflict, "another writer has added a row that matches");
    };
  }

  Status Give(const std::string& rows, bool has_row_ids) {
    const auto column = [&](size_t i) {
      const Field& field = schema_.fields[i];
      const std::string refusal =
          SqlText(Concat("column ", Quoted(field.name), " may not be null"));
      return Concat(
          field.required ? Concat("coalesce(e.c", i, ", error(", refusal, "))") : Concat("e.c", i),
          " AS ", SqlName(field.name));
    };
    return workspace_
        .Prepare(Concat("SELECT ", Listed(width(), column), has_row_ids ? ", e.id AS _row_id" : "",
                        " FROM ", rows, " e"))
        .Value(&edit_.rows);
  }

  Workspace& workspace_;
  const Names& names_;
  const std::optional<Table> table_;
  iceberg::Schema schema_;
  Modification change_;
  Edit edit_;
  bool makes_keys_ = false;
};

}  // namespace

Result<Edit> PlanModification(std::shared_ptr<Workspace> workspace, const Names& names,
                              const std::optional<Table>& table, iceberg::Schema schema,
                              Modification modification) {
  return Planner(std::move(workspace), names, table, std::move(schema), std::move(modification))
      .Run();
}

}  // namespace frazil::query

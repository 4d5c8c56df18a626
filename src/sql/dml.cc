#include "sql/dml.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <nlohmann/json.hpp>

#include "sql/inputs.h"
#include "sql/insert_sink.h"
#include "sql/modify.h"
#include "sql/query_text.h"
#include "sql/select.h"

namespace frazil::sql {
namespace {

using query::Action;
using Phrases = std::initializer_list<std::string_view>;

class DmlParser {
 public:
  DmlParser(Parser& parser, std::string with) : parser_(parser), change_{.with = std::move(with)} {}

  Result<Statement> Insert() {
    const bool replaces = parser_.Accept("OR REPLACE");
    const bool ignores = !replaces && parser_.Accept("OR IGNORE");
    ARROW_RETURN_NOT_OK(parser_.Expect("INTO"));
    if (parser_.Peek(1).is_name()) parser_.Accept("TABLE");
    ARROW_RETURN_NOT_OK(Target(/*needs_as=*/true));
    const Token& second = parser_.Peek(2);
    if (parser_.Sees("(") && (second.Is(",") || second.Is(")")))
      ARROW_RETURN_NOT_OK(Columns(change_.columns));
    change_.is_by_name = change_.columns.empty() && parser_.Accept("BY NAME");
    ARROW_ASSIGN_OR_RAISE(const Place place,
                          Until({"ON CONFLICT", "RETURNING"}, "a query, or VALUES"));
    change_.query = place.text();
    ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryText(place));
    if (replaces || ignores) {
      change_.actions.push_back(
          {.does = replaces ? Action::Does::kUpdate : Action::Does::kNothing});
    } else if (parser_.Accept("ON CONFLICT")) {
      ARROW_RETURN_NOT_OK(OnConflict());
    }
    if (!change_.with.empty())
      ARROW_RETURN_NOT_OK(ParseQueryText(change_.with + "\n" + change_.query).Value(&query));
    ARROW_ASSIGN_OR_RAISE(std::optional<Statement> sink,
                          InsertAsSink(parser_, name_, change_, place, std::move(query)));
    return sink ? *std::move(sink) : Finish("INSERT");
  }

  Result<Statement> Update() {
    ARROW_RETURN_NOT_OK(Target());
    Action& action = change_.actions.emplace_back(Action{.does = Action::Does::kUpdate});
    ARROW_RETURN_NOT_OK(parser_.Expect("SET"));
    ARROW_RETURN_NOT_OK(Assignments(action));
    ARROW_RETURN_NOT_OK(OthersAndWhere("FROM"));
    return Finish("UPDATE");
  }

  Result<Statement> Delete() {
    ARROW_RETURN_NOT_OK(parser_.Expect("FROM"));
    ARROW_RETURN_NOT_OK(Target());
    change_.actions.push_back({.does = Action::Does::kDelete});
    ARROW_RETURN_NOT_OK(OthersAndWhere("USING"));
    return Finish("DELETE");
  }

  Result<Statement> Merge() {
    ARROW_RETURN_NOT_OK(parser_.Expect("INTO"));
    ARROW_RETURN_NOT_OK(Target());
    ARROW_RETURN_NOT_OK(parser_.Expect("USING"));
    ARROW_RETURN_NOT_OK(MergeSource());
    if (parser_.Accept("USING")) {
      ARROW_ASSIGN_OR_RAISE(const Place columns, parser_.Bracketed());
      change_.on = Concat("USING (", columns.text(), ")");
    } else {
      ARROW_RETURN_NOT_OK(parser_.Expect("ON"));
      ARROW_ASSIGN_OR_RAISE(const std::string condition, Expression({"WHEN"}));
      change_.on = Concat("ON (", condition, ")");
    }
    do {
      ARROW_RETURN_NOT_OK(parser_.Expect("WHEN"));
      ARROW_RETURN_NOT_OK(MergeClause(change_.actions.emplace_back()));
    } while (parser_.Sees("WHEN"));
    return Finish("MERGE");
  }

 private:
  // All up to one of the phrases, or a closing bracket, outside brackets and CASE.
  Result<Place> Until(Phrases ends, std::string_view what) {
    const Place start = parser_.Here();
    bool follows_distinct = false;
    for (int depth = 0; !parser_.at_statement_end();) {
      const Token& token = parser_.Peek();
      if (token.kind == TokenKind::kUnclosed) return parser_.Unexpected();
      const auto is_next = [&](std::string_view phrase) { return parser_.Sees(phrase); };
      if (depth == 0 &&
          (token.Is(")") || (!follows_distinct && std::ranges::any_of(ends, is_next))))
        break;
      if (token.Is("(") || token.Is("[") || token.Is("{") || token.Is("case")) ++depth;
      if (depth > 0 && (token.Is(")") || token.Is("]") || token.Is("}") || token.Is("end")))
        --depth;
      follows_distinct = token.Is("distinct") || token.Is(".");
      parser_.Take();
    }
    const Place text = parser_.Since(start);
    if (text.text().empty()) return parser_.Unexpected(what);
    return text;
  }

  Result<std::string> Checked(Phrases ends, std::string_view before, std::string_view what) {
    ARROW_ASSIGN_OR_RAISE(const Place place, Until(ends, what));
    if (!EqualsIgnoringCase(place.text(), "DEFAULT"))
      ARROW_RETURN_NOT_OK(ParseQueryText(place, before));
    return std::string(place.text());
  }

  Result<std::string> Expression(Phrases ends) {
    return Checked(ends, "SELECT 1 WHERE ", "an expression");
  }

  Status Target(bool needs_as = false) {
    ARROW_ASSIGN_OR_RAISE(name_, ParseNameParts(parser_));
    change_.target = change_.qualifier = NameInSql(name_);
    const auto is_next = [&](std::string_view word) { return parser_.Sees(word); };
    const bool has_alias =
        parser_.Accept("AS") ||
        (!needs_as && parser_.Peek().is_name() &&
         std::ranges::none_of(Phrases{"SET", "WHERE", "USING", "RETURNING"}, is_next));
    if (!has_alias) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::string alias, parser_.Identifier());
    change_.qualifier = query::SqlName(alias);
    change_.target += " AS " + change_.qualifier;
    alias_ = alias;
    return Status::OK();
  }

  Result<std::string> Column() {
    const Place start = parser_.Here();
    ARROW_ASSIGN_OR_RAISE(NameParts parts, ParseNameParts(parser_));
    if (parts.size() == 2 && EqualsIgnoringCase(parts[0], alias_.empty() ? name_.back() : alias_))
      return parts[1];
    if (parts.size() == 1) return parts[0];
    return ErrorAt(parser_.Since(start), "only a whole column can be set. For a field, write ",
                   parts[0], " = struct_update(", parts[0], ", ", parts[1], " := …)");
  }

  Status Columns(std::vector<std::string>& columns) {
    ARROW_RETURN_NOT_OK(parser_.Expect("("));
    do {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), Column());
    } while (parser_.Accept(","));
    return parser_.Expect(")");
  }

  Status Assignments(Action& action) {
    do {
      ARROW_ASSIGN_OR_RAISE(action.columns.emplace_back(), Column());
      ARROW_RETURN_NOT_OK(parser_.Expect("="));
      ARROW_ASSIGN_OR_RAISE(action.values.emplace_back(),
                            Expression({",", "FROM", "WHERE", "WHEN", "RETURNING"}));
    } while (parser_.Accept(","));
    return Status::OK();
  }

  Status OthersAndWhere(std::string_view word) {
    if (parser_.Accept(word)) {
      ARROW_ASSIGN_OR_RAISE(change_.others,
                            Checked({"WHERE", "RETURNING"}, "SELECT 1 FROM ", "a table"));
    }
    return parser_.Accept("WHERE") ? Expression({"RETURNING"}).Value(&change_.where) : Status::OK();
  }

  Status OnConflict() {
    if (parser_.Sees("(")) ARROW_RETURN_NOT_OK(Columns(change_.conflict_key));
    Action& action = change_.actions.emplace_back();
    if (parser_.Accept("DO NOTHING")) return Status::OK();
    ARROW_RETURN_NOT_OK(parser_.Expect("DO UPDATE SET"));
    action.does = Action::Does::kUpdate;
    ARROW_RETURN_NOT_OK(Assignments(action));
    return parser_.Accept("WHERE") ? Expression({"RETURNING"}).Value(&action.condition)
                                   : Status::OK();
  }

  Status MergeSource() {
    ARROW_ASSIGN_OR_RAISE(const Place place, Until({"ON", "USING"}, "a table or a query"));
    ARROW_ASSIGN_OR_RAISE(const query::Syntax query, ParseQueryText(place, "SELECT 1 FROM "));
    const query::Syntax& table = query["from_table"];
    std::string_view alias = query::TextOf(table, "alias");
    if (alias.empty()) alias = query::TextOf(table, "table_name");
    change_.source = place.text();
    change_.source_alias = query::SqlName(alias.empty() ? "source" : alias);
    return Status::OK();
  }

  Status MergeClause(Action& action) {
    if (parser_.Accept("NOT MATCHED")) {
      action.when = parser_.Accept("BY SOURCE") ? Action::When::kNotMatchedBySource
                                                : Action::When::kNotMatched;
      if (action.when == Action::When::kNotMatched) parser_.Accept("BY TARGET");
    } else {
      ARROW_RETURN_NOT_OK(parser_.Expect("MATCHED"));
    }
    if (parser_.Accept("AND")) ARROW_RETURN_NOT_OK(Expression({"THEN"}).Value(&action.condition));
    ARROW_RETURN_NOT_OK(parser_.Expect("THEN"));
    if (parser_.Accept("DO NOTHING")) return Status::OK();
    if (action.when == Action::When::kNotMatched) return MergeInsert(action);
    action.does = parser_.Accept("DELETE") ? Action::Does::kDelete : Action::Does::kUpdate;
    if (action.does == Action::Does::kDelete) return Status::OK();
    ARROW_RETURN_NOT_OK(parser_.Expect("UPDATE"));
    if (action.when == Action::When::kMatched &&
        (parser_.Accept("SET *") || parser_.Accept("BY NAME") || !parser_.Sees("SET"))) {
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(parser_.Expect("SET"));
    return Assignments(action);
  }

  Status MergeInsert(Action& action) {
    action.does = Action::Does::kInsert;
    ARROW_RETURN_NOT_OK(parser_.Expect("INSERT"));
    if (parser_.Sees("(")) ARROW_RETURN_NOT_OK(Columns(action.columns));
    if (action.columns.empty() &&
        (parser_.Accept("*") || parser_.Accept("BY NAME") || !parser_.Sees("VALUES"))) {
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(parser_.Expect("VALUES ("));
    do {
      ARROW_ASSIGN_OR_RAISE(action.values.emplace_back(), Expression({","}));
    } while (parser_.Accept(","));
    return parser_.Expect(")");
  }

  Result<Statement> Finish(std::string tag) {
    if (parser_.Peek().Is("returning")) {
      return ErrorAt(parser_.Here(),
                     "there is no RETURNING. table_changes() shows what a statement has changed");
    }
    return Statement{.tag = std::move(tag),
                     .execute = [name = name_, change = change_](Session& session) -> Result<Rows> {
                       ARROW_RETURN_NOT_OK(ModifyTable(session, name, change));
                       return Rows();
                     }};
  }

  Parser& parser_;
  query::Modification change_;
  NameParts name_;
  std::string alias_;
};

}  // namespace

Result<Statement> ParseInsert(Parser& parser) { return DmlParser(parser, "").Insert(); }
Result<Statement> ParseUpdate(Parser& parser) { return DmlParser(parser, "").Update(); }
Result<Statement> ParseDelete(Parser& parser) { return DmlParser(parser, "").Delete(); }
Result<Statement> ParseMerge(Parser& parser) { return DmlParser(parser, "").Merge(); }

Result<Statement> ParseTruncate(Parser& parser) {
  parser.Accept("TABLE");
  ARROW_ASSIGN_OR_RAISE(const NameParts name, ParseNameParts(parser));
  return Statement{.execute = [name](Session& session) -> Result<Rows> {
    ARROW_RETURN_NOT_OK(TruncateTable(session, name));
    return Rows();
  }};
}

Result<Statement> ParseWith(Parser& parser) {
  for (int depth = 0; !parser.at_statement_end();) {
    const Token& token = parser.Take();
    if (token.Is("(")) ++depth;
    if (depth == 0 && (token.Is("select") || token.Is("from"))) break;
    if (!token.Is(")") || --depth > 0) continue;
    DmlParser rest(parser, std::string(parser.statement().text()));
    if (parser.Accept("INSERT")) return rest.Insert();
    if (parser.Accept("UPDATE")) return rest.Update();
    if (parser.Accept("DELETE")) return rest.Delete();
    if (parser.Accept("MERGE")) return rest.Merge();
  }
  return ParseSelect(parser);
}

}  // namespace frazil::sql

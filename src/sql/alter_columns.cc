// The forms of ALTER TABLE that change columns.
#include <algorithm>
#include <array>
#include <utility>

#include "iceberg/alteration.h"
#include "pipeline/retype.h"
#include "sql/alter.h"
#include "sql/tables.h"
#include "table/add_data.h"

namespace frazil::sql {
namespace {

using iceberg::ColumnPath;
using iceberg::ColumnPlace;
using iceberg::SchemaEditor;
using Edit = std::function<Status(SchemaEditor&)>;

Alteration Editing(std::vector<Edit> edits) {
  return InOneCommit([edits = std::move(edits)](Draft& draft) -> Status {
    SchemaEditor editor(draft.metadata());
    for (const Edit& edit : edits) ARROW_RETURN_NOT_OK(edit(editor));
    return SetSchema(draft, editor.schema());
  });
}

Result<ColumnPath> ParsePath(Parser& parser) {
  ColumnPath path;
  do {
    ARROW_ASSIGN_OR_RAISE(path.emplace_back(), ParseSpeltName(parser));
    for (; parser.Peek().Is("["); path.emplace_back("[]"))
      ARROW_RETURN_NOT_OK(parser.Expect("[ ]"));
  } while (parser.Accept("."));
  return path;
}

// It ends where the statement goes on, outside its own brackets.
Result<iceberg::Type> ParseColumnType(Parser& parser) {
  constexpr std::array kEnds = {",", ")", "COMMENT", "FIRST", "AFTER", "NOT", "DEFAULT", "USING"};
  const auto ends_here = [&](const char* word) { return parser.Peek().Is(word); };
  if (parser.Peek().kind != TokenKind::kWord) return parser.Unexpected("a type");
  const Place start = parser.Here();
  int depth = 0;
  do {
    const Token& token = parser.Take();
    if (token.Is("(") || token.Is("<")) ++depth;
    if (token.Is(")") || token.Is(">")) --depth;
  } while (!parser.at_statement_end() && (depth > 0 || std::ranges::none_of(kEnds, ends_here)));
  const Place text = parser.Since(start);
  Result<iceberg::Type> type = iceberg::ParseType(WithoutComments(text));
  ARROW_RETURN_NOT_OK(LocateInDefinition(text, type.status()));
  return type;
}

Result<ColumnPlace> ParsePlace(Parser& parser) {
  ColumnPlace place{.is_first = parser.Accept("FIRST")};
  if (!place.is_first && parser.Accept("AFTER")) {
    ARROW_ASSIGN_OR_RAISE(place.after, ParseSpeltName(parser));
  }
  return place;
}

// One or more, perhaps in brackets.
Result<Alteration> ParseEdits(Parser& parser, const std::function<Result<Edit>()>& parse_one) {
  const bool has_brackets = parser.Accept("(");
  std::vector<Edit> edits;
  do {
    ARROW_ASSIGN_OR_RAISE(edits.emplace_back(), parse_one());
  } while (parser.Accept(","));
  if (has_brackets) ARROW_RETURN_NOT_OK(parser.Expect(")"));
  return Editing(std::move(edits));
}

void AcceptColumnWord(Parser& parser) {
  if (!parser.Accept("COLUMN")) parser.Accept("COLUMNS");
}

}  // namespace

Result<Alteration> ParseAddColumns(Parser& parser) {
  AcceptColumnWord(parser);
  const bool may_exist = parser.Accept("IF NOT EXISTS");
  return ParseEdits(parser, [&]() -> Result<Edit> {
    ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ParsePath(parser));
    ARROW_ASSIGN_OR_RAISE(const iceberg::Type type, ParseColumnType(parser));
    if (parser.Peek().Is("NOT") || parser.Peek().Is("DEFAULT")) {
      return ErrorAt(parser.Here(),
                     "a new column is null in the rows that are there. Leave this out");
    }
    std::string doc;
    if (parser.Accept("COMMENT")) ARROW_RETURN_NOT_OK(parser.String().Value(&doc));
    ARROW_ASSIGN_OR_RAISE(const ColumnPlace place, ParsePlace(parser));
    return Edit([=](SchemaEditor& editor) {
      return may_exist && editor.Has(path) ? Status::OK() : editor.Add(path, type, doc, place);
    });
  });
}

Result<Alteration> ParseDropColumns(Parser& parser) {
  AcceptColumnWord(parser);
  const bool may_be_missing = parser.Accept("IF EXISTS");
  return ParseEdits(parser, [&]() -> Result<Edit> {
    ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ParsePath(parser));
    return Edit([=](SchemaEditor& editor) {
      return may_be_missing && !editor.Has(path) ? Status::OK() : editor.Drop(path);
    });
  });
}

Result<Alteration> ParseRenameColumn(Parser& parser) {
  parser.Accept("COLUMN");
  ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ParsePath(parser));
  ARROW_RETURN_NOT_OK(parser.Expect("TO"));
  ARROW_ASSIGN_OR_RAISE(const std::string name, ParseSpeltName(parser));
  return Editing({[=](SchemaEditor& editor) { return editor.Rename(path, name); }});
}

Result<Alteration> ParseAlterColumn(Parser& parser) {
  parser.Accept("COLUMN");
  ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ParsePath(parser));
  if (parser.Accept("TYPE") || parser.Accept("SET DATA TYPE")) {
    ARROW_ASSIGN_OR_RAISE(const iceberg::Type type, ParseColumnType(parser));
    return Alteration([=](Workplace& place) { return RetypeColumn(place, path, type); });
  }
  if (parser.Accept("DROP NOT NULL")) {
    return Editing({[=](SchemaEditor& editor) { return editor.MakeOptional(path); }});
  }
  if (parser.Accept("COMMENT")) {
    ARROW_ASSIGN_OR_RAISE(const std::string doc, parser.String());
    return Editing({[=](SchemaEditor& editor) { return editor.Describe(path, doc); }});
  }
  if (!parser.Sees("FIRST") && !parser.Sees("AFTER")) return parser.Unexpected();
  ARROW_ASSIGN_OR_RAISE(const ColumnPlace place, ParsePlace(parser));
  return Editing({[=](SchemaEditor& editor) { return editor.Move(path, place); }});
}

}  // namespace frazil::sql

// A statement that has been parsed and checked. To add one, write a function that returns it, and
// list that in session.cc.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "sql/objects.h"
#include "sql/parser.h"
#include "sql/place.h"

namespace arrow {
class RecordBatchReader;
}

namespace frazil::sql {

class Session;
struct Registry;

using Rows = std::shared_ptr<arrow::RecordBatchReader>;  // Null if a statement gives none.

// Parsing changes nothing outside the process. Any function may be empty.
struct Statement {
  std::string tag;  // Such as "CREATE SINK". If it is left empty, the words in session.cc.
  Place place;      // The caller of the parsing function sets it.
  std::function<Result<Rows>(Session&)> execute;
  // Called if `execute` succeeds; and before that on a copy, for later statements to be checked by.
  std::function<void(Objects&)> define;
  // A server calls it last, and keeps the changed registry if it succeeds.
  std::function<Result<Rows>(Registry&, Session&)> amend;
  // Of a query: its columns, with no rows.
  std::function<Result<Rows>(Session&)> describe;
};

// Reads "[IF NOT EXISTS] name" into `object`, has `parse_rest` read the rest, and gives the
// statement that adds the object. It does nothing where IF NOT EXISTS finds the name taken.
Result<Statement> ParseCreate(Parser& parser, const std::shared_ptr<Object>& object,
                              const std::function<Status()>& parse_rest);

// Reads the name of an object, which the statement does not then depend on.
Result<std::shared_ptr<const Object>> ParseNamed(Parser& parser, ObjectKind kind);

// The error for a DROP without CASCADE.
Status IsInUse(const Object& user, ObjectKind used);

Statement ShowCreate(std::shared_ptr<const Object> object);

Status ParseInCluster(Parser& parser, Object& object);  // [IN CLUSTER name]

// Each begins after the words that session.cc lists for it.
Result<Statement> ParseDrop(Parser& parser, ObjectKind kind);
Result<Statement> ParseShow(Parser& parser, ObjectKind kind);
Result<Statement> ParseShowCreate(Parser& parser, ObjectKind kind);
Result<Statement> ParseCreateCluster(Parser& parser);

// Lines of EXPLAIN.
Result<Rows> PlanRows(const std::vector<std::string>& lines);

// A small result of text columns. An empty value is null.
Result<Rows> TextRows(const std::vector<std::string>& columns,
                      const std::vector<std::vector<std::string>>& rows);

}  // namespace frazil::sql

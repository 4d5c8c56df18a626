// ALTER for secrets, connections, sources, sinks and views.
#pragma once

#include "sql/objects.h"
#include "sql/statement.h"

namespace frazil::sql {

// Begins after the words for the kind.
Result<Statement> ParseAlterObject(Parser& parser, ObjectKind kind);
// CREATE OR REPLACE SINK. It keeps the sink's owner, grants and pause.
Result<Statement> ParseReplaceSink(Parser& parser);

}  // namespace frazil::sql

// What a query may do whose author is not to reach the machine. Its engine reads no files anyway.
#pragma once

#include "base/error.h"
#include "query/syntax.h"

namespace frazil::query {

// Refuses all table functions but a few: others change DuckDB's settings, write its logs, or run
// text as a query.
Status CheckConfined(const Syntax& query);

}  // namespace frazil::query

// What the tokens of a client's text tell before it is parsed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace frazil::server {

// Those between the semicolons, if they are not empty.
std::vector<std::string> SplitStatements(std::string_view text);

// Whether the statement is a query or a change of rows, and so may have any expression in it.
bool TakesExpressions(std::string_view text);

}  // namespace frazil::server

// What the clients of Postgres and of Materialize write, and DuckDB would not take as they mean it.
#pragma once

#include <string>

namespace frazil::server {

// Any statement but a query stays as it is. So does a query about the user's tables, but for
// version(), current_user and their like.
std::string InDuckTerms(const std::string& statement, const std::string& role);

// As the server calls itself. Clients choose their queries by the number that it begins with.
std::string PostgresVersion();

}  // namespace frazil::server

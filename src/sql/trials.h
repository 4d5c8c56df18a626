// The statements that try an object, and change nothing: CHECK, PREVIEW and SHOW IAM POLICY.
#pragma once

#include "sql/statement.h"

namespace frazil::sql {

// Each begins after the words that session.cc lists for it.
Result<Statement> ParseCheck(Parser& parser);
Result<Statement> ParseShowPolicy(Parser& parser);
Result<Statement> ParsePreview(Parser& parser);  // In preview.cc.

// In the metadata of a preview's Arrow fields: the type that the table would have.
inline constexpr std::string_view kIcebergTypeKey = "iceberg_type";

}  // namespace frazil::sql

// CREATE, DROP and SHOW for views and materialized views.
#pragma once

#include <memory>
#include <string>

#include "sql/sink.h"
#include "sql/statement.h"

namespace frazil::sql {

struct ViewDefinition : Object {
  static constexpr ObjectKind kKind = ObjectKind::kView;
  ViewDefinition() : Object(kKind) {}

  TableLink link;
  std::string query;
  std::shared_ptr<const SinkDefinition> refresh;  // Null for a plain view.
  bool has_interval = false;                      // If not, it follows that of the sinks.
};

// The object itself if it is a sink, or the refresh of a materialized view. Otherwise null.
const SinkDefinition* SinkOf(const Object& object);

// The error for a sink that names a plain view.
Status PlainViewAsInput(const std::string& name);

// The sink that keeps a materialized view.
SinkDefinition RefreshOf(const TableLink& link, std::string query);

// Each begins after the words that session.cc lists for it.
Result<Statement> ParseCreateView(Parser& parser, bool is_materialized, bool may_replace);
Result<Statement> ParseExplainCreateView(Parser& parser);
Result<Statement> ParseDropView(Parser& parser, bool is_materialized);
Result<Statement> ParseShowViews(Parser& parser, bool is_materialized);
Result<Statement> ParseShowCreateView(Parser& parser);

}  // namespace frazil::sql

#include "sql/sources/snowplow.h"

#include <array>
#include <string>
#include <utility>

#include "base/units.h"
#include "sql/connections/iglu.h"

namespace frazil::sql {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {"SKIP SCHEMAS", Takes::kTexts},
    {"DEDUPLICATE WITHIN"},
    {"RESPECT IGLU NULLABILITY", Takes::kBoolean},
});

}  // namespace

Result<SnowplowClauses> SnowplowClauses::Parse(Parser& parser, SourceDefinition& source) {
  if (!source.columns.empty()) {
    return ErrorAt(parser.Here(), "Snowplow's columns come from its schemas. Leave the source's ",
                   "column list out");
  }
  source.columns = AtomicColumns();
  source.snowplow.emplace();
  SnowplowClauses clauses;
  if (parser.Accept("USING IGLU CONNECTION")) {
    ARROW_ASSIGN_OR_RAISE(clauses.iglu_, UseConnection(parser, "IGLU"));
  }
  return clauses;
}

Status SnowplowClauses::ParseWith(Parser& parser, SourceDefinition& source) {
  ARROW_ASSIGN_OR_RAISE(const Options with, Options::ParseWith(parser, kOptions));
  for (const std::string& text : with.Texts("SKIP SCHEMAS")) {
    ARROW_RETURN_NOT_OK(with.Blame("SKIP SCHEMAS", snowplow::SchemaPattern::Parse(text).Value(
                                                       &options_.skipped.emplace_back())));
  }
  options_.respects_nullability = with.Boolean("RESPECT IGLU NULLABILITY").value_or(true);
  return with.Read("DEDUPLICATE WITHIN", ParseDuration, source.snowplow->deduplicate_within);
}

Result<std::shared_ptr<const MessageFormat>> SnowplowClauses::MakeFormat() const {
  SnowplowOptions options = options_;
  if (iglu_) ARROW_RETURN_NOT_OK(IgluSettingsOf(iglu_->options).Value(&options.iglu));
  return MakeSnowplowFormat(std::move(options), SystemClock());
}

}  // namespace frazil::sql

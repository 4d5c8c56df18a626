#include "cli/snowplow_flags.h"

#include <string>
#include <utility>

#include "base/units.h"
#include "formats/snowplow/snowplow_format.h"
#include "pipeline/snowplow_table.h"

namespace frazil::cli {
namespace {

bool IsSnowplow(const Arguments& arguments) {
  return arguments.Text("--format").value_or(arguments.Has("--iglu") ? "snowplow" : "") ==
         "snowplow";
}

}  // namespace

FlagGroup SnowplowFlags() {
  return {
      "Snowplow",
      {
          {"--iglu", "DIR|URL|FILE",
           "Where the schemas are: a folder, a registry or a resolver file. It implies --format "
           "snowplow. Give a registry's key as --set iglu.api-key=KEY."},
          {"--skip-schema", "PATTERN",
           "Entities to leave out. Example: 'iglu:com.acme/debug/jsonschema/1-*-*'.", true},
          {"--deduplicate-within", "TIME",
           "Leave out an event whose id and fingerprint were loaded at most this long before."},
          {"--ignore-iglu-nullability", "", "Make every field of an entity optional."},
      }};
}

Status ReadSnowplowTable(const Arguments& arguments, SinkOptions& sink) {
  if (!IsSnowplow(arguments)) {
    for (const Flag& flag : SnowplowFlags().flags) {
      if (!arguments.Has(flag.name)) continue;
      return Error(ErrorKind::kUsage, flag.name, " is for --format snowplow");
    }
    return Status::OK();
  }
  if (arguments.Has("--schema")) {
    return Error(ErrorKind::kUsage, "Snowplow's columns come from its schemas. Leave --schema out");
  }
  if (arguments.Has("--key") || arguments.Has("--envelope")) {
    return Error(ErrorKind::kUsage, "Snowplow's events are only appended. To leave out those that ",
                 "come twice, give --deduplicate-within");
  }
  SnowplowTable table;
  ARROW_RETURN_NOT_OK(
      arguments.Read("--deduplicate-within", ParseDuration, table.deduplicate_within));
  UseSnowplowTable(table, sink);
  return Status::OK();
}

Result<std::shared_ptr<const MessageFormat>> ReadSnowplowFormat(const Arguments& arguments,
                                                                const Properties& settings) {
  if (!IsSnowplow(arguments)) return nullptr;
  SnowplowOptions options{.respects_nullability = !arguments.Has("--ignore-iglu-nullability")};
  const std::string api_key(FindProperty(settings, "iglu.api-key").value_or(""));
  const auto read_iglu = [&](const std::string& location) {
    return snowplow::ReadIgluSettings(location, api_key);
  };
  ARROW_RETURN_NOT_OK(arguments.Read("--iglu", read_iglu, options.iglu));
  options.iglu.http = settings;
  for (const std::string& text : arguments.Texts("--skip-schema")) {
    ARROW_ASSIGN_OR_RAISE(options.skipped.emplace_back(),
                          WithContext(snowplow::SchemaPattern::Parse(text), "--skip-schema"));
  }
  return MakeSnowplowFormat(std::move(options), SystemClock());
}

}  // namespace frazil::cli

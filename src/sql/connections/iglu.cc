#include "sql/connections/iglu.h"

#include <string>
#include <string_view>

#include "base/blame.h"
#include "formats/snowplow/iglu.h"
#include "sql/session.h"

namespace frazil::sql {
namespace {

std::string_view LocationOption(const Options& options) {
  return options.Has("RESOLVER") ? "RESOLVER" : "URL";
}

Status CheckIgluOptions(const Options& options) {
  ARROW_RETURN_NOT_OK(options.AtMostOneOf({"URL", "RESOLVER"}));
  ARROW_RETURN_NOT_OK(options.Require(LocationOption(options), "https://HOST/api"));
  return options.Blame(LocationOption(options), IgluSettingsOf(options).status());
}

void ValidateIglu(const Connection& connection, Environment& environment, Checklist& checklist) {
  const auto settings = IgluSettingsOf(connection.options);
  const Result<std::string> found =
      settings.ok() ? snowplow::CheckIglu(*settings, environment.clock) : settings.status();
  checklist.Require("registry", Blame("uri", found.status()), found.ValueOr(""));
}

}  // namespace

ConnectionKind IgluKind() {
  return {.name = "IGLU",
          .options = {{"URL"},
                      {"API KEY", Takes::kPrivateText},
                      {"RESOLVER"},
                      {"PROPERTIES", Takes::kProperties}},
          .check_options = CheckIgluOptions,
          .validate = ValidateIglu};
}

Result<snowplow::IgluSettings> IgluSettingsOf(const Options& options) {
  ARROW_ASSIGN_OR_RAISE(snowplow::IgluSettings settings,
                        snowplow::ReadIgluSettings(options.TextOr(LocationOption(options)),
                                                   options.TextOr("API KEY")));
  settings.http = options.PropertiesOf("PROPERTIES");
  return settings;
}

}  // namespace frazil::sql

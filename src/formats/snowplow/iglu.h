// Fetches schemas from Iglu's registries.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/http.h"
#include "formats/snowplow/iglu_settings.h"
#include "formats/snowplow/schema_key.h"

namespace frazil::snowplow {

// It keeps no schemas. One thread at a time.
class Iglu {
 public:
  // `clock` outlives the result.
  static Result<std::unique_ptr<Iglu>> Open(const IgluSettings& settings, Clock& clock);

  // The schema's JSON, from the first registry that has it. Nothing only if each has said that it
  // has none, so that no outage can make a dead letter or change a column's type. Else kRetryable,
  // or kUsage if a setting is wrong.
  Result<std::optional<std::string>> Fetch(const SchemaKey& key);

  std::vector<std::string> names() const;

 private:
  struct Place {
    Registry registry;
    bool has_answered = false;
    Status outage;
    Duration pause{};
    Duration retry_at{};
  };

  Iglu(const IgluSettings& settings, HttpOptions http, Clock& clock);
  Result<std::optional<std::string>> Ask(Place& place, const SchemaKey& key);
  Result<std::optional<std::string>> Download(Place& place, const SchemaKey& key);

  std::vector<Place> places_;  // By priority.
  HttpClient http_;
  Clock& clock_;
};

// For `frazil check`: whether every registry answers, and takes its key.
Result<std::string> CheckIglu(const IgluSettings& settings, Clock& clock);

}  // namespace frazil::snowplow

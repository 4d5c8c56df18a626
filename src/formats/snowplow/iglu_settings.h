// Where Snowplow's schemas are to be found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"

namespace frazil::snowplow {

struct Registry {
  std::string name;
  std::string location;  // A URL or a folder, without a slash at its end.
  std::string api_key;
  int64_t priority = 0;  // The lowest is asked first.
  std::vector<std::string> vendor_prefixes;

  bool is_folder() const { return !location.contains("://"); }
};

struct IgluSettings {
  std::vector<Registry> registries;
  std::optional<Duration> cache_ttl;
  Properties http;  // As HttpOptionsFrom reads them.
};

// `location` is a registry's URL, a folder or a resolver file. It contacts nobody.
Result<IgluSettings> ReadIgluSettings(const std::string& location, const std::string& api_key);

}  // namespace frazil::snowplow

// The address of a schema in Iglu, and the names that Snowplow's loaders make of it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace frazil::snowplow {

inline constexpr std::string_view kEventPrefix = "unstruct_event_";
inline constexpr std::string_view kContextsPrefix = "contexts_";

// iglu:VENDOR/NAME/FORMAT/MODEL-REVISION-ADDITION
struct SchemaKey {
  std::string vendor;
  std::string name;
  std::string format;
  std::array<int, 3> version{};

  // Nothing for anything else. No part can lead out of a registry's folder.
  static std::optional<SchemaKey> Parse(std::string_view uri);

  std::string Version(char separator = '-') const;
  std::string Path() const;  // Without "iglu:".
  std::string Uri() const { return "iglu:" + Path(); }
  // What follows kEventPrefix or kContextsPrefix: "org_w3_performance_timing_1".
  std::string ColumnName() const;
};

// A key in which the parts of the version may be *.
class SchemaPattern {
 public:
  static Result<SchemaPattern> Parse(std::string_view text);
  bool Matches(const SchemaKey& key) const;

 private:
  SchemaKey key_;
};

// The name of a property in a struct: "userID" gives "user_id".
std::string FieldName(std::string_view property);

}  // namespace frazil::snowplow

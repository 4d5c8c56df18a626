// Why an event was rejected, both in words and as one of Snowplow's bad rows.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "formats/snowplow/atomic_fields.h"

namespace frazil::snowplow {

struct EntityType;

struct BadRow {
  std::string error;
  std::string json;  // Valid against its schema in Iglu Central.
};

// These give a loader_parsing_error.
BadRow WrongFieldCount(std::string_view line, size_t count);
BadRow InvalidField(std::string_view line, std::string_view name, std::string_view value,
                    std::string_view why);
BadRow Undecodable(std::string_view payload, std::string_view why);

// These give a loader_iglu_error, for an event whose atomic fields are valid.
BadRow UnusableSchema(const EventFields& event, const EntityType& type);
BadRow Misfit(const EventFields& event, std::string_view schema, std::string_view path,
              std::string_view json, std::string_view expected);

// A size_violation.
BadRow TooLarge(std::string_view start, size_t size, size_t limit);

}  // namespace frazil::snowplow

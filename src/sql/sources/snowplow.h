// What follows FORMAT SNOWPLOW.
#pragma once

#include <memory>

#include "formats/snowplow/snowplow_format.h"
#include "sql/connection.h"
#include "sql/source.h"

namespace frazil::sql {

class SnowplowClauses {
 public:
  // Reads "[USING IGLU CONNECTION name]".
  static Result<SnowplowClauses> Parse(Parser& parser, SourceDefinition& source);
  // Reads "[WITH (…)]".
  Status ParseWith(Parser& parser, SourceDefinition& source);

  Result<std::shared_ptr<const MessageFormat>> MakeFormat() const;

 private:
  std::shared_ptr<const Connection> iglu_;
  SnowplowOptions options_;  // But for the registries, which may need a secret.
};

}  // namespace frazil::sql

// What a server needs to know of a source FROM WEBHOOK.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sql/options.h"
#include "sql/source.h"

namespace frazil::sql {

struct WebhookSettings {
  std::optional<std::string> token() const { return options.Text("TOKEN"); }
  std::optional<std::string> hmac_secret() const { return options.Text("HMAC SECRET"); }
  std::string hmac_header() const { return options.TextOr("HMAC HEADER", "X-Signature-256"); }

  Options options;
  int64_t max_body_bytes = int64_t{16} << 20;
  int64_t max_spool_bytes = int64_t{1} << 30;
};

// Null for any other kind of source.
const WebhookSettings* WebhookOf(const SourceDefinition& source);

}  // namespace frazil::sql

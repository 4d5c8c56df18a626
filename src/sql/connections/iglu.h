// Connections TO IGLU: where Snowplow's schemas are.
#pragma once

#include "formats/snowplow/iglu_settings.h"
#include "sql/connection.h"

namespace frazil::sql {

ConnectionKind IgluKind();

Result<snowplow::IgluSettings> IgluSettingsOf(const Options& options);

}  // namespace frazil::sql

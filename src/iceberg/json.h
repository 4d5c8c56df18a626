// Iceberg's values in the JSON of the table and REST specifications.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/error.h"
#include "iceberg/change.h"
#include "iceberg/metadata.h"

namespace frazil::iceberg {

nlohmann::json ToJson(const Schema& schema);
nlohmann::json ToJson(const PartitionSpec& spec);
nlohmann::json ToJson(const SortOrder& order);
nlohmann::json ToJson(const TableMetadata& metadata);
nlohmann::json ToJson(const TableChange& change);  // The body of a REST commit.

Result<Schema> SchemaFromJson(const nlohmann::json& json);
Result<TableMetadata> MetadataFromJson(const nlohmann::json& json);
Result<TableChange> ChangeFromJson(const nlohmann::json& json);  // The body of a REST commit.
Result<TableDefinition> DefinitionFromJson(const nlohmann::json& json);  // Of a REST creation.

}  // namespace frazil::iceberg

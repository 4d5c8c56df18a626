// What the stored records of a sink share: the JSON of files that are in no manifest yet.
// The readers throw as nlohmann::json does.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/versioned_json.h"
#include "iceberg/data_file.h"
#include "pipeline/progress.h"
#include "table/upsert/upserts.h"

namespace frazil {

nlohmann::json FilesToJson(std::span<const iceberg::DataFile> files);
std::vector<iceberg::DataFile> FilesFromJson(const nlohmann::json& files);

nlohmann::json DeadLettersToJson(const PendingDeadLetters& pending);
PendingDeadLetters DeadLettersFromJson(const nlohmann::json& value);

nlohmann::json UpsertsToJson(const Upserts& upserts);
Upserts UpsertsFromJson(const nlohmann::json& value);

}  // namespace frazil

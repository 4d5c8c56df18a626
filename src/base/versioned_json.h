// The records that Frazil stores in and beside tables are JSON objects with a "version".
#pragma once

#include <cstdint>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"

namespace frazil {

inline constexpr int kRecordVersion = 1;

inline bool IsNewerRecord(std::string_view text) {
  const nlohmann::json record = ParseJson(text).ValueOr(nullptr);
  return record.contains("version") && record["version"].is_number() &&
         record["version"] > kRecordVersion;
}

// `from_json` may throw as nlohmann::json does.
template <typename Record>
Result<Record> ParseVersioned(std::string_view text, const auto& from_json) {
  ARROW_ASSIGN_OR_RAISE(const nlohmann::json record,
                        WithContext(ParseJson(text), "the record is damaged"));
  try {
    const auto version = record.at("version").get<int64_t>();
    if (version == kRecordVersion) return from_json(record);
    return Error(ErrorKind::kFatal, "the record has version ", version,
                 ", and this release of Frazil reads version ", kRecordVersion,
                 ". Use a newer release");
  } catch (const nlohmann::json::exception& error) {
    return Error(ErrorKind::kFatal, "the record is damaged: ", error.what());
  }
}

}  // namespace frazil

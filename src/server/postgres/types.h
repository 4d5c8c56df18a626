// Postgres's types, as far as Frazil's values become them or come as them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <arrow/type_fwd.h>

#include "iceberg/schema.h"

namespace frazil::server::postgres {

enum Oid : int32_t {
  kUnspecified = 0,
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kInterval = 1186,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

struct Type {
  int32_t oid = 0;
  int32_t array_oid = 0;
  int16_t bytes = -1;
  std::string_view name;
  std::string_view shown;
  std::string_view in_duckdb;  // Empty where a parameter is best left to its context.
};

std::span<const Type> AllTypes();

// A nested value is JSON.
const Type& TypeOf(const iceberg::Type& type);
const Type& TypeOf(const arrow::DataType& type);

constexpr int32_t DecimalModifier(int precision, int scale) {
  return (precision << 16 | scale) + 4;
}

// Its dates and times count from 2000.
inline constexpr int64_t kEpochDays = 10'957;
inline constexpr int64_t kMicrosPerDay = 86'400'000'000;

}  // namespace frazil::server::postgres

#include "server/postgres/types.h"

#include <algorithm>
#include <array>

#include <arrow/extension_type.h>
#include <arrow/type.h>

#include "iceberg/arrow_schema.h"

namespace frazil::server::postgres {
namespace {

constexpr auto kTypes = std::to_array<Type>({
    {kBool, 1000, 1, "bool", "boolean", "BOOLEAN"},
    {kBytea, 1001, -1, "bytea", "bytea", "BLOB"},
    {kInt8, 1016, 8, "int8", "bigint", "BIGINT"},
    // Drivers send the smallest that holds the value, in which a product would overflow.
    {kInt2, 1005, 2, "int2", "smallint", "INTEGER"},
    {kInt4, 1007, 4, "int4", "integer", "INTEGER"},
    {kText, 1009, -1, "text", "text"},
    {kJson, 199, -1, "json", "json"},
    {kFloat4, 1021, 4, "float4", "real", "FLOAT"},
    {kFloat8, 1022, 8, "float8", "double precision", "DOUBLE"},
    {kVarchar, 1015, -1, "varchar", "character varying"},
    {kDate, 1182, 4, "date", "date", "DATE"},
    {kTime, 1183, 8, "time", "time without time zone", "TIME"},
    {kTimestamp, 1115, 8, "timestamp", "timestamp without time zone", "TIMESTAMP"},
    {kTimestampTz, 1185, 8, "timestamptz", "timestamp with time zone", "TIMESTAMPTZ"},
    {kInterval, 1187, 16, "interval", "interval", "INTERVAL"},
    {kNumeric, 1231, -1, "numeric", "numeric", "DECIMAL(38, 9)"},
    {kUuid, 2951, 16, "uuid", "uuid", "UUID"},
    {kJsonb, 3807, -1, "jsonb", "jsonb"},
});

Oid OidOf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return kBool;
    case arrow::Type::INT32:
      return kInt4;
    case arrow::Type::INT64:
      return kInt8;
    case arrow::Type::FLOAT:
      return kFloat4;
    case arrow::Type::DOUBLE:
      return kFloat8;
    case arrow::Type::DECIMAL128:
      return kNumeric;
    case arrow::Type::DATE32:
      return kDate;
    case arrow::Type::TIME64:
      return kTime;
    case arrow::Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(type).timezone().empty() ? kTimestamp
                                                                               : kTimestampTz;
    case arrow::Type::BINARY:
    case arrow::Type::FIXED_SIZE_BINARY:
      return kBytea;
    case arrow::Type::EXTENSION:
      return static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid"
                 ? kUuid
                 : kText;
    default:
      return type.num_fields() > 0 ? kJson : kText;
  }
}

const Type& WithOid(int32_t oid) { return *std::ranges::find(kTypes, oid, &Type::oid); }

}  // namespace

std::span<const Type> AllTypes() { return kTypes; }

const Type& TypeOf(const arrow::DataType& type) { return WithOid(OidOf(type)); }

const Type& TypeOf(const iceberg::Type& type) {
  if (type.kind == iceberg::TypeKind::kUuid) return WithOid(kUuid);
  return TypeOf(*iceberg::ToArrow(iceberg::Field{.type = type})->type());
}

}  // namespace frazil::server::postgres

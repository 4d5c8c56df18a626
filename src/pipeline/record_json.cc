#include "pipeline/record_json.h"

#include <bit>
#include <optional>
#include <string>
#include <utility>

#include <arrow/util/string.h>

namespace frazil {
namespace {

using iceberg::Literal;
using nlohmann::json;

json NumberToJson(std::optional<int64_t> number) { return number ? json(*number) : json(); }

std::optional<int64_t> NumberFromJson(const json& value) {
  if (value.is_null()) return std::nullopt;
  return value.get<int64_t>();
}

// A table may ask for whole bounds, and a bad record can be megabytes long.
json BoundToJson(const std::optional<std::string>& bound) {
  constexpr size_t kMaxBoundBytes = 64;
  if (!bound || bound->size() > kMaxBoundBytes) return nullptr;
  return arrow::HexEncode(*bound);
}

std::string BytesFromJson(const json& value) {
  const auto hex = value.get<std::string>();
  std::string bytes(hex.size() / 2, '\0');
  if (hex.size() % 2 != 0 ||
      !arrow::ParseHexValues(hex, reinterpret_cast<uint8_t*>(bytes.data())).ok()) {
    throw json::other_error::create(0, "bytes are not in hexadecimal", &value);
  }
  return bytes;
}

std::optional<std::string> BoundFromJson(const json& value) {
  if (value.is_null()) return std::nullopt;
  return BytesFromJson(value);
}

// JSON has no NaN and no 128-bit integer, so those go as their bits.
json LiteralToJson(const Literal& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* bytes = std::get_if<std::string>(&value)) return arrow::HexEncode(*bytes);
  if (const auto* real = std::get_if<double>(&value))
    return json::array({std::bit_cast<int64_t>(*real)});
  if (const auto* wide = std::get_if<iceberg::Int128>(&value)) {
    return json::array({static_cast<int64_t>(*wide >> 64), static_cast<uint64_t>(*wide)});
  }
  return nullptr;
}

Literal LiteralFromJson(const json& value) {
  if (value.is_null()) return {};
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value.get<int64_t>();
  if (value.is_string()) return BytesFromJson(value);
  if (value.size() == 1) return std::bit_cast<double>(value.at(0).get<int64_t>());
  return iceberg::Int128{value.at(0).get<int64_t>()} << 64 | value.at(1).get<uint64_t>();
}

json FileToJson(const iceberg::DataFile& file) {
  json metrics = json::array();
  for (const auto& [field, column] : file.metrics) {
    metrics.push_back({std::to_underlying(field), NumberToJson(column.size),
                       NumberToJson(column.values), NumberToJson(column.nulls),
                       BoundToJson(column.lower_bound), BoundToJson(column.upper_bound),
                       NumberToJson(column.nans)});
  }
  json value = {{"path", file.path},
                {"spec-id", std::to_underlying(file.spec)},
                {"records", file.records},
                {"size", file.size},
                {"split-offsets", file.split_offsets},
                {"metrics", std::move(metrics)}};
  for (const Literal& part : file.partition) value["partition"].push_back(LiteralToJson(part));
  if (file.sort_order) value["sort-order-id"] = std::to_underlying(*file.sort_order);
  return value;
}

iceberg::DataFile FileFromJson(const json& value) {
  iceberg::DataFile file{.path = value.at("path").get<std::string>(),
                         .spec = iceberg::SpecId{value.at("spec-id").get<int32_t>()},
                         .records = value.at("records").get<int64_t>(),
                         .size = value.at("size").get<int64_t>(),
                         .split_offsets = value.at("split-offsets").get<std::vector<int64_t>>()};
  for (const json& column : value.at("metrics")) {
    file.metrics[iceberg::FieldId{column.at(0).get<int32_t>()}] = {
        .size = NumberFromJson(column.at(1)),
        .values = NumberFromJson(column.at(2)),
        .nulls = NumberFromJson(column.at(3)),
        .nans = NumberFromJson(column.at(6)),
        .lower_bound = BoundFromJson(column.at(4)),
        .upper_bound = BoundFromJson(column.at(5))};
  }
  for (const json& part : value.value("partition", json::array()))
    file.partition.push_back(LiteralFromJson(part));
  if (value.contains("sort-order-id"))
    file.sort_order = iceberg::SortOrderId{value.at("sort-order-id").get<int32_t>()};
  return file;
}

}  // namespace

json FilesToJson(std::span<const iceberg::DataFile> files) {
  json values = json::array();
  for (const iceberg::DataFile& file : files) values.push_back(FileToJson(file));
  return values;
}

std::vector<iceberg::DataFile> FilesFromJson(const json& files) {
  std::vector<iceberg::DataFile> result;
  for (const json& file : files) result.push_back(FileFromJson(file));
  return result;
}

json DeadLettersToJson(const PendingDeadLetters& pending) {
  return {{"table-uuid", pending.table_uuid}, {"files", FilesToJson(pending.files)}};
}

PendingDeadLetters DeadLettersFromJson(const json& value) {
  return {value.at("table-uuid").get<std::string>(), FilesFromJson(value.at("files"))};
}

json UpsertsToJson(const Upserts& upserts) {
  json value = {
      {"key", upserts.key.columns}, {"deletes", upserts.deletes}, {"sets", json::array()}};
  if (upserts.key.version) value["version-column"] = *upserts.key.version;
  for (const ChangeSet& set : upserts.sets) {
    value["sets"].push_back({{"truncates", set.truncates},
                             {"data-files", set.data_files},
                             {"deleted-keys", FilesToJson(set.deleted_keys)},
                             {"patches", FilesToJson(set.patches)}});
  }
  return value;
}

Upserts UpsertsFromJson(const json& value) {
  Upserts upserts{.key = {value.at("key").get<std::vector<iceberg::FieldId>>()},
                  .deletes = value.at("deletes").get<DeleteMode>()};
  if (value.contains("version-column"))
    upserts.key.version = value.at("version-column").get<iceberg::FieldId>();
  for (const json& set : value.at("sets")) {
    upserts.sets.push_back({set.at("truncates").get<bool>(), set.at("data-files").get<size_t>(),
                            FilesFromJson(set.at("deleted-keys")),
                            FilesFromJson(set.at("patches"))});
  }
  return upserts;
}

}  // namespace frazil

#include "formats/debezium/connect_type.h"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "formats/records.h"
#include "formats/text/number_text.h"
#include "formats/typed/arrow_value.h"

namespace frazil::debezium {
namespace {

using iceberg::TypeKind;
using nlohmann::json;
using enum TypeKind;

// References to named types can make a short Avro schema stand for a huge one.
constexpr int kMaxTypes = 100'000;

struct Meaning {
  std::string_view name;
  TypeKind kind;
  int64_t nanoseconds = 0;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {"io.debezium.time.Date", kDate, kNanosecondsPerDay},
    {"io.debezium.time.Time", kTime, 1'000'000},
    {"io.debezium.time.MicroTime", kTime, 1'000},
    {"io.debezium.time.NanoTime", kTime, 1},
    {"io.debezium.time.Timestamp", kTimestamp, 1'000'000},
    {"io.debezium.time.MicroTimestamp", kTimestamp, 1'000},
    {"io.debezium.time.NanoTimestamp", kTimestampNs, 1},
    {"io.debezium.time.ZonedTimestamp", kTimestampTz},
    {"io.debezium.data.Uuid", kUuid},
    {"io.debezium.data.VariableScaleDecimal", kString},
    {"org.apache.kafka.connect.data.Date", kDate, kNanosecondsPerDay},
    {"org.apache.kafka.connect.data.Time", kTime, 1'000'000},
    {"org.apache.kafka.connect.data.Timestamp", kTimestamp, 1'000'000},
    {"org.apache.kafka.connect.data.Decimal", kDecimal},
    {"boolean", kBoolean},
    {"int8", kInt},
    {"int16", kInt},
    {"int32", kInt},
    {"int", kInt},
    {"int64", kLong},
    {"long", kLong},
    {"float", kFloat},
    {"float32", kFloat},
    {"double", kDouble},
    {"float64", kDouble},
    {"string", kString},
    {"enum", kString},
    {"bytes", kBinary},
    {"fixed", kBinary},
    {"struct", kStruct},
    {"record", kStruct},
    {"array", kList},
    {"map", kMap},
});

// Its calls throw as nlohmann::json does.
class SchemaReader {
 public:
  SchemaReader(bool is_avro, int format_version)
      : is_avro_(is_avro), format_version_(format_version) {}

  ConnectType Read(const json& schema, std::string name, int depth) {
    if (depth > kMaxNesting || ++types_ > kMaxTypes)
      throw json::other_error::create(0, "it is too large, or nests too deep", nullptr);
    if (schema.is_array())
      return Read(schema.at(schema.at(0) == "null" && schema.size() > 1 ? 1 : 0), std::move(name),
                  depth + 1);
    if (schema.is_string()) {
      const auto named = named_.find(ShortName(schema.get<std::string>()));
      return Read(named != named_.end() ? *named->second : json{{"type", schema}}, std::move(name),
                  depth + 1);
    }
    if (is_avro_ && schema.contains("name"))
      named_.emplace(ShortName(schema.at("name").get<std::string>()), &schema);
    ConnectType result = Describe(schema);
    result.name = std::move(name);
    AddChildren(schema, result, depth + 1);
    for (const ConnectType& child : result.children) {
      result.type.fields.push_back({.name = child.name,
                                    .type = child.type,
                                    .required = result.type.kind == kMap && child.name == "key"});
    }
    return result;
  }

 private:
  static std::string ShortName(const std::string& name) { return name.substr(name.rfind('.') + 1); }

  ConnectType Describe(const json& schema) const {
    const std::string meaning = schema.value(is_avro_ ? "connect.name" : "name", "");
    const auto* found = std::ranges::find(kMeanings, meaning, &Meaning::name);
    if (found == kMeanings.end())
      found = std::ranges::find(kMeanings, schema.at("type").get<std::string>(), &Meaning::name);
    ConnectType result{.type = {found == kMeanings.end() ? kString : found->kind}};
    if (found == kMeanings.end()) return result;
    result.nanoseconds = found->nanoseconds;
    result.has_own_scale = meaning.ends_with(".VariableScaleDecimal");
    if (found->kind == kTimestampNs && format_version_ < 3) result.type.kind = kTimestamp;
    if (found->kind != kDecimal) return result;
    const json parameters =
        schema.value(is_avro_ ? "connect.parameters" : "parameters", json::object());
    const auto number = [&](const char* key, int fallback) {
      return std::clamp<int64_t>(ParseInteger(parameters.value(key, "")).value_or(fallback),
                                 INT_MIN, INT_MAX);
    };
    result.scale = number("scale", schema.value("scale", 0));
    const int64_t digits =
        number("connect.decimal.precision", kMaxDecimalDigits) - std::min<int64_t>(result.scale, 0);
    result.type.scale = static_cast<int>(std::clamp<int64_t>(result.scale, 0, kMaxDecimalDigits));
    result.type.precision = static_cast<int>(
        std::clamp<int64_t>(digits, std::max(1, result.type.scale), kMaxDecimalDigits));
    return result;
  }

  void AddChildren(const json& schema, ConnectType& parent, int depth) {
    std::vector<ConnectType>& children = parent.children;
    if (parent.type.kind == kList) {
      children.push_back(Read(schema.at("items"), "element", depth));
    } else if (parent.type.kind == kMap) {
      children.push_back({.name = "key", .type = {kString}});
      children.push_back(Read(schema.at("values"), "value", depth));
    } else if (parent.type.kind == kStruct) {
      for (const json& field : schema.at("fields")) {
        children.push_back(Read(is_avro_ ? field.at("type") : field,
                                field.at(is_avro_ ? "name" : "field").get<std::string>(), depth));
      }
    }
  }

  bool is_avro_;
  int format_version_;
  int types_ = 0;
  std::map<std::string, const json*> named_;
};

Result<ConnectType> Parse(std::string_view text, bool is_avro, int format_version) {
  ARROW_ASSIGN_OR_RAISE(const json schema, WithContext(ParseJson(text), "its schema"));
  try {
    return SchemaReader(is_avro, format_version).Read(schema, "", 0);
  } catch (const json::exception& error) {
    return Error(ErrorKind::kBadRecord, "its schema is not one of Kafka Connect's: ", error.what());
  }
}

}  // namespace

const ConnectType* ConnectType::Find(std::string_view field) const {
  const auto found = std::ranges::find(children, field, &ConnectType::name);
  return found == children.end() ? nullptr : &*found;
}

Result<ConnectType> ParseConnectSchema(std::string_view json, int format_version) {
  return Parse(json, false, format_version);
}
Result<ConnectType> ParseAvroSchema(std::string_view json, int format_version) {
  return Parse(json, true, format_version);
}

}  // namespace frazil::debezium

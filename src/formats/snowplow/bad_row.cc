#include "formats/snowplow/bad_row.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/json.h"
#include "base/version.h"
#include "formats/snowplow/atomic_values.h"
#include "formats/snowplow/entity_types.h"

namespace frazil::snowplow {
namespace {

using Json = nlohmann::json;

// Limits of the published schemas.
constexpr size_t kMaxFieldCount = 1024;
constexpr size_t kMaxStatedSize = size_t{1} << 30;

std::string Wrap(std::string_view schema, Json failure, Json payload) {
  return DumpJson({{"schema", Concat("iglu:com.snowplowanalytics.snowplow.badrows/", schema)},
                   {"data",
                    {{"processor", {{"artifact", "frazil"}, {"version", Version()}}},
                     {"failure", std::move(failure)},
                     {"payload", std::move(payload)}}}});
}

std::string ParsingError(Json failure, std::string_view line) {
  return Wrap("loader_parsing_error/jsonschema/2-0-0", std::move(failure), line);
}

std::string DecodingError(const Json& error, std::string_view line) {
  return ParsingError({{"type", "RowDecodingError"}, {"errors", Json::array({error})}}, line);
}

std::string IsoTime(WallTime time) { return std::format("{:%FT%T}Z", time); }

std::string_view FirstCharacters(std::string_view text, int count) {
  const auto* end =
      std::ranges::find_if(text, [&](char c) { return (c & 0xC0) != 0x80 && --count < 0; });
  return {text.begin(), end};
}

Json ValueOf(const AtomicField& field, std::string_view text) {
  using enum AtomicField::Kind;
  if (text.empty()) return nullptr;
  switch (field.kind) {
    case kText:
    case kUuid:
      return FirstCharacters(text, field.max_length);
    case kTime:
      return IsoTime(WallTime(Duration(ParseEventTime(text).value_or(0))));
    case kInt:
      return ParseEventInt(text).value_or(0);
    case kDouble:
    case kMoney:
      return ParseEventDouble(text).value_or(NAN);
    case kFlag:
      return text == "1";
    default:
      Json json = ParseJson(text).ValueOr(Json());
      return json.is_object() ? json : Json();
  }
}

std::string IgluError(const Json& failure, const EventFields& event) {
  Json payload;
  for (size_t i = 0; i < event.size(); ++i) {
    payload[kAtomicFields[i].name] = ValueOf(kAtomicFields[i], event[i]);
  }
  return Wrap("loader_iglu_error/jsonschema/2-0-0", Json::array({failure}), std::move(payload));
}

}  // namespace

BadRow WrongFieldCount(std::string_view line, size_t count) {
  std::string error =
      Concat("not an enriched event: it has ", count, count == 1 ? " field" : " fields",
             ", and one has ", kAtomicFields.size(), " with tabs between them");
  if (count > kMaxFieldCount) return Undecodable(line, error);
  const Json failure = count == 1 ? Json{{"type", "NotTSV"}}
                                  : Json{{"type", "FieldNumberMismatch"}, {"fieldCount", count}};
  return {std::move(error), ParsingError(failure, line)};
}

BadRow InvalidField(std::string_view line, std::string_view name, std::string_view value,
                    std::string_view why) {
  const std::string error = Concat("the field ", name, " ", why);
  return {
      error,
      DecodingError({{"type", "InvalidValue"}, {"key", name}, {"value", value}, {"message", error}},
                    line)};
}

BadRow Undecodable(std::string_view payload, std::string_view why) {
  return {std::string(why),
          DecodingError({{"type", "UnhandledRowDecodingError"}, {"message", why}}, payload)};
}

BadRow UnusableSchema(const EventFields& event, const EntityType& type) {
  Json history;
  for (const std::string& registry : type.searched_in) {
    history.push_back({{"repository", registry},
                       {"errors", Json::array({{{"error", "NotFound"},
                                                {"message", FirstCharacters(type.fault, 256)}}})},
                       {"attempts", 1},
                       {"lastAttempt", IsoTime(SystemClock().Now())}});
  }
  Json failure{{"schemaKey", type.key.Uri()}};
  if (history.empty()) {
    failure["message"] = type.fault;
  } else {
    failure["error"] = {{"error", "ResolutionError"}, {"lookupHistory", std::move(history)}};
  }
  return {type.fault, IgluError(failure, event)};
}

BadRow Misfit(const EventFields& event, std::string_view schema, std::string_view path,
              std::string_view json, std::string_view expected) {
  const std::string wanted = path.empty() ? std::string(expected) : Concat(expected, " at ", path);
  const std::string_view shown = FirstCharacters(json, 60);
  return {
      Concat(schema, " calls for ", wanted, ", but the event has ", shown,
             shown.size() < json.size() ? "..." : ""),
      IgluError(
          {{"schemaKey", schema}, {"value", ParseJson(json).ValueOr(json)}, {"expected", wanted}},
          event)};
}

BadRow TooLarge(std::string_view start, size_t size, size_t limit) {
  const std::string error = Concat("the event has ", size, " bytes, and the limit is ", limit);
  return {error, Wrap("size_violation/jsonschema/1-0-0",
                      {{"timestamp", IsoTime(SystemClock().Now())},
                       {"maximumAllowedSizeBytes", limit},
                       {"actualSizeBytes", std::min(size, kMaxStatedSize)},
                       {"expectation", error}},
                      start.substr(0, limit / 10))};
}

}  // namespace frazil::snowplow

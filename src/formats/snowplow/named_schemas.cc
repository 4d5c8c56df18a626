#include "formats/snowplow/named_schemas.h"

#include <bit>
#include <string>
#include <unordered_set>
#include <vector>

#include <simdjson.h>

#include "formats/snowplow/atomic_values.h"
#include "formats/snowplow/entity_writer.h"
#include "formats/text/byte_marks.h"

namespace frazil::snowplow {
namespace {

class Refresher {
 public:
  explicit Refresher(EntityTypes& types) : types_(types) {}

  // Users' own text can look like a schema's URI, so only the JSON says what to ask a registry.
  // But most events show at a glance that there is nothing to ask.
  Status Take(std::string_view line) {
    EventFields fields;
    if (!MayNameUnknownSchema(line) || SplitEvent(line, fields) != fields.size()) {
      return Status::OK();
    }
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!kAtomicFields[i].has_column()) ARROW_RETURN_NOT_OK(TakeEnvelope(fields[i]));
    }
    return Status::OK();
  }

 private:
  bool MayNameUnknownSchema(std::string_view line) {
    constexpr std::string_view kStart = "\"iglu:";
    constexpr size_t kLetterU = kStart.find('u');
    for (const char* at = line.data() + std::min(kLetterU, line.size()); at + 1 < line.end();
         at += kMarkedBytes) {
      uint64_t marks = MarksOf('u', at, line.end()) & MarksOf(':', at + 1, line.end());
      for (; marks != 0; marks &= marks - 1) {
        const std::string_view rest(at + std::countr_zero(marks) - kLetterU, line.end());
        if (rest.starts_with(kStart) && !IsSettled(rest.substr(1, rest.find('"', 1) - 1))) {
          return true;
        }
      }
    }
    return false;
  }

  bool IsSettled(std::string_view written) {
    if (IsEnvelope(written) || settled_.contains(written)) return true;
    std::string uri(written);
    std::erase(uri, '\\');  // JSON may escape slashes.
    const std::optional<SchemaKey> key = SchemaKey::Parse(uri);
    if (key && !IsEnvelope(uri) && !refreshed_.contains(uri) && !types_.IsFresh(*key)) return false;
    settled_.insert(written);
    return true;
  }

  Status TakeEnvelope(std::string_view json) {
    simdjson::dom::element data;
    simdjson::dom::array entities;
    if (parser_.parse(json.data(), json.size())["data"].get(data) != simdjson::SUCCESS) {
      return Status::OK();
    }
    if (data.get(entities) != simdjson::SUCCESS) return TakeEntity(data);
    for (const simdjson::dom::element entity : entities) ARROW_RETURN_NOT_OK(TakeEntity(entity));
    return Status::OK();
  }

  Status TakeEntity(simdjson::dom::element entity) {
    std::string_view uri;
    if (entity["schema"].get(uri) != simdjson::SUCCESS) return Status::OK();
    const std::optional<SchemaKey> key = SchemaKey::Parse(uri);
    return key && refreshed_.emplace(uri).second ? types_.Refresh(*key) : Status::OK();
  }

  EntityTypes& types_;
  simdjson::dom::parser parser_;
  std::unordered_set<std::string_view> settled_;  // As the events write them.
  std::unordered_set<std::string> refreshed_;
};

}  // namespace

Status RefreshTypesOf(std::span<const Message> events, EntityTypes& types) {
  Refresher refresher(types);
  for (const Message& event : events) {
    if (event.value) ARROW_RETURN_NOT_OK(refresher.Take(*event.value));
  }
  return Status::OK();
}

}  // namespace frazil::snowplow

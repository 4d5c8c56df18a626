// Writes the self-describing JSON of events, each entity to the column of its schema.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/json/tokens.h"
#include "formats/row_builder.h"
#include "formats/snowplow/bad_row.h"
#include "formats/snowplow/entity_types.h"
#include "formats/snowplow/value_caster.h"

namespace frazil::snowplow {

// Whether the schema is one of those that only hold entities.
bool IsEnvelope(std::string_view uri);

// Serves one call of Decode.
class EntityWriter {
 public:
  EntityWriter(EntityTypes& types, RowBuilder& rows);

  // Gives the open row the entities of an event, or says why it cannot be a row.
  std::optional<BadRow> Write(std::string_view line, const EventFields& event);

  // Why a schema could not be had, where that is not the event's fault.
  const Status& status() const { return status_; }

 private:
  // A schema as an event or as a context.
  struct Binding {
    std::string uri;
    EntityTypes::Ptr type;
    std::string version;  // Of a context.
    Shape shape;          // Of the column.
    std::optional<Slot> slot;
    Binding* next = nullptr;  // The one that followed it last time.
  };

  bool Envelope(bool is_contexts);
  bool Entity(bool is_context);
  template <typename Data>
  bool SelfDescribing(const Data& data);
  bool Cast(Binding& binding);
  Binding* Find(std::string_view uri, bool is_context);
  void Bind(Binding& binding, bool is_context);
  bool Fail(std::string why);

  EntityTypes& types_;
  RowBuilder& rows_;
  JsonTokens tokens_;
  ValueCaster caster_{tokens_, rows_};
  std::deque<Binding> bindings_;
  std::unordered_map<std::string_view, Binding*> events_;
  std::unordered_map<std::string_view, Binding*> contexts_;
  Binding* first_ = nullptr;
  Status status_;

  // Of the open record.
  const EventFields* event_ = nullptr;
  Binding** expected_ = nullptr;
  std::vector<ColumnBuilder*> open_lists_;
  std::string malformation_;
  std::optional<BadRow> bad_row_;
};

}  // namespace frazil::snowplow

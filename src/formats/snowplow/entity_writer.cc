#include "formats/snowplow/entity_writer.h"

#include <algorithm>
#include <utility>

#include "formats/records.h"

namespace frazil::snowplow {
namespace {

using enum iceberg::TypeKind;

constexpr std::string_view kContextsSchema =
    "iglu:com.snowplowanalytics.snowplow/contexts/jsonschema/1-0-";
constexpr std::string_view kEventSchema =
    "iglu:com.snowplowanalytics.snowplow/unstruct_event/jsonschema/1-0-";

constexpr auto kJsonFields = [] {
  std::array<size_t, 3> places{};
  for (size_t i = 0, count = 0; i < kAtomicFields.size(); ++i) {
    if (!kAtomicFields[i].has_column()) places[count++] = i;
  }
  return places;
}();

Shape ListOf(Shape context) {
  context.name = "element";
  context.required = true;
  if (context.type.kind == kStruct) {
    std::erase_if(context.children, [](const Shape& field) { return field.name == kVersionField; });
    context.children.insert(
        context.children.begin(),
        {.name = std::string(kVersionField), .type = {kString}, .required = true});
  }
  return {.type = {kList}, .children = {std::move(context)}};
}

// The Lake Loader's hash depends on Scala's order of keys, so a table may have another than ours.
std::string RecoveryColumn(const Layout& layout, const std::string& start,
                           const std::string& hash) {
  for (const auto* columns : {&layout.root.children, layout.dormant.get()}) {
    if (columns == nullptr) continue;
    for (const Column& column : *columns) {
      if (column.name.starts_with(start)) return column.name;
    }
  }
  return start + hash;
}

}  // namespace

bool IsEnvelope(std::string_view uri) {
  return uri.starts_with(kContextsSchema) || uri.starts_with(kEventSchema);
}

EntityWriter::EntityWriter(EntityTypes& types, RowBuilder& rows) : types_(types), rows_(rows) {}

std::optional<BadRow> EntityWriter::Write(std::string_view line, const EventFields& event) {
  event_ = &event;
  expected_ = &first_;
  open_lists_.clear();
  for (const size_t place : kJsonFields) {
    if (event[place].empty()) continue;
    const AtomicField& field = kAtomicFields[place];
    const bool is_contexts = field.kind == AtomicField::Kind::kContexts;
    if (!tokens_.Scan(event[place]) && Envelope(is_contexts) && tokens_.at_end()) continue;
    if (bad_row_) return std::exchange(bad_row_, std::nullopt);
    if (malformation_.empty()) {
      malformation_ = Concat("is not valid JSON, or nests more than ", kMaxNesting, " deep");
    }
    return InvalidField(line, field.name, event[place], std::exchange(malformation_, {}));
  }
  for (ColumnBuilder* list : open_lists_) list->EndList();
  return std::nullopt;
}

// Takes {"schema": …, "data": …}, and calls `data` with the schema's token when its value is next.
template <typename Data>
bool EntityWriter::SelfDescribing(const Data& data) {
  constexpr std::string_view kIncomplete = R"(has a value without "schema" and "data")";
  if (!tokens_.TakeIf('{')) return caster_.Skip() && Fail(std::string(kIncomplete));
  std::string_view schema;
  JsonTokens::Mark early_data = nullptr;
  bool is_done = false;
  for (bool is_first = true; !tokens_.TakeIf('}'); is_first = false) {
    if ((!is_first && !tokens_.TakeIf(',')) || tokens_.Peek() != '"') return false;
    const std::string_view key = tokens_.Take();
    if (!tokens_.TakeIf(':')) return false;
    const bool is_data = key == R"("data")" && !is_done;
    if (key == R"("schema")" && tokens_.Peek() == '"') {
      schema = tokens_.Take();
    } else if (is_data && !schema.empty()) {
      if (!data(schema)) return false;
      is_done = true;
    } else {
      if (is_data) early_data = tokens_.mark();
      if (!caster_.Skip()) return false;
    }
  }
  if (is_done) return true;
  if (schema.empty() || early_data == nullptr) return Fail(std::string(kIncomplete));
  const JsonTokens::Mark end = tokens_.mark();
  tokens_.Return(early_data);
  if (!data(schema)) return false;
  tokens_.Return(end);
  return true;
}

bool EntityWriter::Envelope(bool is_contexts) {
  return SelfDescribing([&](std::string_view schema) {
    const std::string_view wanted = is_contexts ? kContextsSchema : kEventSchema;
    if (!tokens_.Text(schema).value_or("").starts_with(wanted)) {
      return Fail(Concat("has the schema ", Quoted(schema.substr(1, schema.size() - 2)), ", not ",
                         wanted, '*'));
    }
    if (!is_contexts) return Entity(false);
    if (!tokens_.TakeIf('[')) return Fail(R"(has no array as its "data")");
    for (bool is_first = true; !tokens_.TakeIf(']'); is_first = false) {
      if ((!is_first && !tokens_.TakeIf(',')) || !Entity(true)) return false;
    }
    return true;
  });
}

bool EntityWriter::Entity(bool is_context) {
  return SelfDescribing([&](std::string_view schema) {
    Binding* binding = Find(tokens_.Text(schema).value_or(schema), is_context);
    if (binding == nullptr) return false;
    if (!binding->type->fault.empty()) {
      bad_row_ = UnusableSchema(*event_, *binding->type);
      return false;
    }
    if (Cast(*binding)) return true;
    const ValueCaster::Fault fault = caster_.TakeFault();
    if (fault.expected.empty()) return false;
    bad_row_ = Misfit(*event_, binding->uri, '$' + fault.path, fault.json, fault.expected);
    return false;
  });
}

bool EntityWriter::Cast(Binding& binding) {
  if (!binding.slot) return caster_.Skip();
  Slot& slot = *binding.slot;
  const bool is_context = !binding.version.empty();
  if (slot.column == nullptr || (is_context && !slot.children.front().fits)) {
    return caster_.Rescue(is_context ? slot.children.front() : slot, rows_.root(), slot.shape.name,
                          binding.version);
  }
  rows_.root().Claim(*slot.column);
  if (!is_context) return caster_.Write(slot);
  if (!std::ranges::contains(open_lists_, slot.column)) open_lists_.push_back(slot.column);
  return caster_.Write(slot.children.front(), binding.version);
}

EntityWriter::Binding* EntityWriter::Find(std::string_view uri, bool is_context) {
  Binding*& found = *expected_;
  if (found == nullptr || found->uri != uri || found->version.empty() == is_context) {
    auto& known = is_context ? contexts_ : events_;
    auto entry = known.find(uri);
    if (entry == known.end()) {
      const std::optional<SchemaKey> key = SchemaKey::Parse(uri);
      if (!key) {
        Fail(
            Concat("has the schema ", Quoted(uri), ", which is not iglu:VENDOR/NAME/FORMAT/1-0-0"));
        return nullptr;
      }
      const Result<EntityTypes::Ptr> type = status_.ok() ? types_.Find(*key) : status_;
      status_ = type.status();
      if (!type.ok()) return nullptr;
      Binding& binding = bindings_.emplace_back(std::string(uri), *type);
      Bind(binding, is_context);
      entry = known.emplace(binding.uri, &binding).first;
    }
    found = entry->second;
  }
  expected_ = &found->next;
  return found;
}

void EntityWriter::Bind(Binding& binding, bool is_context) {
  const EntityType& type = *binding.type;
  if (is_context) binding.version = type.key.Version();
  if (!type.shape) return;
  Shape& shape = binding.shape = is_context ? ListOf(*type.shape) : *type.shape;
  shape.required = false;
  shape.name = Concat(is_context ? kContextsPrefix : kEventPrefix, type.column);
  if (!type.recovery_hash.empty()) {
    shape.name = RecoveryColumn(rows_.layout(), shape.name, type.recovery_hash);
  }
  binding.slot.emplace(shape, rows_.ColumnFor(ToField(shape, types_.respects_nullability())));
}

bool EntityWriter::Fail(std::string why) {
  malformation_ = std::move(why);
  return false;
}

}  // namespace frazil::snowplow

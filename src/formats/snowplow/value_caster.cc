#include "formats/snowplow/value_caster.h"

#include <algorithm>
#include <utility>

#include "formats/records.h"
#include "formats/snowplow/atomic_values.h"
#include "formats/text/number_text.h"
#include "formats/text/time_text.h"

namespace frazil::snowplow {
namespace {

using enum iceberg::TypeKind;

bool IsNumber(std::string_view token) {
  const NumberForm form = ClassifyNumber(token);
  return form == NumberForm::kInteger || form == NumberForm::kFraction;
}

// Of the many spellings that Frazil knows, only ISO 8601's.
std::optional<int64_t> ParseMoment(std::string_view text, iceberg::TypeKind kind) {
  constexpr size_t kDateBytes = 10;
  if (int64_t time = 0; kind != kDate && ParseUtcMicroseconds(text, time)) return time;
  if (text.size() < kDateBytes || text[4] != '-' || text[7] != '-') return std::nullopt;
  const std::optional<DateTime> moment = ParseDateTime(text, std::nullopt);
  if (!moment || (kind == kDate) != (text.size() == kDateBytes)) return std::nullopt;
  if (kind == kDate) return moment->days;
  if (!moment->has_zone || (text[kDateBytes] | 0x20) != 't') return std::nullopt;
  return ToMicroseconds(*moment);
}

std::optional<int64_t> ParseWhole(std::string_view token, iceberg::TypeKind kind) {
  std::optional<int64_t> value = ParseShortLong(token);
  if (!value) value = ParseLong(token);
  return value && kind == kInt && !std::in_range<int32_t>(*value) ? std::nullopt : value;
}

bool StoreWord(std::string_view token, const Slot& slot, ColumnBuilder* column) {
  if (slot.kind == kInt || slot.kind == kLong) {
    return StoreInteger(ParseWhole(token, slot.kind), column);
  }
  if (slot.kind == kBoolean) {
    return (token == "true" || token == "false") && StoreInteger(token == "true" ? 1 : 0, column);
  }
  if (slot.kind == kDouble) {
    std::optional<double> value = ParseShortDouble(token);
    if (!value && IsNumber(token)) value = ParseEventDouble(token);
    if (value && column != nullptr) column->StoreFloating(*value);
    return value.has_value();
  }
  const iceberg::Type& type = slot.shape.type;
  const auto value = type.kind == kDecimal ? ParseDecimal(token, type.scale) : std::nullopt;
  if (!value || CountDigits(*value) > type.precision) return false;
  if (column != nullptr) column->StoreDecimal(*value);
  return true;
}

Slot::Key* FindKey(Slot& slot, uint32_t& expected, std::string_view name) {
  if (expected < slot.keys.size() && EqualsShort(slot.keys[expected].name, name)) {
    return &slot.keys[expected];
  }
  const auto found = std::ranges::lower_bound(slot.keys, name, {}, &Slot::Key::name);
  if (found == slot.keys.end() || found->name != name) return nullptr;
  expected = static_cast<uint32_t>(found - slot.keys.begin());
  return &*found;
}

// Last, so that it overrules a property of its name.
void AddVersion(std::string_view version, std::string& json) {
  if (version.empty() || json.front() != '{') return;
  json.pop_back();
  json += Concat(json.size() > 1 ? ",\"" : "\"", kVersionField, "\":\"", version, "\"}");
}

std::string Describe(const Shape& shape) {
  if (shape.is_json) return "a value";
  if (!shape.type.is_nested()) return ToString(shape.type);
  return shape.type.kind == kStruct ? "an object" : "an array";
}

}  // namespace

Slot::Slot(const Shape& shape, ColumnBuilder* column)
    : shape(shape), column(column), fits(column != nullptr && column->column().type == shape.type) {
  for (const Shape& child : shape.children) {
    for (const std::string& key : child.keys) {
      keys.push_back({key, static_cast<uint32_t>(children.size())});
    }
    children.emplace_back(child, !fits                      ? nullptr
                                 : shape.type.kind == kList ? &column->element()
                                                            : column->Field(child.name));
    required_children += child.required ? 1 : 0;
  }
  std::ranges::sort(keys, {}, &Key::name);
}

bool ValueCaster::Write(Slot& slot, std::string_view version) {
  if (tokens_.Peek() == 'n' && !slot.required) {
    slot.column->Null();
    return Skip();
  }
  return slot.fits ? Value(slot, true, version) : Convert(slot);
}

bool ValueCaster::Rescue(Slot& slot, const ColumnBuilder& parent, std::string_view name,
                         std::string_view version) {
  if (!Check(slot)) return false;
  AddVersion(version, json_);
  rows_.RescueField(parent, name, json_, RescueCause::kNoColumn);
  return true;
}

ValueCaster::Fault ValueCaster::TakeFault() { return std::exchange(fault_, {}); }

[[gnu::always_inline]] inline bool ValueCaster::Value(Slot& slot, bool writes,
                                                      std::string_view version) {
  if (slot.is_json) return JsonText(writes ? slot.column : nullptr, version);
  if (slot.kind == kStruct) return Members(slot, writes, version);
  if (slot.kind == kList) return Elements(slot, writes);
  const JsonTokens::Mark start = tokens_.mark();
  if (Scalar(slot, writes ? slot.column : nullptr)) return true;
  tokens_.Return(start);
  return Misfit(slot.shape);
}

[[gnu::hot]] bool ValueCaster::Scalar(const Slot& slot, ColumnBuilder* column) {
  if (tokens_.at_end()) return false;
  const std::string_view token = tokens_.Take();
  if (token.front() != '"') return StoreWord(token, slot, column);
  const std::optional<std::string_view> text = tokens_.Text(token);
  const iceberg::TypeKind kind = slot.kind;
  if (text && kind == kString) return column == nullptr || column->StringInRecord(*text);
  return text && (kind == kTimestampTz || kind == kDate) &&
         StoreInteger(ParseMoment(*text, kind), column);
}

[[gnu::hot]] bool ValueCaster::Members(Slot& slot, bool writes, std::string_view version) {
  if (!tokens_.TakeIf('{')) return Misfit(slot.shape);
  ++slot.entry;
  int required_seen = 0;
  uint32_t* expected = &slot.first_key;
  std::vector<std::pair<Slot*, Fault>> passed_over;
  for (bool is_first = true; !tokens_.TakeIf('}'); is_first = false) {
    if ((!is_first && !tokens_.TakeIf(',')) || tokens_.Peek() != '"') return false;
    const std::optional<std::string_view> name = tokens_.Text(tokens_.Take());
    if (!tokens_.TakeIf(':')) return false;
    Slot::Key* key = name ? FindKey(slot, *expected, *name) : nullptr;
    if (key != nullptr) expected = &key->next;
    Slot* field = key != nullptr ? &slot.children[key->child] : nullptr;
    if (field == nullptr || field->parent_entry == slot.entry || tokens_.Peek() == 'n') {
      if (!Skip()) return false;
      continue;
    }
    // Of several properties with one field, the first that has its type gives the value.
    if (auto fault = field->has_several_keys ? FaultOfNext(*field) : std::nullopt) {
      fault->path.insert(0, Concat('.', key->name));
      passed_over.emplace_back(field, *std::move(fault));
      if (!Skip()) return false;
      continue;
    }
    if (!Member(slot, *field, writes)) return Within(Concat('.', key->name));
    required_seen += field->required && field->parent_entry == slot.entry ? 1 : 0;
  }
  for (auto& [field, fault] : passed_over) {
    if (field->parent_entry == slot.entry) continue;
    fault_ = std::move(fault);
    return false;
  }
  return EndMembers(slot, required_seen, writes, version);
}

// Takes nothing.
std::optional<ValueCaster::Fault> ValueCaster::FaultOfNext(Slot& slot) {
  const JsonTokens::Mark start = tokens_.mark();
  const bool casts = Value(slot, false);
  tokens_.Return(start);
  return casts ? std::nullopt : std::optional(TakeFault());
}

[[gnu::always_inline]] inline bool ValueCaster::Member(Slot& parent, Slot& field, bool writes) {
  field.parent_entry = parent.entry;
  if (!writes) return Value(field, false);
  if (field.column == nullptr) return Rescue(field, *parent.column, field.shape.name);
  parent.column->Claim(*field.column);
  return field.fits ? Value(field, true) : Convert(field);
}

bool ValueCaster::EndMembers(Slot& slot, int required_seen, bool writes, std::string_view version) {
  // The field for the version is the only one that no property fills.
  if (slot.has_version) {
    Slot& first = slot.children.front();
    first.parent_entry = slot.entry;
    ++required_seen;
    if (writes && first.fits && slot.column->Claim(*first.column))
      first.column->StoreBytes(version);
  }
  if (required_seen == slot.required_children) [[likely]] {
    if (writes) slot.column->EndStruct();
    return true;
  }
  const Slot& missing = *std::ranges::find_if(slot.children, [&](const Slot& field) {
    return field.required && field.parent_entry != slot.entry;
  });
  fault_ = {Concat('.', missing.shape.keys.front()), "null", Describe(missing.shape)};
  return false;
}

bool ValueCaster::Elements(Slot& slot, bool writes) {
  if (!tokens_.TakeIf('[')) return Misfit(slot.shape);
  Slot& element = slot.children.front();
  for (int index = 0; !tokens_.TakeIf(']'); ++index) {
    if (index > 0 && !tokens_.TakeIf(',')) return false;
    const bool is_null = tokens_.Peek() == 'n' && !element.required;
    if (writes ? Write(element) : is_null ? Skip() : Value(element, false)) continue;
    return Within(Concat('[', index, ']'));
  }
  if (writes) slot.column->EndList();
  return true;
}

bool ValueCaster::JsonText(ColumnBuilder* column, std::string_view version) {
  if (column == nullptr) return Skip();
  json_.clear();
  if (!Copy(&json_, 0)) return false;
  AddVersion(version, json_);
  column->StoreBytes(json_);
  return true;
}

// Into a column of another type than the shape's, by the rules for any JSON.
bool ValueCaster::Convert(Slot& slot) {
  if (!Check(slot)) return false;
  const JsonTokens::Mark end = tokens_.mark();
  std::optional<std::string_view> text = json_;
  if (json_.front() == '"' && !slot.is_json) {
    tokens_.Return(end - 1);
    text = tokens_.Text(tokens_.Take());
  }
  if (!text || !slot.column->Convert(*text)) rows_.Rescue(*slot.column, json_);
  return true;
}

// Leaves the value in `json_`.
bool ValueCaster::Check(Slot& slot) {
  const JsonTokens::Mark start = tokens_.mark();
  if ((tokens_.Peek() != 'n' || slot.required) && !Value(slot, false)) return false;
  tokens_.Return(start);
  json_.clear();
  return Copy(&json_, 0);
}

// Takes any value, and appends it to `json`, if there is one, without white space.
bool ValueCaster::Copy(std::string* json, int depth) {
  const auto take = [&] {
    const std::string_view token = tokens_.Take();
    if (json != nullptr) *json += token;
    return token;
  };
  const auto take_if = [&](char sign) { return tokens_.Peek() == sign && !take().empty(); };
  if (tokens_.at_end()) return false;
  const std::string_view token = take();
  if (token.front() == '"') return tokens_.IsValidString(token);
  if (token != "{" && token != "[") {
    return token == "null" || token == "true" || token == "false" || IsNumber(token);
  }
  if (depth == kMaxNesting) return false;
  for (bool is_first = true; !take_if(token == "{" ? '}' : ']'); is_first = false) {
    if (!is_first && !take_if(',')) return false;
    if (token == "{" && !(tokens_.Peek() == '"' && Copy(json, depth) && take_if(':'))) return false;
    if (!Copy(json, depth + 1)) return false;
  }
  return true;
}

[[gnu::cold]] bool ValueCaster::Misfit(const Shape& shape) {
  fault_ = {};
  if (Copy(&fault_.json, 0)) fault_.expected = Describe(shape);
  return false;
}

[[gnu::cold]] bool ValueCaster::Within(std::string_view step) {
  fault_.path.insert(0, step);
  return false;
}

}  // namespace frazil::snowplow

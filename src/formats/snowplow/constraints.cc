#include "formats/snowplow/constraints.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <utility>
#include <vector>

namespace frazil::snowplow {
namespace {

using Ptr = Constraints::Ptr;

constexpr int kMaxSteps = 500'000;

// In the order of their bits.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"null", "boolean", "integer", "number", "string", "array", "object"});

unsigned TypesIn(const SchemaTree& type) {
  unsigned types = 0;
  for (const SchemaTree& child : type.children) types |= TypesIn(child);
  const auto* const name = std::ranges::find(kTypeNames, type.text);
  return name == kTypeNames.end() ? types : 1U << (name - kTypeNames.begin());
}

std::optional<Number> NumberIn(const SchemaTree& schema, std::string_view keyword) {
  const SchemaTree* number = schema.Find(keyword);
  if (number == nullptr || !number->is_number()) return std::nullopt;
  return Number::Parse(number->json);
}

std::span<const SchemaTree> ChildrenOf(const SchemaTree& schema, std::string_view keyword) {
  const SchemaTree* member = schema.Find(keyword);
  return member != nullptr ? std::span(member->children) : std::span<const SchemaTree>();
}

std::vector<const SchemaTree*> AlternativesOf(const SchemaTree& schema) {
  std::vector<const SchemaTree*> all;
  for (const std::string_view keyword : {"oneOf", "anyOf"}) {
    for (const SchemaTree& alternative : ChildrenOf(schema, keyword)) all.push_back(&alternative);
  }
  return all;
}

bool HasProperties(const SchemaTree& schema) {
  return !ChildrenOf(schema, "properties").empty() ||
         std::ranges::any_of(AlternativesOf(schema), [](auto* one) { return HasProperties(*one); });
}

Number Lower(const Number& a, const Number& b) { return a.value < b.value ? a : b; }
Number Higher(const Number& a, const Number& b) { return a.value > b.value ? a : b; }

std::set<std::string> Common(const std::set<std::string>& a, const std::set<std::string>& b) {
  std::set<std::string> common;
  std::ranges::set_intersection(a, b, std::inserter(common, common.end()));
  return common;
}

// For what holds if either says so.
template <typename Optional>
Optional Either(const Optional& a, const Optional& b, const auto& combine) {
  return a && b ? Optional(combine(*a, *b)) : a ? a : b;
}

// For what holds only if both say so.
template <typename Optional>
Optional Both(const Optional& a, const Optional& b, const auto& combine) {
  return a && b ? Optional(combine(*a, *b)) : Optional();
}

class Folder {
 public:
  bool is_exhausted() const { return steps_ > kMaxSteps; }

  Ptr Fold(const SchemaTree& schema) {
    const Ptr own = Make(Read(schema));
    Ptr all;
    for (const SchemaTree* alternative : AlternativesOf(schema)) {
      const Ptr one = Intersect(*own, *Fold(*alternative));
      all = all ? Unite(*all, *one) : one;
    }
    return all ? all : own;
  }

 private:
  Ptr Make(Constraints constraints) {
    steps_ += 1 + std::ssize(constraints.properties) + std::ssize(constraints.required) +
              (constraints.values ? std::ssize(*constraints.values) : 0);
    return std::make_shared<Constraints>(is_exhausted() ? Constraints{} : std::move(constraints));
  }

  Constraints Read(const SchemaTree& schema) {
    Constraints own{.minimum = NumberIn(schema, "minimum"),
                    .maximum = NumberIn(schema, "maximum"),
                    .multiple_of = NumberIn(schema, "multipleOf"),
                    .items = ReadItems(schema)};
    if (const SchemaTree* type = schema.Find("type")) own.types = TypesIn(*type);
    if (const SchemaTree* format = schema.Find("format")) own.format = format->text;
    if (schema.Find("enum") != nullptr) own.values.emplace();
    for (const SchemaTree& value : ChildrenOf(schema, "enum")) own.values->insert(value.json);
    for (const SchemaTree& name : ChildrenOf(schema, "required")) own.required.insert(name.text);
    for (const SchemaTree& property : ChildrenOf(schema, "properties")) {
      own.properties[property.name] = Fold(property);
    }
    // A struct drops the keys that it does not declare, so its schema may as well forbid them.
    const SchemaTree* others = schema.Find("additionalProperties");
    own.is_closed = (others != nullptr && others->json == "false") ||
                    ((own.types.value_or(0) & Constraints::kObject) != 0 && HasProperties(schema));
    if (!own.is_closed && others != nullptr && others->is_object()) {
      own.other_properties = Fold(*others);
    }
    return own;
  }

  Ptr ReadItems(const SchemaTree& schema) {
    const SchemaTree* items = schema.Find("items");
    if (items == nullptr || !items->is_array()) return items != nullptr ? Fold(*items) : nullptr;
    const SchemaTree* others = schema.Find("additionalItems");
    Ptr all = others != nullptr && others->is_object() ? Fold(*others) : nullptr;
    for (const SchemaTree& item : items->children)
      all = all ? Unite(*all, *Fold(item)) : Fold(item);
    return all;
  }

  // For the values that meet both.
  Ptr Intersect(const Constraints& a, const Constraints& b) {
    if (is_exhausted()) return Make({});
    const auto intersect = [this](const auto& x, const auto& y) { return Intersect(x, y); };
    Constraints both{.types = Either(a.types, b.types, std::bit_and()),
                     .values = Either(a.values, b.values, Common),
                     .minimum = Either(a.minimum, b.minimum, Higher),
                     .maximum = Either(a.maximum, b.maximum, Lower),
                     .multiple_of = Either(a.multiple_of, b.multiple_of, Lower),
                     .format = a.format ? a.format : b.format,
                     .items = Either(a.items, b.items, intersect),
                     .properties = a.properties,
                     .required = a.required,
                     .is_closed = a.is_closed || b.is_closed,
                     .other_properties = Either(a.other_properties, b.other_properties, intersect)};
    both.required.insert_range(b.required);
    for (const auto& [name, property] : b.properties) {
      both.properties[name] = Either(both.properties[name], property, intersect);
    }
    return Make(std::move(both));
  }

  // For the values that meet either. One that allows no numbers has no say on them, and so on.
  Ptr Unite(const Constraints& a, const Constraints& b) {
    if (is_exhausted()) return Make({});
    const auto sides = [&](unsigned types) {
      const auto allows = [&](const Constraints& c) {
        return (c.types.value_or(types) & types) != 0;
      };
      return std::pair(allows(a) ? &a : &b, allows(b) ? &b : &a);
    };
    const auto unite = [this](const auto& x, const auto& y) { return Unite(x, y); };
    Constraints either{.types = Both(a.types, b.types, std::bit_or())};
    either.values = Both(a.values, b.values, [](auto all, const auto& more) {
      all.insert_range(more);
      return all;
    });
    const auto [x, y] = sides(Constraints::kInteger | Constraints::kNumber);
    either.minimum = Both(x->minimum, y->minimum, Lower);
    either.maximum = Both(x->maximum, y->maximum, Higher);
    either.multiple_of = Both(x->multiple_of, y->multiple_of, [](Number m, Number n) {
      return m.value == n.value ? std::optional(m) : std::nullopt;
    });
    if (const auto [s, t] = sides(Constraints::kString); s->format == t->format) {
      either.format = s->format;
    }
    const auto [list, other_list] = sides(Constraints::kArray);
    either.items = list == other_list ? list->items : Both(list->items, other_list->items, unite);
    const auto [object, other_object] = sides(Constraints::kObject);
    UniteObjects(*object, *other_object, either);
    return Make(std::move(either));
  }

  void UniteObjects(const Constraints& a, const Constraints& b, Constraints& either) {
    const auto unite = [this](const auto& x, const auto& y) { return Unite(x, y); };
    either.required = Common(a.required, b.required);
    either.is_closed = a.is_closed && b.is_closed;
    either.other_properties = a.is_closed   ? b.other_properties
                              : b.is_closed ? a.other_properties
                                            : Both(a.other_properties, b.other_properties, unite);
    for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      for (const auto& [name, property] : one->properties) {
        if (either.properties.contains(name)) continue;
        const auto same = other->properties.find(name);
        const Ptr rival = same != other->properties.end() ? same->second
                          : other->is_closed              ? property
                                                          : other->other_properties;
        either.properties[name] = rival == property ? property
                                  : rival           ? Unite(*property, *rival)
                                                    : Make({});
      }
    }
  }

  int64_t steps_ = 0;
};

}  // namespace

Number Number::Parse(const std::string& json) {
  constexpr int64_t kMaxExponent = 10'000;
  const size_t end = std::min(json.find_first_of("eE"), json.size());
  const size_t point = std::min(json.find('.'), end);
  const auto exponent = static_cast<int>(
      std::clamp<int64_t>(end < json.size() ? std::strtoll(&json[end + 1], nullptr, 10) : 0,
                          -kMaxExponent, kMaxExponent));
  const size_t first = std::min(json.find_first_not_of("-0"), point);
  return {.value = std::strtold(json.c_str(), nullptr),
          .whole_digits = std::max(0, static_cast<int>(point - first) + exponent),
          .scale = std::max(0, static_cast<int>(end - std::min(point + 1, end)) - exponent)};
}

Result<Ptr> Fold(const SchemaTree& schema) {
  Folder folder;
  Ptr folded = folder.Fold(schema);
  if (!folder.is_exhausted()) return folded;
  return Error(ErrorKind::kBadRecord, "it has too many properties and alternatives");
}

}  // namespace frazil::snowplow

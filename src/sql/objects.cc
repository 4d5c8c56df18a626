#include "sql/objects.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/cause.h"

namespace frazil::sql {

std::string_view ToString(ObjectKind kind) {
  constexpr std::array kNames = {"secret", "connection", "destination", "source",
                                 "sink",   "view",       "table",       "namespace"};
  return kNames[std::to_underlying(kind)];
}

std::shared_ptr<const Object> Objects::Find(ObjectKind kind, std::string_view name) const {
  const auto found = std::ranges::find_if(
      all_, [&](const auto& object) { return object->kind == kind && object->name == name; });
  return found == all_.end() ? nullptr : *found;
}

Result<std::shared_ptr<const Object>> Objects::Get(ObjectKind kind, const std::string& name) const {
  if (auto object = Find(kind, name)) return object;
  std::vector<std::string> names;
  std::string advice = "Create it before this statement";
  for (const auto& object : all_) {
    if (object->kind == kind) names.push_back(object->name);
    if (object->name == name) advice = Concat("That is a ", ToString(object->kind));
  }
  if (const std::optional<std::string> nearest = Nearest(name, names)) {
    advice = Concat("Did you mean ", Quoted(*nearest), "?");
  }
  return Refuse(Cause::kNoObject, "there is no ", ToString(kind), " ", Quoted(name), ". ", advice);
}

std::vector<std::shared_ptr<const Object>> Objects::DependentsOf(const Object& object) const {
  std::vector<std::shared_ptr<const Object>> dependents;
  const auto is_lost = [&](const std::shared_ptr<const Object>& used) {
    return used->key() == object.key() ||
           std::ranges::contains(dependents, used->key(), &Object::key);
  };
  for (const auto& other : all_) {
    if (std::ranges::any_of(other->uses, is_lost)) dependents.push_back(other);
  }
  return dependents;
}

void Objects::Replace(std::shared_ptr<const Object> object) {
  std::erase(all_, Find(object->kind, object->name));
  const auto dependents = DependentsOf(*object);
  all_.push_back(std::move(object));
  std::ranges::stable_partition(
      all_, [&](const auto& other) { return !std::ranges::contains(dependents, other); });
}

void Objects::Drop(const Object& object) {
  const auto dependents = DependentsOf(object);
  std::erase_if(all_, [&](const auto& other) {
    return other.get() == &object || std::ranges::contains(dependents, other);
  });
}

std::string ObjectName(std::vector<std::string> parts) {
  if (parts.size() == 3 && parts[0] == "materialize") parts.erase(parts.begin());
  if (parts.size() == 2 && parts[0] == "public") parts.erase(parts.begin());
  std::string name;
  for (const std::string& part : parts) name += (name.empty() ? "" : ".") + part;
  return name;
}

}  // namespace frazil::sql

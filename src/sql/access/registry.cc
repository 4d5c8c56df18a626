#include "sql/access/registry.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "sql/parser.h"

namespace frazil::sql {

std::string_view ToString(Privilege privilege) {
  constexpr std::array kNames = {"SELECT", "INSERT", "UPDATE", "DELETE",
                                 "ALTER",  "CREATE", "USAGE",  "OWNERSHIP"};
  return kNames[std::to_underlying(privilege)];
}

bool Securable::Covers(const Securable& other) const {
  if (*this == other) return true;
  const bool is_in_catalog =
      other.kind == ObjectKind::kTable || other.kind == ObjectKind::kNamespace;
  return kind == ObjectKind::kNamespace && is_in_catalog && catalog == other.catalog &&
         (name.empty() || other.name.starts_with(name + '.'));
}

std::string ToString(const Securable& securable) {
  const auto& [kind, name, catalog] = securable;
  if (name.empty()) return catalog.empty() ? "CATALOG" : "CATALOG " + catalog;
  return Concat(ToUpper(ToString(kind)), " ", catalog, catalog.empty() ? "" : ".", name);
}

std::set<std::string> Registry::RolesOf(const std::string& role) const {
  std::set<std::string> all;
  for (std::vector<std::string> next{role}; !next.empty();) {
    const auto found = roles.find(next.back());
    next.pop_back();
    if (found != roles.end() && all.insert(found->first).second) {
      next.append_range(found->second.member_of);
    }
  }
  if (!all.empty()) all.emplace(kEveryone);
  return all;
}

bool Registry::IsAdministrator(const std::string& role) const {
  return std::ranges::any_of(RolesOf(role), [&](const std::string& each) {
    return each != kEveryone && roles.at(each).is_administrator;
  });
}

bool Registry::Allows(const std::string& role, Privilege privilege, const Securable& on,
                      const std::string& owner) const {
  const std::set<std::string> own = RolesOf(role);
  if (IsAdministrator(role) || (owner != kEveryone && own.contains(owner))) return true;
  return std::ranges::any_of(grants, [&](const Grant& grant) {
    return grant.privilege == privilege && own.contains(grant.role) && grant.on.Covers(on) &&
           (grant.grantor.empty() || grant.grantor == owner);
  });
}

Standing Registry::StandingOf(const ObjectKey& key) const {
  const auto found = standings.find(key);
  return found == standings.end() ? Standing{} : found->second;
}

void Registry::Forget(const ObjectKey& key) {
  standings.erase(key);
  // A table is only declared here. Grants on it go by its name in the catalog.
  if (key.kind == ObjectKind::kTable) return;
  std::erase_if(grants,
                [&](const Grant& grant) { return grant.on == Securable{key.kind, key.name}; });
}

}  // namespace frazil::sql

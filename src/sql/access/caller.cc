#include "sql/access/caller.h"

#include <algorithm>

#include "base/cause.h"

namespace frazil::sql {

std::string OwnerOf(const Table& table) {
  return FindProperty(table.metadata->properties, kOwnerProperty).value_or("");
}

bool Caller::is_administrator() const { return !registry_ || registry_()->IsAdministrator(role_); }

Status Caller::RequireAdministrator(std::string_view deed) const {
  if (is_administrator()) return Status::OK();
  return Refuse(Cause::kDenied, "permission denied: only an administrator may ", deed);
}

Status Caller::Require(Privilege privilege, const Securable& on, const std::string& owner) const {
  if (!registry_ || registry_()->Allows(role_, privilege, on, owner)) return Status::OK();
  if (privilege == Privilege::kOwnership) {
    return Refuse(Cause::kDenied, "permission denied: the role ", role_, " does not own ",
                  ToString(on), ". Ask its owner, or an administrator");
  }
  return Refuse(Cause::kDenied, "permission denied for the role ", role_, ". It needs GRANT ",
                ToString(privilege), " ON ", ToString(on), " TO ", role_);
}

Status Caller::Require(Privilege privilege, const ObjectKey& object) const {
  if (!registry_) return Status::OK();
  return Require(privilege, {object.kind, object.name}, registry_()->StandingOf(object).owner);
}

bool Caller::Sees(const Securable& securable, const std::string& owner) const {
  if (!registry_) return true;
  const std::shared_ptr<const Registry> registry = registry_();
  if (registry->Allows(role_, Privilege::kOwnership, securable, owner)) return true;
  const std::set<std::string> roles = registry->RolesOf(role_);
  return std::ranges::any_of(registry->grants, [&](const Grant& grant) {
    if (!roles.contains(grant.role)) return false;
    if (securable.kind == ObjectKind::kNamespace) {
      return grant.on.Covers(securable) || securable.Covers(grant.on);
    }
    const bool is_for_names = grant.privilege >= Privilege::kCreate && grant.on != securable;
    return !is_for_names && registry->Allows(role_, grant.privilege, securable, owner);
  });
}

bool Caller::Sees(const ObjectKey& object) const {
  if (!registry_) return true;
  return Require(Privilege::kSelect, {ObjectKind::kNamespace, std::string(kStatusSchema), ""})
             .ok() ||
         Sees({object.kind, object.name}, registry_()->StandingOf(object).owner);
}

}  // namespace frazil::sql

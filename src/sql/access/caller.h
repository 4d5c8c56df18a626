// On whose behalf a statement, a request or a sink runs, and what that role may do right now.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "catalog/catalog.h"
#include "sql/access/registry.h"

namespace frazil::sql {

// Names the role that has made a table. Those of administrators have none.
inline constexpr std::string_view kOwnerProperty = "frazil.owner";

std::string OwnerOf(const Table& table);

// Safe to share between threads. A refusal has Cause::kDenied, and says what would have to be
// granted.
class Caller {
 public:
  using RegistrySource = std::function<std::shared_ptr<const Registry>()>;

  Caller() = default;  // Outside a server, where everything is allowed.
  Caller(std::string role, RegistrySource registry)
      : role_(std::move(role)), registry_(std::move(registry)) {}

  const std::string& role() const { return role_; }
  // The newest. Null outside a server.
  std::shared_ptr<const Registry> registry() const { return registry_ ? registry_() : nullptr; }
  bool is_administrator() const;

  Status RequireAdministrator(std::string_view deed) const;  // "create a role"
  Status Require(Privilege privilege, const Securable& on, const std::string& owner = "") const;
  Status Require(Privilege privilege, const ObjectKey& object) const;

  // Whether it has any privilege on it; or for a namespace, on anything in it.
  bool Sees(const Securable& securable, const std::string& owner = "") const;
  // SELECT on the namespace of the status tables shows all objects too.
  bool Sees(const ObjectKey& object) const;

 private:
  std::string role_;
  RegistrySource registry_;
};

}  // namespace frazil::sql

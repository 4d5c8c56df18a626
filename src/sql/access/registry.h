// What a server knows beside its objects: roles, their grants and tokens, and each object's owner.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "sql/objects.h"

namespace frazil::sql {

inline constexpr std::string_view kAdministrator = "frazil";  // Every server has this role.
inline constexpr std::string_view kEveryone = "public";
inline constexpr std::string_view kStatusSchema = "frazil";

enum class Privilege : uint8_t {
  kSelect,
  kInsert,
  kUpdate,
  kDelete,
  kAlter,
  kCreate,
  kUsage,
  kOwnership,  // Cannot be granted.
};

std::string_view ToString(Privilege privilege);  // "SELECT"

// An object; or a table or a namespace by its full name, which is empty for all of a catalog.
struct Securable {
  ObjectKind kind{};
  std::string name;
  std::string catalog;  // A connection's name. Empty for the command line's.

  auto operator<=>(const Securable&) const = default;

  // Whether it is `other`, or a namespace that holds it.
  bool Covers(const Securable& other) const;
};

std::string ToString(const Securable& securable);  // "TABLE lake.n.t"

struct Grant {
  std::string role;
  Privilege privilege{};
  Securable on;
  // Of a grant by an owner, which holds only while that role owns what has the name. Else empty.
  std::string grantor;

  auto operator<=>(const Grant&) const = default;
};

struct Role {
  std::string verifier;  // Of its password, as passwords.h makes it. Empty if it has none.
  bool is_administrator = false;
  bool may_log_in = true;
  std::set<std::string> member_of;
};

struct ApiToken {
  std::string role;
  std::string digest;
  WallTime created;
  std::optional<WallTime> expires;
};

struct Standing {
  int64_t id = 0;
  std::string owner{kAdministrator};
  WallTime created;
  bool is_paused = false;
  bool is_from_file = false;
};

struct Registry {
  // Itself, those that it is a member of at any remove, and everyone. None if it does not exist.
  std::set<std::string> RolesOf(const std::string& role) const;
  bool IsAdministrator(const std::string& role) const;
  // The one check. `owner` is that of `on`, or empty.
  bool Allows(const std::string& role, Privilege privilege, const Securable& on,
              const std::string& owner) const;

  Standing StandingOf(const ObjectKey& key) const;
  void Forget(const ObjectKey& key);  // With the grants on it.

  // Until the administrator has a password, whoever reaches the server is taken for that role.
  bool is_open() const { return roles.at(std::string(kAdministrator)).verifier.empty(); }

  std::map<std::string, Role> roles = {{std::string(kAdministrator), {.is_administrator = true}}};
  std::set<Grant> grants;
  std::map<std::string, ApiToken> tokens;  // By name.
  std::map<ObjectKey, Standing> standings;
  int64_t last_id = 0;
};

}  // namespace frazil::sql

// CREATE, ALTER, DROP and SHOW for roles.
#include <array>
#include <optional>
#include <ranges>
#include <utility>

#include "base/cause.h"
#include "catalog/listing.h"
#include "sql/access/passwords.h"
#include "sql/access/statements.h"
#include "sql/secret.h"
#include "sql/session.h"
#include "sql/tables.h"

namespace frazil::sql {
namespace {

struct RoleChange {
  std::optional<std::string> password;  // Empty for none.
  std::optional<bool> is_administrator;
  std::optional<bool> may_log_in;

  void ApplyTo(Role& role) const {
    role.is_administrator = is_administrator.value_or(role.is_administrator);
    role.may_log_in = may_log_in.value_or(role.may_log_in);
    if (password) role.verifier = VerifierFor(*password, role.verifier);
  }
};

Result<std::string> ParsePassword(Parser& parser) {
  if (parser.Accept("NULL")) return "";
  const Place place = parser.Here();
  std::string password;
  if (parser.Accept("SECRET")) {
    ARROW_RETURN_NOT_OK(parser.RequireAdministrator("take a password from a secret"));
    ARROW_ASSIGN_OR_RAISE(const auto secret, parser.Use<Secret>());
    password = secret->Reveal();
  } else {
    ARROW_ASSIGN_OR_RAISE(password, parser.String());
  }
  if (password.empty()) return ErrorAt(place, "a password cannot be empty. For none, write NULL");
  return password;
}

Result<RoleChange> ParseChange(Parser& parser) {
  RoleChange change;
  parser.Accept("WITH");
  while (true) {
    if (parser.Accept("PASSWORD") || parser.Accept("ENCRYPTED PASSWORD")) {
      ARROW_ASSIGN_OR_RAISE(change.password, ParsePassword(parser));
    } else if (parser.Sees("SUPERUSER") || parser.Sees("NOSUPERUSER")) {
      change.is_administrator = parser.Take().Is("SUPERUSER");
    } else if (parser.Sees("LOGIN") || parser.Sees("NOLOGIN")) {
      change.may_log_in = parser.Take().Is("LOGIN");
    } else if (!parser.Accept("INHERIT")) {
      return change;
    }
  }
}

Status CheckOwnsNothing(const Registry& registry, const std::string& role) {
  for (const auto& [key, standing] : registry.standings) {
    if (standing.owner != role || key.kind == ObjectKind::kTable) continue;
    return Refuse(Cause::kInUse, "the role ", role, " owns the ", ToString(key.kind), " ", key.name,
                  ". Drop that, or give it to another role with ALTER … OWNER TO");
  }
  return Status::OK();
}

// Or a later role of the same name would own them.
Result<Rows> CheckOwnsNoTable(const std::string& role, Session& session) {
  ARROW_ASSIGN_OR_RAISE(const auto registry, RegistryOf(session));
  if (!registry->roles.contains(role) || role == kAdministrator) return Rows();
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf({}, session.environment));
  ARROW_ASSIGN_OR_RAISE(const auto names, TablesBelow(*catalog, {}));
  for (const TableName& name : names) {
    if (catalog->Load(name).ValueOr(std::nullopt).transform(OwnerOf) != role) continue;
    return Refuse(Cause::kInUse, "the role ", role, " owns the table ", ToString(name),
                  ". Drop that, or give it to another role with ALTER TABLE … OWNER TO");
  }
  return Rows();
}

}  // namespace

Result<std::shared_ptr<const Registry>> RegistryOf(const Session& session) {
  if (auto registry = session.environment.caller.registry()) return registry;
  return Refuse(Cause::kUnsupported, "only a server takes this statement. Start frazil serve, and ",
                "send it with psql");
}

Status CheckMayMakeLogin(const Session& session) {
  if (!session.came_with_token || session.environment.caller.is_administrator())
    return Status::OK();
  return Refuse(Cause::kDenied,
                "permission denied: a token cannot make a token or a password. Log in with the "
                "role's password");
}

Status CheckRoleExists(const Registry& registry, const std::string& role) {
  if (registry.roles.contains(role)) return Status::OK();
  return Refuse(Cause::kNoObject, "there is no role ", Quoted(role), ". SHOW ROLES lists them");
}

Result<Statement> ParseCreateRole(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("create a role"));
  const bool may_exist = parser.Accept("IF NOT EXISTS");
  const Place place = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  if (name == kEveryone || name.contains(':')) {
    return ErrorAt(place, "a role's name has no colon, and is not ", kEveryone);
  }
  ARROW_ASSIGN_OR_RAISE(const RoleChange change, ParseChange(parser));
  const auto amend = [=](Registry& registry, Session& session) -> Result<Rows> {
    if (registry.roles.contains(name) && may_exist) return Rows();
    if (registry.roles.contains(name) && !session.is_pipeline) {
      return Refuse(Cause::kExists, "the role ", Quoted(name), " exists already. Use ALTER ROLE");
    }
    change.ApplyTo(registry.roles[name]);
    if (registry.is_open()) {
      session.warnings.push_back(Concat(
          "anyone who reaches this server is an administrator until the role ", kAdministrator,
          " has a password. Write ALTER ROLE ", kAdministrator, " PASSWORD '…'"));
    }
    return Rows();
  };
  return Statement{.tag = "CREATE ROLE", .amend = amend};
}

Result<Statement> ParseAlterRole(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  ARROW_ASSIGN_OR_RAISE(const RoleChange change, ParseChange(parser));
  const auto amend = [=](Registry& registry, Session& session) -> Result<Rows> {
    const Caller& caller = session.environment.caller;
    if (name != caller.role() || change.is_administrator || change.may_log_in) {
      ARROW_RETURN_NOT_OK(caller.RequireAdministrator("change a role, but for its own password"));
    }
    ARROW_RETURN_NOT_OK(CheckRoleExists(registry, name) & CheckMayMakeLogin(session));
    if (name == kAdministrator &&
        (change.password == "" || change.is_administrator == false || change.may_log_in == false)) {
      return Error(ErrorKind::kUsage, "the role ", name, " can only be given another password");
    }
    change.ApplyTo(registry.roles[name]);
    return Rows();
  };
  return Statement{.tag = "ALTER ROLE", .amend = amend};
}

Result<Statement> ParseDropRole(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("drop a role"));
  const bool may_be_missing = parser.Accept("IF EXISTS");
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  const auto amend = [=](Registry& registry, Session&) -> Result<Rows> {
    if (!may_be_missing) ARROW_RETURN_NOT_OK(CheckRoleExists(registry, name));
    if (name == kAdministrator) return Error(ErrorKind::kUsage, "every server has the role ", name);
    ARROW_RETURN_NOT_OK(CheckOwnsNothing(registry, name));
    registry.roles.erase(name);
    for (auto& [other, role] : registry.roles) role.member_of.erase(name);
    std::erase_if(registry.grants, [&](const Grant& grant) { return grant.role == name; });
    std::erase_if(registry.tokens, [&](const auto& entry) { return entry.second.role == name; });
    return Rows();
  };
  return Statement{
      .tag = "DROP ROLE", .execute = std::bind_front(CheckOwnsNoTable, name), .amend = amend};
}

Result<Statement> ParseShowRoles(Parser& /*parser*/) {
  return Statement{.execute = [](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto registry, RegistryOf(session));
    const auto word = [](bool holds) { return holds ? "yes" : "no"; };
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, role] : registry->roles) {
      std::string groups;
      for (const std::string& group : role.member_of)
        groups += (groups.empty() ? "" : ", ") + group;
      rows.push_back({name, word(registry->IsAdministrator(name)), word(role.may_log_in), groups});
    }
    return TextRows({"name", "administrator", "login", "member_of"}, rows);
  }};
}

}  // namespace frazil::sql

// GRANT, REVOKE, SHOW GRANTS and SHOW PRIVILEGES.
#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/cause.h"
#include "sql/access/guarded_catalog.h"
#include "sql/access/statements.h"
#include "sql/inputs.h"
#include "sql/session.h"
#include "sql/tables.h"

namespace frazil::sql {
namespace {

using enum Privilege;
using Privileges = std::vector<Privilege>;
using Names = std::vector<std::string>;

struct KindWords {
  std::string_view name;
  ObjectKind kind;
};

constexpr auto kKinds = std::to_array<KindWords>({
    {"TABLE", ObjectKind::kTable},
    {"VIEW", ObjectKind::kTable},
    {"MATERIALIZED VIEW", ObjectKind::kTable},
    {"NAMESPACE", ObjectKind::kNamespace},
    {"SCHEMA", ObjectKind::kNamespace},
    {"ALL TABLES IN NAMESPACE", ObjectKind::kNamespace},
    {"ALL TABLES IN SCHEMA", ObjectKind::kNamespace},
    {"SECRET", ObjectKind::kSecret},
    {"CONNECTION", ObjectKind::kConnection},
    {"DESTINATION", ObjectKind::kDestination},
    {"SOURCE", ObjectKind::kSource},
    {"SINK", ObjectKind::kSink},
});

Privileges PrivilegesOn(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::kNamespace:
      return {kSelect, kInsert, kUpdate, kDelete, kAlter, kCreate, kUsage};
    case ObjectKind::kTable:
      return {kSelect, kInsert, kUpdate, kDelete, kAlter};
    case ObjectKind::kSource:
      return {kSelect, kInsert};
    case ObjectKind::kSink:
      return {kSelect, kAlter};
    default:
      return {kUsage};
  }
}

// None if no privilege is next.
Result<Privileges> ParsePrivileges(Parser& parser) {
  const Privileges all = PrivilegesOn(ObjectKind::kNamespace);
  Privileges privileges;
  do {
    const auto found =
        std::ranges::find_if(all, [&](auto each) { return parser.Sees(ToString(each)); });
    if (found == all.end())
      return privileges.empty() ? Result<Privileges>(privileges) : parser.Unexpected();
    parser.Take();
    privileges.push_back(*found);
  } while (parser.Accept(","));
  return privileges;
}

struct Target {
  Securable on;
  TableLink link;  // Of a table.
};

Result<Target> ParseTarget(Parser& parser, const KindWords* words) {
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const NameParts parts, parser.IdentifiersJoinedBy("."));
  const Objects& objects = parser.objects();
  const bool is_source = words == nullptr && objects.Find(ObjectKind::kSource, ObjectName(parts));
  const ObjectKind kind = is_source ? ObjectKind::kSource
                          : words   ? words->kind
                                    : ObjectKind::kTable;
  if (kind < ObjectKind::kView) {
    const auto object = objects.Get(kind, ObjectName(parts));
    ARROW_RETURN_NOT_OK(Locate(parser.Since(start), object.status()));
    return Target{{kind, (*object)->name}};
  }
  TableLink link =
      kind == ObjectKind::kTable ? LinkOf(objects, parts) : LinkOfNamespace(objects, parts);
  const std::string name =
      kind == ObjectKind::kTable ? ToString(link.name) : NamespaceOf(link.name);
  return Target{{kind, name, link.catalog ? link.catalog->name : ""}, std::move(link)};
}

// A table may be named "source", so the word alone does not tell.
bool SeesKindAndName(const Parser& parser) {
  const Token& next = parser.Peek(1);
  return next.is_name() && !next.Is("TO") && !next.Is("FROM") &&
         std::ranges::any_of(kKinds, [&](const KindWords& words) {
           return parser.Peek().Is(words.name.substr(0, words.name.find(' ')));
         });
}

Result<std::vector<Target>> ParseTargets(Parser& parser) {
  if (parser.Accept("CATALOG")) {
    Securable whole{ObjectKind::kNamespace};
    if (parser.Sees("TO") || parser.Sees("FROM")) return std::vector<Target>{{whole}};
    ARROW_ASSIGN_OR_RAISE(const auto connection, UseConnection(parser, "ICEBERG CATALOG"));
    whole.catalog = connection->name;
    return std::vector<Target>{{whole}};
  }
  const KindWords* const words = parser.AcceptOneOf(kKinds);
  std::vector<Target> targets;
  do {
    if (!targets.empty() && SeesKindAndName(parser)) {
      return ErrorAt(parser.Here(), "the kind stands once, before the first name. ",
                     "Write one statement for each kind");
    }
    ARROW_ASSIGN_OR_RAISE(targets.emplace_back(), ParseTarget(parser, words));
  } while (parser.Accept(","));
  return targets;
}

// Empty if it has none.
Result<std::string> OwnerOf(Session& session, const Target& target) {
  if (target.on.kind == ObjectKind::kNamespace) return "";
  if (target.on.kind != ObjectKind::kTable) {
    return session.environment.caller.registry()
        ->StandingOf({target.on.kind, target.on.name})
        .owner;
  }
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(target.link, session.environment));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog->Load(target.link.name));
  return table ? sql::OwnerOf(*table) : "";
}

// As Grant::grantor has it.
Result<std::string> GrantorOf(Session& session, const Target& target) {
  const Caller& caller = session.environment.caller;
  if (caller.is_administrator()) return "";
  if (target.on.kind == ObjectKind::kNamespace) {
    return caller.RequireAdministrator("grant or revoke on a namespace");
  }
  ARROW_ASSIGN_OR_RAISE(const std::string owner, OwnerOf(session, target));
  ARROW_RETURN_NOT_OK(caller.Require(kOwnership, target.on, owner));
  return owner;
}

Status Apply(const Grant& grant, bool revokes, Registry& registry) {
  if (grant.role != kEveryone) ARROW_RETURN_NOT_OK(CheckRoleExists(registry, grant.role));
  if (!revokes) {
    registry.grants.insert(grant);
    return Status::OK();
  }
  std::erase_if(registry.grants, [&](const Grant& other) {
    return other.role == grant.role && other.privilege == grant.privilege && other.on == grant.on &&
           (grant.grantor.empty() || other.grantor == grant.grantor);
  });
  return Status::OK();
}

Result<Statement> ParseMembership(Parser& parser, bool revokes) {
  ARROW_ASSIGN_OR_RAISE(const Names groups, parser.IdentifiersJoinedBy(","));
  ARROW_RETURN_NOT_OK(parser.Expect(revokes ? "FROM" : "TO"));
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("change the members of a role"));
  ARROW_ASSIGN_OR_RAISE(const Names members, parser.IdentifiersJoinedBy(","));
  return Statement{.amend = [=](Registry& registry, Session&) -> Result<Rows> {
    for (const std::string& group : groups) {
      for (const std::string& member : members) {
        ARROW_RETURN_NOT_OK(CheckRoleExists(registry, group) & CheckRoleExists(registry, member));
        std::set<std::string>& member_of = registry.roles[member].member_of;
        member_of.erase(group);
        if (!revokes) member_of.insert(group);
      }
    }
    return Rows();
  }};
}

Result<Rows> ShowPrivileges(const std::vector<Target>& targets, Session& session) {
  ARROW_RETURN_NOT_OK(RegistryOf(session));
  std::vector<std::vector<std::string>> rows;
  for (const Target& target : targets) {
    ARROW_ASSIGN_OR_RAISE(const std::string owner, OwnerOf(session, target));
    Privileges possible = PrivilegesOn(target.on.kind);
    possible.push_back(kOwnership);
    for (const Privilege each : possible) {
      if (!session.environment.caller.Require(each, target.on, owner).ok()) continue;
      rows.push_back({ToString(target.on), std::string(ToString(each))});
    }
  }
  return TextRows({"object", "privilege"}, rows);
}

}  // namespace

Result<Statement> ParseGrant(Parser& parser, bool revokes) {
  const Place start = parser.Here();
  const bool is_all = parser.Accept("ALL PRIVILEGES") || parser.Accept("ALL");
  Privileges privileges;
  if (!is_all) ARROW_RETURN_NOT_OK(ParsePrivileges(parser).Value(&privileges));
  if (!is_all && privileges.empty()) {
    if (parser.Peek(1).Is("ON")) return parser.Unexpected();
    return ParseMembership(parser, revokes);
  }
  const Place named = parser.Since(start);
  ARROW_RETURN_NOT_OK(parser.Expect("ON"));
  const bool is_for_tables = parser.Sees("ALL TABLES");
  ARROW_ASSIGN_OR_RAISE(const std::vector<Target> targets, ParseTargets(parser));
  const auto possible = [is_for_tables](const Target& target) {
    return PrivilegesOn(is_for_tables ? ObjectKind::kTable : target.on.kind);
  };
  for (const Target& target : targets) {
    Names known;
    for (const Privilege each : possible(target)) known.emplace_back(ToString(each));
    for (const Privilege each : privileges) {
      if (std::ranges::contains(known, ToString(each))) continue;
      return ErrorAt(named, "a privilege on ", ToString(target.on), " is ", Alternatives(known));
    }
  }
  ARROW_RETURN_NOT_OK(parser.Expect(revokes ? "FROM" : "TO"));
  ARROW_ASSIGN_OR_RAISE(const Names roles, parser.IdentifiersJoinedBy(","));

  // To find a table's owner may be slow, so that is done before the registry is locked.
  const auto grants = std::make_shared<std::vector<Grant>>();
  const auto execute = [=](Session& session) -> Result<Rows> {
    for (const Target& target : targets) {
      ARROW_ASSIGN_OR_RAISE(const std::string grantor, GrantorOf(session, target));
      for (const Privilege privilege : is_all ? possible(target) : privileges) {
        for (const std::string& role : roles)
          grants->push_back({role, privilege, target.on, grantor});
      }
    }
    return Rows();
  };
  const auto amend = [grants, revokes](Registry& registry, Session&) -> Result<Rows> {
    for (const Grant& grant : *grants) ARROW_RETURN_NOT_OK(Apply(grant, revokes, registry));
    return Rows();
  };
  return Statement{.execute = execute, .amend = amend};
}

Result<Statement> ParseShowPrivileges(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Target> targets, ParseTargets(parser));
  return Statement{.tag = "SHOW PRIVILEGES", .execute = std::bind_front(ShowPrivileges, targets)};
}

Result<Statement> ParseShowGrants(Parser& parser) {
  std::string only;
  if (parser.Accept("FOR")) ARROW_RETURN_NOT_OK(parser.Identifier().Value(&only));
  return Statement{.execute = [only](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto registry, RegistryOf(session));
    const Caller& caller = session.environment.caller;
    const std::set<std::string> own = registry->RolesOf(caller.role());
    std::vector<std::vector<std::string>> rows;
    for (const Grant& grant : registry->grants) {
      const bool is_visible =
          caller.is_administrator() || own.contains(grant.role) || own.contains(grant.grantor);
      if (!is_visible || (!only.empty() && !registry->RolesOf(only).contains(grant.role))) continue;
      rows.push_back(
          {grant.role, std::string(ToString(grant.privilege)), ToString(grant.on), grant.grantor});
    }
    return TextRows({"role", "privilege", "object", "granted_by_owner"}, rows);
  }};
}

}  // namespace frazil::sql

// CREATE, DROP and SHOW for API tokens.
#include <optional>

#include "base/cause.h"
#include "base/units.h"
#include "sql/access/passwords.h"
#include "sql/access/statements.h"
#include "sql/session.h"

namespace frazil::sql {
namespace {

Status CheckMayManage(const Caller& caller, const std::string& role) {
  return role == caller.role() ? Status::OK()
                               : caller.RequireAdministrator("manage another role's tokens");
}

}  // namespace

Result<Statement> ParseCreateToken(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  std::string chosen;
  if (parser.Accept("FOR ROLE") || parser.Accept("FOR")) {
    ARROW_ASSIGN_OR_RAISE(chosen, parser.Identifier());
  }
  std::optional<Duration> lifetime;
  if (parser.Accept("VALID FOR")) {
    const Place place = parser.Here();
    ARROW_ASSIGN_OR_RAISE(const std::string text, parser.String());
    ARROW_RETURN_NOT_OK(Locate(place, ParseDuration(text).Value(&lifetime)));
  }
  return Statement{.amend = [=](Registry& registry, Session& session) -> Result<Rows> {
    if (session.is_pipeline) {
      return Error(ErrorKind::kUsage, "a token is shown only once, so create it with psql");
    }
    const std::string role = chosen.empty() ? session.environment.caller.role() : chosen;
    ARROW_RETURN_NOT_OK(CheckMayManage(session.environment.caller, role) &
                        CheckRoleExists(registry, role) & CheckMayMakeLogin(session));
    const std::string text = NewToken();
    ApiToken token{role, DigestOfToken(text), session.environment.clock.Now()};
    if (lifetime) token.expires = token.created + *lifetime;
    if (!registry.tokens.emplace(name, token).second) {
      return Refuse(Cause::kExists, "the token ", Quoted(name),
                    " exists already. Choose another name");
    }
    return TextRows({"token"}, {{text}});
  }};
}

Result<Statement> ParseDropToken(Parser& parser) {
  const bool may_be_missing = parser.Accept("IF EXISTS");
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  return Statement{.amend = [=](Registry& registry, Session& session) -> Result<Rows> {
    const auto token = registry.tokens.find(name);
    if (token == registry.tokens.end()) {
      if (may_be_missing) return Rows();
      return Refuse(Cause::kNoObject, "there is no token ", Quoted(name),
                    ". SHOW TOKENS lists them");
    }
    ARROW_RETURN_NOT_OK(CheckMayManage(session.environment.caller, token->second.role));
    registry.tokens.erase(token);
    return Rows();
  }};
}

Result<Statement> ParseShowTokens(Parser& /*parser*/) {
  return Statement{.execute = [](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto registry, RegistryOf(session));
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, token] : registry->tokens) {
      if (!CheckMayManage(session.environment.caller, token.role).ok()) continue;
      rows.push_back({name, token.role, FormatTime(token.created),
                      token.expires.transform(FormatTime).value_or("")});
    }
    return TextRows({"name", "role", "created_at", "expires_at"}, rows);
  }};
}

}  // namespace frazil::sql

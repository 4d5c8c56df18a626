// The statements about roles, tokens and grants. They need a server.
#pragma once

#include <memory>
#include <string>

#include "sql/access/registry.h"
#include "sql/statement.h"

namespace frazil::sql {

// Each begins after the words that session.cc lists for it. In roles.cc:
Result<Statement> ParseCreateRole(Parser& parser);
Result<Statement> ParseAlterRole(Parser& parser);
Result<Statement> ParseDropRole(Parser& parser);
Result<Statement> ParseShowRoles(Parser& parser);
// In tokens.cc:
Result<Statement> ParseCreateToken(Parser& parser);
Result<Statement> ParseDropToken(Parser& parser);
Result<Statement> ParseShowTokens(Parser& parser);
// In grants.cc:
Result<Statement> ParseGrant(Parser& parser, bool revokes);
Result<Statement> ParseShowGrants(Parser& parser);
Result<Statement> ParseShowPrivileges(Parser& parser);

// Fails outside a server.
Result<std::shared_ptr<const Registry>> RegistryOf(const Session& session);

// A token that could make another login would outlast its expiry, and DROP TOKEN.
Status CheckMayMakeLogin(const Session& session);

Status CheckRoleExists(const Registry& registry, const std::string& role);

}  // namespace frazil::sql

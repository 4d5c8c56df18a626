// From what an HTTP client presents to the role that it is.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"
#include "sql/access/registry.h"

namespace frazil::server {

inline constexpr std::chrono::seconds kSessionLifetime = std::chrono::hours(12);

// `authorization` is the header: a token after "Bearer", or a role and its password after "Basic".
// Without one, an open server gives its administrator. A failure has Cause::kLogin.
Result<std::string> Authenticate(const sql::Registry& registry,
                                 const std::optional<std::string>& authorization, WallTime now);

// What follows "Bearer"; or empty.
std::string BearerOf(const std::optional<std::string>& authorization);
bool IsApiToken(const std::optional<std::string>& authorization);
// A role and its password, from what follows "Basic"; or both empty.
std::pair<std::string, std::string> BasicOf(const std::optional<std::string>& authorization);

// Gives a token for kSessionLifetime. It is stored nowhere, and ends if the password changes.
Result<std::string> StartSession(const sql::Registry& registry, const std::string& role,
                                 std::string_view password, WallTime now);

}  // namespace frazil::server

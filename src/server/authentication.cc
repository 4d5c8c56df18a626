#include "server/authentication.h"

#include "base/cause.h"
#include "base/hex.h"
#include "base/split.h"
#include "base/url.h"
#include "sql/access/passwords.h"
#include "storage/wire.h"

namespace frazil::server {
namespace {

constexpr std::string_view kSessionPrefix = "frzs_";

Status Refused() {
  return Refuse(Cause::kLogin, "the token or the password is wrong, or has expired");
}

std::string After(std::string_view scheme, const std::optional<std::string>& authorization) {
  const std::string header = authorization.value_or("");
  if (!EqualsIgnoringCase(std::string_view(header).substr(0, scheme.size()), scheme)) return "";
  return std::string(Trim(std::string_view(header).substr(scheme.size())));
}

std::optional<sql::Verifier> VerifierOf(const sql::Registry& registry, const std::string& role) {
  const auto found = registry.roles.find(role);
  if (found == registry.roles.end() || !found->second.may_log_in) return std::nullopt;
  return sql::Verifier::Parse(found->second.verifier);
}

Status CheckPassword(const sql::Registry& registry, const std::string& role,
                     std::string_view password) {
  // As much work for a role that does not exist, so that the time does not tell.
  static const sql::Verifier kNobody = sql::Verifier::Of(sql::SecureRandomBytes(32));
  return VerifierOf(registry, role).value_or(kNobody).Matches(password) ? Status::OK() : Refused();
}

std::string SessionToken(const sql::Verifier& verifier, const std::string& role, int64_t end) {
  const std::string claim = Concat(kSessionPrefix, end, "/", PercentEncode(role), "/");
  return claim + Hex(wire::HmacSha256(verifier.server_key, claim));
}

int64_t Seconds(WallTime time) { return time.time_since_epoch() / std::chrono::seconds(1); }

Result<std::string> RoleOfSession(const sql::Registry& registry, std::string_view token,
                                  WallTime now) {
  const auto parts = Split(token.substr(kSessionPrefix.size()), '/');
  if (parts.size() != 3) return Refused();
  const int64_t end = ParseInteger(parts[0]).value_or(0);
  const std::string role = PercentDecode(parts[1]);
  const std::optional<sql::Verifier> verifier = VerifierOf(registry, role);
  if (!verifier || end <= Seconds(now) ||
      !sql::AreSameSecret(token, SessionToken(*verifier, role, end))) {
    return Refused();
  }
  return role;
}

Result<std::string> RoleOfToken(const sql::Registry& registry, std::string_view text,
                                WallTime now) {
  if (text.starts_with(kSessionPrefix)) return RoleOfSession(registry, text, now);
  const std::string digest = sql::DigestOfToken(text);
  for (const auto& [name, token] : registry.tokens) {
    const bool is_valid = now < token.expires.value_or(WallTime::max());
    if (token.digest == digest && is_valid && registry.roles.at(token.role).may_log_in)
      return token.role;
  }
  return Refused();
}

}  // namespace

std::string BearerOf(const std::optional<std::string>& authorization) {
  return After("Bearer ", authorization);
}

bool IsApiToken(const std::optional<std::string>& authorization) {
  const std::string token = BearerOf(authorization);
  return !token.empty() && !token.starts_with(kSessionPrefix);
}

std::pair<std::string, std::string> BasicOf(const std::optional<std::string>& authorization) {
  const std::string both = wire::FromBase64(After("Basic ", authorization)).value_or("");
  const size_t colon = both.find(':');
  if (colon == std::string::npos) return {};
  return {both.substr(0, colon), both.substr(colon + 1)};
}

Result<std::string> Authenticate(const sql::Registry& registry,
                                 const std::optional<std::string>& authorization, WallTime now) {
  if (!authorization || authorization == "Bearer None") {  // PyIceberg, when it has no token.
    if (registry.is_open()) return std::string(sql::kAdministrator);
    return Refuse(Cause::kLogin, "this needs a login. Send Authorization: Bearer TOKEN, or a role ",
                  "and its password as Basic");
  }
  if (const std::string token = BearerOf(authorization); !token.empty()) {
    return RoleOfToken(registry, token, now);
  }
  const auto [role, password] = BasicOf(authorization);
  ARROW_RETURN_NOT_OK(CheckPassword(registry, role, password));
  return role;
}

Result<std::string> StartSession(const sql::Registry& registry, const std::string& role,
                                 std::string_view password, WallTime now) {
  ARROW_RETURN_NOT_OK(CheckPassword(registry, role, password));
  const std::optional<sql::Verifier> verifier = VerifierOf(registry, role);
  if (!verifier) return Refused();
  return SessionToken(*verifier, role, Seconds(now + kSessionLifetime));
}

}  // namespace frazil::server

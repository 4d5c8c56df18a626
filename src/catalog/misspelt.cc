#include "catalog/misspelt.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/log.h"
#include "base/text.h"

namespace frazil {
namespace {

constexpr auto kWeightyNames = std::to_array<std::string_view>({
    "credential",
    "token",
    "scope",
    "oauth2-server-uri",
    "s3.endpoint",
    "s3.region",
    "s3.access-key-id",
    "s3.secret-access-key",
    "s3.session-token",
    "s3.role-arn",
    "s3.sse.type",
    "s3.sse.key",
    "glue.endpoint",
    "glue.region",
    "gcs.kms-key-name",
    "gcs.encryption-key",
    "gcs.credentials-path",
    "adls.account-name",
    "adls.account-key",
    "adls.sas-token",
    "adls.encryption-scope",
    "ssl.cabundle",
    "iglu.api-key",
});

// One character is missing, added or wrong, or two are swapped.
bool IsOneSlipAway(std::string_view a, std::string_view b) {
  const auto [rest_of_a, rest_of_b] = std::ranges::mismatch(a, b);
  a = {rest_of_a, a.end()};
  b = {rest_of_b, b.end()};
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  return std::max(a.size(), b.size()) <= 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

}  // namespace

void WarnOfMisspeltProperties(const Properties& properties) {
  for (const auto& [name, value] : properties) {
    std::string plain = ToLower(name);
    std::ranges::replace(plain, '_', '-');
    const auto* meant = std::ranges::find_if(
        kWeightyNames, [&](std::string_view known) { return IsOneSlipAway(plain, known); });
    if (meant == kWeightyNames.end() || *meant == name) continue;
    Log(LogLevel::kWarning,
        Concat("the property ", Quoted(name), " has no effect. Did you mean ", *meant, "?"));
  }
}

}  // namespace frazil

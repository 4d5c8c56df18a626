#include "sql/access/passwords.h"

#include <algorithm>
#include <utility>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "base/error.h"
#include "base/hex.h"
#include "base/split.h"
#include "storage/wire.h"

namespace frazil::sql {
namespace {

constexpr std::string_view kMechanism = "SCRAM-SHA-256";
constexpr size_t kKeyBytes = 32;
constexpr size_t kSaltBytes = 16;
constexpr int kMaxIterations = 100'000;  // Each login over HTTP costs the server that many.

unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

Verifier Verifier::Of(std::string_view password, std::string salt, int iterations) {
  if (salt.empty()) salt = SecureRandomBytes(kSaltBytes);
  std::string salted(kKeyBytes, '\0');
  FRAZIL_CHECK(PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), Bytes(salt),
                                 static_cast<int>(salt.size()), iterations, EVP_sha256(), kKeyBytes,
                                 Bytes(salted)) == 1);
  return {iterations, std::move(salt), wire::Sha256(wire::HmacSha256(salted, "Client Key")),
          wire::HmacSha256(salted, "Server Key")};
}

std::optional<Verifier> Verifier::Parse(std::string_view text) {
  std::string flat(text);
  std::ranges::replace(flat, '$', ':');
  const auto parts = Split(flat, ':');
  if (parts.size() != 5 || parts[0] != kMechanism) return std::nullopt;
  const int64_t iterations = ParseInteger(parts[1]).value_or(0);
  const auto bytes = [&](size_t i) { return wire::FromBase64(parts[i]).value_or(""); };
  Verifier verifier{static_cast<int>(iterations), bytes(2), bytes(3), bytes(4)};
  if (iterations < 1 || iterations > kMaxIterations || verifier.salt.empty() ||
      verifier.stored_key.size() != kKeyBytes || verifier.server_key.size() != kKeyBytes) {
    return std::nullopt;
  }
  return verifier;
}

std::string Verifier::ToString() const {
  return Concat(kMechanism, "$", iterations, ":", wire::Base64(salt), "$", wire::Base64(stored_key),
                ":", wire::Base64(server_key));
}

bool Verifier::Matches(std::string_view password) const {
  return AreSameSecret(Of(password, salt, iterations).stored_key, stored_key);
}

std::string VerifierFor(const std::string& password, const std::string& old) {
  if (password.empty() || Verifier::Parse(password)) return password;
  const std::optional<Verifier> known = Verifier::Parse(old);
  return known && known->Matches(password) ? old : Verifier::Of(password).ToString();
}

std::string SecureRandomBytes(size_t count) {
  std::string bytes(count, '\0');
  FRAZIL_CHECK(RAND_bytes(Bytes(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

bool AreSameSecret(std::string_view a, std::string_view b) {
  return CRYPTO_memcmp(wire::Sha256(a).data(), wire::Sha256(b).data(), kKeyBytes) == 0;
}

std::string NewToken() { return "frz_" + Hex(SecureRandomBytes(24)); }

std::string DigestOfToken(std::string_view token) { return Hex(wire::Sha256(token)); }

}  // namespace frazil::sql

// What is kept in place of a password or a token, and the checks against it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace frazil::sql {

// SCRAM-SHA-256, as RFC 7677 has it.
struct Verifier {
  static Verifier Of(std::string_view password, std::string salt = "", int iterations = 4096);
  // Postgres's form, "SCRAM-SHA-256$4096:salt$stored:server", which psql's \password sends.
  static std::optional<Verifier> Parse(std::string_view text);
  std::string ToString() const;

  bool Matches(std::string_view password) const;

  int iterations = 0;
  std::string salt;
  std::string stored_key;
  std::string server_key;
};

// The stored form of a password, which may have that form already; empty for an empty one. `old`
// stays if it matches, and with it the sessions that rest on it.
std::string VerifierFor(const std::string& password, const std::string& old);

std::string SecureRandomBytes(size_t count);

// It takes as long wherever they differ.
bool AreSameSecret(std::string_view a, std::string_view b);

std::string NewToken();
std::string DigestOfToken(std::string_view token);

}  // namespace frazil::sql

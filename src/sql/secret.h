// CREATE SECRET.
#pragma once

#include <string>

#include "sql/objects.h"
#include "sql/statement.h"

namespace frazil::sql {

struct Secret : Object {
  static constexpr ObjectKind kKind = ObjectKind::kSecret;
  Secret() : Object(kKind) {}

  // A file is read again each time, so that a sink that restarts has the newest text.
  std::string Reveal() const;
  std::string Value() const;  // The same, for a use that no message can quote.

  std::string first_value;
  std::string path;  // Of FROM FILE.
};

Result<Statement> ParseCreateSecret(Parser& parser);

// Puts *** for each secret that this process has revealed. A secret may be a URL or a user's name,
// which other code quotes freely.
std::string WithoutSecrets(std::string message);

class Caller;

// For one that was only tried, and would garble other messages for good.
void ForgetRevealed(const Secret& secret);

// While it lives, this thread hides only the secrets that `caller` may use, also by way of a source
// among `objects`. No other can get into that role's messages, unless it has guessed one; and to
// hide that would confirm the guess.
class SecretScope {
 public:
  SecretScope(const Caller& caller, const Objects& objects);
  SecretScope(const SecretScope&) = delete;
  SecretScope& operator=(const SecretScope&) = delete;
  ~SecretScope();

  bool Hides(const std::string& name) const;

 private:
  const Caller& caller_;
  const Objects& objects_;
  const SecretScope* const outer_;
};

// For the failure of what was done with the rights of `caller`, before another role sees it.
Status WithoutSecretsOf(const Caller& caller, const Objects& objects, const Status& status);

}  // namespace frazil::sql

#include "sql/secret.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>
#include <vector>

#include "base/small_file.h"
#include "sql/access/caller.h"
#include "storage/wire.h"

namespace frazil::sql {
namespace {

constexpr size_t kMaxSecretBytes = size_t{512} << 10;
// To hide a shorter one would garble messages, and so give it away.
constexpr size_t kMinHiddenBytes = 4;

struct Revealed {
  std::string name;
  std::string value;
  const Secret* origin = nullptr;  // Of a draft's.

  bool operator==(const Revealed&) const = default;
};

std::mutex revealed_mutex;
std::vector<Revealed> revealed;  // Longest first, since one may hold another.
thread_local const SecretScope* scope = nullptr;

void NoteRevealed(Revealed secret) {
  const std::scoped_lock lock(revealed_mutex);
  if (secret.value.size() < kMinHiddenBytes || std::ranges::contains(revealed, secret)) return;
  revealed.push_back(std::move(secret));
  std::ranges::sort(revealed, std::greater(), [](const auto& each) { return each.value.size(); });
}

bool IsInsideWord(const std::string& text, size_t at) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0; };
  return at > 0 && at < text.size() && is_letter(text[at - 1]) && is_letter(text[at]);
}

// Editors and `echo` end a file with a line break, which is no part of a password.
Result<std::string> ReadSecretFile(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(std::string text, ReadSmallFile(path, kMaxSecretBytes));
  while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
  return text;
}

// 'text', or decode('text', 'base64').
Result<std::string> ParseLiteral(Parser& parser) {
  const Place start = parser.Here();
  if (!parser.Peek().Is("DECODE")) return parser.String();
  ARROW_RETURN_NOT_OK(parser.Expect("DECODE ("));
  ARROW_ASSIGN_OR_RAISE(std::string text, parser.String());
  ARROW_RETURN_NOT_OK(parser.Expect(","));
  ARROW_ASSIGN_OR_RAISE(const std::string encoding, parser.String());
  ARROW_RETURN_NOT_OK(parser.Expect(")"));
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  std::optional<std::string> bytes = wire::FromBase64(text);
  if (bytes && EqualsIgnoringCase(encoding, "base64")) return *std::move(bytes);
  return ErrorAt(parser.Since(start), "this is not base64. Write it as decode('TEXT', 'base64')");
}

Status ParseText(Parser& parser, Secret& secret) {
  const Place start = parser.Here();
  do {
    ARROW_ASSIGN_OR_RAISE(const std::string part, ParseLiteral(parser));
    secret.first_value += part;
  } while (parser.Peek().Is("||") && parser.Accept("||"));
  parser.Hide(parser.Since(start));
  if (secret.first_value.size() <= kMaxSecretBytes) return Status::OK();
  return ErrorAt(start, "a secret has at most ", kMaxSecretBytes >> 10, " KiB");
}

Status ParseVariable(Parser& parser, Secret& secret) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("read the server's environment"));
  const Place place = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.String());
  const char* const value = std::getenv(name.c_str());
  if (value == nullptr) {
    return ErrorAt(place, "the environment variable ", Quoted(name), " is not set. Export it");
  }
  secret.first_value = value;
  return Status::OK();
}

Status ParseFile(Parser& parser, Secret& secret) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("read the server's files"));
  const Place place = parser.Here();
  ARROW_ASSIGN_OR_RAISE(secret.path, parser.String());
  return Locate(place, ReadSecretFile(secret.path).Value(&secret.first_value));
}

}  // namespace

std::string Secret::Value() const {
  std::error_code ignored;
  // A pipe gives its text only once, and a file may be missing while it is replaced.
  return std::filesystem::is_regular_file(path, ignored) ? ReadSecretFile(path).ValueOr(first_value)
                                                         : first_value;
}

std::string Secret::Reveal() const {
  std::string value = Value();
  NoteRevealed({name, value, is_draft() ? this : nullptr});
  return value;
}

Result<Statement> ParseCreateSecret(Parser& parser) {
  const auto secret = std::make_shared<Secret>();
  return ParseCreate(parser, secret, [&] {
    if (parser.Accept("AS")) return ParseText(parser, *secret);
    if (parser.Accept("FROM ENV")) return ParseVariable(parser, *secret);
    if (parser.Accept("FROM FILE")) return ParseFile(parser, *secret);
    return parser.Unexpected();
  });
}

std::string WithoutSecrets(std::string message) {
  const std::scoped_lock lock(revealed_mutex);
  for (const auto& [name, secret, origin] : revealed) {
    if (!message.contains(secret) || (scope != nullptr && !scope->Hides(name))) continue;
    for (size_t at = message.find(secret); at != std::string::npos;
         at = message.find(secret, at + 1)) {
      if (IsInsideWord(message, at) || IsInsideWord(message, at + secret.size())) continue;
      message.replace(at, secret.size(), "***");
    }
  }
  return message;
}

void ForgetRevealed(const Secret& secret) {
  const std::scoped_lock lock(revealed_mutex);
  std::erase_if(revealed, [&](const Revealed& each) { return each.origin == &secret; });
}

SecretScope::SecretScope(const Caller& caller, const Objects& objects)
    : caller_(caller), objects_(objects), outer_(std::exchange(scope, this)) {}

SecretScope::~SecretScope() { scope = outer_; }

bool SecretScope::Hides(const std::string& name) const {
  if (caller_.Require(Privilege::kUsage, ObjectKey{ObjectKind::kSecret, name}).ok()) return true;
  const auto secret = objects_.Find(ObjectKind::kSecret, name);
  const auto lends_it = [&](const auto& user) {
    return user->kind == ObjectKind::kSource &&
           caller_.Require(Privilege::kSelect, user->key()).ok();
  };
  return secret &&
         (secret->is_draft() || std::ranges::any_of(objects_.DependentsOf(*secret), lends_it));
}

Status WithoutSecretsOf(const Caller& caller, const Objects& objects, const Status& status) {
  const SecretScope own(caller, objects);
  return status.ok() ? status : status.WithMessage(WithoutSecrets(status.message()));
}

}  // namespace frazil::sql

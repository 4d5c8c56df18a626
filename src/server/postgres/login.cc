#include "server/postgres/login.h"

#include <utility>
#include <vector>

#include "base/cause.h"
#include "base/split.h"
#include "sql/access/passwords.h"
#include "storage/wire.h"

namespace frazil::server::postgres {
namespace {

constexpr size_t kMaxLoginBytes = 10'000;
constexpr uint32_t kVersion3 = 3 << 16;
constexpr uint32_t kCancelRequest = 80877102;
constexpr uint32_t kTlsRequest = 80877103;
constexpr uint32_t kGssRequest = 80877104;
constexpr std::string_view kMechanism = "SCRAM-SHA-256";

enum class Step : int32_t { kOk = 0, kSasl = 10, kSaslContinue = 11, kSaslFinal = 12 };

void Send(Channel& channel, Step step, std::string_view data = "") {
  std::string& out = channel.Begin('R');
  AppendInteger(std::to_underlying(step), out);
  out += data;
  channel.End();
}

Status Malformed() {
  return Refuse(Cause::kProtocol, "the login is malformed. It takes ", kMechanism);
}

Result<std::string> Answer(Channel& channel) {
  ARROW_RETURN_NOT_OK(channel.Flush());
  ARROW_ASSIGN_OR_RAISE(Message message, channel.Receive(kMaxLoginBytes));
  if (message.type != 'p') return Malformed();
  return std::move(message.body);
}

// Says which of a later version's wishes it does not know.
Result<Properties> ReadSettings(Channel& channel, uint32_t version, Reader& reader) {
  Properties settings;
  std::string unknown;
  int32_t count = 0;
  for (std::string name = reader.Text(); !name.empty(); name = reader.Text()) {
    settings[ToLower(name)] = reader.Text();
    if (!name.starts_with("_pq_.")) continue;
    AppendText(name, unknown);
    ++count;
  }
  ARROW_RETURN_NOT_OK(reader.Finish());
  if (version != kVersion3 || count > 0) {
    std::string& out = channel.Begin('v');
    AppendInteger(kVersion3, out);
    AppendInteger(count, out);
    out += unknown;
    channel.End();
  }
  return settings;
}

// Nobody has its password. It is the same each time, so a stranger cannot tell which roles exist.
sql::Verifier DecoyFor(const std::string& user) {
  static const std::string kKey = sql::SecureRandomBytes(32);
  return {4096, wire::HmacSha256(kKey, user).substr(0, 16), sql::SecureRandomBytes(32), kKey};
}

// RFC 5802, without channel binding.
Result<bool> ProvesPassword(Channel& channel, const sql::Verifier& verifier) {
  Send(channel, Step::kSasl, Concat(kMechanism, '\0', '\0'));
  ARROW_ASSIGN_OR_RAISE(const std::string opening, Answer(channel));
  Reader reader(opening);
  if (reader.Text() != kMechanism) return Malformed();
  const std::string_view first = reader.Value().value_or("");
  const auto fields = Split(first, ',');
  if (!(first.starts_with("n,,") || first.starts_with("y,,")) || fields.size() < 4 ||
      !fields[3].starts_with("r=")) {
    return Malformed();
  }
  const std::string nonce = Concat(fields[3], wire::Base64(sql::SecureRandomBytes(18)));
  const std::string challenge =
      Concat(nonce, ",s=", wire::Base64(verifier.salt), ",i=", verifier.iterations);
  Send(channel, Step::kSaslContinue, challenge);

  ARROW_ASSIGN_OR_RAISE(const std::string last, Answer(channel));
  const std::string echo = Concat("c=", wire::Base64(first.substr(0, 3)), ",", nonce);
  if (!last.starts_with(echo + ",p=")) return Malformed();
  std::string key = wire::FromBase64(last.substr(echo.size() + 3)).value_or("");
  const std::string transcript = Concat(first.substr(3), ",", challenge, ",", echo);
  const std::string signature = wire::HmacSha256(verifier.stored_key, transcript);
  if (key.size() != signature.size()) return Malformed();
  for (size_t i = 0; i < key.size(); ++i) key[i] = static_cast<char>(key[i] ^ signature[i]);
  if (!sql::AreSameSecret(wire::Sha256(key), verifier.stored_key)) return false;
  Send(channel, Step::kSaslFinal,
       "v=" + wire::Base64(wire::HmacSha256(verifier.server_key, transcript)));
  return true;
}

}  // namespace

Result<Startup> ReceiveStartup(Channel& channel, const TlsContext* tls) {
  Socket& socket = channel.socket();
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const Message message,
                          channel.Receive(kMaxLoginBytes, /*has_type=*/false));
    Reader reader(message.body);
    const auto code = reader.Take<uint32_t>();
    if (code == kCancelRequest) return Startup{.cancels = reader.Take<uint64_t>()};
    if (code == kTlsRequest || code == kGssRequest) {
      const bool agrees = code == kTlsRequest && tls != nullptr;
      ARROW_RETURN_NOT_OK(socket.Write(agrees ? "S" : "N"));
      if (agrees) ARROW_RETURN_NOT_OK(socket.StartTls(*tls));
      continue;
    }
    if (code >> 16 != kVersion3 >> 16) {
      return Refuse(Cause::kProtocol, "this port speaks version 3 of Postgres's protocol");
    }
    if (tls != nullptr && !socket.is_secure()) {
      return Refuse(Cause::kLogin, "this server takes only TLS. Connect with sslmode=require");
    }
    ARROW_ASSIGN_OR_RAISE(Properties settings, ReadSettings(channel, code, reader));
    return Startup{.settings = std::move(settings)};
  }
}

Result<std::string> LogIn(Channel& channel, const sql::Registry& registry,
                          const std::string& user) {
  const auto known = registry.roles.find(user);
  const sql::Role role = known == registry.roles.end() ? sql::Role() : known->second;
  if (!registry.is_open() || !role.verifier.empty() || !role.may_log_in) {
    const auto verifier = role.may_log_in ? sql::Verifier::Parse(role.verifier) : std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const bool is_proven,
                          ProvesPassword(channel, verifier.value_or(DecoyFor(user))));
    if (!is_proven)
      return Refuse(Cause::kLogin, "password authentication failed for user ", Quoted(user));
  }
  Send(channel, Step::kOk);
  return known == registry.roles.end() ? std::string(sql::kAdministrator) : user;
}

}  // namespace frazil::server::postgres

// POST /v1/ingest/NAME. docs/webhooks.md has the rules.
#include <utility>

#include "base/cause.h"
#include "base/compression.h"
#include "base/hex.h"
#include "formats/json/body.h"
#include "formats/text/encoding.h"
#include "server/authentication.h"
#include "server/http/routes.h"
#include "server/service.h"
#include "sql/access/passwords.h"
#include "sql/sources/webhook.h"
#include "storage/wire.h"

namespace frazil::server::http {
namespace {

constexpr size_t kMaxRecords = 1'000'000;

// In hexadecimal or base64, and perhaps after "sha256=" as GitHub sends it.
bool IsSignatureOf(std::string_view body, std::string_view signature, std::string_view secret) {
  if (signature.starts_with("sha256=")) signature.remove_prefix(7);
  const std::string digest = wire::HmacSha256(secret, body);
  return sql::AreSameSecret(ToLower(signature), Hex(digest)) ||
         sql::AreSameSecret(signature, wire::Base64(digest));
}

// By a token or a password. A source that has a secret of its own is closed even on an open server.
Status CheckSender(const Call& call, const sql::SourceDefinition& source,
                   const sql::WebhookSettings& hook) {
  const std::optional<std::string> authorization = call.request.Header("Authorization");
  const std::optional<std::string> token = hook.token();
  if (token && !token->empty() && sql::AreSameSecret(BearerOf(authorization), *token))
    return Status::OK();
  if (!authorization && hook.hmac_secret()) {
    return Refuse(Cause::kLogin, "this webhook needs the body's signature in ", hook.hmac_header());
  }
  if (!authorization && token)
    return Refuse(Cause::kLogin, "this webhook needs Authorization: Bearer TOKEN");
  ARROW_RETURN_NOT_OK(call.caller);
  return call.caller->Require(sql::Privilege::kInsert, source.key());
}

Result<std::string> ReadSignedBody(const Call& call, const sql::SourceDefinition& source,
                                   const sql::WebhookSettings& hook) {
  const Status sender = CheckSender(call, source, hook);
  const std::string secret = hook.hmac_secret().value_or("");
  const std::optional<std::string> signature = call.request.Header(hook.hmac_header());
  if (!sender.ok() && (secret.empty() || !signature)) return sender;
  ARROW_ASSIGN_OR_RAISE(std::string body, call.Body(hook.max_body_bytes));
  if (sender.ok() || IsSignatureOf(body, signature.value_or(""), secret)) return body;
  return Refuse(Cause::kLogin,
                "the signature is not the HMAC-SHA256 of the body under this webhook's secret");
}

Result<std::string> Unpacked(std::string body, const Call& call, int64_t max_bytes) {
  const std::string encoding =
      ToLower(call.request.Header("Content-Encoding").value_or("identity"));
  if (encoding != "gzip" && !body.starts_with("\x1f\x8b")) {
    if (encoding == "identity") return body;
    return Error(ErrorKind::kUsage, "the only Content-Encoding is gzip");
  }
  Result<std::string> text = Decompress(Codec::kGzip, body, max_bytes);
  if (text.ok() || CauseOf(text.status()) == Cause::kTooLarge)
    return WithContext(std::move(text), "the body");
  return Error(ErrorKind::kBadRecord, "the body is not whole gzip: ", text.status().message());
}

Result<Reply> Ingest(Service& service, Call& call) {
  if (service.is_stopping()) return Error(ErrorKind::kRetryable, "the server is stopping");
  const std::string& name = call.names["name"];
  const auto source = std::static_pointer_cast<const sql::SourceDefinition>(
      service.definitions()->objects.Find(sql::ObjectKind::kSource, name));
  const sql::WebhookSettings* const hook = source ? WebhookOf(*source) : nullptr;
  if (hook == nullptr) {
    ARROW_RETURN_NOT_OK(call.caller);  // A stranger is not told which there are.
    return Refuse(Cause::kNoObject, "there is no webhook ", Quoted(name),
                  ". Write CREATE SOURCE … FROM WEBHOOK");
  }
  ARROW_ASSIGN_OR_RAISE(std::string body, ReadSignedBody(call, *source, *hook));
  ARROW_ASSIGN_OR_RAISE(body, Unpacked(std::move(body), call, hook->max_body_bytes));
  if (auto recoded = RecodeAsUtf8(body)) body = *std::move(recoded);
  ARROW_ASSIGN_OR_RAISE(const auto records, SplitJsonBody(body, kMaxRecords));
  bool is_new = true;
  if (!records.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto spool, service.SpoolOf(name));
    const Result<bool> appended = spool->Append(
        records, call.request.Header("Idempotency-Key").value_or(""), SystemClock().Now());
    if (CauseOf(appended.status()) == Cause::kExists) {
      return ErrorReply(422, "UnprocessableEntityException", appended.status().message());
    }
    ARROW_ASSIGN_OR_RAISE(is_new, appended);
  }
  return Reply{.body = Concat("{\"records\":", records.size(),
                              ",\"duplicate\":", is_new ? "false" : "true", "}")};
}

}  // namespace

std::vector<Route> IngestRoutes(Service& service) {
  return {
      {.method = "POST",
       .path = "/v1/ingest/{name}",
       .summary =
           "Takes JSON, JSON Lines or gzip for a webhook, and answers once it is on disk. Send the "
           "webhook's token or signature, or log in as a role with INSERT on it. With an "
           "Idempotency-Key, a request that is sent again adds nothing.",
       .answer = std::bind_front(Ingest, std::ref(service)),
       .is_for_anyone = true,
       .request_schema = "Records",
       .reply_schema = "Receipt"},
  };
}

}  // namespace frazil::server::http

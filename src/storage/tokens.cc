#include "storage/tokens.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/small_file.h"
#include "storage/shown_text.h"
#include "storage/wire.h"

namespace frazil {

Result<AccessToken> TokenFrom(TokenSource source, const Properties& settings) {
  ARROW_ASSIGN_OR_RAISE(HttpOptions options, HttpOptionsFrom(settings));
  if (source.is_on_machine) {
    options.proxy = "";
    options.connect_timeout = std::chrono::seconds(1);
  }
  Renewing<std::string>& tokens = SharedRenewing<std::string>(
      Concat(source.origin, "\n", source.secret),
      [fetch = std::move(source.fetch), http = std::make_shared<HttpClient>(std::move(options))] {
        return fetch(*http);
      });
  ARROW_ASSIGN_OR_RAISE(const auto token,
                        WithContext(tokens.Get(), "cannot get a token from ", source.origin));
  return AccessToken{*token, source.origin, [&tokens, token] {
                       tokens.Expire(*token);
                       return true;
                     }};
}

Result<IssuedToken> RequestToken(HttpClient& http, const HttpRequest& request,
                                 std::string_view advice, const Properties& secrets) {
  constexpr int64_t kUsualLife = 3600;
  constexpr int64_t kLongestLife = 24 * kUsualLife;
  const WallTime asked = SystemClock().Now();
  ARROW_ASSIGN_OR_RAISE(const HttpResponse reply, http.Send(request));
  const nlohmann::json body = wire::JsonObject(reply.body);
  if (std::string token = wire::JsonText(body, "access_token"); reply.ok() && !token.empty()) {
    const int64_t life = ParseInteger(wire::JsonText(body, "expires_in")).value_or(kUsualLife);
    return IssuedToken{std::move(token),
                       asked + std::chrono::seconds(std::clamp<int64_t>(life, 0, kLongestLife))};
  }
  std::string said = Concat("the token service answered ", reply.status);
  for (const char* field : {"error", "error_description"}) {
    const std::string text = ShownText(wire::JsonText(body, field), secrets);
    if (!text.empty()) said += ": " + text;
  }
  if (reply.is_transient()) return Error(ErrorKind::kRetryable, said);
  return Error(ErrorKind::kUsage, said, ". ", advice);
}

HttpRequest FormPost(std::string url, std::string_view form) {
  return {.method = "POST",
          .url = std::move(url),
          .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
          .body = form};
}

Result<std::string> ReadCredentialsFile(const std::string& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  Result<std::string> text = ReadStartOfFile(path, kMaxBytes);
  if (text.ok()) return text;
  return Error(ErrorKind::kUsage, "its file cannot be read: ", text.status().message(),
               ". Check the path");
}

}  // namespace frazil

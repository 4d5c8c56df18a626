// OAuth2 access tokens for Google's and Azure's stores.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/http.h"
#include "storage/renewing.h"

namespace frazil {

struct AccessToken {
  std::string value;
  std::string origin;           // Of the credentials, for a message.
  std::function<bool()> renew;  // If it can be: call it when a store has refused `value`.
};

using IssuedToken = Expiring<std::string>;

struct TokenSource {
  std::string origin;
  std::string secret;  // With `origin`, it tells this source from all others.
  // The cloud's own service for this machine. No proxy leads to it, and it answers at once.
  bool is_on_machine = false;
  std::function<Result<IssuedToken>(HttpClient&)> fetch;
};

// The process's current token from `source`, which is renewed before it expires.
Result<AccessToken> TokenFrom(TokenSource source, const Properties& settings);

// `advice` says how to mend a refusal. What the service says is shown without any of `secrets`.
Result<IssuedToken> RequestToken(HttpClient& http, const HttpRequest& request,
                                 std::string_view advice, const Properties& secrets = {});

// `form` becomes the body, so it outlives the request.
HttpRequest FormPost(std::string url, std::string_view form);

// A small file that holds credentials.
Result<std::string> ReadCredentialsFile(const std::string& path);

}  // namespace frazil

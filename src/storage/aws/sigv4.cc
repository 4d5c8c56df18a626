#include "storage/aws/sigv4.h"

#include <algorithm>
#include <map>
#include <string>

#include "base/hex.h"
#include "base/http.h"
#include "base/url.h"
#include "storage/wire.h"

namespace frazil {
namespace {

std::string CanonicalQuery(std::string_view query) {
  auto pairs = wire::ParseQuery(query);
  for (auto& [name, value] : pairs) {
    name = PercentEncode(name);
    value = PercentEncode(value);
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs) text += Concat(text.empty() ? "" : "&", name, "=", value);
  return text;
}

std::map<std::string, std::string> CanonicalHeaders(const HttpHeaders& headers) {
  std::map<std::string, std::string> canonical;
  for (const auto& [name, value] : headers) {
    std::string text(Trim(value));
    const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
    text.erase(std::unique(text.begin(), text.end(), both_spaces), text.end());
    const auto [entry, is_new] = canonical.emplace(ToLower(name), text);
    if (!is_new) entry->second += "," + text;
  }
  canonical.erase("user-agent");  // Proxies change it.
  return canonical;
}

}  // namespace

void SignV4(HttpRequest& request, const AwsKeys& keys, std::string_view region,
            std::string_view service, WallTime now) {
  const UrlParts url = SplitUrl(request.url);
  const std::string time = wire::CompactTime(now);
  std::erase_if(request.headers, [](const auto& header) {
    return EqualsIgnoringCase(header.first, "Authorization") ||
           EqualsIgnoringCase(header.first, "X-Amz-Security-Token");
  });
  SetHeader(request.headers, "Host", std::string(url.authority));
  SetHeader(request.headers, "X-Amz-Date", time);
  if (!keys.session_token.empty()) {
    SetHeader(request.headers, "X-Amz-Security-Token", keys.session_token);
  }

  std::string names;
  std::string lines;
  for (const auto& [name, value] : CanonicalHeaders(request.headers)) {
    names += (names.empty() ? "" : ";") + name;
    lines += Concat(name, ":", value, "\n");
  }
  // Every service but S3 encodes the encoded path once more.
  std::string path(url.path.empty() ? "/" : url.path);
  if (service != "s3") path = PercentEncode(path, "/");
  std::string body_hash = FindHeader(request.headers, "x-amz-content-sha256").value_or("");
  if (body_hash.empty()) body_hash = Hex(wire::Sha256(request.body));
  const std::string canonical = Concat(request.method, "\n", path, "\n", CanonicalQuery(url.query),
                                       "\n", lines, "\n", names, "\n", body_hash);

  const std::string_view day = std::string_view(time).substr(0, 8);
  const std::string scope = Concat(day, "/", region, "/", service, "/aws4_request");
  std::string key = "AWS4" + keys.secret_access_key;
  for (const std::string_view part : {day, region, service, std::string_view("aws4_request")}) {
    key = wire::HmacSha256(key, part);
  }
  const std::string signature = Hex(wire::HmacSha256(
      key, Concat("AWS4-HMAC-SHA256\n", time, "\n", scope, "\n", Hex(wire::Sha256(canonical)))));
  SetHeader(request.headers, "Authorization",
            Concat("AWS4-HMAC-SHA256 Credential=", keys.access_key_id, "/", scope,
                   ", SignedHeaders=", names, ", Signature=", signature));
}

}  // namespace frazil

#include "storage/settings.h"

#include <algorithm>
#include <cstdlib>

#include "base/url.h"
#include "storage/wire.h"

namespace frazil {
namespace {

std::string Setting(const Properties& properties, std::string_view name) {
  if (!name.starts_with('$')) return FindProperty(properties, name).value_or("");
  const char* const value = std::getenv(std::string(name.substr(1)).c_str());
  return value == nullptr ? "" : value;
}

bool IsSecret(std::string_view property) {
  const std::string name = ToLower(property);
  return name.contains("secret") || name.contains("token") || name.ends_with("key") ||
         name.contains("connection-string") || name.contains("credential") ||
         name.ends_with("password") || name.ends_with("cookie");
}

void Hide(std::string_view secret, std::string& text) {
  constexpr std::string_view kHidden = "***";
  for (size_t at = 0; (at = text.find(secret, at)) != text.npos; at += kHidden.size()) {
    text.replace(at, secret.size(), kHidden);
  }
}

}  // namespace

std::string FirstSetting(const Properties& properties,
                         std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (std::string value = Setting(properties, name); !value.empty()) return value;
  }
  return "";
}

std::string_view SettingName(std::string_view name) {
  return name.substr(name.starts_with('$') ? 1 : 0);
}

Result<std::string> EndpointSetting(const Properties& properties,
                                    std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    std::string url = Setting(properties, name);
    if (url.empty()) continue;
    while (url.ends_with('/')) url.pop_back();
    const UrlParts parts = SplitUrl(url);
    if ((parts.scheme == "http" || parts.scheme == "https") && !parts.authority.empty() &&
        parts.user.empty() && !url.contains('?')) {
      return url;
    }
    return Error(ErrorKind::kUsage, SettingName(name),
                 " is not an endpoint. Write it as https://host:port or http://host:port, with no "
                 "user, password or query");
  }
  return "";
}

Result<std::string> EncryptionKey(std::string_view text, std::string_view name) {
  std::string bytes = wire::FromBase64(text).value_or("");
  if (bytes.size() == 32) return bytes;
  return Error(ErrorKind::kUsage, name,
               " must be a 256-bit key in base64. Make one with: openssl rand -base64 32");
}

bool IsPlainName(std::string_view text) {
  return !text.empty() && !text.contains('~') && PercentEncode(text) == text;
}

std::string ShownText(std::string_view text, const Properties& properties) {
  // Hiding anything shorter would garble the message, and hint at the secret by the gaps.
  constexpr size_t kShortestSecret = 4;
  constexpr size_t kMaxBytes = 400;
  std::string shown(Trim(text));
  for (const auto& [name, value] : properties) {
    // Keys are sent without the white space that a file or a paste leaves around them.
    const std::string_view secret = Trim(value);
    if (secret.size() < kShortestSecret || !IsSecret(name)) continue;
    Hide(secret, shown);
    Hide(PercentEncode(secret), shown);  // As a form or a URL has it.
  }
  // Later lines are a stack trace, or AWS's copy of the whole request.
  shown = shown.substr(0, shown.find_first_of("\r\n"));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  if (shown.size() > kMaxBytes) return Concat(CutToBytes(shown, kMaxBytes), "...");
  if (shown.ends_with('.')) shown.pop_back();
  return shown;
}

}  // namespace frazil

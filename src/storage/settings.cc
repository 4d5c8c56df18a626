#include "storage/settings.h"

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

}  // namespace frazil

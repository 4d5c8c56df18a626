#include "storage/wire.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <ctime>
#include <memory>

#include <nlohmann/json.hpp>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include "base/error.h"
#include "base/json.h"
#include "base/json_members.h"
#include "base/split.h"
#include "base/url.h"

namespace frazil::wire {
namespace {

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* Into(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string Digest(const EVP_MD* kind, std::string_view bytes) {
  std::string digest(EVP_MD_get_size(kind), '\0');
  FRAZIL_CHECK(EVP_Digest(bytes.data(), bytes.size(), Into(digest), nullptr, kind, nullptr) == 1);
  return digest;
}

// The program never leaves the "C" locale, so the names of days and months are English.
std::string FormatTime(WallTime time, bool is_compact) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(),
                is_compact ? "%Y%m%dT%H%M%SZ" : "%a, %d %b %Y %H:%M:%S GMT", &parts);
  return text.data();
}

// Stores write other characters as they are, so a number past ASCII is left alone.
std::optional<char> EntityValue(std::string_view name) {
  if (name == "amp") return '&';
  if (name == "lt") return '<';
  if (name == "gt") return '>';
  if (name == "quot") return '"';
  if (name == "apos") return '\'';
  if (!name.starts_with('#')) return std::nullopt;
  const bool is_hex = name.starts_with("#x");
  name.remove_prefix(is_hex ? 2 : 1);
  int code = 0;
  std::from_chars(name.data(), name.data() + name.size(), code, is_hex ? 16 : 10);
  if (code <= 0 || code > 127) return std::nullopt;
  return static_cast<char>(code);
}

}  // namespace

std::string Md5(std::string_view bytes) { return Digest(EVP_md5(), bytes); }

std::string Sha256(std::string_view bytes) { return Digest(EVP_sha256(), bytes); }

std::string HmacSha256(std::string_view key, std::string_view bytes) {
  std::string digest(32, '\0');
  FRAZIL_CHECK(HMAC(EVP_sha256(), key.empty() ? "" : key.data(), static_cast<int>(key.size()),
                    Bytes(bytes), bytes.size(), Into(digest), nullptr) != nullptr);
  return digest;
}

std::optional<std::string> SignWithRsaSha256(std::string_view pem, std::string_view bytes) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  if (!source) return std::nullopt;
  char no_password[] = "";  // Or OpenSSL would ask the terminal for one.
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  if (!key || !context) return std::nullopt;
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), Into(signature), &size, Bytes(bytes), bytes.size()) != 1) {
    return std::nullopt;
  }
  signature.resize(size);
  return signature;
}

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(Into(text), Bytes(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> FromBase64(std::string_view text) {
  const size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(Into(bytes), Bytes(text), static_cast<int>(text.size()));
  if (size < 3) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

std::string Form(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  std::string form;
  for (const auto& [name, value] : pairs) {
    if (value.empty()) continue;
    form.append(form.empty() ? "" : "&").append(name).append("=").append(PercentEncode(value));
  }
  return form;
}

std::vector<std::pair<std::string, std::string>> ParseQuery(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string_view pair : Split(query, '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    pairs.emplace_back(PercentDecode(name),
                       PercentDecode(pair.substr(std::min(name.size() + 1, pair.size()))));
  }
  return pairs;
}

std::string CompactTime(WallTime time) { return FormatTime(time, true); }

std::string HttpTime(WallTime time) { return FormatTime(time, false); }

std::optional<WallTime> ParseTime(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) rest = strptime(terminated.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts);
  if (rest == nullptr) return std::nullopt;
  WallTime time(std::chrono::seconds(timegm(&parts)));
  if (*rest == '.') {
    for (int unit = 100'000; *++rest >= '0' && *rest <= '9'; unit /= 10) {
      time += Duration((*rest - '0') * unit);
    }
  }
  int hours = 0;
  int minutes = 0;
  if (std::sscanf(rest, "%3d:%2d", &hours, &minutes) == 2) {
    time -= std::chrono::hours(hours) + std::chrono::minutes(*rest == '-' ? -minutes : minutes);
  }
  return time;
}

std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name) {
  const std::string opening = "<" + std::string(name);
  const std::string closing = "</" + std::string(name) + ">";
  std::vector<std::string_view> found;
  for (size_t at = xml.find(opening); at != xml.npos; at = xml.find(opening, at)) {
    at += opening.size();
    const size_t tag_end = xml.find('>', at);
    if (tag_end == xml.npos) break;
    if ((xml[at] != '>' && xml[at] != ' ') || xml[tag_end - 1] == '/') continue;
    at = xml.find(closing, tag_end);
    if (at == xml.npos) break;
    found.push_back(xml.substr(tag_end + 1, at - tag_end - 1));
  }
  return found;
}

std::string XmlText(std::string_view xml, std::string_view name) {
  constexpr size_t kLongestEntity = 8;
  const std::vector<std::string_view> elements = XmlElements(xml, name);
  std::string text;
  for (std::string_view rest = elements.empty() ? "" : elements[0]; !rest.empty();) {
    const size_t end = rest[0] == '&' ? rest.substr(0, kLongestEntity).find(';') : rest.npos;
    const auto entity = end == rest.npos ? std::nullopt : EntityValue(rest.substr(1, end - 1));
    text += entity.value_or(rest[0]);
    rest.remove_prefix(entity ? end + 1 : 1);
  }
  return text;
}

std::string XmlEscape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return escaped;
}

nlohmann::json JsonObject(std::string_view text) {
  Result<nlohmann::json> parsed = ParseJson(text);
  return parsed.ok() && parsed->is_object() ? *std::move(parsed) : nlohmann::json::object();
}

std::string JsonText(const nlohmann::json& object, const char* name) {
  const nlohmann::json& member = MemberOf(object, name);
  return member.is_number_integer() ? member.dump() : TextOf(object, name);
}

}  // namespace frazil::wire

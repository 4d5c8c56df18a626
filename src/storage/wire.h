// The small encodings that object stores and token services speak. Digests are raw bytes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "base/clock.h"

namespace frazil::wire {

std::string Md5(std::string_view bytes);
std::string Sha256(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view bytes);
// RSASSA-PKCS1-v1_5. Nothing if `pem` holds no private key.
std::optional<std::string> SignWithRsaSha256(std::string_view pem, std::string_view bytes);

std::string Base64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// "a=1&b=2", for a query or a form. Pairs with an empty value are left out.
std::string Form(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs);
// The pairs of a query, decoded, in their order.
std::vector<std::pair<std::string, std::string>> ParseQuery(std::string_view query);

std::string CompactTime(WallTime time);  // 20240301T120000Z
std::string HttpTime(WallTime time);     // Fri, 01 Mar 2024 12:00:00 GMT
// HTTP's form, or 2024-03-01T12:00:00.5Z.
std::optional<WallTime> ParseTime(std::string_view text);

// What stands between <name> and </name>, for each such element at any depth. The stores' replies
// need no more of XML: an element never holds one of its own name, and there is no CDATA.
std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name);
// The text of the first one, with entities resolved; empty if there is none.
std::string XmlText(std::string_view xml, std::string_view name);
std::string XmlEscape(std::string_view text);

// An empty object if `text` is none.
nlohmann::json JsonObject(std::string_view text);
// A member that is a string or a whole number, as text; or else "".
std::string JsonText(const nlohmann::json& object, const char* name);

}  // namespace frazil::wire

// Finding a setting that has several names. An empty value counts as none.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/properties.h"

namespace frazil {

// The value of the first of `names` that is set, or else "". "$NAME" is an environment variable.
std::string FirstSetting(const Properties& properties,
                         std::initializer_list<std::string_view> names);

// One of those names as a user knows it.
std::string_view SettingName(std::string_view name);

// The first of `names` as an http:// or https:// URL without a last slash, or else "".
Result<std::string> EndpointSetting(const Properties& properties,
                                    std::initializer_list<std::string_view> names);

// The bytes of a 256-bit key in base64, which is the value of the property `name`.
Result<std::string> EncryptionKey(std::string_view text, std::string_view name);

// Whether `text` is safe as a part of a host's name: letters, digits and "-._".
bool IsPlainName(std::string_view text);

}  // namespace frazil

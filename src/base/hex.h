// Bytes as hexadecimal digits.
#pragma once

#include <string>
#include <string_view>

namespace frazil {

// In lower case.
inline std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

}  // namespace frazil

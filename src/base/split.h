// Cuts text at a separator.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace frazil {

// Empty parts are kept, so there is at least one.
inline std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

// The same, for parts that outlive `text`.
inline std::vector<std::string> SplitIntoStrings(std::string_view text, char separator) {
  const std::vector<std::string_view> parts = Split(text, separator);
  return std::vector<std::string>(parts.begin(), parts.end());
}

}  // namespace frazil

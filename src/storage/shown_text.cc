#include "storage/shown_text.h"

#include <algorithm>

#include "base/text.h"
#include "base/url.h"

namespace frazil {
namespace {

bool IsSecret(std::string_view property) {
  const std::string name = ToLower(property);
  return name.contains("secret") || name.contains("token") || name.ends_with("key") ||
         name.contains("connection-string") || name.contains("credential") ||
         name.ends_with("password") || name.ends_with("cookie");
}

}  // namespace

std::string ShownText(std::string_view text, const Properties& properties) {
  // Hiding anything shorter would garble the message, and hint at the secret by the gaps.
  constexpr size_t kShortestSecret = 4;
  constexpr size_t kMaxBytes = 400;
  constexpr std::string_view kHidden = "***";
  std::string shown(Trim(text));
  for (const auto& [name, value] : properties) {
    // Keys are sent without the white space that a file or a paste leaves around them.
    const std::string_view secret = Trim(value);
    if (secret.size() < kShortestSecret || !IsSecret(name)) continue;
    ReplaceAll(shown, secret, kHidden);
    ReplaceAll(shown, PercentEncode(secret), kHidden);  // As a form or a URL has it.
  }
  // Later lines are a stack trace, or AWS's copy of the whole request.
  shown = shown.substr(0, shown.find_first_of("\r\n"));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  if (shown.size() > kMaxBytes) return Concat(CutToBytes(shown, kMaxBytes), "...");
  if (shown.ends_with('.')) shown.pop_back();
  return shown;
}

}  // namespace frazil

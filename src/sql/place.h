// Where in a user's text something stands, and errors that show it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace frazil::sql {

struct Script {
  std::string name;  // Of its file. Empty for text that came another way.
  std::string text;
  bool is_confined = false;   // Its author is no administrator, and may not reach the machine.
  bool was_accepted = false;  // It is read again, so a name that looks misspelt is not.
  bool is_draft = false;      // Its objects are its author's, and last for one request.
};

struct Place {
  std::shared_ptr<const Script> script;
  size_t begin = 0;
  size_t end = 0;

  std::string_view text() const {
    return std::string_view(script->text).substr(begin, end - begin);
  }
};

// Puts the file and the line before a failure's message, and the line with a caret after it.
// Whatever on that line may be a secret is left out, however broken the statement is.
Status Locate(const Place& place, const Status& status);

template <typename... Parts>
Status ErrorAt(const Place& place, Parts&&... parts) {
  return Locate(place, Error(ErrorKind::kUsage, std::forward<Parts>(parts)...));
}

inline constexpr std::string_view kHiddenText = "'***'";

// Whether `text` is a URL with a user or a query, either of which may hold a password.
bool IsPrivateUrl(std::string_view text);

// Of a property's or an option's key, in any letter case: whether its value surely is a secret, and
// whether it may be one, and so is never shown.
bool NamesSecret(std::string_view key);
bool MayNameSecret(std::string_view key);

}  // namespace frazil::sql

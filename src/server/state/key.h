// The key that seals a server's state. It is kept apart, so that a copy of the state tells nothing.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace frazil::server {

class StateKey {
 public:
  // From `file`; if that is empty, from $FRAZIL_STATE_KEY, or else from a file among the user's
  // settings. With `may_create`, a missing file is made.
  static Result<StateKey> Find(std::filesystem::path file, const std::filesystem::path& state,
                               bool may_create);

  // AES-256-GCM: the nonce, the cipher text and the tag.
  std::string Seal(std::string_view plain) const;
  Result<std::string> Unseal(std::string_view sealed) const;

 private:
  StateKey(std::string key, std::string origin)
      : key_(std::move(key)), origin_(std::move(origin)) {}
  static Result<StateKey> From(std::string_view text, std::string origin);

  std::string key_;
  std::string origin_;  // For messages.
};

}  // namespace frazil::server

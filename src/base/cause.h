// A note on a failure that says what sort it is, for the protocols that have a code for each.
#pragma once

#include <cstdint>
#include <utility>

#include "base/error.h"

namespace frazil {

enum class Cause : uint8_t {
  kOther,
  kSyntax,
  kLogin,   // It is not known who asks.
  kDenied,  // The one who asks may not.
  kNoTable,
  kNoObject,
  kExists,
  kInUse,
  kCancelled,
  kTooLarge,
  kBusy,  // It may work later.
  kUnsupported,
  kProtocol,
};

// An earlier note stands. WithContext() keeps it.
Status Because(Cause cause, const Status& status);

Cause CauseOf(const Status& status);

// A usage error with a cause.
template <typename... Parts>
Status Refuse(Cause cause, Parts&&... parts) {
  return Because(cause, Error(ErrorKind::kUsage, std::forward<Parts>(parts)...));
}

}  // namespace frazil

#include "server/sql_state.h"

#include "base/cause.h"

namespace frazil::server {

std::string_view SqlStateOf(const Status& status) {
  switch (CauseOf(status)) {
    case Cause::kSyntax:
      return "42601";
    case Cause::kLogin:
      return "28P01";
    case Cause::kDenied:
      return "42501";
    case Cause::kNoTable:
      return "42P01";
    case Cause::kNoObject:
      return "42704";
    case Cause::kExists:
      return "42710";
    case Cause::kInUse:
      return "2BP01";
    case Cause::kCancelled:
      return "57014";
    case Cause::kTooLarge:
      return "54000";
    case Cause::kBusy:
      return "55006";
    case Cause::kUnsupported:
      return "0A000";
    case Cause::kProtocol:
      return "08P01";
    case Cause::kOther:
      break;
  }
  switch (KindOf(status)) {
    case ErrorKind::kUsage:
      return "42000";
    case ErrorKind::kBadRecord:
      return "22000";
    case ErrorKind::kConflict:
      return "40001";
    case ErrorKind::kCommitUnknown:
      return "40003";
    default:
      return "58000";
  }
}

}  // namespace frazil::server

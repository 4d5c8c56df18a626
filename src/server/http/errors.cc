// How a failure looks over HTTP.
#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "base/json.h"
#include "server/http/exchange.h"
#include "server/sql_state.h"

namespace frazil::server::http {
namespace {

// Iceberg's clients tell their exceptions by these names.
std::pair<int, std::string_view> StatusAndTypeOf(const Status& failure) {
  switch (CauseOf(failure)) {
    case Cause::kLogin:
      return {401, "NotAuthorizedException"};
    case Cause::kDenied:
      return {403, "ForbiddenException"};
    case Cause::kNoTable:
      return {404, "NoSuchTableException"};
    case Cause::kNoObject:
      return {404, "NotFoundException"};
    case Cause::kExists:
      return {409, "AlreadyExistsException"};
    case Cause::kInUse:
      return {409, "InUseException"};
    case Cause::kTooLarge:
      return {413, "TooLargeException"};
    case Cause::kBusy:
      return {429, "BusyException"};
    case Cause::kOther:
      break;
    default:
      return {400, "BadRequestException"};
  }
  switch (KindOf(failure)) {
    case ErrorKind::kUsage:
    case ErrorKind::kBadRecord:
      return {400, "BadRequestException"};
    case ErrorKind::kConflict:
      return {409, "CommitFailedException"};
    case ErrorKind::kRetryable:
      return {503, "ServiceUnavailableException"};
    case ErrorKind::kCommitUnknown:
      return {500, "CommitStateUnknownException"};
    default:
      return {500, "InternalServerError"};
  }
}

}  // namespace

Reply ErrorReply(int status, std::string_view type, std::string_view message,
                 std::string_view sqlstate) {
  nlohmann::json error{{"message", message}, {"type", type}, {"code", status}};
  if (!sqlstate.empty()) error["sqlstate"] = sqlstate;
  Reply reply{status, DumpJson({{"error", std::move(error)}})};
  if (status == 401) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429 || status == 503) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

Reply ErrorReply(const Status& failure, std::string_view type) {
  const auto [status, own_type] = StatusAndTypeOf(failure);
  return ErrorReply(status, type.empty() ? own_type : type, failure.message(), SqlStateOf(failure));
}

}  // namespace frazil::server::http

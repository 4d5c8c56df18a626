#include "base/error.h"

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/blame.h"
#include "base/cause.h"

namespace frazil {
namespace {

struct KindDetail final : arrow::StatusDetail {
  explicit KindDetail(ErrorKind kind) : kind(kind) {}
  const char* type_id() const override { return "frazil::ErrorKind"; }
  std::string ToString() const override {
    return "kind " + std::to_string(std::to_underlying(kind));
  }

  ErrorKind kind;
  std::string property;
  Cause cause = Cause::kOther;
};

const KindDetail* KindDetailOf(const Status& status) {
  return dynamic_cast<const KindDetail*>(status.detail().get());
}

std::shared_ptr<KindDetail> CopyOfDetail(const Status& status) {
  const KindDetail* const detail = KindDetailOf(status);
  return std::make_shared<KindDetail>(detail != nullptr ? *detail : KindDetail(ErrorKind::kFatal));
}

}  // namespace

Status MakeError(ErrorKind kind, std::string message) {
  return {arrow::StatusCode::Invalid, std::move(message), std::make_shared<KindDetail>(kind)};
}

ErrorKind KindOf(const Status& status) {
  const KindDetail* const detail = KindDetailOf(status);
  return detail != nullptr ? detail->kind : ErrorKind::kFatal;
}

Status Blame(std::string_view property, const Status& status) {
  if (status.ok() || !BlamedProperty(status).empty()) return status;
  auto detail = CopyOfDetail(status);
  detail->property = property;
  return status.WithDetail(std::move(detail));
}

std::string BlamedProperty(const Status& status) {
  const KindDetail* const detail = KindDetailOf(status);
  return detail != nullptr ? detail->property : "";
}

Status Because(Cause cause, const Status& status) {
  if (status.ok() || CauseOf(status) != Cause::kOther) return status;
  auto detail = CopyOfDetail(status);
  detail->cause = cause;
  return status.WithDetail(std::move(detail));
}

Cause CauseOf(const Status& status) {
  const KindDetail* const detail = KindDetailOf(status);
  return detail != nullptr ? detail->cause : Cause::kOther;
}

void Abort(const char* invariant, std::source_location place) {
  std::fprintf(stderr, "frazil: internal error at %s:%u: %s does not hold. Please report this.\n",
               place.file_name(), place.line(), invariant);
  std::abort();
}

}  // namespace frazil

#include "storage/object/store.h"

#include <algorithm>
#include <utility>

#include "base/blame.h"
#include "storage/location.h"
#include "storage/settings.h"
#include "storage/shown_text.h"
#include "storage/wire.h"

namespace frazil {
namespace {

std::string_view Verb(ObjectStore::Action action) {
  switch (action) {
    case ObjectStore::Action::kRead:
      return "read";
    case ObjectStore::Action::kWrite:
      return "write";
    case ObjectStore::Action::kList:
      return "list";
    case ObjectStore::Action::kDelete:
      return "delete";
    case ObjectStore::Action::kAbort:
      return "discard the unfinished upload of";
  }
  std::unreachable();
}

// S3 answers an expired token with 400.
bool MayBeRefusal(const HttpResponse& reply) {
  return reply.status == 400 || reply.status == 401 || reply.status == 403;
}

}  // namespace

Result<Object> Object::At(std::string_view location) {
  const std::string scheme = SchemeOf(location);
  if (HoldsCredentials(location)) {
    return Error(ErrorKind::kUsage, "a ", scheme,
                 ":// location holds a password or a signature. Leave it out, and give credentials "
                 "with --set or in the environment");
  }
  const std::string_view rest = location.substr(scheme.size() + 3);
  const std::string_view bucket = rest.substr(0, rest.find('/'));
  const size_t at =
      scheme.contains("abfs") || scheme.contains("wasb") ? bucket.find('@') : rest.npos;
  if (!IsPlainName(bucket.substr(0, at)) ||
      (at != rest.npos && !IsPlainName(bucket.substr(at + 1)))) {
    return Error(ErrorKind::kUsage, Quoted(location), " names no bucket. Write it as ", scheme,
                 "://bucket/path");
  }
  return Object{.location = std::string(location),
                .bucket = std::string(bucket),
                .key = std::string(rest.substr(std::min(bucket.size() + 1, rest.size())))};
}

std::string Object::LocationOf(std::string_view other_key) const {
  return location.substr(0, location.size() - key.size()).append(other_key);
}

ObjectStore::ObjectStore(Setup setup)
    : grants_(std::move(setup.grants)),
      http_(std::move(setup.http)),
      retrier_(setup.retry, SystemClock()),
      part_bytes_(setup.part_bytes) {}

Result<HttpResponse> ObjectStore::Send(const Call& call) {
  const auto attempt = [&](Duration& retry_after) {
    return WithContext(Attempt(call, retry_after), "cannot ", Verb(call.action), " ",
                       call.object.location);
  };
  // Tidying up after an outage must not wait it out again for each file.
  const bool is_tidying = call.action == Action::kAbort || call.action == Action::kDelete;
  Duration unused{};
  Result<HttpResponse> reply =
      is_tidying && has_given_up_ ? attempt(unused) : retrier_.Run(attempt);
  has_given_up_ = !reply.ok() && KindOf(reply.status()) == ErrorKind::kRetryable;
  return reply;
}

void ObjectStore::Signed::Bear(AccessToken token) {
  request.headers.emplace_back("Authorization", "Bearer " + token.value);
  origin = std::move(token.origin);
  renew = std::move(token.renew);
}

Result<HttpResponse> ObjectStore::Attempt(const Call& call, Duration& retry_after) {
  bool may_redirect = true;
  bool may_renew = true;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const Grant grant, grants_->For(call.object.location));
    ARROW_ASSIGN_OR_RAISE(const Signed sent, SignWith(call, grant));
    ARROW_ASSIGN_OR_RAISE(HttpResponse reply, http_.Send(sent.request));
    Fault fault = FaultOf(call, reply);
    if (fault.code.empty()) {
      if (reply.body.contains(call.proof)) return reply;
      // Empty or cut short, it is a store that broke off. A whole page is some other server.
      fault = {"with an unexpected body", "", !reply.body.contains("</html>")};
    }
    if (std::ranges::contains(call.expected, fault.code)) return reply;
    if (may_redirect && Redirect(call, reply, grant.settings)) {
      may_redirect = false;
    } else if (may_renew && MayBeRefusal(reply) && sent.renew && sent.renew()) {
      may_renew = false;
    } else {
      retry_after = reply.retry_after;
      return Failure(call, reply, fault, grant, sent.origin);
    }
  }
}

Result<ObjectStore::Signed> ObjectStore::SignWith(const Call& call, const Grant& grant) {
  Result<Signed> sent = Sign(call, grant.settings);
  const bool could_vend = static_cast<bool>(grants_->delegation().refresh);
  if (!sent.ok()) {
    if (!could_vend || grant.is_vended || grants_->delegation().sign) return sent;
    const Status failure = WithContext(sent.status(), "the catalog vended no credentials for it");
    return Blame("rest.access-delegation",
                 failure.WithMessage(failure.message(), ". Or turn on vending in the catalog"));
  }
  if (grant.is_vended) {
    sent->origin = "the catalog";
    sent->renew = [expire = grant.expire, could_vend] {
      expire();
      return could_vend;
    };
  }
  sent->request.max_response_bytes = int64_t{2} << 30;
  return sent;
}

Status ObjectStore::Failure(const Call& call, const HttpResponse& reply, const Fault& fault,
                            const Grant& grant, const std::string& origin) const {
  std::string said = Concat("the store answered ", reply.status);
  if (fault.code != std::to_string(reply.status))
    said += " " + ShownText(fault.code, grant.settings);
  if (!fault.message.empty()) said += ": " + ShownText(fault.message, grant.settings);
  if (fault.is_transient || reply.is_transient()) return Error(ErrorKind::kRetryable, said);
  const std::string advice = Advice(call, reply, fault, grant.settings, origin);
  if (advice.empty()) return Error(ErrorKind::kFatal, said);
  const size_t cause_end = std::min(advice.find(". "), advice.size());
  return Blame(fault.property, Error(ErrorKind::kUsage, advice.substr(0, cause_end), " (", said,
                                     ")", advice.substr(cause_end)));
}

std::string ObjectStore::NoSuchBucket(std::string_view name, std::string_view kind) {
  return Concat("the ", kind, " ", name, " does not exist. Check its name, or create it");
}

HttpHeaders ObjectStore::RangeHeader(std::optional<ByteRange> range) {
  if (!range) return {};
  return {{"Range", Concat("bytes=", range->offset, "-", range->offset + range->size - 1)}};
}

StoredFile ObjectStore::Describe(const Object& object, const HttpResponse& reply) {
  const std::string modified = FindHeader(reply.headers, "Last-Modified").value_or("");
  return {object.location, ObjectSizeIn(reply), wire::ParseTime(modified).value_or(WallTime())};
}

int64_t ObjectSizeIn(const HttpResponse& reply) {
  const std::string range = FindHeader(reply.headers, "Content-Range").value_or("");
  if (const auto total = ParseInteger(range.substr(range.find('/') + 1))) return total.value();
  return ParseInteger(FindHeader(reply.headers, "Content-Length").value_or(""))
      .value_or(std::ssize(reply.body));
}

}  // namespace frazil

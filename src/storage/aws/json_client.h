// Signed calls to an AWS service that speaks AWS's JSON protocol, such as Glue or Kinesis.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/connect_step.h"
#include "base/error.h"
#include "base/http.h"
#include "base/properties.h"
#include "base/retry.h"
#include "storage/aws/credentials.h"

namespace frazil {

struct AwsService {
  std::string name;    // "glue": for the host, the signature, IAM's actions and the properties.
  std::string title;   // "Glue", for messages.
  std::string target;  // "AWSGlue": what precedes the operation in X-Amz-Target.
};

struct AwsCall {
  std::string_view operation;  // "GetTable"
  std::string body;            // JSON.
  // Whether it does no harm to send it twice. If it does, it is sent again only if it had no
  // effect.
  bool is_repeatable = true;
  bool waits_for_rivals = false;  // A concurrent modification is then only a reason to try again.
};

struct AwsReply {
  std::string operation;
  std::string body;     // JSON.
  std::string error;    // Such as "EntityNotFoundException". Empty for a success.
  std::string refusal;  // The error with the service's words, fit for a message.

  bool ok() const { return error.empty(); }
  bool is_denied() const { return error.starts_with("AccessDenied"); }
};

// Safe to share between threads.
class AwsJsonClient {
 public:
  // Reads NAME.endpoint and the properties of credentials.h, http.h and retry.h. Asks no server.
  // `clock` outlives the client.
  static Result<std::unique_ptr<AwsJsonClient>> Make(AwsService service,
                                                     const Properties& properties, Clock& clock);

  // Retries transient faults, and renews keys. Wrong keys are a usage error, and a call that is not
  // repeatable and may have been applied is a kCommitUnknown. Any other refusal is a reply.
  Result<AwsReply> Send(const AwsCall& call, ConnectStep* failed_step = nullptr);

  // The usage error for a reply that the caller has no use for. `action` is as "load table n.t".
  Status Refused(const AwsReply& reply, std::string_view action) const;

  ServerDescription Describe() const;

 private:
  AwsJsonClient(AwsService service, HttpOptions http, const RetryPolicy& retries, Clock& clock);

  Result<AwsReply> Attempt(const AwsCall& call, Duration& retry_after, ConnectStep& step);
  Result<HttpResponse> Post(const AwsCall& call, const AwsKeys& keys, ConnectStep& step);
  Status LoginFailure(const AwsReply& reply) const;
  std::string Property(std::string_view name) const;

  const AwsService service_;
  std::string url_;
  std::string region_;
  std::shared_ptr<AwsCredentials> credentials_;
  HttpClient http_;
  Retrier retrier_;
  Clock& clock_;
};

}  // namespace frazil

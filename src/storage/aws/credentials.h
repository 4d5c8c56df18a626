// AWS credentials and regions, from Iceberg's usual properties. A `service` is the first word of a
// property, such as "s3" or "glue". Its own settings win over those that begin with "client".
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/properties.h"

namespace frazil {

struct HttpOptions;

struct AwsKeys {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;  // Empty for long-term keys.

  bool operator==(const AwsKeys&) const = default;
};

// Safe to share between threads.
class AwsCredentials {
 public:
  virtual ~AwsCredentials() = default;

  // Keys for a request that is about to be sent: temporary ones are renewed before they expire.
  // Fails with kRetryable while the service that issues them is down.
  virtual Result<AwsKeys> Get() = 0;

  // Call this when a service has refused `keys`. True if Get() may now give others.
  virtual bool Renew(const AwsKeys& keys) = 0;

  // Where the keys come from, for a message: "s3.access-key-id", "the role arn:...".
  virtual std::string origin() const = 0;
};

// The first of these: SERVICE.access-key-id with .secret-access-key and .session-token; the profile
// SERVICE.profile-name; the SDK's default chain. With SERVICE.role-arn or client.assume-role.arn,
// those keys assume that role. Nothing is looked for until Get() is called.
Result<std::shared_ptr<AwsCredentials>> OpenAwsCredentials(const Properties& properties,
                                                           std::string_view service);

// SERVICE.signing-region, SERVICE.region, client.region, AWS_REGION, AWS_DEFAULT_REGION or the
// profile's region. It never asks the network.
std::optional<std::string> FindAwsRegion(const Properties& properties, std::string_view service);

struct AwsPartition {
  std::string_view name;  // As in an ARN.
  std::string_view domain;
};
AwsPartition AwsPartitionOf(std::string_view region);

// Such as "glue.eu-west-1.amazonaws.com".
std::string AwsHost(std::string_view service, std::string_view region);
// That host's URL, without a path.
std::string AwsEndpoint(std::string_view service, std::string_view region);
// The one that sts.endpoint or the environment names, or else the region's.
Result<std::string> StsEndpoint(const Properties& properties, std::string_view region);

// As in AWS's own tools, AWS_CA_BUNDLE names the authorities where no setting does.
void DefaultToAwsAuthorities(HttpOptions& options);

}  // namespace frazil

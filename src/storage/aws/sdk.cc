#include "storage/aws/sdk.h"

#include <map>
#include <memory>
#include <mutex>

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/ProfileCredentialsProvider.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/config/AWSConfigFileProfileConfigLoader.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include "base/authorities.h"

namespace frazil {
namespace {

namespace auth = Aws::Auth;
namespace http = Aws::Http;

// The SDK's own clients, with the system's certificate authorities.
class Clients final : public http::HttpClientFactory {
 public:
  std::shared_ptr<http::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& given) const override {
    Aws::Client::ClientConfiguration settings = given;
    if (settings.caFile.empty()) settings.caFile = SystemAuthorities();
    return std::make_shared<http::CurlHttpClient>(settings);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(
      const Aws::String& uri, http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(
      const http::URI& uri, http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }

  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }
};

// The default chain would prefer keys in the environment to the profile that was asked for.
class ProfileChain final : public auth::AWSCredentialsProviderChain {
 public:
  explicit ProfileChain(const std::string& profile) {
    AddProvider(std::make_shared<auth::ProfileCredentialsProvider>(profile.c_str()));
    AddProvider(std::make_shared<auth::ProcessCredentialsProvider>(profile));
    AddProvider(std::make_shared<auth::SSOCredentialsProvider>(profile));
  }
};

// After one failed refresh, a chain would go on for good with its next provider, as someone else.
class Identity {
 public:
  explicit Identity(const auth::AWSCredentialsProviderChain& chain)
      : providers_(chain.GetProviders()) {}

  auth::AWSCredentials Keys() {
    const std::scoped_lock lock(mutex_);
    for (const auto& provider : providers_) {
      auth::AWSCredentials keys = provider->GetAWSCredentials();
      if (keys.IsEmpty()) continue;
      providers_ = {provider};
      return keys;
    }
    return {};
  }

 private:
  std::mutex mutex_;
  Aws::Vector<std::shared_ptr<auth::AWSCredentialsProvider>> providers_;
};

// The SDK is never shut down: its threads may be at work until the process ends.
Identity& IdentityOf(const std::string& profile) {
  static std::mutex mutex;
  static auto* const identities = [] {
    auto* const options = new Aws::SDKOptions;
    options->httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<Clients>(); };
    Aws::InitAPI(*options);
    return new std::map<std::string, std::unique_ptr<Identity>>;
  }();
  const std::scoped_lock lock(mutex);
  auto& identity = (*identities)[profile];
  if (!identity) {
    identity = profile.empty()
                   ? std::make_unique<Identity>(auth::DefaultAWSCredentialsProviderChain())
                   : std::make_unique<Identity>(ProfileChain(profile));
  }
  return *identity;
}

}  // namespace

std::optional<AwsKeys> SdkKeys(const std::string& profile) {
  const auth::AWSCredentials found = IdentityOf(profile).Keys();
  if (found.IsEmpty()) return std::nullopt;
  return AwsKeys{found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
}

std::string SdkProfileRegion(const std::string& profile) {
  static const auto profiles = [] {
    Aws::Config::AWSConfigFileProfileConfigLoader file(auth::GetConfigProfileFilename(), true);
    file.Load();
    return file.GetProfiles();
  }();
  const auto found = profiles.find(profile.empty() ? auth::GetConfigProfileName() : profile);
  return found == profiles.end() ? "" : found->second.GetRegion();
}

}  // namespace frazil

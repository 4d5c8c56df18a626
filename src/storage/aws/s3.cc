#include "storage/aws/s3.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/url.h"
#include "storage/aws/credentials.h"
#include "storage/aws/sigv4.h"
#include "storage/settings.h"
#include "storage/wire.h"

namespace frazil {
namespace {

using Action = ObjectStore::Action;
using Call = ObjectStore::Call;

std::string_view Permission(Action action) {
  switch (action) {
    case Action::kRead:
      return "s3:GetObject";
    case Action::kWrite:
      return "s3:PutObject";
    case Action::kList:
      return "s3:ListBucket";
    case Action::kDelete:
      return "s3:DeleteObject";
    case Action::kAbort:
      return "s3:AbortMultipartUpload";
  }
  std::unreachable();
}

// Whether the call is the one that gives a new object its attributes.
bool Creates(const Call& call) {
  return call.action == Action::kWrite && !call.query.contains("uploadId=");
}

Status AddCustomerKey(const std::string& key, HttpHeaders& headers) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, EncryptionKey(key, "s3.sse.key"));
  headers.emplace_back("x-amz-server-side-encryption-customer-algorithm", "AES256");
  headers.emplace_back("x-amz-server-side-encryption-customer-key", key);
  headers.emplace_back("x-amz-server-side-encryption-customer-key-MD5",
                       wire::Base64(wire::Md5(bytes)));
  return Status::OK();
}

Status AddEncryption(const Call& call, const Properties& settings, HttpHeaders& headers) {
  const std::string type = ToLower(FirstSetting(settings, {"s3.sse.type"}));
  const std::string key = FirstSetting(settings, {"s3.sse.key"});
  if (type.empty() || type == "none") return Status::OK();
  if (type == "custom") {
    return call.has_content() && !call.is_unencrypted ? AddCustomerKey(key, headers) : Status::OK();
  }
  if (type != "s3" && type != "kms" && type != "dsse-kms") {
    return Error(ErrorKind::kUsage, "s3.sse.type must be none, s3, kms, dsse-kms or custom");
  }
  if (!Creates(call)) return Status::OK();
  headers.emplace_back("x-amz-server-side-encryption", type == "s3"    ? "AES256"
                                                       : type == "kms" ? "aws:kms"
                                                                       : "aws:kms:dsse");
  if (type != "s3" && !key.empty()) {
    headers.emplace_back("x-amz-server-side-encryption-aws-kms-key-id", key);
  }
  return Status::OK();
}

Result<HttpHeaders> HeadersOf(const Call& call, const Properties& settings) {
  HttpHeaders headers = call.headers;
  ARROW_RETURN_NOT_OK(AddEncryption(call, settings, headers));
  for (const auto& [name, header] : {std::pair{"s3.acl", "x-amz-acl"},
                                     std::pair{"s3.write.storage-class", "x-amz-storage-class"}}) {
    const std::string value = FirstSetting(settings, {name});
    if (Creates(call) && !value.empty()) headers.emplace_back(header, value);
  }
  ARROW_ASSIGN_OR_RAISE(const bool pays, BooleanProperty(settings, "s3.requester-pays", false));
  if (pays) headers.emplace_back("x-amz-request-payer", "requester");
  // Content-MD5 protects the bytes and is signed, so a second hash would only cost time. Every
  // look-alike checks it, which is not so for the newer checksums.
  if (!call.body.empty()) headers.emplace_back("Content-MD5", wire::Base64(wire::Md5(call.body)));
  headers.emplace_back("x-amz-content-sha256", "UNSIGNED-PAYLOAD");
  return headers;
}

Result<std::string> UrlOf(const Call& call, const Properties& settings, const std::string& region) {
  const std::string& bucket = call.object.bucket;
  ARROW_ASSIGN_OR_RAISE(
      std::string url,
      EndpointSetting(settings, {"s3.endpoint", "$AWS_ENDPOINT_URL_S3", "$AWS_ENDPOINT_URL"}));
  ARROW_ASSIGN_OR_RAISE(const bool is_virtual,
                        BooleanProperty(settings, "s3.force-virtual-addressing", false));
  // AWS's certificate does not cover a bucket's name that has dots.
  const bool by_default = !is_virtual && (!url.empty() || bucket.contains('.'));
  ARROW_ASSIGN_OR_RAISE(const bool is_in_path,
                        BooleanProperty(settings, "s3.path-style-access", by_default));
  if (url.empty()) url = AwsEndpoint("s3", region);
  const std::string_view host = SplitUrl(url).authority;
  const bool is_address =
      host.starts_with('[') || host.find_first_not_of("0123456789.:") == host.npos;
  const bool names_object = call.action != Action::kList;
  if (is_in_path || is_address) {
    url += "/" + bucket + (names_object ? "/" : "");
  } else {
    url.insert(url.find("://") + 3, bucket + ".").append("/");
  }
  if (names_object) url += PercentEncode(call.object.key, "/");
  return call.query.empty() ? url : url + "?" + call.query;
}

// Where the bucket is, if the reply says that it was sought elsewhere.
std::string RightRegion(const HttpResponse& reply) {
  const std::string code = wire::XmlText(reply.body, "Code");
  if (reply.status != 301 && reply.status != 307 && code != "AuthorizationHeaderMalformed" &&
      code != "IllegalLocationConstraintException" && code != "InvalidRegion") {
    return "";
  }
  std::string region = FindHeader(reply.headers, "x-amz-bucket-region")
                           .value_or(wire::XmlText(reply.body, "Region"));
  return IsPlainName(region) ? region : "";
}

std::string_view PropertyAtFault(const HttpResponse& reply, std::string_view code) {
  if (!RightRegion(reply).empty()) return "s3.region";
  if (code == "NoSuchBucket" || code == "InvalidBucketName") return "warehouse";
  if (code == "SignatureDoesNotMatch") return "s3.secret-access-key";
  if (code == "InvalidAccessKeyId" || code == "AccessDenied") return "s3.access-key-id";
  if (code.contains("Token")) return "s3.session-token";
  if (ToLower(code).starts_with("kms")) return "s3.sse.key";
  return reply.body.contains("</Code>") ? "" : "s3.endpoint";
}

class MultipartUpload final : public Upload {
 public:
  MultipartUpload(ObjectStore& store, Object object) : store_(store), object_(std::move(object)) {}

  int max_parts() const override { return 10'000; }

  Status Start() override {
    ARROW_ASSIGN_OR_RAISE(
        const HttpResponse reply,
        store_.Send({Action::kWrite, object_, "POST", "uploads=", {}, "", {}, "</UploadId>"}));
    query_ = wire::Form({{"uploadId", wire::XmlText(reply.body, "UploadId")}});
    return Status::OK();
  }

  Result<std::string> Send(const Part& part) override {
    const std::string query = Concat("partNumber=", part.number, "&", query_);
    ARROW_ASSIGN_OR_RAISE(const HttpResponse reply,
                          store_.Send({Action::kWrite, object_, "PUT", query, {}, part.bytes}));
    return Concat("<Part><PartNumber>", part.number, "</PartNumber><ETag>",
                  wire::XmlEscape(FindHeader(reply.headers, "ETag").value_or("")),
                  "</ETag></Part>");
  }

  Status Finish(const std::vector<std::string>& receipts, int64_t size) override {
    std::string body =
        R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
    for (const std::string& receipt : receipts) body += receipt;
    body += "</CompleteMultipartUpload>";
    ARROW_ASSIGN_OR_RAISE(const HttpResponse reply,
                          store_.Send({.action = Action::kWrite,
                                       .object = object_,
                                       .method = "POST",
                                       .query = query_,
                                       .headers = {{"Content-Type", "application/xml"}},
                                       .body = body,
                                       .expected = {"NoSuchUpload"},
                                       .proof = "</CompleteMultipartUploadResult>"}));
    if (!reply.body.contains("NoSuchUpload</Code>")) return Status::OK();
    // An earlier attempt may have succeeded, and its reply been lost.
    ARROW_ASSIGN_OR_RAISE(const auto stored, store_.Stat(object_));
    if (stored && stored->size == size) return Status::OK();
    return Error(ErrorKind::kFatal, "cannot write ", object_.location,
                 ": the store has dropped its upload. Check the bucket's rule for incomplete "
                 "multipart uploads, and run the command again");
  }

  Status Abort() override {
    return store_.Send({Action::kAbort, object_, "DELETE", query_, {}, "", {"NoSuchUpload"}})
        .status();
  }

 private:
  ObjectStore& store_;
  Object object_;
  std::string query_;
};

class S3Store final : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  Status Put(const Object& object, std::string_view bytes) override {
    return Send({Action::kWrite, object, "PUT", "", {}, bytes}).status();
  }

  Result<HttpResponse> Get(const Object& object, std::optional<ByteRange> range) override {
    return Read({Action::kRead, object, "GET", "", RangeHeader(range), "", {"InvalidRange"}});
  }

  // By a GET of one byte, since the reply to a HEAD does not say why it was refused.
  Result<std::optional<StoredFile>> Stat(const Object& object) override {
    ARROW_ASSIGN_OR_RAISE(HttpResponse reply, Read({.action = Action::kRead,
                                                    .object = object,
                                                    .headers = RangeHeader(ByteRange{0, 1}),
                                                    .expected = {"NoSuchKey", "InvalidRange"}}));
    if (reply.status == 404) return std::nullopt;
    if (reply.status == 416) {
      ARROW_ASSIGN_OR_RAISE(reply, Get(object, std::nullopt));
    }
    return Describe(object, reply);
  }

  Result<ObjectPage> List(const Object& prefix, const std::string& page) override {
    const std::string query = wire::Form({{"list-type", "2"},
                                          {"encoding-type", "url"},
                                          {"prefix", prefix.key},
                                          {"continuation-token", page}});
    ARROW_ASSIGN_OR_RAISE(
        const HttpResponse reply,
        Send({Action::kList, prefix, "GET", query, {}, "", {}, "</ListBucketResult>"}));
    const bool is_encoded = wire::XmlText(reply.body, "EncodingType") == "url";
    ObjectPage found{.next = wire::XmlText(reply.body, "NextContinuationToken")};
    if (found.next.empty() && wire::XmlText(reply.body, "IsTruncated") == "true") {
      return Error(ErrorKind::kFatal, "cannot list all of ", prefix.location,
                   ": the store lacks ListObjectsV2. Name the files, or a smaller folder");
    }
    for (const std::string_view item : wire::XmlElements(reply.body, "Contents")) {
      std::string key = wire::XmlText(item, "Key");
      if (is_encoded) {
        std::ranges::replace(key, '+', ' ');
        key = PercentDecode(key);
      }
      found.files.push_back(
          {prefix.LocationOf(key), ParseInteger(wire::XmlText(item, "Size")).value_or(0),
           wire::ParseTime(wire::XmlText(item, "LastModified")).value_or(WallTime())});
    }
    return found;
  }

  Status Delete(const Object& object) override {
    return Send({Action::kDelete, object, "DELETE", "", {}, "", {"NoSuchKey"}}).status();
  }

  std::unique_ptr<Upload> NewUpload(Object object) override {
    return std::make_unique<MultipartUpload>(*this, std::move(object));
  }

 private:
  // The customer's key is for the warehouse. An input without one is refused if it is sent.
  Result<HttpResponse> Read(Call call) {
    if (!EqualsIgnoringCase(FirstSetting(grants().own(), {"s3.sse.type"}), "custom")) {
      return Send(call);
    }
    call.expected.emplace_back("InvalidRequest");
    ARROW_ASSIGN_OR_RAISE(HttpResponse reply, Send(call));
    if (reply.status != 400) return reply;
    call.expected.pop_back();
    call.is_unencrypted = reply.body.contains("not applicable");
    return Send(call);
  }

  Result<Signed> Sign(const Call& call, const Properties& settings) override {
    ARROW_ASSIGN_OR_RAISE(const std::string region, RegionOf(call.object.bucket, settings));
    Signed sent{.request = {.method = call.method, .body = call.body}};
    ARROW_ASSIGN_OR_RAISE(sent.request.url, UrlOf(call, settings, region));
    ARROW_ASSIGN_OR_RAISE(sent.request.headers, HeadersOf(call, settings));
    if (const auto& sign = grants().delegation().sign) {
      sent.origin = "the catalog's signer";
      ARROW_RETURN_NOT_OK(sign(sent.request, region));
      return sent;
    }
    ARROW_ASSIGN_OR_RAISE(const bool is_anonymous,
                          BooleanProperty(settings, "s3.anonymous", false));
    if (is_anonymous) {
      sent.origin = "s3.anonymous";
      return sent;
    }
    ARROW_ASSIGN_OR_RAISE(const auto credentials, OpenAwsCredentials(settings, "s3"));
    ARROW_ASSIGN_OR_RAISE(const AwsKeys keys, credentials->Get());
    SignV4(sent.request, keys, region, "s3", SystemClock().Now());
    sent.origin = credentials->origin();
    sent.renew = [credentials, keys] { return credentials->Renew(keys); };
    return sent;
  }

  Result<std::string> RegionOf(const std::string& bucket, const Properties& settings) const {
    const std::scoped_lock lock(mutex_);
    if (const auto known = regions_.find(bucket); known != regions_.end()) return known->second;
    std::string region = FindAwsRegion(settings, "s3").value_or("us-east-1");
    if (IsPlainName(region)) return region;
    return Error(ErrorKind::kUsage, Quoted(region),
                 " is no region. Set s3.region, as in eu-west-1");
  }

  // A region from the environment is only a first guess. One that was set for Frazil is meant.
  bool Redirect(const Call& call, const HttpResponse& reply, const Properties& settings) override {
    const std::string region = RightRegion(reply);
    if (region.empty() || !FirstSetting(settings, {"s3.region", "client.region"}).empty()) {
      return false;
    }
    const std::scoped_lock lock(mutex_);
    regions_[call.object.bucket] = region;
    return true;
  }

  Fault FaultOf(const Call& call, const HttpResponse& reply) const override {
    // The last step of an upload sends its status before it knows the outcome. And a server that
    // takes bytes without giving their tag is no store.
    const bool is_hollow = call.method == "PUT"
                               ? !FindHeader(reply.headers, "ETag")
                               : call.method == "POST" && reply.body.contains("<Error>");
    if (reply.ok() && !is_hollow) return {};
    Fault fault{wire::XmlText(reply.body, "Code"), wire::XmlText(reply.body, "Message")};
    if (fault.code.empty()) fault.code = std::to_string(reply.status);
    constexpr std::string_view kTransient[] = {
        "InternalError", "SlowDown",         "ServiceUnavailable", "RequestTimeout",
        "BadDigest",     "OperationAborted", "IncompleteBody",     "KMS.ThrottlingException"};
    fault.is_transient = std::ranges::contains(kTransient, fault.code);
    fault.property = PropertyAtFault(reply, fault.code);
    return fault;
  }

  std::string Advice(const Call& call, const HttpResponse& reply, const Fault& fault,
                     const Properties& settings, const std::string& origin) const override {
    const std::string& code = fault.code;
    const std::string& bucket = call.object.bucket;
    if (const std::string region = RightRegion(reply); !region.empty()) {
      return Concat("wrong region: the bucket ", bucket, " is in ", region,
                    ". Set s3.region=", region);
    }
    if (code == "NoSuchBucket" || code == "InvalidBucketName") return NoSuchBucket(bucket);
    if (code == "SignatureDoesNotMatch") {
      return Concat("wrong secret key. Check the keys from ", origin);
    }
    if (code == "InvalidAccessKeyId") {
      return Concat("the access key is unknown or has expired. Check the keys from ", origin,
                    ", and that s3.endpoint is their store's");
    }
    if (code.contains("Token")) {
      return Concat("the session token is wrong or has expired. Renew the keys from ", origin);
    }
    if (code == "RequestTimeTooSkewed") return "this machine's clock is wrong. Set it";
    if (ToLower(code).starts_with("kms") || fault.message.contains("kms:")) {
      return Concat("the KMS key cannot be used. Check s3.sse.key, and allow the keys from ",
                    origin, " kms:GenerateDataKey and kms:Decrypt on it");
    }
    if (code == "AccessDenied" && origin == "s3.anonymous") {
      return "access is denied without a login. Leave out s3.anonymous, and give keys";
    }
    if (code == "AccessDenied") {
      constexpr const char* kHiddenAbsence =
          "; without s3:ListBucket, a missing object is denied too";
      const std::string_view objects = call.action == Action::kList ? "" : "/*";
      const AwsPartition partition = AwsPartitionOf(RegionOf(bucket, settings).ValueOr(""));
      return Concat("access is denied. The keys from ", origin, " need ", Permission(call.action),
                    " on arn:", partition.name, ":s3:::", bucket, objects,
                    call.action == Action::kRead ? kHiddenAbsence : "");
    }
    if (!reply.body.contains("</Code>"))
      return "the reply is not S3's. Check s3.endpoint and its port";
    return "";
  }

  mutable std::mutex mutex_;
  std::map<std::string, std::string> regions_;  // By bucket, as the store has told them.
};

}  // namespace

std::shared_ptr<ObjectStore> MakeS3Store(ObjectStore::Setup setup) {
  const Properties& settings = setup.grants->own();
  if (auto proxy = FindProperty(settings, "s3.proxy-uri")) setup.http.proxy = std::move(proxy);
  DefaultToAwsAuthorities(setup.http);
  return std::make_shared<S3Store>(std::move(setup));
}

}  // namespace frazil

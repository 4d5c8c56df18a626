#include "storage/google/gcs.h"

#include <utility>

#include <crc32c/crc32c.h>
#include <nlohmann/json.hpp>

#include "base/url.h"
#include "storage/google/credentials.h"
#include "storage/settings.h"
#include "storage/wire.h"

namespace frazil {
namespace {

using nlohmann::json;
using Action = ObjectStore::Action;
using Call = ObjectStore::Call;

// An upload's answer to every part but the last.
constexpr int kIncomplete = 308;
// A fault's code is its status, but for these, which only Google's message tells from others.
constexpr const char* kNoBucket = "bucketNotFound";
constexpr const char* kNotEncrypted = "notEncrypted";

std::string_view Permission(Action action) {
  if (action == Action::kRead) return "storage.objects.get";
  if (action == Action::kList) return "storage.objects.list";
  return action == Action::kDelete ? "storage.objects.delete" : "storage.objects.create";
}

std::string ChecksumText(uint32_t crc) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(crc >> shift);
  return wire::Base64(bytes);
}

// For the request that completes an object, which Google then refuses if it is damaged.
HttpHeaders ChecksumHeader(uint32_t crc) {
  return {{"X-Goog-Hash", "crc32c=" + ChecksumText(crc)}};
}

StoredFile FileOf(const Object& bucket, const json& item) {
  return {bucket.LocationOf(wire::JsonText(item, "name")),
          ParseInteger(wire::JsonText(item, "size")).value_or(0),
          wire::ParseTime(wire::JsonText(item, "updated")).value_or(WallTime())};
}

Result<std::string> EndpointOf(const Properties& settings) {
  ARROW_ASSIGN_OR_RAISE(std::string url, EndpointSetting(settings, {"gcs.service.host"}));
  return url.empty() ? "https://storage.googleapis.com" : url;
}

Result<std::string> UrlOf(const Call& call, const Properties& settings) {
  ARROW_ASSIGN_OR_RAISE(std::string url, EndpointOf(settings));
  const bool is_upload = call.action == Action::kWrite || call.action == Action::kAbort;
  url += Concat(is_upload ? "/upload" : "", "/storage/v1/b/", call.object.bucket, "/o");
  if (!is_upload && call.action != Action::kList) url += "/" + PercentEncode(call.object.key);
  std::string query = call.query;
  // An upload's later requests have the query that Google chose.
  if (!query.contains("upload_id=")) {
    const std::string more =
        wire::Form({{"userProject", FirstSetting(settings, {"gcs.user-project"})},
                    {"kmsKeyName", is_upload ? FirstSetting(settings, {"gcs.kms-key-name"}) : ""}});
    query += (query.empty() || more.empty() ? "" : "&") + more;
  }
  return query.empty() ? url : url + "?" + query;
}

Status AddCustomerKey(const Properties& settings, std::string_view name, HttpHeaders& headers) {
  const std::string key = FirstSetting(settings, {name, "gcs.encryption-key"});
  if (key.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, EncryptionKey(key, name));
  headers.emplace_back("x-goog-encryption-algorithm", "AES256");
  headers.emplace_back("x-goog-encryption-key", key);
  headers.emplace_back("x-goog-encryption-key-sha256", wire::Base64(wire::Sha256(bytes)));
  return Status::OK();
}

// Its parts go one after another, and the last makes the object.
class ResumableUpload final : public Upload {
 public:
  ResumableUpload(ObjectStore& store, Object object) : store_(store), object_(std::move(object)) {}

  bool is_parallel() const override { return false; }
  int max_parts() const override { return 1'000'000; }

  // Only the query of the session's URL is used, so that tokens go to no other host.
  Status Start() override {
    const std::string query = wire::Form({{"uploadType", "resumable"}, {"name", object_.key}});
    ARROW_ASSIGN_OR_RAISE(const HttpResponse reply,
                          store_.Send({Action::kWrite, object_, "POST", query}));
    const std::string session = FindHeader(reply.headers, "Location").value_or("");
    query_ = SplitUrl(session).query;
    if (query_.contains("upload_id=")) return Status::OK();
    return Failure("the store started no upload. Check gcs.service.host");
  }

  // Google may keep only the first bytes of a request. It passes over those that come twice.
  Result<std::string> Send(const Part& part) override {
    crc_ = crc32c::Extend(crc_, reinterpret_cast<const uint8_t*>(part.bytes.data()),
                          part.bytes.size());
    const int64_t end = part.offset + std::ssize(part.bytes);
    for (int64_t from = part.offset;;) {
      HttpHeaders headers = part.is_last ? ChecksumHeader(crc_) : HttpHeaders();
      headers.emplace_back("Content-Range", Concat("bytes ", from, "-", end - 1, "/",
                                                   part.is_last ? std::to_string(end) : "*"));
      ARROW_ASSIGN_OR_RAISE(HttpResponse reply,
                            store_.Send({Action::kWrite, object_, "PUT", query_, headers,
                                         part.bytes.substr(from - part.offset)}));
      if (reply.status != kIncomplete && part.is_last) return std::move(reply.body);
      const std::string range = FindHeader(reply.headers, "Range").value_or("");
      const int64_t kept = ParseInteger(range.substr(range.find('-') + 1)).value_or(-1) + 1;
      if (kept == end && !part.is_last) return "";
      if (kept <= from || kept >= end) {
        return Failure(Concat("the store holds ", kept, " bytes of it in place of ", end,
                              ". Run the command again"));
      }
      from = kept;
    }
  }

  Status Finish(const std::vector<std::string>& receipts, int64_t size) override {
    const json stored = wire::JsonObject(receipts.back());
    const std::string checksum = wire::JsonText(stored, "crc32c");
    if (FileOf(object_, stored).size == size &&
        (checksum.empty() || checksum == ChecksumText(crc_))) {
      return Status::OK();
    }
    return Failure("the store holds other bytes than were sent. Run the command again");
  }

  Status Abort() override {
    return store_.Send({Action::kAbort, object_, "DELETE", query_}).status();
  }

 private:
  Status Failure(std::string_view cause) const {
    return Error(ErrorKind::kFatal, "cannot write ", object_.location, ": ", cause);
  }

  ObjectStore& store_;
  Object object_;
  std::string query_;
  uint32_t crc_ = 0;  // Of the parts so far.
};

class GcsStore final : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  Status Put(const Object& object, std::string_view bytes) override {
    HttpHeaders headers = ChecksumHeader(crc32c::Crc32c(bytes.data(), bytes.size()));
    headers.emplace_back("Content-Type", "application/octet-stream");
    const std::string query = wire::Form({{"uploadType", "media"}, {"name", object.key}});
    return Send({Action::kWrite, object, "POST", query, headers, bytes, {}, "\"size\""}).status();
  }

  Result<HttpResponse> Get(const Object& object, std::optional<ByteRange> range) override {
    Call call{Action::kRead, object, "GET", "alt=media", RangeHeader(range)};
    // Or Google would unpack an object that is marked as compressed, and ignore the range.
    call.headers.emplace_back("Accept-Encoding", "gzip");
    call.expected = {"416", kNotEncrypted};
    ARROW_ASSIGN_OR_RAISE(HttpResponse reply, Send(call));
    if (reply.status != 400) return reply;
    call.expected.pop_back();
    call.is_unencrypted = true;
    return Send(call);
  }

  Result<std::optional<StoredFile>> Stat(const Object& object) override {
    ARROW_ASSIGN_OR_RAISE(const HttpResponse reply, Send({.action = Action::kRead,
                                                          .object = object,
                                                          .expected = {"404"},
                                                          .proof = "\"size\"",
                                                          .is_unencrypted = true}));
    if (reply.status == 404) return std::nullopt;
    return FileOf(object, wire::JsonObject(reply.body));
  }

  Result<ObjectPage> List(const Object& prefix, const std::string& page) override {
    const std::string query =
        wire::Form({{"prefix", prefix.key},
                    {"pageToken", page},
                    {"fields", "kind,nextPageToken,items(name,size,updated)"}});
    ARROW_ASSIGN_OR_RAISE(
        const HttpResponse reply,
        Send({Action::kList, prefix, "GET", query, {}, "", {}, "storage#objects"}));
    json body = wire::JsonObject(reply.body);
    if (body.empty()) {
      return Error(ErrorKind::kFatal, "cannot list ", prefix.location, ": the reply is not JSON");
    }
    ObjectPage found{.next = wire::JsonText(body, "nextPageToken")};
    for (const json& item : body["items"]) found.files.push_back(FileOf(prefix, item));
    return found;
  }

  Status Delete(const Object& object) override {
    return Send({Action::kDelete, object, "DELETE", "", {}, "", {"404"}}).status();
  }

  std::unique_ptr<Upload> NewUpload(Object object) override {
    return std::make_unique<ResumableUpload>(*this, std::move(object));
  }

 private:
  Result<Signed> Sign(const Call& call, const Properties& settings) override {
    Signed sent{.request = {.method = call.method, .headers = call.headers, .body = call.body},
                .origin = "gcs.no-auth"};
    ARROW_ASSIGN_OR_RAISE(sent.request.url, UrlOf(call, settings));
    if (call.has_content() && !call.is_unencrypted) {
      const auto* const name =
          call.action == Action::kRead ? "gcs.decryption-key" : "gcs.encryption-key";
      ARROW_RETURN_NOT_OK(AddCustomerKey(settings, name, sent.request.headers));
    }
    ARROW_ASSIGN_OR_RAISE(const bool is_anonymous, BooleanProperty(settings, "gcs.no-auth", false));
    if (is_anonymous) return sent;
    ARROW_ASSIGN_OR_RAISE(AccessToken token, GoogleToken(settings));
    sent.Bear(std::move(token));
    return sent;
  }

  Fault FaultOf(const Call& call, const HttpResponse& reply) const override {
    if (reply.ok() || (reply.status == kIncomplete && call.method == "PUT")) return {};
    // Google confirms an abort with 499. After any other 4xx there is no upload to end.
    if (call.action == Action::kAbort && !reply.is_transient()) return {};
    json body = wire::JsonObject(reply.body);
    // Downloads fail with plain text.
    Fault fault{std::to_string(reply.status), body.empty() && !reply.body.starts_with('<')
                                                  ? reply.body
                                                  : wire::JsonText(body["error"], "message")};
    const std::string message = ToLower(fault.message);
    const bool needs_no_object = call.action == Action::kList || call.method == "POST";
    if (reply.status == 404 &&
        ((needs_no_object && !body.empty()) || message.contains("bucket does not exist"))) {
      fault.code = kNoBucket;
      fault.property = "warehouse";
    } else if (reply.status == 400 && message.contains("not encrypted by a customer")) {
      fault.code = kNotEncrypted;
    }
    fault.is_transient = reply.status == 400 && message.contains("calculated crc32c");
    return fault;
  }

  std::string Advice(const Call& call, const HttpResponse& reply, const Fault& fault,
                     const Properties& /*settings*/, const std::string& origin) const override {
    const std::string& bucket = call.object.bucket;
    if (fault.code == kNoBucket) return NoSuchBucket(bucket);
    if (reply.status == 401) return Concat("the token is wrong or has expired. Check ", origin);
    if (fault.message.contains("KMS")) {
      return "the KMS key cannot be used. Check gcs.kms-key-name, and give the project's Cloud "
             "Storage service agent roles/cloudkms.cryptoKeyEncrypterDecrypter on it";
    }
    if (fault.message.contains("requester pays")) return "the reader pays. Set gcs.user-project";
    if (reply.status == 403) {
      // Replacing an object takes the right to delete it.
      const bool replaces = fault.message.contains("storage.objects.delete");
      return Concat("access is denied. The credentials from ", origin, " need ",
                    Permission(replaces ? Action::kDelete : call.action), " on the bucket ",
                    bucket);
    }
    if (reply.body.starts_with('<')) {
      return "the reply is not Cloud Storage's. Check gcs.service.host and its port";
    }
    return "";
  }
};

}  // namespace

std::shared_ptr<ObjectStore> MakeGcsStore(ObjectStore::Setup setup) {
  return std::make_shared<GcsStore>(std::move(setup));
}

}  // namespace frazil

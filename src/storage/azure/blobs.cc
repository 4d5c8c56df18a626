#include "storage/azure/blobs.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/random.h"
#include "base/url.h"
#include "storage/azure/account.h"
#include "storage/azure/entra.h"
#include "storage/settings.h"
#include "storage/wire.h"

namespace frazil {
namespace {

using Action = ObjectStore::Action;
using Call = ObjectStore::Call;
using Login = AzureAccount::Login;

constexpr const char* kApiVersion = "2021-12-02";

struct Permission {
  std::string_view name;  // A role's data action.
  char letter;            // In a shared access signature.
};

Permission PermissionFor(Action action) {
  if (action == Action::kRead) return {"read", 'r'};
  if (action == Action::kList) return {"read", 'l'};
  return action == Action::kDelete ? Permission{"delete", 'd'} : Permission{"write", 'w'};
}

std::string ContainerOf(const Object& object) {
  return object.bucket.substr(0, object.bucket.find('@'));
}

std::string HostOf(const Object& object) {
  const size_t at = object.bucket.find('@');
  return at == std::string::npos ? "" : object.bucket.substr(at + 1);
}

Status SignWithKey(HttpRequest& request, const AzureAccount& account) {
  const std::optional<std::string> key = wire::FromBase64(account.secret);
  if (!key) {
    return Error(ErrorKind::kUsage, "the key from ", account.origin,
                 " is not base64. Copy it whole from the account's access keys");
  }
  const auto header = [&](const char* name) {
    return FindHeader(request.headers, name).value_or("");
  };
  // The empty lines are for the standard headers that Frazil never sends.
  std::string text = Concat(request.method, "\n\n\n",
                            request.body.empty() ? "" : std::to_string(request.body.size()), "\n",
                            header("Content-MD5"), "\n", header("Content-Type"), "\n\n\n\n\n\n",
                            header("Range"), "\n");
  for (const auto& [name, value] : std::map(request.headers.begin(), request.headers.end())) {
    if (name.starts_with("x-ms-")) text += Concat(name, ":", value, "\n");
  }
  const UrlParts url = SplitUrl(request.url);
  text += Concat("/", account.name, url.path);
  auto query = wire::ParseQuery(url.query);
  std::ranges::sort(query);
  for (const auto& [name, value] : query) text += Concat("\n", name, ":", value);
  request.headers.emplace_back("Authorization", Concat("SharedKey ", account.name, ":",
                                                       wire::Base64(wire::HmacSha256(*key, text))));
  return Status::OK();
}

HttpRequest RequestOf(const Call& call, const AzureAccount& account, const Properties& settings) {
  HttpRequest request{.method = call.method,
                      .url = account.endpoint + "/" + ContainerOf(call.object),
                      .headers = call.headers,
                      .body = call.body};
  if (call.action != Action::kList) request.url += "/" + PercentEncode(call.object.key, "/");
  if (!call.query.empty()) request.url += "?" + call.query;
  request.headers.emplace_back("x-ms-version", kApiVersion);
  request.headers.emplace_back("x-ms-date", wire::HttpTime(SystemClock().Now()));
  if (!call.body.empty()) {
    request.headers.emplace_back("Content-MD5", wire::Base64(wire::Md5(call.body)));
  }
  const std::string scope = FirstSetting(settings, {"adls.encryption-scope"});
  if (call.action == Action::kWrite && !scope.empty()) {
    request.headers.emplace_back("x-ms-encryption-scope", scope);
  }
  return request;
}

class BlockUpload final : public Upload {
 public:
  BlockUpload(ObjectStore& store, Object object) : store_(store), object_(std::move(object)) {}

  int max_parts() const override { return 50'000; }

  Status Start() override { return Status::OK(); }

  // The ids of a blob's blocks must be of one length.
  Result<std::string> Send(const Part& part) override {
    const std::string id = wire::Base64(Concat(uuid_, 100'000 + part.number));
    const std::string query = wire::Form({{"comp", "block"}, {"blockid", id}});
    ARROW_RETURN_NOT_OK(store_.Send({Action::kWrite, object_, "PUT", query, {}, part.bytes}));
    return "<Latest>" + id + "</Latest>";
  }

  // "Latest" also finds a block that is committed, so this may be sent twice.
  Status Finish(const std::vector<std::string>& receipts, int64_t) override {
    std::string body = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (const std::string& receipt : receipts) body += receipt;
    body += "</BlockList>";
    const HttpHeaders headers = {{"Content-Type", "application/xml"}};
    return store_.Send({Action::kWrite, object_, "PUT", "comp=blocklist", headers, body}).status();
  }

  // Azure has no call for it, and drops blocks that were not committed after a week.
  Status Abort() override { return Status::OK(); }

 private:
  ObjectStore& store_;
  Object object_;
  std::string uuid_ = RandomUuid();
};

class AzureStore final : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  Status Put(const Object& object, std::string_view bytes) override {
    return Send({Action::kWrite, object, "PUT", "", {{"x-ms-blob-type", "BlockBlob"}}, bytes})
        .status();
  }

  Result<HttpResponse> Get(const Object& object, std::optional<ByteRange> range) override {
    return Send({Action::kRead, object, "GET", "", RangeHeader(range), "", {"InvalidRange"}});
  }

  Result<std::optional<StoredFile>> Stat(const Object& object) override {
    ARROW_ASSIGN_OR_RAISE(const HttpResponse reply,
                          Send({Action::kRead, object, "HEAD", "", {}, "", {"BlobNotFound"}}));
    if (!reply.ok() || FindHeader(reply.headers, "x-ms-meta-hdi_isfolder")) return std::nullopt;
    return Describe(object, reply);
  }

  Result<ObjectPage> List(const Object& prefix, const std::string& page) override {
    const std::string query = wire::Form({{"restype", "container"},
                                          {"comp", "list"},
                                          {"include", "metadata"},
                                          {"prefix", prefix.key},
                                          {"marker", page}});
    ARROW_ASSIGN_OR_RAISE(
        const HttpResponse reply,
        Send({Action::kList, prefix, "GET", query, {}, "", {}, "</EnumerationResults>"}));
    ObjectPage found{.next = wire::XmlText(reply.body, "NextMarker")};
    for (const std::string_view item : wire::XmlElements(reply.body, "Blob")) {
      // A hierarchical namespace lists its folders as empty blobs.
      if (item.contains("<hdi_isfolder>")) continue;
      std::string key = wire::XmlText(item, "Name");
      if (item.contains(R"(<Name Encoded="true">)")) key = PercentDecode(key);
      found.files.push_back(
          {prefix.LocationOf(key), ParseInteger(wire::XmlText(item, "Content-Length")).value_or(0),
           wire::ParseTime(wire::XmlText(item, "Last-Modified")).value_or(WallTime())});
    }
    return found;
  }

  Status Delete(const Object& object) override {
    return Send({Action::kDelete, object, "DELETE", "", {}, "", {"BlobNotFound"}}).status();
  }

  std::unique_ptr<Upload> NewUpload(Object object) override {
    return std::make_unique<BlockUpload>(*this, std::move(object));
  }

 private:
  Result<Signed> Sign(const Call& call, const Properties& settings) override {
    ARROW_ASSIGN_OR_RAISE(const AzureAccount account,
                          FindAzureAccount(HostOf(call.object), settings));
    Signed sent{RequestOf(call, account, settings), account.origin};
    if (account.login == Login::kSignature) {
      sent.request.url += (call.query.empty() ? "?" : "&") + account.secret;
    } else if (account.login == Login::kKey) {
      ARROW_RETURN_NOT_OK(SignWithKey(sent.request, account));
    } else if (account.login == Login::kToken) {
      sent.Bear({account.secret, account.origin});
    } else if (account.login == Login::kEntra) {
      ARROW_ASSIGN_OR_RAISE(AccessToken token, EntraToken(settings));
      sent.Bear(std::move(token));
    }
    return sent;
  }

  Fault FaultOf(const Call& call, const HttpResponse& reply) const override {
    // Azure confirms a write with 201, so a 200 is some other server's.
    if (call.action == Action::kWrite ? reply.status == 201 : reply.ok()) return {};
    Fault fault{FindHeader(reply.headers, "x-ms-error-code").value_or(std::to_string(reply.status)),
                wire::XmlText(reply.body, "Message")};
    fault.is_transient = fault.code == "Md5Mismatch";
    if (fault.code == "ContainerNotFound") fault.property = "warehouse";
    return fault;
  }

  std::string Advice(const Call& call, const HttpResponse& reply, const Fault& fault,
                     const Properties& /*settings*/, const std::string& origin) const override {
    const std::string& code = fault.code;
    const std::string container = ContainerOf(call.object);
    if (code == "ContainerNotFound" || code == "InvalidResourceName") {
      return NoSuchBucket(container, "container");
    }
    if (origin == "adls.anon" && (reply.status == 401 || reply.status == 403)) {
      return "access is denied without a login. Leave out adls.anon, and give credentials";
    }
    if (code == "AuthorizationPermissionMismatch") {
      const Permission needed = PermissionFor(call.action);
      return Concat("access is denied. The credentials from ", origin,
                    " need Microsoft.Storage/storageAccounts/blobServices/containers/blobs/",
                    needed.name, " on the container ", container,
                    ", as in the role Storage Blob Data Contributor; a SAS token needs the "
                    "permission ",
                    needed.letter);
    }
    if (code == "KeyBasedAuthenticationNotPermitted") {
      return "the account takes no keys. Log in through Entra ID, as with adls.client-id";
    }
    if (code.contains("EncryptionScope"))
      return "the encryption scope cannot be used. Check adls.encryption-scope";
    if (reply.status == 401 || reply.status == 403) {
      return Concat("the credentials are wrong or have expired. Check ", origin,
                    ", the account's firewall, and this machine's clock");
    }
    if (code == std::to_string(reply.status)) {
      return "the reply is not Azure's. Check the account's name, and any adls.endpoint";
    }
    return "";
  }
};

}  // namespace

std::shared_ptr<ObjectStore> MakeAzureStore(ObjectStore::Setup setup) {
  return std::make_shared<AzureStore>(std::move(setup));
}

}  // namespace frazil

// The few calls that Frazil needs of an object store. This class sends them: it renews refused
// credentials, retries transient faults and words the errors. A subclass speaks one protocol.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/http.h"
#include "base/retry.h"
#include "storage/object/grants.h"
#include "storage/storage.h"
#include "storage/tokens.h"

namespace frazil {

// scheme://bucket/key. For Azure, the bucket is "container@host".
struct Object {
  std::string location;
  std::string bucket;
  std::string key;

  static Result<Object> At(std::string_view location);
  std::string LocationOf(std::string_view other_key) const;
};

struct ByteRange {
  int64_t offset = 0;
  int64_t size = 0;
};

struct ObjectPage {
  std::vector<StoredFile> files;
  std::string next;  // Empty on the last page.
};

// One large object on its way. Nothing is visible before the last part has been sent, nor after
// Abort(). Start() comes first, and Finish() or Abort() last.
class Upload {
 public:
  struct Part {
    int number = 0;  // From 1.
    int64_t offset = 0;
    std::string_view bytes;
    bool is_last = false;
  };

  virtual ~Upload() = default;

  // Whether Send() may be called from several threads, in any order.
  virtual bool is_parallel() const { return true; }
  virtual int max_parts() const = 0;

  virtual Status Start() = 0;
  // Gives a receipt.
  virtual Result<std::string> Send(const Part& part) = 0;
  virtual Status Finish(const std::vector<std::string>& receipts, int64_t size) = 0;
  virtual Status Abort() = 0;
};

// Safe to share between threads.
class ObjectStore {
 public:
  enum class Action { kRead, kWrite, kList, kDelete, kAbort };

  struct Call {
    Action action;
    const Object& object;
    std::string method = "GET";
    std::string query;
    HttpHeaders headers;
    std::string_view body;
    // Codes of faults that the caller deals with: for these, Send() gives the reply.
    std::vector<std::string_view> expected;
    // Text without which a successful reply has been cut short, or is not the store's.
    std::string_view proof;
    // To read an input that is not encrypted with the customer's key, as the warehouse is.
    bool is_unencrypted = false;

    bool has_content() const { return action == Action::kRead || action == Action::kWrite; }
  };

  struct Setup {
    std::shared_ptr<Grants> grants;
    HttpOptions http;
    RetryPolicy retry;
    int64_t part_bytes = 0;
  };

  explicit ObjectStore(Setup setup);
  virtual ~ObjectStore() = default;

  virtual Status Put(const Object& object, std::string_view bytes) = 0;
  // The reply's status is 416 if the object ends before the range.
  virtual Result<HttpResponse> Get(const Object& object, std::optional<ByteRange> range) = 0;
  virtual Result<std::optional<StoredFile>> Stat(const Object& object) = 0;
  // The objects whose keys begin with that of `prefix`.
  virtual Result<ObjectPage> List(const Object& prefix, const std::string& page) = 0;
  virtual Status Delete(const Object& object) = 0;
  // Sends nothing yet. The store outlives it.
  virtual std::unique_ptr<Upload> NewUpload(Object object) = 0;

  Result<HttpResponse> Send(const Call& call);

  int64_t part_bytes() const { return part_bytes_; }

 protected:
  struct Signed {
    HttpRequest request;
    std::string origin;           // Of the credentials, for a message.
    std::function<bool()> renew;  // If they can be. True if others may come.

    void Bear(AccessToken token);
  };

  struct Fault {
    std::string code;  // Empty if the reply is a success.
    std::string message;
    bool is_transient = false;
    std::string_view property;  // The setting at fault, if the code tells.
  };

  virtual Result<Signed> Sign(const Call& call, const Properties& settings) = 0;
  virtual Fault FaultOf(const Call& call, const HttpResponse& reply) const = 0;
  // The cause and the fix of a fault that a setting or a permission would mend; or else "".
  virtual std::string Advice(const Call& call, const HttpResponse& reply, const Fault& fault,
                             const Properties& settings, const std::string& origin) const = 0;
  // True if the reply has taught the store where to send the call instead.
  virtual bool Redirect(const Call&, const HttpResponse&, const Properties&) { return false; }

  static std::string NoSuchBucket(std::string_view name, std::string_view kind = "bucket");
  static HttpHeaders RangeHeader(std::optional<ByteRange> range);
  // From the headers of a reply to HEAD, or to a GET of some range.
  static StoredFile Describe(const Object& object, const HttpResponse& reply);

  Grants& grants() const { return *grants_; }

 private:
  Result<HttpResponse> Attempt(const Call& call, Duration& retry_after);
  Result<Signed> SignWith(const Call& call, const Grant& grant);
  Status Failure(const Call& call, const HttpResponse& reply, const Fault& fault,
                 const Grant& grant, const std::string& origin) const;

  std::shared_ptr<Grants> grants_;
  HttpClient http_;
  Retrier retrier_;
  int64_t part_bytes_;
  std::atomic<bool> has_given_up_ = false;  // On the latest call.
};

// The size of the whole object, by a reply to HEAD or to a GET.
int64_t ObjectSizeIn(const HttpResponse& reply);

}  // namespace frazil

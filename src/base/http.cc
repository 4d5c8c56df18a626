#include "base/http.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <set>

#include <curl/curl.h>
#include <unistd.h>

#include "base/authorities.h"
#include "base/cancellation.h"
#include "base/connect_step.h"
#include "base/small_file.h"
#include "base/url.h"
#include "base/version.h"

namespace frazil {
namespace {

using Handle = std::unique_ptr<CURL, decltype([](CURL* curl) { curl_easy_cleanup(curl); })>;
using HeaderList =
    std::unique_ptr<curl_slist, decltype([](curl_slist* list) { curl_slist_free_all(list); })>;

long Millis(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

std::string TextOfFile(const std::string& path) {
  constexpr size_t kMaxBytes = size_t{64} << 20;
  return ReadStartOfFile(path, kMaxBytes).ValueOr("");
}

Result<HeaderList> MakeHeaderList(const HttpHeaders& headers) {
  HeaderList list;
  const auto add = [&](const std::string& line) {
    list.reset(curl_slist_append(list.release(), line.c_str()));
  };
  for (const auto& [name, value] : headers) {
    if (name.empty() || PercentEncode(name, "!#$%&'*+^`|") != name) {
      return Error(ErrorKind::kUsage, Quoted(name.substr(0, name.find_first_of(": "))),
                   " begins a header's name that is not valid. Use letters, digits and \"-\"");
    }
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
      return Error(ErrorKind::kUsage, "the value for the header ", name,
                   " holds a line break or another control character. Remove it");
    }
    add(value.empty() ? name + ";" : Concat(name, ": ", value));
  }
  // libcurl would add these: a round trip's wait, and a type that a signature does not cover.
  for (const char* name : {"Expect", "Content-Type"}) {
    if (!FindHeader(headers, name)) add(Concat(name, ":"));
  }
  return list;
}

// One request on its way, as libcurl's callbacks see it.
struct Transfer {
  const HttpRequest& request;
  Duration timeout;
  HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> detail{};
  bool was_sent = false;
  bool is_too_large = false;
  bool has_stalled = false;
  curl_off_t bytes_moved = 0;
  Duration last_move{};
};

// Called once connected. If a reused connection dies, libcurl connects anew to send once more.
int OnSend(void* context, char*, char*, int, int) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.was_sent && !transfer.request.is_repeatable) return CURL_PREREQFUNC_ABORT;
  transfer.was_sent = true;
  transfer.last_move = SystemClock().Elapsed();
  return CURL_PREREQFUNC_OK;
}

int OnProgress(void* context, curl_off_t, curl_off_t received, curl_off_t, curl_off_t sent) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const Duration now = SystemClock().Elapsed();
  if (std::exchange(transfer.bytes_moved, received + sent) != received + sent) {
    transfer.last_move = now;
  }
  // A server that answers is heard out: it may be telling whether a commit has landed.
  const bool is_silent = now - transfer.last_move > std::chrono::seconds(1);
  if (is_silent && transfer.request.is_repeatable && CancelScope::is_cancelled()) return 1;
  transfer.has_stalled = transfer.was_sent && now - transfer.last_move >= transfer.timeout;
  return transfer.has_stalled ? 1 : 0;
}

size_t OnHeader(char* data, size_t, size_t size, void* context) {
  HttpHeaders& headers = static_cast<Transfer*>(context)->response.headers;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    headers.clear();  // Those so far were a proxy's, or an interim reply's.
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers.emplace_back(line.substr(0, colon), Trim(line.substr(colon + 1)));
  }
  return size;
}

size_t OnBody(char* data, size_t, size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  std::string& body = transfer.response.body;
  transfer.is_too_large = std::cmp_greater(body.size() + size, transfer.request.max_response_bytes);
  if (transfer.is_too_large) return CURL_WRITEFUNC_ERROR;
  body.append(data, size);
  return size;
}

void SetRequest(CURL* curl, Transfer& transfer, curl_slist* headers) {
  const HttpRequest& request = transfer.request;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  } else if (!request.body.empty() || (request.method != "GET" && request.method != "DELETE")) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : &request.body.front());
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, 512L << 10);
  }
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer.detail.data());
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, OnSend);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
}

struct Fault {
  HttpStep step;
  ErrorKind kind;
  std::string text;
};

Fault FaultAfterSending(CURLcode code, const Transfer& transfer, const std::string& detail) {
  constexpr HttpStep kStep = HttpStep::kExchange;
  if (transfer.is_too_large) {
    return {kStep, ErrorKind::kFatal,
            Concat("the reply is larger than the limit of ", transfer.request.max_response_bytes,
                   " bytes")};
  }
  if (transfer.has_stalled) {
    return {kStep, ErrorKind::kRetryable,
            Concat("timed out: the server was silent for ", Millis(transfer.timeout),
                   " ms. If it is only slow, raise http.timeout-ms")};
  }
  if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY) {
    return {kStep, ErrorKind::kFatal, "the reply is not HTTP. Check the port, and try https://"};
  }
  // With TLS 1.3, the server judges a client only after the handshake.
  if (detail.contains("alert") && (detail.contains("certificate") || detail.contains(" ca"))) {
    return {HttpStep::kTls, ErrorKind::kFatal,
            Concat("the server wants a client certificate that it trusts (", detail,
                   "). Set ssl.client.cert and ssl.client.key")};
  }
  if (code == CURLE_ABORTED_BY_CALLBACK) {
    return {kStep, ErrorKind::kRetryable, "the connection closed before the reply"};
  }
  return {kStep, ErrorKind::kRetryable,
          Concat("the connection closed before the reply was whole (", detail, ")")};
}

Fault FaultBeforeSending(CURLcode code, const std::string& detail, bool has_answered) {
  const ErrorKind unreachable = has_answered ? ErrorKind::kRetryable : ErrorKind::kUsage;
  switch (code) {
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return {HttpStep::kSettings, ErrorKind::kUsage,
              "the URL is not valid. Write it as https://host:port/path"};
    case CURLE_COULDNT_RESOLVE_PROXY:
      return {HttpStep::kNameLookup, unreachable,
              "the proxy's name was not found. Check http.proxy, or else https_proxy"};
    case CURLE_COULDNT_RESOLVE_HOST:
      return {HttpStep::kNameLookup, unreachable,
              "the host's name was not found. Check its spelling, and this machine's DNS"};
    case CURLE_COULDNT_CONNECT:
      return {HttpStep::kConnection, unreachable,
              Concat("the connection was refused (", detail,
                     "). Check the port, and that the server is running")};
    case CURLE_OPERATION_TIMEDOUT:
      return {HttpStep::kConnection, unreachable,
              Concat("timed out while connecting (", detail,
                     "). Check the address, and any firewall or proxy on the way")};
    case CURLE_PEER_FAILED_VERIFICATION:
      return {HttpStep::kTls, ErrorKind::kUsage,
              Concat("the server's certificate is not trusted (", detail,
                     "). Check the host's name; for a private authority, --set ssl.cabundle=FILE")};
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
      return {HttpStep::kTls, ErrorKind::kUsage,
              Concat("a certificate file cannot be used (", detail,
                     "). Give PEM files in ssl.cabundle, ssl.client.cert and ssl.client.key")};
    case CURLE_SSL_CONNECT_ERROR:
      return {HttpStep::kTls, unreachable,
              Concat("the TLS handshake failed (", detail,
                     "). Check the port; if the server has no TLS, write http://")};
    default:
      return {HttpStep::kConnection, unreachable,
              Concat("cannot connect (", detail, "). Check the address, and any proxy")};
  }
}

// Notes a success, and says whether `origin` has ever had one. Clients come and go with their
// tables, so the process keeps this: a new one must not take an outage for a wrong address.
bool HasEverAnswered(const std::string& origin, bool has_answered_now) {
  static std::mutex mutex;
  static auto* const answered = new std::set<std::string>;  // Threads may outlive main().
  const std::scoped_lock lock(mutex);
  if (has_answered_now) answered->insert(origin);
  return answered->contains(origin);
}

void SetPem(CURL* curl, CURLoption as_path, CURLoption as_text, std::string& value) {
  if (IsPem(value)) {
    curl_blob blob{value.data(), value.size(), CURL_BLOB_NOCOPY};
    curl_easy_setopt(curl, as_text, &blob);
  } else if (!value.empty()) {
    curl_easy_setopt(curl, as_path, value.c_str());
  }
}

}  // namespace

ConnectStep StepOf(HttpStep step) {
  switch (step) {
    case HttpStep::kSettings:
      return ConnectStep::kSettings;
    case HttpStep::kNameLookup:
      return ConnectStep::kName;
    case HttpStep::kTls:
      return ConnectStep::kTls;
    default:
      return ConnectStep::kConnection;
  }
}

struct HttpClient::State {
  // Each keeps its connections and buffers, so those that a burst has left over are closed.
  struct Idle {
    Handle handle;
    Duration since;
  };
  static constexpr Duration kMaxIdle = std::chrono::seconds(30);

  Handle Take() {
    static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (kStarted != CURLE_OK) return nullptr;
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return Handle(curl_easy_init());
    Handle handle = std::move(idle.back().handle);
    idle.pop_back();
    return handle;
  }

  void GiveBack(Handle handle) {
    curl_easy_reset(handle.get());
    const Duration now = SystemClock().Elapsed();
    const std::scoped_lock lock(mutex);
    std::erase_if(idle, [&](const Idle& other) { return now - other.since > kMaxIdle; });
    idle.push_back({std::move(handle), now});
  }

  void Configure(CURL* curl) {
    std::call_once(authorities_found, [&] {
      system_authorities = SystemAuthorities();
      if (options.ca_file.empty()) return;
      all_authorities = (IsPem(options.ca_file) ? options.ca_file : TextOfFile(options.ca_file)) +
                        "\n" + TextOfFile(system_authorities);
    });
    if (!all_authorities.empty()) {
      curl_blob blob{all_authorities.data(), all_authorities.size(), CURL_BLOB_NOCOPY};
      curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
      curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
    } else if (!system_authorities.empty()) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, system_authorities.c_str());
      curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, system_authorities.c_str());
    }
    SetPem(curl, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB, options.client_cert);
    SetPem(curl, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB, options.client_key);
    if (options.proxy) curl_easy_setopt(curl, CURLOPT_PROXY, options.proxy->c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, Millis(options.connect_timeout));
    curl_easy_setopt(curl, CURLOPT_USERAGENT, ("frazil/" + std::string(Version())).c_str());
  }

  HttpOptions options;
  std::once_flag authorities_found;
  std::string system_authorities;  // A path.
  std::string all_authorities;     // PEM text, if there is a private one.

  std::mutex mutex;
  std::vector<Idle> idle;
};

HttpClient::HttpClient(HttpOptions options) : state_(std::make_unique<State>()) {
  state_->options = std::move(options);
}

HttpClient::~HttpClient() = default;

Result<HttpResponse> HttpClient::Send(const HttpRequest& request, HttpStep* failed_step) {
  if (failed_step != nullptr) *failed_step = HttpStep::kSettings;
  ARROW_ASSIGN_OR_RAISE(const HeaderList headers, MakeHeaderList(request.headers));
  Handle handle = state_->Take();
  if (!handle) return Error(ErrorKind::kFatal, "libcurl cannot start");

  Transfer transfer{
      .request = request, .timeout = state_->options.timeout, .last_move = SystemClock().Elapsed()};
  state_->Configure(handle.get());
  SetRequest(handle.get(), transfer, headers.get());
  const CURLcode code = curl_easy_perform(handle.get());
  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(handle.get(), CURLINFO_RETRY_AFTER, &retry_after);
  state_->GiveBack(std::move(handle));
  const bool has_answered = HasEverAnswered(OriginOf(request.url), code == CURLE_OK);
  if (code == CURLE_OK) {
    transfer.response.status = static_cast<int>(status);
    transfer.response.retry_after = std::chrono::seconds(std::max<curl_off_t>(retry_after, 0));
    return std::move(transfer.response);
  }

  // libcurl's words on a proxy that it cannot parse repeat the URL, password and all.
  std::string detail = transfer.detail.data();
  if (detail.empty() || detail.contains('@')) detail = curl_easy_strerror(code);
  Fault fault = transfer.was_sent ? FaultAfterSending(code, transfer, detail)
                                  : FaultBeforeSending(code, detail, has_answered);
  if (transfer.was_sent && !request.is_repeatable) fault.kind = ErrorKind::kCommitUnknown;
  if (failed_step != nullptr) *failed_step = fault.step;
  return Error(fault.kind, ShownUrl(request.url), ": ", fault.text);
}

std::optional<std::string> FindHeader(const HttpHeaders& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (EqualsIgnoringCase(key, name)) return value;
  }
  return std::nullopt;
}

void SetHeader(HttpHeaders& headers, std::string name, std::string value) {
  std::erase_if(headers,
                [&](const auto& header) { return EqualsIgnoringCase(header.first, name); });
  headers.emplace_back(std::move(name), std::move(value));
}

Result<HttpOptions> HttpOptionsFrom(const Properties& properties) {
  const auto file = [&](std::string_view key) -> Result<std::string> {
    std::string path = FindProperty(properties, key).value_or("");
    if (path.empty() || IsPem(path) || access(path.c_str(), R_OK) == 0) return path;
    return Error(ErrorKind::kUsage, key, " names no file that can be read: ", std::strerror(errno),
                 ". Give the path of a PEM file");
  };
  HttpOptions options{.proxy = FindProperty(properties, "http.proxy")};
  ARROW_ASSIGN_OR_RAISE(
      options.connect_timeout,
      MillisProperty(properties, "http.connect-timeout-ms", options.connect_timeout, 1));
  ARROW_ASSIGN_OR_RAISE(options.timeout,
                        MillisProperty(properties, "http.timeout-ms", options.timeout, 1));
  ARROW_ASSIGN_OR_RAISE(options.ca_file, file("ssl.cabundle"));
  ARROW_ASSIGN_OR_RAISE(options.client_cert, file("ssl.client.cert"));
  ARROW_ASSIGN_OR_RAISE(options.client_key, file("ssl.client.key"));
  return options;
}

}  // namespace frazil

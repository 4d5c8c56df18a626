#include "server/net/socket.h"

#include <algorithm>
#include <cerrno>
#include <climits>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

namespace frazil::server {
namespace {

constexpr size_t kReadBytes = size_t{128} << 10;

std::string TlsProblem() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::system_category().message(ERR_GET_REASON(error));
  const char* const reason = ERR_reason_error_string(error);
  return reason == nullptr ? "no reason is known" : reason;
}

Status Closed() { return Error(ErrorKind::kFatal, "the connection is closed"); }

int Capped(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

}  // namespace

Result<std::shared_ptr<const TlsContext>> TlsContext::Load(const std::string& certificate,
                                                           const std::string& key) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  FRAZIL_CHECK(context != nullptr);
  tls->context_.reset(context, SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  // Or OpenSSL would ask the terminal for a password.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1) {
    return Error(ErrorKind::kUsage, "cannot use the certificate ", certificate, " (", TlsProblem(),
                 "). Give --tls-cert a PEM file");
  }
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return Error(ErrorKind::kUsage, "cannot use the key ", key, " (", TlsProblem(),
                 "). Give --tls-key the certificate's own, in PEM and without a password");
  }
  return tls;
}

Socket::~Socket() {
  if (tls_ == nullptr) return;
  if (SSL_is_init_finished(tls_) != 0) SSL_shutdown(tls_);
  SSL_free(tls_);
}

void Socket::SetTimeLeft(std::optional<Duration> time) {
  deadline_ = time.transform([](Duration left) { return SystemClock().Elapsed() + left; });
}

Result<size_t> Socket::Repeat(short events, const auto& step) {
  while (true) {
    const Duration left = deadline_ ? *deadline_ - SystemClock().Elapsed() : std::chrono::hours(1);
    if (left <= Duration{})
      return Error(ErrorKind::kRetryable, "the request took too long to arrive");
    if (tls_ != nullptr) ERR_clear_error();
    const auto count = static_cast<int>(step());
    if (count > 0) return count;
    if (tls_ != nullptr) {
      const int error = SSL_get_error(tls_, count);
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return Closed();
      events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      return Closed();
    }
    pollfd watched{.fd = descriptor_, .events = events};
    ::poll(&watched, 1,
           static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count()));
  }
}

Status Socket::Fill(size_t bytes) {
  if (input().size() >= bytes) return Status::OK();
  input_.erase(0, std::exchange(consumed_, 0));
  if (input_.capacity() > 4 * kReadBytes && bytes <= kReadBytes) input_.shrink_to_fit();
  Result<size_t> count = 0;
  while (count.ok() && input_.size() < bytes) {
    const size_t size = input_.size();
    input_.resize_and_overwrite(size + kReadBytes, [&](char* data, size_t) {
      count = Repeat(POLLIN, [&] {
        return tls_ != nullptr ? SSL_read(tls_, data + size, kReadBytes)
                               : ::recv(descriptor_, data + size, kReadBytes, 0);
      });
      return size + count.ValueOr(0);
    });
  }
  return count.status();
}

Status Socket::Write(std::string_view bytes) {
  const auto write = [&] {
    return tls_ != nullptr ? SSL_write(tls_, bytes.data(), Capped(bytes.size()))
                           : ::send(descriptor_, bytes.data(), Capped(bytes.size()), MSG_NOSIGNAL);
  };
  while (!bytes.empty()) {
    ARROW_ASSIGN_OR_RAISE(const size_t count, Repeat(POLLOUT, write));
    bytes.remove_prefix(count);
  }
  return Status::OK();
}

Status Socket::StartTls(const TlsContext& context) {
  // Bytes that came before the handshake would pass for ones that came through it.
  if (!input().empty() || tls_ != nullptr) return Closed();
  tls_ = SSL_new(context.context_.get());
  if (tls_ == nullptr || SSL_set_fd(tls_, descriptor_) != 1) return Closed();
  return Repeat(POLLIN, [&] { return SSL_accept(tls_); }).status();
}

void Socket::Linger() {
  if (tls_ == nullptr) ::shutdown(descriptor_, SHUT_WR);
  do {
    Consume(input().size());
  } while (Fill(1).ok());
}

}  // namespace frazil::server

// One accepted connection, plain or in TLS, on which nothing waits past a deadline.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"

struct ssl_st;
struct ssl_ctx_st;

namespace frazil::server {

// Safe to share between threads.
class TlsContext {
 public:
  // Both files are PEM. The first may hold a chain.
  static Result<std::shared_ptr<const TlsContext>> Load(const std::string& certificate,
                                                        const std::string& key);

 private:
  friend class Socket;
  std::shared_ptr<ssl_ctx_st> context_;
};

// How long a peer has for a request.
struct Patience {
  // More for more bytes, so that a slow line will do and a trickle will not.
  Duration For(size_t bytes) const { return least + std::chrono::seconds(bytes >> 16); }

  Duration least = std::chrono::seconds(10);
};

// One thread at a time. A failure is kRetryable if the deadline has passed.
class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}  // It does not own that.
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  // For all that follows. Nothing means no limit.
  void SetTimeLeft(std::optional<Duration> time);

  // What has come and has not been consumed.
  std::string_view input() const { return std::string_view(input_).substr(consumed_); }
  void Consume(size_t bytes) { consumed_ += bytes; }
  // Waits until input() has at least that many bytes. It fails at the end of the input too.
  Status Fill(size_t bytes);

  Status Write(std::string_view bytes);

  Status StartTls(const TlsContext& context);
  bool is_secure() const { return tls_ != nullptr; }

  // Drops what the peer still sends. To close at once would reset the connection, and the peer
  // might never see the last reply.
  void Linger();

 private:
  // Calls `step`, which gives a count as read() does, until it succeeds.
  Result<size_t> Repeat(short events, const auto& step);

  const int descriptor_;
  ssl_st* tls_ = nullptr;
  std::optional<Duration> deadline_;
  std::string input_;
  size_t consumed_ = 0;
};

}  // namespace frazil::server

#include "server/net/listener.h"

#include <cerrno>
#include <system_error>
#include <utility>

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"

namespace frazil::server {
namespace {

using namespace std::chrono_literals;

// So many more are told why they are refused. The rest are just closed.
constexpr size_t kMaxRefusals = 32;
constexpr Duration kTimeForLastReplies = 5s;

using Address = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Result<Address> Resolve(const std::string& address, int port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string host = address == "localhost" ? "127.0.0.1" : address;
  if (const int error = getaddrinfo(host.c_str(), Concat(port).c_str(), &hints, &found);
      error != 0) {
    return Error(ErrorKind::kUsage, "--listen ", address, ": ", gai_strerror(error),
                 ". Give an address of this machine, such as 127.0.0.1 or 0.0.0.0");
  }
  return Address(found, freeaddrinfo);
}

void Enable(int descriptor, int level, int option) {
  constexpr int kOn = 1;
  ::setsockopt(descriptor, level, option, &kOn, sizeof kOn);
}

}  // namespace

Result<bool> IsLoopback(const std::string& address) {
  ARROW_ASSIGN_OR_RAISE(const Address found, Resolve(address, 0));
  if (found->ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<sockaddr_in6*>(found->ai_addr)->sin6_addr);
  }
  return ntohl(reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

Result<std::unique_ptr<Listener>> Listener::Bind(const PortOptions& options, int port) {
  ARROW_ASSIGN_OR_RAISE(const Address address, Resolve(options.address, port));
  const int descriptor = ::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  auto listener = std::make_unique<Listener>(descriptor, options.max_connections);
  Enable(descriptor, SOL_SOCKET, SO_REUSEADDR);
  if (::bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
      ::listen(descriptor, SOMAXCONN) == 0) {
    return listener;
  }
  return Error(ErrorKind::kFatal, "cannot listen on ", options.address, ", port ", port, " (",
               std::system_category().message(errno), "). Choose another");
}

Listener::~Listener() {
  ::shutdown(descriptor_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  ::close(descriptor_);
  std::unique_lock lock(mutex_);
  const auto is_empty = [&] { return connections_.empty(); };
  for (const int descriptor : connections_) ::shutdown(descriptor, SHUT_RD);
  ended_.wait_for(lock, kTimeForLastReplies, is_empty);
  for (const int descriptor : connections_) ::shutdown(descriptor, SHUT_RDWR);
  ended_.wait(lock, is_empty);
}

int Listener::port() const {
  sockaddr_in6 address{};  // The port is at the same place in both families.
  socklen_t size = sizeof address;
  ::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

void Listener::Start(Handler handler) {
  handler_ = std::move(handler);
  thread_ = std::thread([this] { AcceptAll(); });
}

void Listener::AcceptAll() {
  while (true) {
    const int descriptor = ::accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0 && errno == EINVAL) return;  // It has been shut down.
    if (descriptor < 0) {
      SystemClock().Sleep(10ms);  // The process may have run out of descriptors.
      continue;
    }
    const std::scoped_lock lock(mutex_);
    try {
      if (connections_.size() < max_connections_ + kMaxRefusals) {
        std::thread(&Listener::Serve, this, descriptor, connections_.size() >= max_connections_)
            .detach();
        connections_.insert(descriptor);
        continue;
      }
    } catch (const std::system_error& error) {
      Log(LogLevel::kWarning, Concat("a connection got no thread: ", error.what()));
    }
    ::close(descriptor);
  }
}

void Listener::Serve(int descriptor, bool is_past_limit) {
  Enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
  Enable(descriptor, SOL_SOCKET, SO_KEEPALIVE);
  // Whatever one client causes, the sinks go on.
  try {
    Socket socket(descriptor);
    handler_(socket, is_past_limit);
  } catch (const std::exception& error) {
    Log(LogLevel::kError,
        Concat("a connection has failed: ", error.what(), ". Please report this"));
  }
  const std::scoped_lock lock(mutex_);
  connections_.erase(descriptor);
  ::close(descriptor);
  ended_.notify_all();
}

}  // namespace frazil::server

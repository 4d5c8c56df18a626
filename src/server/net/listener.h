// Accepts connections on a port, and serves each on a thread of its own.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "base/error.h"
#include "server/net/socket.h"

namespace frazil::server {

// What both of a server's ports have in common.
struct PortOptions {
  std::string address = "127.0.0.1";
  size_t max_connections = 256;
  Patience patience;
  std::shared_ptr<const TlsContext> tls;  // Null for none.
};

// Whether only this machine can reach the address.
Result<bool> IsLoopback(const std::string& address);

class Listener {
 public:
  // One that is past the limit is only to be told so.
  using Handler = std::function<void(Socket& socket, bool is_past_limit)>;

  // Port 0 takes any that is free. Connections wait until Start().
  static Result<std::unique_ptr<Listener>> Bind(const PortOptions& options, int port);

  Listener(int descriptor, size_t max_connections)
      : descriptor_(descriptor), max_connections_(max_connections) {}
  ~Listener();  // Ends the input of all connections, and waits for their handlers.

  int port() const;
  void Start(Handler handler);

 private:
  void AcceptAll();
  void Serve(int descriptor, bool is_past_limit);

  const int descriptor_;
  const size_t max_connections_;
  Handler handler_;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::set<int> connections_;
  std::thread thread_;
};

}  // namespace frazil::server

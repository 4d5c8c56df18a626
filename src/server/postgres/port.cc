#include "server/postgres/port.h"

#include <map>
#include <tuple>

#include "base/cause.h"
#include "server/postgres/conversation.h"
#include "server/postgres/login.h"
#include "server/service.h"
#include "sql/access/passwords.h"

namespace frazil::server::postgres {
namespace {

class Port {
 public:
  Port(Service& service, PortOptions options) : service_(service), options_(std::move(options)) {}

  void Serve(Socket& socket, bool is_past_limit) {
    socket.SetTimeLeft(options_.patience.least);
    Channel channel(socket, options_.patience);
    const Status status = Greet(channel, is_past_limit);
    if (status.ok()) return;
    if (service_.is_stopping()) {
      channel.SendError("FATAL", "57P01", "the server is stopping");
    } else {
      channel.SendError("FATAL",
                        is_past_limit                      ? "53300"
                        : CauseOf(status) == Cause::kLogin ? "28P01"
                                                           : "08P01",
                        status.message());
    }
    socket.SetTimeLeft(std::chrono::seconds(1));
    std::ignore = channel.Flush();
    socket.SetTimeLeft(std::chrono::seconds(1));
    socket.Linger();
  }

 private:
  Status Greet(Channel& channel, bool is_past_limit) {
    ARROW_ASSIGN_OR_RAISE(const Startup startup, ReceiveStartup(channel, options_.tls.get()));
    if (startup.cancels) return Cancel(*startup.cancels);
    if (is_past_limit) {
      return Error(ErrorKind::kRetryable, "the server has its ", options_.max_connections,
                   " connections already. Close some, or raise --max-connections");
    }
    const std::string user = FindProperty(startup.settings, "user").value_or("");
    ARROW_ASSIGN_OR_RAISE(const std::string role, LogIn(channel, *service_.registry(), user));
    Client client(service_, role, startup.settings);
    for (const auto& [name, value] : client.ReportedSettings()) channel.SendSetting(name, value);
    AppendInteger(Enrol(client), channel.Begin('K'));
    channel.End();
    return Converse(channel, client);
  }

  // Gives what a client takes for a process id and a secret key.
  uint64_t Enrol(const Client& client) {
    const uint64_t key = Reader(sql::SecureRandomBytes(8)).Take<uint64_t>() >> 1;
    const std::scoped_lock lock(mutex_);
    std::erase_if(cancels_, [](const auto& entry) { return entry.second.expired(); });
    cancels_[key] = client.cancel;
    return key;
  }

  Status Cancel(uint64_t key) {
    const std::scoped_lock lock(mutex_);
    const auto found = cancels_.find(key);
    if (const auto cancel = found == cancels_.end() ? nullptr : found->second.lock())
      *cancel = true;
    return Status::OK();
  }

  Service& service_;
  const PortOptions options_;
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<std::atomic<bool>>> cancels_;
};

}  // namespace

Listener::Handler HandlerFor(Service& service, const PortOptions& options) {
  return std::bind_front(&Port::Serve, std::make_shared<Port>(service, options));
}

}  // namespace frazil::server::postgres

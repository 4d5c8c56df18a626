// The framing of Postgres's protocol, version 3.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "server/net/socket.h"

namespace frazil::server::postgres {

template <typename Integer>
void AppendInteger(Integer value, std::string& out) {
  value = std::byteswap(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Past the end it gives zeros and empty text, and Finish() then fails.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename Integer>
  Integer Take() {
    Integer value = 0;
    const std::string_view bytes = Bytes(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return std::byteswap(value);
  }
  std::string_view Bytes(size_t count);
  std::string Text();                       // Up to a zero byte.
  std::optional<std::string_view> Value();  // After its length. Nothing for null.

  std::string_view rest() const { return rest_; }
  bool is_short() const { return is_short_; }
  Status Finish() const;  // Fails unless all was there, and nothing more.

 private:
  std::string_view rest_;
  bool is_short_ = false;
};

struct Message {
  char type = 0;
  std::string body;
};

// One thread at a time. After a failure, only Flush() is of use.
class Channel {
 public:
  Channel(Socket& socket, Patience patience) : socket_(socket), patience_(patience) {}

  Socket& socket() { return socket_; }

  // Within the time that the socket has left. The first message has no type.
  Result<Message> Receive(size_t max_bytes, bool has_type = true);
  // Waits for as long as it takes to begin, and then only as long as patience allows.
  Result<Message> Await(size_t max_bytes);

  // Append the body to what Begin() gives, and then call End().
  std::string& Begin(char type);
  void End();
  void Send(char type, std::string_view body = "");
  // `severity` is "ERROR" or "FATAL".
  void SendError(std::string_view severity, std::string_view code, std::string_view message);
  void SendWarning(std::string_view message);
  void SendSetting(std::string_view name, std::string_view value);

  Status Flush();
  bool is_full() const;

 private:
  void SendFields(char type, std::string_view severity, std::string_view code,
                  std::string_view message);

  Socket& socket_;
  const Patience patience_;
  std::string output_;
  size_t length_at_ = 0;
  bool is_leisurely_ = false;  // The login is over, and with it the one deadline for all.
};

void AppendText(std::string_view text, std::string& out);  // With its zero byte.

}  // namespace frazil::server::postgres

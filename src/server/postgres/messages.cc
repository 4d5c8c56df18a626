#include "server/postgres/messages.h"

#include <algorithm>
#include <utility>

#include "base/cause.h"
#include "base/units.h"

namespace frazil::server::postgres {
namespace {

constexpr size_t kFlushBytes = size_t{64} << 10;
constexpr size_t kLengthBytes = sizeof(uint32_t);
// A client may work on each row before it reads the next.
constexpr Duration kTimeToTakeReply = std::chrono::minutes(10);

}  // namespace

std::string_view Reader::Bytes(size_t count) {
  is_short_ = is_short_ || count > rest_.size();
  if (is_short_) return rest_ = {};
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string Reader::Text() {
  std::string text(Bytes(rest_.find('\0')));
  Bytes(1);
  return text;
}

std::optional<std::string_view> Reader::Value() {
  const auto length = Take<int32_t>();
  return length == -1 ? std::nullopt : std::optional(Bytes(static_cast<uint32_t>(length)));
}

Status Reader::Finish() const {
  if (!is_short_ && rest_.empty()) return Status::OK();
  return Refuse(Cause::kProtocol, "the message is malformed");
}

void AppendText(std::string_view text, std::string& out) {
  out.append(text.substr(0, text.find('\0'))).push_back('\0');
}

Result<Message> Channel::Receive(size_t max_bytes, bool has_type) {
  const size_t head = kLengthBytes + (has_type ? 1 : 0);
  ARROW_RETURN_NOT_OK(socket_.Fill(head));
  Reader reader(socket_.input());
  const char type = has_type ? reader.Take<char>() : '\0';
  const size_t length = reader.Take<uint32_t>();
  if (length < kLengthBytes || length - kLengthBytes > max_bytes) {
    return Refuse(Cause::kProtocol,
                  "this is not Postgres's protocol, or the message is longer than ",
                  "the limit of ", FormatSize(static_cast<int64_t>(max_bytes)));
  }
  socket_.Consume(head);
  const size_t size = length - kLengthBytes;
  if (is_leisurely_) socket_.SetTimeLeft(patience_.For(size));
  ARROW_RETURN_NOT_OK(socket_.Fill(size));
  Message message{type, std::string(socket_.input().substr(0, size))};
  socket_.Consume(size);
  return message;
}

Result<Message> Channel::Await(size_t max_bytes) {
  is_leisurely_ = true;
  socket_.SetTimeLeft(std::nullopt);
  ARROW_RETURN_NOT_OK(socket_.Fill(1));
  socket_.SetTimeLeft(patience_.least);
  return Receive(max_bytes);
}

std::string& Channel::Begin(char type) {
  output_ += type;
  length_at_ = output_.size();
  return output_.append(kLengthBytes, '\0');
}

void Channel::End() {
  const uint32_t length = std::byteswap(static_cast<uint32_t>(output_.size() - length_at_));
  std::memcpy(output_.data() + length_at_, &length, sizeof length);
}

void Channel::Send(char type, std::string_view body) {
  Begin(type) += body;
  End();
}

void Channel::SendFields(char type, std::string_view severity, std::string_view code,
                         std::string_view message) {
  std::string& out = Begin(type);
  for (const auto& [field, text] :
       {std::pair('S', severity), {'V', severity}, {'C', code}, {'M', message}}) {
    AppendText(text, out += field);
  }
  out += '\0';
  End();
}

void Channel::SendError(std::string_view severity, std::string_view code,
                        std::string_view message) {
  SendFields('E', severity, code, message);
}

void Channel::SendWarning(std::string_view message) {
  SendFields('N', "WARNING", "01000", message);
}

void Channel::SendSetting(std::string_view name, std::string_view value) {
  std::string& out = Begin('S');
  AppendText(name, out);
  AppendText(value, out);
  End();
}

Status Channel::Flush() {
  if (is_leisurely_) socket_.SetTimeLeft(kTimeToTakeReply);
  const Status status = socket_.Write(output_);
  output_.clear();
  return status;
}

bool Channel::is_full() const { return output_.size() >= kFlushBytes; }

}  // namespace frazil::server::postgres

#include "server/http/exchange.h"

#include <atomic>
#include <limits>
#include <tuple>
#include <utility>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/cause.h"
#include "base/units.h"

namespace frazil::server::http {
namespace {

namespace beast = boost::beast::http;

constexpr uint32_t kMaxHeaderBytes = 32 << 10;
constexpr Duration kIdleTime = std::chrono::seconds(60);
// Of all the requests that are being read or answered.
constexpr size_t kMaxBodyBytesAtOnce = size_t{256} << 20;

std::atomic<size_t> body_bytes_at_once = 0;

Status TooLarge(size_t max_bytes) {
  return Refuse(Cause::kTooLarge, "the body is larger than the limit of ",
                FormatSize(static_cast<int64_t>(max_bytes)), ". Send it in parts");
}

// One request and its reply.
class Exchange {
 public:
  Exchange(Socket& socket, Patience patience, bool is_last)
      : socket_(socket), patience_(patience), is_last_(is_last) {
    parser_.header_limit(kMaxHeaderBytes);
    parser_.body_limit(std::numeric_limits<uint64_t>::max());
  }
  ~Exchange() { body_bytes_at_once -= counted_bytes_; }

  // Says whether the connection can take another.
  bool Run(const std::function<Reply(Request&)>& answer) {
    socket_.SetTimeLeft(patience_.least);
    Status status;
    while (status.ok() && !parser_.is_header_done()) status = Feed();
    Reply reply = status.ok() ? Answer(answer) : ErrorReply(status);
    if (CauseOf(status) == Cause::kTooLarge) reply.status = 431;
    if (is_late_)
      reply = ErrorReply(408, "RequestTimeoutException", "the request took too long to arrive");
    const bool goes_on = !is_last_ && parser_.is_done() && parser_.keep_alive();
    socket_.SetTimeLeft(patience_.For(reply.body.size()));
    if (!socket_.Write(TextOf(reply, goes_on)).ok()) return false;
    socket_.SetTimeLeft(is_late_ ? Duration(std::chrono::seconds(1)) : patience_.least);
    if (!parser_.is_done()) socket_.Linger();
    return goes_on;
  }

 private:
  Reply Answer(const std::function<Reply(Request&)>& answer) {
    const auto& message = parser_.get();
    const std::string_view target = message.target();
    const size_t mark = std::min(target.find('?'), target.size());
    Request request{.method = std::string(message.method_string()),
                    .path = std::string(target.substr(0, mark)),
                    .query = std::string(target.substr(std::min(mark + 1, target.size()))),
                    .read_body = [this](size_t max_bytes) { return ReadBody(max_bytes); }};
    for (const auto& field : message)
      request.headers.emplace_back(field.name_string(), field.value());
    return answer(request);
  }

  // Gives the parser what has come, and waits for more if that is too little.
  Status Feed() {
    boost::system::error_code error;
    const std::string_view input = socket_.input();
    if (!input.empty())
      socket_.Consume(parser_.put(boost::asio::buffer(input.data(), input.size()), error));
    if (error == beast::error::header_limit ||
        (error == beast::error::need_more && socket_.input().size() > kMaxHeaderBytes)) {
      return Refuse(Cause::kTooLarge, "the headers are larger than the limit of ",
                    FormatSize(kMaxHeaderBytes));
    }
    if (error == beast::error::body_limit) return TooLarge(max_body_bytes_);
    if (error && error != beast::error::need_more) {
      return Refuse(Cause::kProtocol, "this is no HTTP request: ", error.message());
    }
    if (!error && !input.empty()) return Status::OK();
    const Status status = socket_.Fill(socket_.input().size() + 1);
    is_late_ = !status.ok() && KindOf(status) == ErrorKind::kRetryable;
    return Because(Cause::kProtocol, status);
  }

  Result<std::string> ReadBody(size_t max_bytes) {
    if (parser_.content_length().value_or(0) > max_bytes) return TooLarge(max_bytes);
    parser_.body_limit(max_body_bytes_ = max_bytes);
    if (!parser_.is_done() &&
        EqualsIgnoringCase(parser_.get()[beast::field::expect], "100-continue")) {
      ARROW_RETURN_NOT_OK(socket_.Write("HTTP/1.1 100 Continue\r\n\r\n"));
    }
    const Duration start = SystemClock().Elapsed();
    std::string& body = parser_.get().body();
    while (!parser_.is_done()) {
      // Only the bytes that have come earn more time, or count against the others.
      socket_.SetTimeLeft(start + patience_.For(body.size()) - SystemClock().Elapsed());
      ARROW_RETURN_NOT_OK(Feed());
      body_bytes_at_once += body.size() - counted_bytes_;
      counted_bytes_ = body.size();
      if (body_bytes_at_once > kMaxBodyBytesAtOnce) {
        return Refuse(Cause::kBusy,
                      "the server has too many large requests at once. Send this again");
      }
    }
    return std::move(body);
  }

  std::string TextOf(const Reply& reply, bool goes_on) const {
    std::string text = Concat(
        "HTTP/1.1 ", reply.status, " ",
        std::string_view(beast::obsolete_reason(beast::int_to_status(reply.status))), "\r\n");
    if (reply.status != 204) {
      text += Concat("Content-Type: ", reply.content_type,
                     "\r\nContent-Length: ", reply.body.size(), "\r\n");
    }
    for (const auto& [name, value] : reply.headers) text += Concat(name, ": ", value, "\r\n");
    if (!FindHeader(reply.headers, "Cache-Control")) text += "Cache-Control: no-store\r\n";
    text +=
        Concat("X-Content-Type-Options: nosniff\r\nConnection: ", goes_on ? "keep-alive" : "close",
               "\r\n\r\n");
    return parser_.get().method() == beast::verb::head ? text : text + reply.body;
  }

  Socket& socket_;
  const Patience patience_;
  const bool is_last_;
  beast::request_parser<beast::string_body> parser_;
  size_t max_body_bytes_ = 0;
  size_t counted_bytes_ = 0;
  bool is_late_ = false;
};

}  // namespace

Listener::Handler HandlerFor(const PortOptions& options, std::function<Reply(Request&)> answer) {
  return [options, answer = std::move(answer)](Socket& socket, bool is_past_limit) {
    socket.SetTimeLeft(options.patience.least);
    if (options.tls && !socket.StartTls(*options.tls).ok()) return;
    const auto refuse = [&](Request&) {
      return ErrorReply(503, "ServiceUnavailableException",
                        Concat("the server has its ", options.max_connections,
                               " connections already. Try again"));
    };
    if (is_past_limit)
      return void(Exchange(socket, options.patience, /*is_last=*/true).Run(refuse));
    while (Exchange(socket, options.patience, /*is_last=*/false).Run(answer)) {
      socket.SetTimeLeft(kIdleTime);
      if (!socket.Fill(1).ok()) return;
    }
  };
}

}  // namespace frazil::server::http

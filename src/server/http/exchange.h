// HTTP/1.1 on one connection: requests in, replies out. It knows no route.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/http.h"
#include "server/net/listener.h"

namespace frazil::server::http {

struct Request {
  std::optional<std::string> Header(std::string_view name) const {
    return FindHeader(headers, name);
  }

  std::string method;
  std::string path;  // Both are still encoded.
  std::string query;
  HttpHeaders headers;
  // Nothing of the body is read until this is called, once. Past `max_bytes` it fails with
  // Cause::kTooLarge.
  std::function<Result<std::string>(size_t max_bytes)> read_body;
};

struct Reply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  HttpHeaders headers;
};

// In the form of Iceberg's REST catalog. The status, and the `type` if it is empty, follow from the
// failure's cause.
Reply ErrorReply(const Status& failure, std::string_view type = "");
Reply ErrorReply(int status, std::string_view type, std::string_view message,
                 std::string_view sqlstate = "");

Listener::Handler HandlerFor(const PortOptions& options, std::function<Reply(Request&)> answer);

}  // namespace frazil::server::http

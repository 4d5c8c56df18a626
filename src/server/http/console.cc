// The web console's files. They hold no data, so they need no login.
#include <algorithm>

#include "base/cause.h"
#include "base/compression.h"
#include "server/execution.h"
#include "server/http/console_files.h"
#include "server/http/routes.h"

namespace frazil::server::http {
namespace {

constexpr std::string_view kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

Result<Reply> Serve(const std::string& path, const Request& request) {
  const auto files = ConsoleFiles();
  const auto file = std::ranges::find(files, path, &ConsoleFile::path);
  if (file == files.end())
    return Refuse(Cause::kNoObject, "there is no such file. Reload the page");
  Reply reply{200,
              std::string(file->gzipped),
              std::string(file->content_type),
              {{"Content-Security-Policy", std::string(kPolicy)},
               {"Referrer-Policy", "no-referrer"},
               {"Vary", "Accept-Encoding"}}};
  // Their names change with their contents.
  if (path.starts_with("assets/"))
    reply.headers.emplace_back("Cache-Control", "max-age=31536000, immutable");
  if (request.Header("Accept-Encoding").value_or("").contains("gzip")) {
    reply.headers.emplace_back("Content-Encoding", "gzip");
  } else {
    ARROW_ASSIGN_OR_RAISE(reply.body, Decompress(Codec::kGzip, file->gzipped, kMaxRequestBytes));
  }
  return reply;
}

}  // namespace

std::vector<Route> ConsoleRoutes() {
  return {
      {.method = "GET",
       .path = "/",
       .summary = "The web console.",
       .answer = [](Call& call) { return Serve("index.html", call.request); },
       .is_for_anyone = true,
       .reply_schema = "Text"},
      {.method = "GET",
       .path = "/assets/{name}",
       .summary = "A file of the web console.",
       .answer = [](Call& call) { return Serve("assets/" + call.names["name"], call.request); },
       .is_for_anyone = true,
       .reply_schema = "Text"},
  };
}

}  // namespace frazil::server::http

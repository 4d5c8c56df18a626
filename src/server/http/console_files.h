// The web console, as the build has put it into the program. console/embed.ts writes its source.
#pragma once

#include <span>
#include <string_view>

namespace frazil::server::http {

struct ConsoleFile {
  std::string_view path;  // "index.html", or "assets/NAME-HASH.js"
  std::string_view content_type;
  std::string_view gzipped;
};

std::span<const ConsoleFile> ConsoleFiles();

}  // namespace frazil::server::http

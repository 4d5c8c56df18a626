#include "base/small_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/units.h"

namespace frazil {

Result<std::string> ReadSmallFile(const std::string& path, size_t max_bytes) {
  const std::string name = path == "-" ? "standard input" : path;
  const auto failure = [&](std::string_view cause) {
    return Error(ErrorKind::kUsage, "cannot read ", name, ": ", cause);
  };
  std::FILE* const file = path == "-" ? stdin : std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return failure(std::system_category().message(errno));
  std::string text;
  std::array<char, 1 << 16> block{};
  while (text.size() <= max_bytes && std::feof(file) == 0 && std::ferror(file) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file));
  }
  const int error = std::ferror(file) != 0 ? errno : 0;
  if (file != stdin) std::fclose(file);
  if (error != 0) return failure(std::system_category().message(error));
  if (text.size() <= max_bytes) return text;
  return failure("it is larger than the limit of " + FormatSize(static_cast<int64_t>(max_bytes)));
}

}  // namespace frazil

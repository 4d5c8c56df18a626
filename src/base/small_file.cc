#include "base/small_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <ranges>
#include <system_error>

#include "base/text.h"
#include "base/units.h"

namespace frazil {
namespace {

std::string NameOf(const std::string& path) { return path == "-" ? "standard input" : path; }

}  // namespace

Result<std::string> ReadSmallFile(const std::string& path, size_t max_bytes) {
  const auto failure = [&](std::string_view cause) {
    return Error(ErrorKind::kUsage, "cannot read ", NameOf(path), ": ", cause);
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

Status ForEachLineOf(std::span<const std::string> paths,
                     const std::function<Status(std::string_view line)>& visit) {
  for (const std::string& path : paths) {
    ARROW_ASSIGN_OR_RAISE(const std::string text, ReadSmallFile(path, size_t{1} << 30));
    for (int64_t number = 0; const auto part : std::views::split(text, '\n')) {
      ++number;
      const std::string_view line = Trim(std::string_view(part));
      if (!line.empty())
        ARROW_RETURN_NOT_OK(WithContext(visit(line), NameOf(path), ", line ", number));
    }
  }
  return Status::OK();
}

}  // namespace frazil

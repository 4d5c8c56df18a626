#include "base/small_file.h"

#include <algorithm>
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

Status CauseInErrno() { return Error(ErrorKind::kUsage, std::system_category().message(errno)); }

Result<std::string> ReadStart(std::FILE* file, size_t max_bytes) {
  std::string text;
  std::array<char, 1 << 16> block{};
  while (text.size() < max_bytes && std::feof(file) == 0) {
    const size_t wanted = std::min(block.size(), max_bytes - text.size());
    const size_t count = std::fread(block.data(), 1, wanted, file);
    if (std::ferror(file) != 0) return CauseInErrno();
    text.append(block.data(), count);
  }
  return text;
}

}  // namespace

Result<std::string> ReadStartOfFile(const std::string& path, size_t max_bytes) {
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return CauseInErrno();
  Result<std::string> text = ReadStart(file, max_bytes);
  std::fclose(file);
  return text;
}

Result<std::string> ReadSmallFile(const std::string& path, size_t max_bytes) {
  const auto failure = [&](std::string_view cause) {
    return Error(ErrorKind::kUsage, "cannot read ", NameOf(path), ": ", cause);
  };
  Result<std::string> text =
      path == "-" ? ReadStart(stdin, max_bytes + 1) : ReadStartOfFile(path, max_bytes + 1);
  if (!text.ok()) return failure(text.status().message());
  if (text->size() <= max_bytes) return text;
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

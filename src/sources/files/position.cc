#include "sources/files/position.h"

#include <array>
#include <charconv>

#include "base/url.h"
#include "formats/text/encoding.h"

namespace frazil::files {
namespace {

constexpr char kVersion = '1';
constexpr int kBase = 36;
constexpr std::string_view kRetiredMark = "%rotated-";

template <typename Position, typename Visit>
void ForEachNumber(Position& position, Visit visit) {
  visit(position.offset);
  visit(position.count);
  visit(position.hash);
  visit(position.head_bytes);
  visit(position.head_hash);
  visit(position.stamp.size);
  visit(position.stamp.modified);
  visit(position.stamp.inode);
  visit(position.round);
}

template <typename Number>
void AppendNumber(Number number, std::string& text) {
  std::array<char, 16> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, kBase).ptr);
}

}  // namespace

std::string ToString(const FilePosition& position) {
  std::string text = {kVersion, static_cast<char>(position.extent)};
  ForEachNumber(position, [&](auto number) { AppendNumber(number, text += '.'); });
  return text;
}

Result<FilePosition> ParsePosition(std::string_view text) {
  FilePosition position;
  bool is_valid =
      text.size() > 2 && text[0] == kVersion && std::string_view("pco").contains(text[1]);
  std::string_view rest = is_valid ? text.substr(2) : "";
  ForEachNumber(position, [&](auto& number) {
    is_valid = is_valid && rest.starts_with('.');
    if (!is_valid) return;
    const auto [end, error] = std::from_chars(rest.begin() + 1, rest.end(), number, kBase);
    is_valid = error == std::errc();
    rest = {end, rest.end()};
  });
  if (!is_valid || !rest.empty() || position.offset < 0 || position.head_bytes < 0) {
    return Error(ErrorKind::kFatal, "the table holds the position ", Quoted(text),
                 ", which this version of Frazil cannot read. Use the version that wrote it");
  }
  position.extent = static_cast<Extent>(text[1]);
  return position;
}

std::string KeyOf(std::string_view location) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  const bool is_utf8 = IsUtf8(location);
  std::string key;
  for (const char c : location) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '%' || (byte >= 0x80 && !is_utf8)) {
      key += {'%', kHex[byte >> 4], kHex[byte & 15]};
    } else {
      key += c;
    }
  }
  return key;
}

std::string LocationOf(std::string_view key) {
  return PercentDecode(key.substr(0, key.find(kRetiredMark)));
}

std::string RetiredKey(std::string_view key, const FilePosition& position) {
  std::string retired = std::string(key).append(kRetiredMark);
  AppendNumber(position.hash, retired);
  return retired;
}

bool IsRetired(std::string_view key) { return key.contains(kRetiredMark); }

}  // namespace frazil::files

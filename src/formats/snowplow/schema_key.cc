#include "formats/snowplow/schema_key.h"

#include <algorithm>
#include <vector>

#include "base/split.h"

namespace frazil::snowplow {
namespace {

constexpr int kAnyNumber = -1;
constexpr size_t kMaxPartBytes = 255;
constexpr size_t kMaxNumberDigits = 9;

bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }
bool IsWordCharacter(char c) { return IsUpper(c) || IsLower(c) || IsDigit(c) || c == '_'; }

bool IsPart(std::string_view part) {
  const auto is_allowed = [](char c) { return IsWordCharacter(c) || c == '-' || c == '.'; };
  return part.size() <= kMaxPartBytes && std::ranges::all_of(part, is_allowed) &&
         part.find_first_not_of('.') != std::string_view::npos;
}

std::optional<SchemaKey> ParseKey(std::string_view uri, bool allows_stars) {
  constexpr std::string_view kScheme = "iglu:";
  if (!uri.starts_with(kScheme) || uri.size() > 4 * kMaxPartBytes) return std::nullopt;
  const std::vector<std::string_view> parts = Split(uri.substr(kScheme.size()), '/');
  if (parts.size() != 4 || !std::all_of(parts.begin(), parts.end() - 1, IsPart))
    return std::nullopt;
  SchemaKey key{std::string(parts[0]), std::string(parts[1]), std::string(parts[2])};
  const std::vector<std::string_view> numbers = Split(parts[3], '-');
  if (numbers.size() != key.version.size()) return std::nullopt;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::string_view number = numbers[i];
    const bool is_number = !number.empty() && number.size() <= kMaxNumberDigits &&
                           std::ranges::all_of(number, IsDigit);
    if (!is_number && (!allows_stars || number != "*")) return std::nullopt;
    key.version[i] = static_cast<int>(ParseInteger(number).value_or(kAnyNumber));
  }
  return key;
}

std::string Underscored(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '.' || c == '-'; }, '_');
  return text;
}

}  // namespace

std::optional<SchemaKey> SchemaKey::Parse(std::string_view uri) { return ParseKey(uri, false); }

std::string SchemaKey::Version(char separator) const {
  return Concat(version[0], separator, version[1], separator, version[2]);
}

std::string SchemaKey::Path() const {
  return Concat(vendor, '/', name, '/', format, '/', Version());
}

std::string SchemaKey::ColumnName() const {
  std::string words;
  for (const char c : Underscored(name)) {
    if (IsUpper(c) && !words.empty() && !IsUpper(words.back()) && words.back() != '_') words += '_';
    words += c;
  }
  return ToLower(Concat(Underscored(vendor), '_', words, '_', version[0]));
}

Result<SchemaPattern> SchemaPattern::Parse(std::string_view text) {
  const std::optional<SchemaKey> key = ParseKey(text, true);
  if (!key) {
    return Error(ErrorKind::kUsage, Quoted(text),
                 " names no schemas. Write it as iglu:com.example/name/jsonschema/1-*-*");
  }
  SchemaPattern pattern;
  pattern.key_ = *key;
  return pattern;
}

bool SchemaPattern::Matches(const SchemaKey& key) const {
  const auto fits = [](int wanted, int number) { return wanted == kAnyNumber || wanted == number; };
  return key.vendor == key_.vendor && key.name == key_.name && key.format == key_.format &&
         std::ranges::equal(key_.version, key.version, fits);
}

std::string FieldName(std::string_view property) {
  std::string name;
  for (size_t i = 0; i < property.size(); ++i) {
    const char c = property[i];
    const char before = i > 0 ? property[i - 1] : '\0';
    const bool ends_capitals =
        IsUpper(before) && i + 1 < property.size() && IsLower(property[i + 1]);
    if (IsUpper(c) && (ends_capitals || IsLower(before) || IsDigit(before))) name += '_';
    const bool continues_character = (c & 0xC0) == 0x80;
    if (!continues_character) name += IsWordCharacter(c) ? c : '_';
  }
  // No table can have a field without a name.
  return ToLower(name.empty() || IsDigit(name.front()) ? '_' + name : name);
}

}  // namespace frazil::snowplow

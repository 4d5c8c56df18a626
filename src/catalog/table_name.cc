#include "catalog/table_name.h"

#include <algorithm>
#include <cstddef>

#include "base/text.h"

namespace frazil {
namespace {

constexpr std::string_view kDefaultNamespace = "public";
// SQL catalogs and file systems both stop at 255 bytes.
constexpr size_t kMaxNameBytes = 255;

bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Readers take "#", "?" and "%" in a location for parts of a URL, and would miss the files.
bool IsForbidden(char c) {
  return static_cast<unsigned char>(c) < ' ' || c == '\x7f' ||
         std::string_view("./\\#?%").contains(c);
}

std::string WithoutSpaces(std::string_view part) {
  std::string result;
  for (const char c : Trim(part)) {
    if (!IsSpace(c)) {
      result += c;
    } else if (!result.ends_with('_')) {
      result += '_';
    }
  }
  return result;
}

Status ValidatePart(std::string_view part) {
  if (Trim(part).empty()) {
    return Error(ErrorKind::kUsage,
                 "a part of it is empty. Write it as namespace.table, such as shop.orders");
  }
  const auto forbidden = std::ranges::find_if(part, IsForbidden);
  if (forbidden == part.end()) return Status::OK();
  return Error(ErrorKind::kUsage, "it holds ", Quoted(std::string(1, *forbidden)),
               ", which cannot be in the name of a table's folder. Use \"_\" instead");
}

Status ValidateParts(const TableName& name) {
  if (name.namespace_levels.empty()) return ValidatePart("");
  TableName suggestion = name;
  for (std::string& level : suggestion.namespace_levels) {
    level = WithoutSpaces(level);
    ARROW_RETURN_NOT_OK(ValidatePart(level));
  }
  ARROW_RETURN_NOT_OK(ValidatePart(name.name));
  if (suggestion != name) {
    return Error(ErrorKind::kUsage,
                 "its namespace holds white space, which many catalogs and engines refuse. Try ",
                 Quoted(ToString(suggestion)));
  }
  if (NamespaceOf(name).size() > kMaxNameBytes || name.name.size() > kMaxNameBytes) {
    return Error(ErrorKind::kUsage, "the namespace and the name may each have at most ",
                 kMaxNameBytes, " bytes");
  }
  return Status::OK();
}

}  // namespace

Result<TableName> ParseTableName(std::string_view text) {
  TableName name;
  for (size_t dot = text.find('.'); dot != std::string_view::npos; dot = text.find('.')) {
    name.namespace_levels.emplace_back(text.substr(0, dot));
    text.remove_prefix(dot + 1);
  }
  if (name.namespace_levels.empty()) name.namespace_levels.emplace_back(kDefaultNamespace);
  name.name = text;
  ARROW_RETURN_NOT_OK(ValidateTableName(name));
  return name;
}

Status ValidateTableName(const TableName& name) {
  return WithContext(ValidateParts(name), Quoted(ToString(name)), " cannot name a table");
}

TableName FlatLowerCaseName(const TableName& name) {
  std::string flat = ToLower(NamespaceOf(name));
  std::ranges::replace(flat, '.', '_');
  return {{flat}, ToLower(name.name)};
}

std::string ToString(const Namespace& levels) { return JoinWith(levels, "."); }

std::string NamespaceOf(const TableName& name) { return ToString(name.namespace_levels); }

std::string ToString(const TableName& name) { return NamespaceOf(name) + "." + name.name; }

}  // namespace frazil

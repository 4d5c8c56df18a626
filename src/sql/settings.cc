#include "sql/settings.h"

#include <algorithm>
#include <utility>

#include "query/syntax.h"
#include "sql/inputs.h"
#include "sql/secret.h"

namespace frazil::sql {
namespace {

Result<std::string> ParseKey(Parser& parser) {
  if (parser.Peek().kind == TokenKind::kString) return parser.Take().value;
  ARROW_ASSIGN_OR_RAISE(std::string key, parser.Identifier());
  while (parser.Accept(".")) {
    ARROW_ASSIGN_OR_RAISE(const std::string part, parser.Identifier());
    key += "." + part;
  }
  return key;
}

}  // namespace

Result<Setting> Settings::ParseValue(Parser& parser) {
  const Place start = parser.Here();
  Setting setting;
  if (parser.Accept("SECRET")) {
    ARROW_RETURN_NOT_OK(parser.RequireAdministrator("put a secret in a table's options"));
    ARROW_ASSIGN_OR_RAISE(const auto secret, parser.Use<Secret>());
    return Setting{"", "SECRET " + NameInSql(SplitAtDots(secret->name)), true, parser.Since(start)};
  }
  const bool is_interval = parser.Accept("INTERVAL");
  const TokenKind kind = parser.Peek().kind;
  if (kind != TokenKind::kString && kind != TokenKind::kNumber && kind != TokenKind::kWord) {
    return parser.Unexpected("a value");
  }
  setting.text = parser.Take().value;
  if (is_interval && parser.Peek().kind == TokenKind::kWord)
    setting.text += " " + parser.Take().value;
  setting.sql = query::SqlText(setting.text);
  setting.place = parser.Since(start);
  if (!setting.text.starts_with("{{") || !setting.text.ends_with("}}")) return setting;
  const std::string variable(
      Trim(std::string_view(setting.text).substr(2, setting.text.size() - 4)));
  const std::string name = query::SqlName("{{" + variable + "}}");
  secrets_ +=
      Concat("CREATE SECRET IF NOT EXISTS ", name, " FROM ENV ", query::SqlText(variable), ";");
  return Setting{"", "SECRET " + name, true, setting.place};
}

Status Settings::Parse(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  do {
    if (parser.Sees(")")) break;
    const Place place = parser.Here();
    ARROW_ASSIGN_OR_RAISE(const std::string key, ParseKey(parser));
    parser.Accept("=");
    ARROW_ASSIGN_OR_RAISE(Setting setting, ParseValue(parser));
    if (!setting.is_secret && (MayNameSecret(key) || IsPrivateUrl(setting.text)))
      parser.Hide(setting.place);
    if (!settings_.emplace(key, std::move(setting)).second) {
      return ErrorAt(place, "the option ", Quoted(key), " is given twice. Keep one");
    }
  } while (parser.Accept(","));
  return parser.Expect(")");
}

std::optional<Setting> Settings::Take(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) known_.emplace_back(key);
  for (const std::string_view key : keys) {
    if (auto found = settings_.extract(std::string(key))) return std::move(found.mapped());
  }
  return std::nullopt;
}

std::map<std::string, Setting> Settings::TakeAll(std::string_view prefix) {
  std::map<std::string, Setting> taken;
  std::erase_if(settings_, [&](const auto& entry) {
    if (entry.first.starts_with(prefix)) taken[entry.first.substr(prefix.size())] = entry.second;
    return entry.first.starts_with(prefix);
  });
  return taken;
}

Result<std::string> Settings::TakeChoice(std::initializer_list<std::string_view> keys,
                                         const std::vector<std::string>& choices,
                                         std::string_view why) {
  const std::optional<Setting> setting = Take(keys);
  if (!setting) return "";
  if (std::ranges::contains(choices, ToLower(setting->text))) return ToLower(setting->text);
  return ErrorAt(setting->place, "the option ", *keys.begin(), " has to be ", Alternatives(choices),
                 why);
}

Status Settings::Finish() const {
  if (settings_.empty()) return Status::OK();
  const auto& [key, setting] = *settings_.begin();
  const std::optional<std::string> nearest = Nearest(key, known_);
  return ErrorAt(setting.place, "the option ", Quoted(key), " is not known. ",
                 nearest ? "Did you mean " + *nearest + "?" : "Leave it out");
}

}  // namespace frazil::sql

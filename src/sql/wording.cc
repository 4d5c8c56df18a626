#include "sql/wording.h"

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "sql/secret.h"

namespace frazil::sql {
namespace {

// A "*" stands for the same text on both sides. The first phrase that matches wins.
struct Phrase {
  std::string_view flag;
  std::string_view sql;
};

constexpr auto kLoadPhrases = std::to_array<Phrase>({
    {"--schema '*'", "the source's column list (*)"},
    {"--schema", "the source's column list"},
    {"--date-order dmy", "DATE ORDER = 'dmy'"},
    {"--date-order mdy", "DATE ORDER = 'mdy'"},
    {"--date-order", "DATE ORDER"},
    {"--decimal-mark .", "DECIMAL MARK = '.'"},
    {"--decimal-mark ,", "DECIMAL MARK = ','"},
    {"--decimal-mark", "DECIMAL MARK"},
    {"--deletes none", "DELETES = 'none'"},
    {"--key", "KEY (…)"},
    {"--iglu", "USING IGLU CONNECTION"},
    {"--delimiter", "DELIMITER"},
    {"--encoding", "ENCODING"},
    {"--header", "HEADER = true"},
    {"--no-header", "HEADER = false"},
    {"--skip-lines", "SKIP LINES"},
    {"--null", "the option NULL"},
    {"--format-version", "FORMAT VERSION"},
    {"--format", "FORMAT"},
    {"--partition-by", "PARTITION BY"},
    {"--sort-by", "SORT BY"},
    {"--max-columns", "MAX COLUMNS"},
    {"--on-bad-record dead_letter", "ON BAD RECORD = 'dead_letter'"},
    {"--mode replace", "WRITE MODE = 'truncate_insert'"},
    {"--force", "a sink of another name"},
    {"--follow", "a sink that keeps running"},
    {"Leave the flag out", "Leave the option out"},
});

constexpr auto kCatalogPhrases = std::to_array<Phrase>({
    {"--warehouse", "WAREHOUSE"},
    {"--catalog", "URL"},
    {"--set credential=ID:SECRET", "CREDENTIAL = 'ID:SECRET'"},
    {"--set token=TOKEN", "TOKEN"},
    {"--set scope=SCOPE", "SCOPE"},
    {"--set", "PROPERTIES"},
});

// The length of what `phrase` matches at the start of `text`, and what to put there.
std::pair<size_t, std::string> Match(const Phrase& phrase, std::string_view text) {
  const size_t star = phrase.flag.find('*');
  if (!text.starts_with(phrase.flag.substr(0, star))) return {};
  if (star == std::string_view::npos) {
    const char next = text.size() > phrase.flag.size() ? text[phrase.flag.size()] : ' ';
    if (next == '-' || (next >= 'a' && next <= 'z')) return {};
    return {phrase.flag.size(), std::string(phrase.sql)};
  }
  const std::string_view closing = phrase.flag.substr(star + 1);
  const size_t end = text.find(closing, star);
  if (end == std::string_view::npos) return {};
  std::string sql(phrase.sql);
  sql.replace(sql.find('*'), 1, text.substr(star, end - star));
  return {end + closing.size(), std::move(sql)};
}

std::string Reword(std::string message, std::span<const Phrase> phrases) {
  for (size_t at = 0; at < message.size(); ++at) {
    if (at > 0 && message[at - 1] != ' ' && message[at - 1] != '(') continue;
    for (const Phrase& phrase : phrases) {
      const auto [length, sql] = Match(phrase, std::string_view(message).substr(at));
      if (length == 0) continue;
      message.replace(at, length, sql);
      at += sql.size() - 1;
      break;
    }
  }
  return message;
}

}  // namespace

std::string InSqlTerms(std::string message) {
  return Reword(WithoutSecrets(std::move(message)), kLoadPhrases);
}

std::string InConnectionTerms(std::string message) {
  return Reword(InSqlTerms(std::move(message)), kCatalogPhrases);
}

}  // namespace frazil::sql

#include "formats/text_format.h"

#include <string>

#include "base/text.h"
#include "formats/csv/sniffer.h"
#include "formats/json/framing.h"
#include "formats/json_format.h"
#include "formats/snowplow/event_lines.h"

namespace frazil {
namespace {

std::optional<Format> FormatByName(std::string_view name) {
  const std::string lower = ToLower(name);
  std::string_view stem = lower;
  for (const std::string_view packed : {".gz", ".gzip", ".zst", ".zstd"}) {
    if (stem.ends_with(packed)) stem.remove_suffix(packed.size());
  }
  for (const std::string_view suffix : {".json", ".jsonl", ".ndjson", ".geojson"}) {
    if (stem.ends_with(suffix)) return Format::kJson;
  }
  for (const std::string_view suffix : {".csv", ".tsv", ".tab", ".psv"}) {
    if (stem.ends_with(suffix)) return Format::kCsv;
  }
  return std::nullopt;
}

// Whether the text starts like an object, or an array of them. A header such as `[id],[name]` and a
// log line such as `[INFO] ...` do not.
bool StartsLikeJson(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n\x1e[]");
  return first == std::string_view::npos || text[first] == '{';
}

// The first line may be the tail of a record, as after `tail -c`.
bool SecondLineIsJson(std::string_view text) {
  const std::string_view rest = text.substr(text.find('\n') + 1);
  const std::string_view line = Trim(rest.substr(0, rest.find('\n')));
  const auto piece = NextJsonPiece(line, 0);
  return line.starts_with("{\"") && piece->ending == JsonPiece::Ending::kBalanced &&
         piece->end == line.size();
}

// A download that failed leaves a web page under the name of the data.
bool StartsLikeMarkup(std::string_view text) {
  constexpr size_t kLongestMark = 14;
  const std::string start = ToLower(Trim(text).substr(0, kLongestMark));
  return start.starts_with("<?xml") || start.starts_with("<!doctype html") ||
         start.starts_with("<html>") || start.starts_with("<html ");
}

Format FormatByContent(std::string_view text) {
  return StartsLikeJson(text) || SecondLineIsJson(text) ? Format::kJson : Format::kCsv;
}

}  // namespace

Result<std::optional<TextFormat>> SniffText(const TextHead& head, const FormatOptions& options) {
  if (!options.format && StartsLikeMarkup(head.bytes)) {
    return Error(ErrorKind::kUsage, head.name,
                 " is a web page or XML, which Frazil does not read. If it was downloaded, see "
                 "whether it is an error page; if it is JSON or CSV after all, give --format");
  }
  if (options.snowplow) return SniffSnowplow(head, options.snowplow);
  std::optional<Format> format = options.format ? options.format : FormatByName(head.name);
  if (!format) format = FormatByContent(head.bytes);
  if (format == Format::kJson || options.is_debezium) return SniffJson(head, options.is_debezium);
  return SniffCsv(head, options.csv);
}

}  // namespace frazil

#include "formats/details.h"

#include <arrow/util/base64.h>

#include "base/text.h"

namespace frazil {
namespace {

using arrow::util::base64_encode;

void AddList(std::string_view name, const std::vector<std::string>& list, Properties& details) {
  for (size_t i = 0; i < list.size(); ++i) details[Concat(name, ".", i)] = list[i];
}

std::vector<std::string> ListIn(const Properties& details, std::string_view name) {
  std::vector<std::string> list;
  while (const auto item = FindProperty(details, Concat(name, ".", list.size())))
    list.push_back(*item);
  return list;
}

}  // namespace

std::string LogPositionOf(const Message& message) {
  return Concat(message.partition, ":", message.sequence, message.sequence.empty() ? "" : ":",
                message.offset);
}

Properties DetailsOf(const Message& message) {
  Properties details{{"partition", std::to_string(message.partition)},
                     {"offset", std::to_string(message.offset)}};
  if (message.timestamp_ms) details["timestamp-ms"] = std::to_string(*message.timestamp_ms);
  if (!message.sequence.empty()) details["sequence-number"] = message.sequence;
  if (message.key) details["key"] = base64_encode(*message.key);
  if (!message.value) details["tombstone"] = "true";
  for (size_t i = 0; i < message.headers.size(); ++i) {
    const auto& [name, value] = message.headers[i];
    details[Concat("header.", i)] = base64_encode(name);
    if (value) details[Concat("header.", i, ".value")] = base64_encode(*value);
  }
  return details;
}

Properties DetailsOf(const CsvOptions& csv) {
  Properties details{{"csv.delimiter", {csv.delimiter.value_or(',')}},
                     {"csv.decimal-mark", {csv.decimal_mark.value_or('.')}}};
  AddList("csv.column", csv.column_names, details);
  AddList("csv.null", csv.null_texts, details);
  return details;
}

std::optional<CsvOptions> CsvOptionsIn(const Properties& details) {
  const std::optional<std::string> delimiter = FindProperty(details, "csv.delimiter");
  if (!delimiter || delimiter->empty()) return std::nullopt;
  return CsvOptions{.delimiter = delimiter->front(),
                    .decimal_mark = FindProperty(details, "csv.decimal-mark") == "," ? ',' : '.',
                    .null_texts = ListIn(details, "csv.null"),
                    .column_names = ListIn(details, "csv.column")};
}

void RestoredMessages::Add(std::string_view record, const Properties& details) {
  const auto number = [&](std::string_view name) {
    return FindProperty(details, name).and_then(ParseInteger);
  };
  std::vector<MessageHeader>& headers = headers_.emplace_back();
  for (const std::string& name : ListIn(details, "header")) {
    headers.push_back(
        {KeepDecoded(name).value_or(""),
         KeepDecoded(FindProperty(details, Concat("header.", headers.size(), ".value")))});
  }
  messages_.push_back(
      {.key = KeepDecoded(FindProperty(details, "key")),
       .value = details.contains("tombstone") ? std::nullopt : std::optional(Keep(record)),
       .headers = headers,
       .partition = static_cast<int32_t>(number("partition").value_or(0)),
       .offset = number("offset").value_or(0),
       .timestamp_ms = number("timestamp-ms"),
       .sequence = Keep(FindProperty(details, "sequence-number").value_or(""))});
}

std::string_view RestoredMessages::Keep(std::string_view bytes) {
  return std::string_view(bytes_.emplace_back(bytes).append(kRecordPadding, ' '))
      .substr(0, bytes.size());
}

std::optional<std::string_view> RestoredMessages::KeepDecoded(
    const std::optional<std::string>& base64) {
  if (!base64) return std::nullopt;
  return Keep(arrow::util::base64_decode(*base64).ValueOr(""));
}

}  // namespace frazil

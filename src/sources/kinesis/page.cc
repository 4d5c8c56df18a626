#include "sources/kinesis/page.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <simdjson.h>

#include "base/text.h"
#include "storage/wire.h"

namespace frazil::kinesis {
namespace {

bool AddRecord(simdjson::dom::element json, int32_t shard, MessageBuffer& buffer, Record& record,
               Strays& strays) {
  std::string_view sequence;
  std::string_view key;
  std::string_view base64;
  double arrival = 0;
  if (json["SequenceNumber"].get(sequence) != simdjson::SUCCESS ||
      json["Data"].get(base64) != simdjson::SUCCESS ||
      json["ApproximateArrivalTimestamp"].get(arrival) != simdjson::SUCCESS || sequence.empty() ||
      sequence.find_first_not_of("0123456789") != std::string_view::npos) {
    return false;
  }
  const std::optional<std::string> data = base64.empty() ? "" : wire::FromBase64(base64);
  if (!data) return false;
  record = {
      .sequence = buffer.Copy(sequence), .arrival = TimeOf(arrival), .bytes = std::ssize(*data)};
  Message message{.value = buffer.Copy(*data),
                  .partition = shard,
                  .timestamp_ms = record.arrival.time_since_epoch().count() / 1000,
                  .sequence = record.sequence};
  if (json["PartitionKey"].get(key) == simdjson::SUCCESS) message.key = buffer.Copy(key);
  AddDeaggregated(message, buffer, strays);
  return true;
}

}  // namespace

std::optional<Page> ParsePage(std::string json, std::string_view shard, Strays& strays) {
  simdjson::dom::parser parser;
  simdjson::dom::element reply;
  simdjson::dom::array records;
  if (parser.parse(json).get(reply) != simdjson::SUCCESS ||
      reply["Records"].get(records) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  std::string().swap(json);  // The parser has its own copy of the strings.

  const auto number =
      static_cast<int32_t>(ParseInteger(shard.substr(shard.rfind('-') + 1)).value_or(0));
  const auto buffer = std::make_shared<MessageBuffer>();
  Page page{.buffer = buffer};
  std::vector<size_t> starts{0};
  for (const simdjson::dom::element record : records) {
    if (!AddRecord(record, number, *buffer, page.records.emplace_back(), strays))
      return std::nullopt;
    starts.push_back(buffer->messages().size());
  }
  for (size_t i = 0; i < page.records.size(); ++i) {
    page.records[i].messages = buffer->messages().subspan(starts[i], starts[i + 1] - starts[i]);
  }
  if (std::string_view next; reply["NextShardIterator"].get(next) == simdjson::SUCCESS) {
    page.next_iterator = next;
  }
  page.names_children = reply["ChildShards"].at(0).error() == simdjson::SUCCESS;
  if (double millis = 0; reply["MillisBehindLatest"].get(millis) == simdjson::SUCCESS) {
    page.behind = TimeOf(millis / 1000).time_since_epoch();
  }
  return page;
}

WallTime TimeOf(double seconds_since_1970) {
  constexpr double kLatest = 1e11;
  return WallTime(
      std::chrono::milliseconds(std::llround(std::clamp(seconds_since_1970, 0.0, kLatest) * 1000)));
}

}  // namespace frazil::kinesis

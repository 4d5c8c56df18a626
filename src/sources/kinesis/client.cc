#include "sources/kinesis/client.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/json_members.h"
#include "base/split.h"

namespace frazil::kinesis {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxNameBytes = 128;

Shard ShardIn(const Json& json) {
  const auto key = [&](const char* end) {
    return std::strtod(TextOf(MemberOf(json, "HashKeyRange"), end).c_str(), nullptr);
  };
  Shard shard{
      .range = {key("StartingHashKey"), key("EndingHashKey")},
      .is_closed = !TextOf(MemberOf(json, "SequenceNumberRange"), "EndingSequenceNumber").empty()};
  for (const char* member : {"ParentShardId", "AdjacentParentShardId"}) {
    if (std::string id = TextOf(json, member); !id.empty()) shard.parents.push_back(std::move(id));
  }
  return shard;
}

Status Malformed(std::string_view operation) {
  return Error(ErrorKind::kRetryable, "Kinesis's reply to ", operation, " is not complete");
}

}  // namespace

Result<std::string> StreamName(std::string_view name) {
  if (name.starts_with("arn:") && name.contains(":stream/")) name.remove_prefix(name.find('/') + 1);
  const bool is_plain = std::ranges::all_of(name, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '-';
  });
  if (is_plain && !name.empty() && name.size() <= kMaxNameBytes) return std::string(name);
  return Error(ErrorKind::kUsage, "give a stream's name, which has letters, digits and _.- alone, ",
               "or its ARN");
}

Result<Client> Client::Make(std::string stream, Properties properties, Clock& clock) {
  Client client;
  ARROW_ASSIGN_OR_RAISE(client.name_, StreamName(stream));
  if (stream != client.name_) client.arn_ = std::move(stream);
  // arn:PARTITION:kinesis:REGION:ACCOUNT:stream/NAME. No other region knows the stream.
  if (const auto parts = Split(client.arn_, ':'); parts.size() > 3 && !parts[3].empty()) {
    properties["kinesis.region"] = parts[3];
  }
  properties.emplace("http.timeout-ms", "20000");
  ARROW_ASSIGN_OR_RAISE(client.aws_, AwsJsonClient::Make({"kinesis", "Kinesis", "Kinesis_20131202"},
                                                         properties, clock));
  return client;
}

Result<Stream> Client::Describe() const {
  ARROW_ASSIGN_OR_RAISE(const Json reply, Call("DescribeStreamSummary", Naming()));
  const Json& summary = MemberOf(reply, "StreamDescriptionSummary");
  const Json& created = MemberOf(summary, "StreamCreationTimestamp");
  const Json& hours = MemberOf(summary, "RetentionPeriodHours");
  if (!created.is_number() || !hours.is_number_unsigned())
    return Malformed("DescribeStreamSummary");
  if (TextOf(summary, "StreamStatus") == "CREATING") {
    return Error(ErrorKind::kRetryable, "the stream ", name_, " is still being created");
  }
  Stream stream{.created = TimeOf(created.get<double>()),
                .retention = std::chrono::hours(hours.get<uint16_t>())};
  for (Json request = Naming(); !request.is_null();) {
    ARROW_ASSIGN_OR_RAISE(const Json page, Call("ListShards", request));
    for (const Json& shard : MemberOf(page, "Shards")) {
      stream.shards[TextOf(shard, "ShardId")] = ShardIn(shard);
    }
    const std::string token = TextOf(page, "NextToken");
    request = token.empty() ? Json() : Json{{"NextToken", token}};
  }
  if (stream.shards.empty()) return Malformed("ListShards");
  return stream;
}

Result<std::string> Client::OpenIterator(const std::string& shard, const Cursor& cursor) const {
  Json request = Naming();
  request["ShardId"] = shard;
  Json& type = request["ShardIteratorType"] = "TRIM_HORIZON";
  if (!cursor.sequence.empty()) {
    type = cursor.is_inclusive ? "AT_SEQUENCE_NUMBER" : "AFTER_SEQUENCE_NUMBER";
    request["StartingSequenceNumber"] = cursor.sequence;
  } else if (cursor.time) {
    type = "AT_TIMESTAMP";
    request["Timestamp"] = std::chrono::duration<double>(cursor.time->time_since_epoch()).count();
  }
  ARROW_ASSIGN_OR_RAISE(const Json reply, Call("GetShardIterator", request));
  std::string iterator = TextOf(reply, "ShardIterator");
  if (iterator.empty()) return Malformed("GetShardIterator");
  return iterator;
}

Result<std::optional<Page>> Client::Fetch(const std::string& shard, const std::string& iterator,
                                          Strays& strays, int max_records) const {
  Json request{{"ShardIterator", iterator}, {"Limit", max_records}};
  if (!arn_.empty()) request["StreamARN"] = arn_;
  ARROW_ASSIGN_OR_RAISE(AwsReply reply, Send("GetRecords", request));
  if (reply.error.starts_with("ExpiredIterator")) return std::nullopt;
  if (!reply.ok()) return Failure(reply);
  std::optional<Page> page = ParsePage(std::move(reply.body), shard, strays);
  if (!page) return Malformed("GetRecords");
  return page;
}

Json Client::Naming() const {
  return arn_.empty() ? Json{{"StreamName", name_}} : Json{{"StreamARN", arn_}};
}

Result<AwsReply> Client::Send(std::string_view operation, const Json& request) const {
  return aws_->Send({operation, DumpJson(request)});
}

Result<Json> Client::Call(std::string_view operation, const Json& request) const {
  ARROW_ASSIGN_OR_RAISE(const AwsReply reply, Send(operation, request));
  if (!reply.ok()) return Failure(reply);
  Result<Json> json = ParseJson(reply.body);
  return json.ok() ? std::move(json) : Malformed(operation);
}

Status Client::Failure(const AwsReply& reply) const {
  // A time that has yet to come, perhaps only by Kinesis's clock, is waited for.
  if (reply.error.starts_with("LimitExceeded") || reply.error.starts_with("ResourceInUse") ||
      reply.error.starts_with("ExpiredNextToken") ||
      reply.refusal.contains("greater than the currentTimestamp")) {
    return Error(ErrorKind::kRetryable, "Kinesis is not ready (", reply.refusal, ")");
  }
  if (reply.error.starts_with("ResourceNotFound") && reply.operation == "DescribeStreamSummary") {
    return Error(ErrorKind::kUsage, "there is no stream ", name_, " at ", aws_->Describe().address,
                 ". Check STREAM, and the connection's REGION");
  }
  if (reply.error.starts_with("KMSAccessDenied")) {
    return Error(ErrorKind::kUsage, "Kinesis may not decrypt the stream ", name_, " (",
                 reply.refusal, "). Allow kms:Decrypt on its key");
  }
  return aws_->Refused(reply, "read the stream " + name_);
}

}  // namespace frazil::kinesis

#include "sources/kafka/start.h"

#include "base/log.h"
#include "sources/kafka/position.h"

namespace frazil::kafka {
namespace {

Result<Offsets> FindOffsetsAt(Client& client, const std::vector<Partition>& partitions,
                              WallTime time) {
  // The ends come first, or a record that arrives between the two questions would be skipped.
  ARROW_ASSIGN_OR_RAISE(Offsets offsets, client.FindOffsets(partitions, RD_KAFKA_OFFSET_END));
  const int64_t millis =
      std::chrono::ceil<std::chrono::milliseconds>(time.time_since_epoch()).count();
  ARROW_ASSIGN_OR_RAISE(const Offsets found,
                        client.FindOffsets(partitions, std::max<int64_t>(millis, 0)));
  for (const auto& [partition, offset] : found) {
    if (offset >= 0) offsets[partition] = offset;
  }
  return offsets;
}

// Offset 0 stands for the log's start, wherever that is by now.
Result<Offsets> CheckGivenOffsets(Client& client, const std::vector<Partition>& partitions,
                                  const std::vector<int64_t>& given) {
  if (!partitions.empty() && given.size() > partitions.size()) {
    return Error(ErrorKind::kUsage, "START OFFSET has ", given.size(), " offsets, but topic ",
                 partitions.front().topic, " has ", partitions.size(), " partitions");
  }
  ARROW_ASSIGN_OR_RAISE(const Offsets ends, client.FindOffsets(partitions, RD_KAFKA_OFFSET_END));
  Offsets offsets;
  for (const auto& [partition, end] : ends) {
    const int64_t offset = partition.number < std::ssize(given) ? given[partition.number] : 0;
    if (offset > end) {
      return Error(ErrorKind::kUsage, "START OFFSET has ", offset, " for partition ",
                   partition.number, " of topic ", partition.topic, ", which ends at ", end);
    }
    if (offset > 0) offsets[partition] = offset;
  }
  return offsets;
}

}  // namespace

std::vector<Partition> PartitionsOf(const Topics& topics) {
  std::vector<Partition> partitions;
  for (const auto& [name, topic] : topics) {
    for (int32_t i = 0; i < topic.partitions; ++i) partitions.push_back({name, i});
  }
  return partitions;
}

Result<Offsets> FindFirstOffsets(Client& client, const KafkaStart& start, const Topics& topics) {
  switch (start.kind) {
    case KafkaStart::Kind::kLatest:
      return client.FindOffsets(PartitionsOf(topics), RD_KAFKA_OFFSET_END);
    case KafkaStart::Kind::kTime:
      return FindOffsetsAt(client, PartitionsOf(topics), start.time);
    case KafkaStart::Kind::kOffsets:
      return CheckGivenOffsets(client, PartitionsOf(topics), start.offsets);
    default:
      return Offsets{};
  }
}

Result<std::optional<int64_t>> FindResumeOffset(const KafkaSourceOptions& options,
                                                const Partition& partition, const Topic& topic,
                                                const Positions& stored) {
  const auto found = stored.find(KeyOf(partition));
  if (found == stored.end()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const Position position, ParsePosition(found->second));
  if (position.topic_id == topic.id || position.topic_id.empty() || topic.id.empty()) {
    return position.offset;
  }
  if (options.restarts_recreated_topics) return std::nullopt;
  return Error(ErrorKind::kUsage, "topic ", partition.topic,
               " is a different one from the topic that the table was filled from: its id is ",
               topic.id, " and was ", position.topic_id,
               ". It was deleted and created again, or this is another cluster. To add the new "
               "topic's records from its start, give the source ON RECREATED TOPIC = 'start_over'");
}

Result<int64_t> FindHeldOffset(Client& client, const KafkaSourceOptions& options,
                               const Partition& partition, int64_t offset,
                               std::optional<int64_t> cut_at) {
  ARROW_ASSIGN_OR_RAISE(Offsets starts, client.FindOffsets({partition}, RD_KAFKA_OFFSET_BEGINNING));
  ARROW_ASSIGN_OR_RAISE(Offsets ends, client.FindOffsets({partition}, RD_KAFKA_OFFSET_END));
  const int64_t start = starts[partition];
  const int64_t end =
      std::clamp(cut_at.value_or(ends[partition]), start, std::max(start, ends[partition]));
  if (offset >= start && offset <= end) return offset;

  const std::string problem = Concat(
      "topic ", partition.topic, ", partition ", partition.number, ": ",
      offset < start
          ? Concat("offsets ", offset, " to ", start - 1,
                   " were deleted before they were read, by retention or by hand")
          : Concat(cut_at ? "the log was cut back to offset " : "the log ends at offset ", end,
                   ", but it has been read up to ", offset, ", so the brokers have lost records"));
  if (!options.skips_missing_records) {
    return Error(ErrorKind::kUsage, problem,
                 ". To go on without them, give the source ON MISSING RECORDS = 'skip'");
  }
  const int64_t held = offset < start ? start : end;
  Log(LogLevel::kWarning, Concat(problem, "; going on at offset ", held));
  return held;
}

}  // namespace frazil::kafka

// CREATE SOURCE … FROM KAFKA CONNECTION name (TOPIC = 'topic', …)
#include "sql/connections/kafka.h"

#include <array>
#include <optional>
#include <utility>

#include "base/units.h"
#include "sources/kafka/kafka_source.h"
#include "sql/session.h"
#include "sql/source.h"
#include "sql/sources/format.h"
#include "sql/sources/start_time.h"

namespace frazil::sql {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {"TOPIC"},
    {"TOPICS", Takes::kTexts},
    {"TOPIC PATTERN"},
    {"START AT", Takes::kChoice, "earliest|latest"},
    {"START TIMESTAMP"},
    {"START OFFSET", Takes::kTexts},
    {"GROUP ID PREFIX"},
    {"TOPIC METADATA REFRESH INTERVAL"},
    {"ON MISSING RECORDS", Takes::kChoice, "fail|skip"},
    {"ON RECREATED TOPIC", Takes::kChoice, "fail|start_over"},
    {"ISOLATION LEVEL", Takes::kChoice, "read_committed"},
});

using enum IncludedColumn::Part;
constexpr auto kIncludable = std::to_array<Includable>({
    {"KEY", kKey},
    {"PARTITION", kPartition},
    {"OFFSET", kOffset},
    {"TIMESTAMP", kTimestamp},
    {"HEADERS", kHeaders},
    {"HEADER", kHeaderText},
});

struct Kafka final : Connector {
  Result<std::unique_ptr<Source>> Open(const Reading& reading) const override {
    KafkaSourceOptions options = OptionsFor(reading);
    ARROW_ASSIGN_OR_RAISE(options.decoder, clauses.MakeDecoder(reading.upserts));
    ARROW_ASSIGN_OR_RAISE(auto source,
                          OpenKafkaSource(std::move(options), reading.environment.clock));
    return clauses.Unpacking(std::move(source));
  }

  std::string_view why_not_whole() const override {
    return topics.start.kind == KafkaStart::Kind::kLatest ? "starts at its end in each run" : "";
  }

  Result<ReplayInput> ForReplay() const override { return clauses.ForReplay(); }

  bool has_deletes() const override { return true; }

  void Check(const Reading& reading, Checklist& checklist) const override {
    const Result<std::string> found = CheckKafkaTopics(OptionsFor(reading));
    checklist.Require("topics", found.status(), found.ValueOr(""));
  }

  KafkaSourceOptions OptionsFor(const Reading& reading) const {
    KafkaSourceOptions options = topics;
    options.connection = KafkaConnectionOf(connection->options);
    options.group = (reading.is_reader_chosen ? "" : group_prefix) + reading.reader;
    options.once = reading.to_end;
    options.memory_bytes = reading.memory_bytes;
    return options;
  }

  std::shared_ptr<const Connection> connection;
  KafkaSourceOptions topics;  // What does not depend on the sink or on a secret.
  std::string group_prefix;
  MessageClauses clauses;
};

Status ReadStart(const Options& options, KafkaStart& start) {
  using enum KafkaStart::Kind;
  ARROW_RETURN_NOT_OK(options.AtMostOneOf({"START AT", "START TIMESTAMP", "START OFFSET"}));
  if (options.Text("START AT") == "latest") start.kind = kLatest;
  if (options.Has("START TIMESTAMP")) start.kind = kTime;
  if (options.Has("START OFFSET")) start.kind = kOffsets;
  for (const std::string& text : options.Texts("START OFFSET")) {
    if (start.offsets.emplace_back(ParseInteger(text).value_or(-1)) >= 0) continue;
    return options.Fail("START OFFSET", "give an offset for each partition, as in (0, 120, 45)");
  }
  return options.Read("START TIMESTAMP", ParseStartTime, start.time);
}

Status ReadTopics(const Options& options, KafkaSourceOptions& topics) {
  ARROW_RETURN_NOT_OK(options.AtMostOneOf({"TOPIC", "TOPICS", "TOPIC PATTERN"}));
  topics.topics = options.Texts(options.Has("TOPICS") ? "TOPICS" : "TOPIC");
  topics.topic_pattern = options.TextOr("TOPIC PATTERN");
  if (topics.topics.empty() && topics.topic_pattern.empty())
    return options.Require("TOPIC", "NAME");
  topics.skips_missing_records = options.Text("ON MISSING RECORDS") == "skip";
  topics.restarts_recreated_topics = options.Text("ON RECREATED TOPIC") == "start_over";
  ARROW_RETURN_NOT_OK(ReadStart(options, topics.start));
  return options.Read("TOPIC METADATA REFRESH INTERVAL", ParseDuration, topics.refresh_interval);
}

}  // namespace

Status ParseKafkaSource(Parser& parser, SourceDefinition& source) {
  auto kafka = std::make_unique<Kafka>();
  ARROW_RETURN_NOT_OK(parser.Expect("CONNECTION"));
  ARROW_ASSIGN_OR_RAISE(kafka->connection, UseConnection(parser, "KAFKA"));
  ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kOptions));
  ARROW_RETURN_NOT_OK(ReadTopics(options, kafka->topics));
  // Opening checks the rest, such as the pattern, and contacts nobody.
  KafkaSourceOptions trial = kafka->topics;
  trial.connection = KafkaConnectionOf(kafka->connection->options);
  trial.group = source.name;
  ARROW_RETURN_NOT_OK(options.Blame(OpenKafkaSource(std::move(trial), SystemClock()).status()));
  kafka->group_prefix = options.TextOr("GROUP ID PREFIX");
  ARROW_ASSIGN_OR_RAISE(kafka->clauses, MessageClauses::Parse(parser, kIncludable, source));
  source.connector = std::move(kafka);
  return Status::OK();
}

}  // namespace frazil::sql

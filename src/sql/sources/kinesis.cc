// CREATE SOURCE … FROM KINESIS [CONNECTION name] (STREAM = 'stream', …)
#include <array>
#include <utility>

#include "sources/kinesis/client.h"
#include "sources/kinesis/kinesis_source.h"
#include "sql/connections/cloud.h"
#include "sql/iam_policy.h"
#include "sql/session.h"
#include "sql/source.h"
#include "sql/sources/format.h"
#include "sql/sources/start_time.h"

namespace frazil::sql {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {"STREAM"},
    {"START AT", Takes::kChoice, "earliest|latest"},
    {"START TIMESTAMP"},
    {"SHARDS"},
    {"ON MISSING RECORDS", Takes::kChoice, "fail|skip"},
    {"ON STRAY MESSAGES", Takes::kChoice, "load|skip"},
    {"ON RECREATED STREAM", Takes::kChoice, "fail|start_over"},
});

using enum IncludedColumn::Part;
constexpr auto kIncludable = std::to_array<Includable>({
    {"KEY", kKey},
    {"SHARD", kPartition},
    {"SEQUENCE NUMBER", kSequence},
    {"SUBSEQUENCE NUMBER", kOffset},
    {"TIMESTAMP", kTimestamp},
});

struct Kinesis final : Connector {
  Result<std::unique_ptr<Source>> Open(const Reading& reading) const override {
    KinesisSourceOptions options = OptionsFor(reading.environment);
    if (reading.replaces && options.share.count > 1) {
      return Error(ErrorKind::kUsage,
                   "a sink that replaces its table's rows has to read all shards");
    }
    options.once = reading.to_end;
    options.memory_bytes = reading.memory_bytes;
    ARROW_ASSIGN_OR_RAISE(options.decoder, clauses.MakeDecoder(reading.upserts));
    ARROW_ASSIGN_OR_RAISE(auto source,
                          OpenKinesisSource(std::move(options), reading.environment.clock));
    return clauses.Unpacking(std::move(source));
  }

  bool has_deletes() const override { return true; }
  std::string_view why_not_whole() const override {
    return stream.starts_at_latest ? "starts at its end in each run" : "";
  }

  Result<ReplayInput> ForReplay() const override { return clauses.ForReplay(); }

  void ListRights(const Environment& environment, IamPolicy& policy) const override {
    policy.AllowStream(stream.stream, OptionsFor(environment).properties);
  }

  void Check(const Reading& reading, Checklist& checklist) const override {
    const auto found =
        CheckKinesisStream(OptionsFor(reading.environment), reading.environment.clock);
    checklist.Require("stream", found.status(), found.ValueOr(""));
  }

  KinesisSourceOptions OptionsFor(const Environment& environment) const {
    KinesisSourceOptions options = stream;
    options.properties = environment.catalog.properties;
    if (aws) UseAws(*aws, "kinesis", options.properties);
    options.share = environment.shards.value_or(stream.share);
    return options;
  }

  std::shared_ptr<const Connection> aws;  // Null for the machine's own identity.
  KinesisSourceOptions stream;            // What does not depend on the sink or on a secret.
  MessageClauses clauses;
};

Status ReadStream(const Options& options, KinesisSourceOptions& stream) {
  ARROW_RETURN_NOT_OK(options.Require("STREAM", "NAME") &
                      options.AtMostOneOf({"START AT", "START TIMESTAMP"}));
  stream.stream = options.TextOr("STREAM");
  ARROW_RETURN_NOT_OK(options.Blame("STREAM", kinesis::StreamName(stream.stream).status()));
  stream.starts_at_latest = options.Text("START AT") == "latest";
  stream.skips_missing_records = options.Text("ON MISSING RECORDS") == "skip";
  stream.skips_stray_messages = options.Text("ON STRAY MESSAGES") == "skip";
  stream.restarts_recreated_stream = options.Text("ON RECREATED STREAM") == "start_over";
  return options.Read("START TIMESTAMP", ParseStartTime, stream.start_time) &
         options.Read("SHARDS", kinesis::ParseShare, stream.share);
}

}  // namespace

Status ParseKinesisSource(Parser& parser, SourceDefinition& source) {
  auto kinesis = std::make_unique<Kinesis>();
  if (parser.Accept("CONNECTION")) {
    ARROW_ASSIGN_OR_RAISE(kinesis->aws, UseConnection(parser, "AWS"));
  } else {
    ARROW_RETURN_NOT_OK(parser.RequireAdministrator("read Kinesis with no connection"));
  }
  ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kOptions));
  ARROW_RETURN_NOT_OK(ReadStream(options, kinesis->stream));
  ARROW_ASSIGN_OR_RAISE(kinesis->clauses, MessageClauses::Parse(parser, kIncludable, source));
  source.connector = std::move(kinesis);
  return Status::OK();
}

}  // namespace frazil::sql

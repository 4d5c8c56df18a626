// CREATE SOURCE … FROM WEBHOOK [(TOKEN = SECRET name, …)] FORMAT JSON
#include "sql/sources/webhook.h"

#include <array>
#include <utility>

#include "base/units.h"
#include "sources/webhook/spool_source.h"
#include "sql/environment.h"
#include "sql/sources/format.h"

namespace frazil::sql {
namespace {

constexpr int64_t kMinBytes = int64_t{1} << 10;
constexpr int64_t kMaxBodyBytes = kMaxRecordBytes;

constexpr auto kOptions = std::to_array<OptionSpec>({
    {"TOKEN", Takes::kPrivateText, "", /*is_only_compared=*/true},
    {"HMAC SECRET", Takes::kPrivateText, "", /*is_only_compared=*/true},
    {"HMAC HEADER"},
    {"MAX BODY SIZE"},
    {"MAX SPOOL SIZE"},
});

constexpr auto kIncludable = std::to_array<Includable>({
    {"OFFSET", IncludedColumn::Part::kOffset},
    {"TIMESTAMP", IncludedColumn::Part::kTimestamp},
});

struct Webhook final : Connector {
  std::string_view why_not_whole() const override {
    return "keeps no records once they are committed";
  }

  Result<std::unique_ptr<Source>> Open(const Reading& reading) const override {
    if (reading.environment.host == nullptr) {
      return Error(ErrorKind::kUsage, "the source ", name, " is a webhook, and so needs a server. ",
                   "Run the file with frazil serve");
    }
    webhook::SpoolSourceOptions options{
        .name = name, .reader = reading.use, .once = reading.to_end};
    ARROW_ASSIGN_OR_RAISE(options.spool, reading.environment.host->SpoolOf(name));
    ARROW_ASSIGN_OR_RAISE(options.decoder, clauses.MakeDecoder(/*upserts=*/false));
    return webhook::OpenSpoolSource(std::move(options));
  }

  Result<ReplayInput> ForReplay() const override { return clauses.ForReplay(); }

  void Check(const Reading& /*reading*/, Checklist& checklist) const override {
    checklist.Require("settings", Status::OK(), "frazil serve takes it at /v1/ingest/" + name);
  }

  std::string name;
  WebhookSettings settings;
  MessageClauses clauses;
};

Status ReadSettings(WebhookSettings& settings) {
  const Options& options = settings.options;
  ARROW_RETURN_NOT_OK(options.Read("MAX BODY SIZE", ParseSize, settings.max_body_bytes) &
                      options.Read("MAX SPOOL SIZE", ParseSize, settings.max_spool_bytes) &
                      options.Need("HMAC HEADER", "HMAC SECRET"));
  for (const std::string_view name : {"TOKEN", "HMAC SECRET"}) {
    if (options.Has(name)) ARROW_RETURN_NOT_OK(options.Require(name, "TEXT"));
  }
  if (settings.max_body_bytes < kMinBytes || settings.max_body_bytes > kMaxBodyBytes) {
    return options.Fail("MAX BODY SIZE", "MAX BODY SIZE is from ", FormatSize(kMinBytes), " to ",
                        FormatSize(kMaxBodyBytes));
  }
  if (settings.max_spool_bytes >= kMinBytes) return Status::OK();
  return options.Fail("MAX SPOOL SIZE", "MAX SPOOL SIZE is at least ", FormatSize(kMinBytes));
}

}  // namespace

Status ParseWebhookSource(Parser& parser, SourceDefinition& source) {
  auto hook = std::make_unique<Webhook>();
  hook->name = source.name;
  ARROW_ASSIGN_OR_RAISE(hook->settings.options, parser.Sees("(")
                                                    ? Options::Parse(parser, kOptions)
                                                    : Options::ParseWith(parser, kOptions));
  ARROW_RETURN_NOT_OK(ReadSettings(hook->settings));
  if (!parser.Accept("BODY") && !parser.Sees("FORMAT JSON")) return parser.Unexpected();
  const Place start = parser.Here();
  const bool is_plain_json = parser.Sees("FORMAT JSON") && !parser.Peek(2).Is("USING");
  ARROW_ASSIGN_OR_RAISE(hook->clauses, MessageClauses::Parse(parser, kIncludable, source));
  if (!is_plain_json || source.envelope == Envelope::kUpsert) {
    return ErrorAt(parser.Since(start), "a webhook's records are plain JSON, and have no keys of ",
                   "their own. To upsert them, give the sink a KEY");
  }
  source.connector = std::move(hook);
  return Status::OK();
}

const WebhookSettings* WebhookOf(const SourceDefinition& source) {
  const auto* const hook = dynamic_cast<const Webhook*>(source.connector.get());
  return hook == nullptr ? nullptr : &hook->settings;
}

}  // namespace frazil::sql

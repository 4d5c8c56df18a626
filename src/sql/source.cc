#include "sql/source.h"

#include <array>
#include <string_view>

#include "iceberg/definitions.h"

namespace frazil::sql {
namespace {

struct SourceKind {
  std::string_view name;  // The words after FROM.
  Status (*parse)(Parser& parser, SourceDefinition& source);
};

constexpr auto kKinds = std::to_array<SourceKind>({
    {"FILES", ParseFilesSource},
    {"ICEBERG", ParseIcebergSource},
    {"KAFKA", ParseKafkaSource},
    {"KINESIS", ParseKinesisSource},
    {"LOAD GENERATOR", ParseGeneratorSource},
    {"POSTGRES", ParsePostgresSource},
    {"WEBHOOK", ParseWebhookSource},
});

Status ParseColumns(Parser& parser, SourceDefinition& source) {
  if (!parser.Sees("(")) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Place list, parser.Bracketed());
  return LocateInDefinition(list,
                            iceberg::ParseColumns(WithoutComments(list)).Value(&source.columns));
}

}  // namespace

Result<Statement> ParseCreateSource(Parser& parser) {
  const auto source = std::make_shared<SourceDefinition>();
  return ParseCreate(parser, source, [&] {
    ARROW_RETURN_NOT_OK(ParseColumns(parser, *source));
    ARROW_RETURN_NOT_OK(ParseInCluster(parser, *source));
    ARROW_RETURN_NOT_OK(parser.Expect("FROM"));
    const SourceKind* const kind = parser.AcceptOneOf(kKinds);
    if (kind == nullptr) return parser.Unexpected();
    source->type = ToLower(kind->name);
    return kind->parse(parser, *source);
  });
}

Status ParseEnvelope(Parser& parser, Envelope& envelope) {
  if (!parser.Accept("ENVELOPE") || parser.Accept("NONE")) return Status::OK();
  envelope = parser.Sees("UPSERT") ? Envelope::kUpsert : Envelope::kDebezium;
  return parser.Accept("UPSERT") ? Status::OK() : parser.Expect("DEBEZIUM");
}

}  // namespace frazil::sql

#include "sql/sources/format.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "formats/csv/settings.h"
#include "formats/debezium/debezium_format.h"
#include "formats/messages/plain_formats.h"
#include "formats/messages/upsert_format.h"
#include "formats/text/encoding.h"
#include "sources/snowplow_batches.h"
#include "sql/connections/kafka.h"

namespace frazil::sql {
namespace {

template <typename Meaning>
struct Word {
  std::string_view name;
  Meaning meaning;
};

constexpr auto kFileFormats = std::to_array<Word<Format>>({
    {"JSON", Format::kJson},
    {"CSV", Format::kCsv},
    {"PARQUET", Format::kParquet},
    {"AVRO", Format::kAvro},
    {"ARROW", Format::kArrow},
    {"SNOWPLOW", Format::kSnowplow},
});

enum class RegistryUse : uint8_t { kNever, kOptional, kAlways };

constexpr auto kMessageFormats = std::to_array<Word<RegistryUse>>({
    {"JSON", RegistryUse::kOptional},
    {"CSV", RegistryUse::kNever},
    {"TEXT", RegistryUse::kNever},
    {"BYTES", RegistryUse::kNever},
    {"AVRO", RegistryUse::kAlways},
    {"PROTOBUF", RegistryUse::kAlways},
    {"SNOWPLOW", RegistryUse::kNever},
});

using Part = IncludedColumn::Part;

// Messages have the first four.
constexpr size_t kMessageOptions = 4;
constexpr auto kOptions = std::to_array<OptionSpec>({
    {"DATE ORDER", Takes::kChoice, "dmy|mdy"},
    {"DELIMITER"},
    {"DECIMAL MARK", Takes::kChoice, ".|,"},
    {"NULL", Takes::kTexts},
    {"HEADER", Takes::kBoolean},
    {"SKIP LINES"},
    {"ENCODING"},
});

// Materialize's way to say what the options DELIMITER and HEADER do.
Status ParseCsvClauses(Parser& parser, bool is_file, CsvOptions& csv) {
  if (is_file && parser.Accept("WITH HEADER")) csv.has_header = true;
  if (parser.Peek().Is("WITH") && parser.Peek(1).kind == TokenKind::kNumber) {
    parser.Take();
    parser.Take();
    ARROW_RETURN_NOT_OK(parser.Expect("COLUMNS"));
    csv.has_header = false;
  }
  if (!parser.Accept("DELIMITED BY")) return Status::OK();
  const Place place = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const std::string delimiter, parser.String());
  return Locate(place, ParseDelimiter(delimiter).Value(&csv.delimiter));
}

Status ReadSharedOptions(const Options& with, SourceDefinition& source, CsvOptions& csv) {
  if (const auto order = with.Text("DATE ORDER")) {
    source.date_order = order == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  if (const auto mark = with.Text("DECIMAL MARK")) csv.decimal_mark = mark->front();
  csv.null_texts = with.Texts("NULL");
  for (const iceberg::Field& column : source.columns) csv.column_names.push_back(column.name);
  return with.Read("DELIMITER", ParseDelimiter, csv.delimiter);
}

Result<IncludedColumn> ParseIncludedColumn(Parser& parser, std::span<const Includable> parts) {
  const auto* const part = parser.AcceptOneOf(parts);
  if (part == nullptr) return parser.Unexpected();
  IncludedColumn column{.part = part->part, .name = ToLower(part->name)};
  std::ranges::replace(column.name, ' ', '_');
  const bool is_header = column.part == Part::kHeaderText;
  if (is_header) {
    ARROW_ASSIGN_OR_RAISE(column.header, parser.String());
    if (!parser.Sees("AS")) return parser.Unexpected();
  }
  if (parser.Accept("AS")) ARROW_RETURN_NOT_OK(parser.Identifier().Value(&column.name));
  if (is_header && parser.Accept("BYTES")) column.part = Part::kHeaderBytes;
  return column;
}

Status ParseInclude(Parser& parser, std::span<const Includable> parts,
                    std::vector<IncludedColumn>& included) {
  if (!parser.Accept("INCLUDE")) return Status::OK();
  do {
    const Place start = parser.Here();
    ARROW_ASSIGN_OR_RAISE(IncludedColumn column, ParseIncludedColumn(parser, parts));
    for (const IncludedColumn& other : included) {
      if (!EqualsIgnoringCase(other.name, column.name)) continue;
      return ErrorAt(parser.Since(start), "the column ", Quoted(column.name),
                     " is included twice. Give one another name with AS");
    }
    included.push_back(std::move(column));
  } while (parser.Accept(","));
  return Status::OK();
}

SchemaKind SchemaKindOf(const std::string& format) {
  if (format == "AVRO") return SchemaKind::kAvro;
  return format == "PROTOBUF" ? SchemaKind::kProtobuf : SchemaKind::kJson;
}

}  // namespace

Result<FileClauses> FileClauses::Parse(Parser& parser, SourceDefinition& source) {
  FileClauses clauses;
  FormatOptions& options = clauses.options_;
  if (parser.Accept("FORMAT")) {
    const auto* const format = parser.AcceptOneOf(kFileFormats);
    if (format == nullptr) return parser.Unexpected();
    options.format = format->meaning;
  }
  if (options.format == Format::kSnowplow) {
    ARROW_ASSIGN_OR_RAISE(clauses.snowplow_, SnowplowClauses::Parse(parser, source));
    ARROW_RETURN_NOT_OK(clauses.snowplow_->ParseWith(parser, source));
    return clauses;
  }
  if (options.format == Format::kCsv)
    ARROW_RETURN_NOT_OK(ParseCsvClauses(parser, true, options.csv));
  ARROW_RETURN_NOT_OK(ParseEnvelope(parser, source.envelope));
  options.is_debezium = source.envelope == Envelope::kDebezium;
  ARROW_ASSIGN_OR_RAISE(const Options with, Options::ParseWith(parser, kOptions));
  ARROW_RETURN_NOT_OK(ReadSharedOptions(with, source, options.csv));
  if (with.Has("HEADER")) options.csv.has_header = with.Boolean("HEADER");
  ARROW_RETURN_NOT_OK(with.ReadInteger("SKIP LINES", 0, kMaxSkipLines, options.csv.skip_lines));
  options.encoding = with.Text("ENCODING");
  if (options.encoding) {
    ARROW_RETURN_NOT_OK(with.Blame("ENCODING", Transcoder::Open(*options.encoding).status()));
  }
  return clauses;
}

Result<FormatOptions> FileClauses::MakeOptions() const {
  FormatOptions options = options_;
  if (snowplow_) ARROW_RETURN_NOT_OK(snowplow_->MakeFormat().Value(&options.snowplow));
  return options;
}

Result<MessageClauses::Named> MessageClauses::ParseNamed(Parser& parser) {
  const auto* const format = parser.AcceptOneOf(kMessageFormats);
  if (format == nullptr) return parser.Unexpected();
  Named named{.name = std::string(format->name)};
  if (format->meaning == RegistryUse::kNever) return named;
  if (parser.Accept("USING CONFLUENT SCHEMA REGISTRY CONNECTION")) {
    ARROW_ASSIGN_OR_RAISE(named.registry, UseConnection(parser, "CONFLUENT SCHEMA REGISTRY"));
  }
  if (!named.registry && format->meaning == RegistryUse::kAlways) return parser.Unexpected();
  return named;
}

Result<MessageClauses> MessageClauses::Parse(Parser& parser, std::span<const Includable> parts,
                                             SourceDefinition& source) {
  MessageClauses clauses;
  const bool has_key_format = parser.Accept("KEY FORMAT");
  if (has_key_format) ARROW_RETURN_NOT_OK(ParseNamed(parser).Value(&clauses.key_));
  if (!parser.Accept("FORMAT")) ARROW_RETURN_NOT_OK(parser.Expect("VALUE FORMAT"));
  ARROW_ASSIGN_OR_RAISE(clauses.value_, ParseNamed(parser));
  if (clauses.value_.name == "CSV")
    ARROW_RETURN_NOT_OK(ParseCsvClauses(parser, false, clauses.csv_));
  if (!has_key_format && clauses.value_.name == "BYTES") clauses.key_ = clauses.value_;
  if (clauses.value_.name == "SNOWPLOW") {
    ARROW_ASSIGN_OR_RAISE(clauses.snowplow_, SnowplowClauses::Parse(parser, source));
  }
  ARROW_RETURN_NOT_OK(ParseInclude(parser, parts, clauses.included_));
  if (clauses.snowplow_) {
    ARROW_RETURN_NOT_OK(clauses.snowplow_->ParseWith(parser, source));
    return clauses;
  }
  const Place envelope = parser.Here();
  ARROW_RETURN_NOT_OK(ParseEnvelope(parser, source.envelope));
  clauses.envelope_ = source.envelope;
  if (source.envelope == Envelope::kDebezium && clauses.value_.name != "JSON" &&
      clauses.value_.name != "AVRO") {
    return ErrorAt(parser.Since(envelope), "Debezium's changes are read as FORMAT JSON or AVRO");
  }
  // Debezium writes keys as it does values.
  if (!has_key_format && source.envelope == Envelope::kDebezium) clauses.key_ = clauses.value_;
  ARROW_ASSIGN_OR_RAISE(const Options with,
                        Options::ParseWith(parser, std::span(kOptions).first(kMessageOptions)));
  ARROW_RETURN_NOT_OK(ReadSharedOptions(with, source, clauses.csv_));
  // A declared column that INCLUDE fills is no cell of a record.
  for (const IncludedColumn& column : clauses.included_) {
    std::erase(clauses.csv_.column_names, column.name);
  }
  return clauses;
}

Result<std::shared_ptr<const MessageFormat>> MessageClauses::MakeValueFormat() const {
  if (snowplow_) return snowplow_->MakeFormat();
  if (value_.registry) {
    return MakeRegistryFormat(SchemaKindOf(value_.name),
                              RegistryConnectionOf(value_.registry->options));
  }
  if (value_.name == "JSON") return MakeJsonFormat();
  if (value_.name == "CSV") return MakeCsvFormat(csv_);
  const std::vector<std::string>& declared = csv_.column_names;
  if (value_.name == "TEXT")
    return declared.empty() ? MakeTextFormat() : MakeTextFormat(declared[0]);
  return declared.empty() ? MakeBytesFormat() : MakeBytesFormat(declared[0]);
}

Result<std::shared_ptr<const KeyFormat>> MessageClauses::MakeKeyFormat() const {
  if (!key_.registry) return key_.name == "BYTES" ? MakeBytesKeyFormat() : MakeTextKeyFormat();
  return MakeRegistryKeyFormat(SchemaKindOf(key_.name),
                               RegistryConnectionOf(key_.registry->options));
}

Result<std::shared_ptr<const MessageFormat>> MessageClauses::MakeChangeFormat() const {
  const auto view_of = [](const Named& format,
                          bool is_key) -> Result<std::shared_ptr<const JsonView>> {
    if (!format.registry) return MakePlainJsonView(is_key ? &Message::key : &Message::value);
    return MakeRegistryJsonView(SchemaKindOf(format.name), is_key,
                                RegistryConnectionOf(format.registry->options));
  };
  ARROW_ASSIGN_OR_RAISE(auto keys, view_of(key_, true));
  if (envelope_ == Envelope::kDebezium) {
    ARROW_ASSIGN_OR_RAISE(auto events, view_of(value_, false));
    return MakeDebeziumFormat(std::move(events), std::move(keys));
  }
  ARROW_ASSIGN_OR_RAISE(auto values, MakeValueFormat());
  const auto key = std::ranges::find(included_, Part::kKey, &IncludedColumn::part);
  return MakeUpsertFormat(std::move(values), std::move(keys),
                          key == included_.end() ? std::nullopt : std::optional(key->name));
}

Result<std::shared_ptr<const Decoder>> MessageClauses::MakeDecoder(bool upserts) const {
  MessageDecoderOptions options{.included = included_};
  ARROW_ASSIGN_OR_RAISE(options.format, upserts || envelope_ != Envelope::kNone
                                            ? MakeChangeFormat()
                                            : MakeValueFormat());
  ARROW_ASSIGN_OR_RAISE(options.key_format, MakeKeyFormat());
  return MakeMessageDecoder(std::move(options));
}

Result<ReplayInput> MessageClauses::ForReplay() const {
  ARROW_ASSIGN_OR_RAISE(auto decoder, MakeDecoder(/*upserts=*/false));
  return ReplayInput{.messages = std::move(decoder)};
}

std::unique_ptr<Source> MessageClauses::Unpacking(std::unique_ptr<Source> stream) const {
  return snowplow_ ? UnpackSnowplowBatches(std::move(stream)) : std::move(stream);
}

}  // namespace frazil::sql

#include "formats/messages/message_decoder.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "formats/decoder.h"
#include "formats/messages/plain_formats.h"
#include "formats/row_builder.h"
#include "formats/typed/value_writer.h"

namespace frazil {
namespace {

using Fault = std::optional<std::string>;
using Part = IncludedColumn::Part;
using enum iceberg::TypeKind;

// In the order of Part.
constexpr std::array<std::string_view, 8> kPartNames = {
    "key", "partition", "offset", "sequence_number", "timestamp", "headers", "header", "header"};

iceberg::Type TypeOf(Part part) {
  switch (part) {
    case Part::kPartition:
      return {kInt};
    case Part::kOffset:
      return {kLong};
    case Part::kTimestamp:
      return {kTimestampTz};
    case Part::kHeaders: {
      const iceberg::Type header{
          .kind = kStruct,
          .fields = {{.name = "key", .type = {kString}}, {.name = "value", .type = {kBinary}}}};
      return {.kind = kList, .fields = {{.name = "element", .type = header}}};
    }
    case Part::kHeaderBytes:
      return {kBinary};
    default:
      return {kString};
  }
}

std::optional<Scalar> ScalarOf(Scalar::Kind kind, std::optional<std::string_view> bytes) {
  if (!bytes) return std::nullopt;
  return Scalar{.kind = kind, .bytes = *bytes};
}

// Of any part but all the headers. The key is given as text, whatever its format.
std::optional<Scalar> ValueOf(const IncludedColumn& included, const Message& message) {
  using Kind = Scalar::Kind;
  switch (included.part) {
    case Part::kKey:
      return ScalarOf(Kind::kString, message.key);
    case Part::kPartition:
      return Scalar{.kind = Kind::kExact, .number = message.partition};
    case Part::kOffset:
      return Scalar{.kind = Kind::kExact, .number = message.offset};
    case Part::kSequence:
      if (message.sequence.empty()) return std::nullopt;
      return ScalarOf(Kind::kString, message.sequence);
    case Part::kTimestamp:
      if (!message.timestamp_ms) return std::nullopt;
      return Scalar{.kind = Kind::kTimestampTz,
                    .number = iceberg::Int128{*message.timestamp_ms} * 1'000'000};
    default:
      for (const MessageHeader& header : std::views::reverse(message.headers)) {
        if (header.name != included.header) continue;
        return ScalarOf(included.part == Part::kHeaderText ? Kind::kString : Kind::kBytes,
                        header.value);
      }
      return std::nullopt;
  }
}

std::string JsonOf(const std::optional<Scalar>& value) { return value ? value->ToJson() : "null"; }

std::string JsonOf(std::span<const MessageHeader> headers) {
  std::string json = "[";
  for (const MessageHeader& header : headers) {
    json += Concat(json.size() > 1 ? "," : "", R"({"key":)",
                   JsonOf(ScalarOf(Scalar::Kind::kString, header.name)), R"(,"value":)",
                   JsonOf(ScalarOf(Scalar::Kind::kBytes, header.value)), '}');
  }
  return json + ']';
}

// Fills in the columns of INCLUDE during one call of Decode. They come after the value's own.
class IncludeWriter {
 public:
  IncludeWriter(const MessageDecoderOptions& options, RowBuilder& rows,
                std::span<const Message> messages)
      : included_(options.included), rows_(rows), writer_(rows) {
    if (options.key_format) key_reader_ = options.key_format->Open(rows, messages);
  }

  // What is declared in a record counts only if it becomes a row, so call this until one has.
  void Declare() {
    columns_.clear();
    for (const IncludedColumn& included : included_) {
      ColumnBuilder* column = columns_.emplace_back(rows_.root().Field(included.name));
      if (column == nullptr) continue;
      included.part == Part::kKey ? key_reader_->Declare(*column)
                                  : column->Declare(TypeOf(included.part));
    }
  }

  Fault Write(const Message& message) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (Fault fault = WriteColumn(included_[i], columns_[i], message)) return fault;
    }
    return std::nullopt;
  }

 private:
  Fault WriteColumn(const IncludedColumn& included, ColumnBuilder* column, const Message& message) {
    const bool is_headers = included.part == Part::kHeaders;
    if (column == nullptr) {
      const auto json = is_headers ? JsonOf(message.headers) : JsonOf(ValueOf(included, message));
      if (json == "null") return std::nullopt;
      rows_.RescueField(rows_.root(), included.name, json, RescueCause::kNoColumn);
    } else if (!rows_.root().Claim(*column)) {
      return Concat("the record has a field ", Quoted(included.name),
                    ", which is also a column of INCLUDE; give that one another name with AS");
    } else if (is_headers) {
      WriteHeaders(*column, message.headers);
    } else if (included.part == Part::kKey && message.key) {
      if (const Fault fault = key_reader_->Read(message, *column)) return "the key: " + *fault;
    } else {
      WriteValue(*column, ValueOf(included, message));
    }
    return std::nullopt;
  }

  void WriteValue(ColumnBuilder& column, const std::optional<Scalar>& value) {
    value ? writer_.Write(column, *value) : column.Null();
  }

  void WriteHeaders(ColumnBuilder& column, std::span<const MessageHeader> headers) {
    const bool holds_structs = column.kind() == kList && column.element().kind() == kStruct;
    ColumnBuilder* name = holds_structs ? column.element().Field("key") : nullptr;
    ColumnBuilder* value = holds_structs ? column.element().Field("value") : nullptr;
    if (name == nullptr || value == nullptr) {
      const std::string json = JsonOf(headers);
      if (!column.Nested({{kList}}, json)) rows_.Rescue(column, json);
      return;
    }
    for (const MessageHeader& header : headers) {
      column.element().Claim(*name);
      WriteValue(*name, ScalarOf(Scalar::Kind::kString, header.name));
      column.element().Claim(*value);
      WriteValue(*value, ScalarOf(Scalar::Kind::kBytes, header.value));
      column.element().EndStruct();
    }
    column.EndList();
  }

  const std::vector<IncludedColumn>& included_;
  RowBuilder& rows_;
  ValueWriter writer_;
  std::unique_ptr<KeyFormat::Reader> key_reader_;
  std::vector<ColumnBuilder*> columns_;  // Null where the layout has no room.
};

Fault FindFaultOfValue(const Message& message, const MessageFormat& format) {
  if (!message.value && format.takes_tombstones()) return std::nullopt;
  if (!message.value) return "the message is a tombstone: it has no value to make a row of";
  if (message.value->size() <= kMaxRecordBytes) return std::nullopt;
  return Concat("the message is larger than the limit of ", kMaxRecordBytes >> 20, " MiB");
}

class MessageDecoder final : public Decoder {
 public:
  explicit MessageDecoder(MessageDecoderOptions options) : options_(std::move(options)) {
    for (IncludedColumn& included : options_.included) {
      if (included.name.empty()) included.name = kPartNames[std::to_underlying(included.part)];
    }
    if (!std::ranges::contains(options_.included, Part::kKey, &IncludedColumn::part)) {
      options_.key_format = nullptr;
    } else if (!options_.key_format) {
      options_.key_format = MakeTextKeyFormat();
    }
  }

  std::optional<std::vector<std::string>> KeyOf(const Records& records) const override {
    return options_.format->KeyOf(records.messages);
  }

  Status Prepare(const Records& records) const override {
    if (options_.key_format) ARROW_RETURN_NOT_OK(options_.key_format->Prepare(records.messages));
    return options_.format->Prepare(records.messages);
  }

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    const std::span<const Message> messages = records.messages;
    RowBuilder rows(layout);
    const auto reader = options_.format->Open(rows, messages);
    if (rows.has_surprises()) return std::move(rows).Finish();

    IncludeWriter includes(options_, rows, messages);
    bool has_row = false;
    int64_t index = 0;
    for (; index < std::ssize(messages) && !rows.is_full(); ++index) {
      const Message& message = messages[index];
      const Trace trace{records.first_number + index, message.value.value_or("")};
      Fault fault = FindFaultOfValue(message, *options_.format);
      if (!fault) fault = reader->Read(message);
      if (!fault && rows.TakeSkip()) continue;
      if (!fault && !has_row) includes.Declare();
      if (!fault) fault = includes.Write(message);
      if (!fault) fault = rows.EndRow(trace);
      has_row = has_row || !fault;
      rows.NoteProgress(index + 1, messages.size());
      if (!fault) continue;
      rows.Reject(
          {trace.number, *fault, std::string(trace.record), reader->Report(message, *fault)});
    }
    ARROW_RETURN_NOT_OK(reader->status());

    ARROW_ASSIGN_OR_RAISE(Decoded decoded, std::move(rows).Finish());
    if (index < std::ssize(messages) && decoded.surprises.empty()) {
      decoded.rest = {.messages = messages.subspan(index),
                      .messages_owner = records.messages_owner,
                      .first_number = records.first_number + index};
    }
    return decoded;
  }

 private:
  MessageDecoderOptions options_;
};

}  // namespace

std::shared_ptr<const Decoder> MakeMessageDecoder(MessageDecoderOptions options) {
  return std::make_shared<MessageDecoder>(std::move(options));
}

}  // namespace frazil

#include "formats/json_format.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include <arrow/buffer.h>

#include "formats/debezium/debezium_format.h"
#include "formats/decoder.h"
#include "formats/json/framing.h"
#include "formats/messages/plain_formats.h"
#include "formats/row_builder.h"

namespace frazil {
namespace {

std::array<std::string_view, 2> FirstTwoRecords(std::string_view bytes) {
  std::array<std::string_view, 2> records;
  size_t at = 0;
  for (std::string_view& record : records) {
    const auto piece = NextJsonPiece(bytes, at);
    if (!piece) break;
    record = bytes.substr(piece->start, piece->end - piece->start);
    at = piece->end;
  }
  return records;
}

class JsonSplitter final : public Splitter {
 public:
  JsonSplitter(JsonFraming framing, bool has_key_lines)
      : framing_(framing), has_key_lines_(has_key_lines) {}

  size_t WholeRecords(std::string_view bytes) const override {
    if (has_key_lines_) return WholePairs(bytes.substr(0, bytes.rfind('\n') + 1));
    if (framing_ == JsonFraming::kLines) return bytes.rfind('\n') + 1;
    size_t end = 0;
    while (const auto piece = NextJsonPiece(bytes, end)) {
      if (piece->ending == JsonPiece::Ending::kOpen) break;
      end = piece->end;
    }
    return end;
  }

  bool IsUnfinished(std::string_view leftover) const override {
    const auto piece = NextJsonPiece(leftover, 0);
    return piece && piece->ending == JsonPiece::Ending::kOpen;
  }

 private:
  // A key stays with the event on the next line.
  static size_t WholePairs(std::string_view lines) {
    const size_t last = lines.size() < 2 ? 0 : lines.rfind('\n', lines.size() - 2) + 1;
    return LooksLikeDebeziumEvent(lines.substr(last)) ? lines.size() : last;
  }

  JsonFraming framing_;
  bool has_key_lines_;
};

// One call of Decode.
class JsonPass {
 public:
  JsonPass(const Records& records, const Layout& layout, const MessageFormat& format)
      : records_(records),
        bytes_(*records.bytes),
        rows_(layout),
        reader_(format.Open(rows_, {})),
        line_(records.first_number) {}

  Result<Decoded> Run(JsonFraming framing) && {
    size_t at = 0;
    while (at < bytes_.size() && !rows_.is_full()) {
      at = framing == JsonFraming::kLines ? ReadLine(at) : ReadPiece(at, bytes_.size());
      rows_.NoteProgress(at, bytes_.size());
    }
    ARROW_ASSIGN_OR_RAISE(Decoded decoded, std::move(rows_).Finish());
    if (at < bytes_.size() && decoded.surprises.empty()) {
      decoded.rest = {.bytes = arrow::SliceBuffer(records_.bytes, static_cast<int64_t>(at)),
                      .first_number = LineAt(at)};
    }
    return decoded;
  }

 private:
  // Each of these returns where to go on.
  size_t ReadLine(size_t start) {
    const size_t end = std::min(bytes_.find('\n', start), bytes_.size());
    const std::string_view line = bytes_.substr(start, end - start);
    std::optional<std::string> fault = AddRow(start, line);
    if (!fault) return end + 1;
    if (!HoldsOnlyObjects(line)) {
      Reject(start, line, *std::move(fault));
      return end + 1;
    }
    while (start < end && !rows_.is_full()) start = ReadPiece(start, end);
    return start < end ? start : end + 1;
  }

  size_t ReadPiece(size_t from, size_t limit) {
    const auto piece = NextJsonPiece(bytes_.substr(0, limit), from);
    if (!piece) return limit;
    const std::string_view record = bytes_.substr(piece->start, piece->end - piece->start);
    if (auto fault = AddRow(piece->start, record)) Reject(piece->start, record, *std::move(fault));
    return piece->end;
  }

  std::optional<std::string> AddRow(size_t start, std::string_view record) {
    message_.value = record;
    if (auto fault = reader_->Read(message_)) return fault;
    // What is skipped may be the next record's key, so the trace takes it in.
    const std::optional<size_t> skipped = std::exchange(skipped_, std::nullopt);
    if (rows_.TakeSkip()) {
      skipped_ = start;
      return std::nullopt;
    }
    if (skipped) record = {bytes_.data() + *skipped, record.end()};
    auto fault = rows_.EndRow({rows_.wants_traces() ? LineAt(start) : 0, record});
    if (fault) rows_.Undo();
    return fault;
  }

  // A line may be blank, or hold several records. Anything else on it spoils it whole.
  static bool HoldsOnlyObjects(std::string_view line) {
    size_t at = 0;
    while (const auto piece = NextJsonPiece(line, at)) {
      if (piece->ending != JsonPiece::Ending::kBalanced) return false;
      at = piece->end;
    }
    return true;
  }

  void Reject(size_t start, std::string_view record, std::string error) {
    if (record.ends_with('\r')) record.remove_suffix(1);
    rows_.Reject({LineAt(start), std::move(error), std::string(record)});
  }

  int64_t LineAt(size_t offset) {
    line_ += std::count(bytes_.begin() + counted_, bytes_.begin() + offset, '\n');
    counted_ = offset;
    return line_;
  }

  const Records& records_;
  const std::string_view bytes_;
  RowBuilder rows_;
  const std::unique_ptr<MessageFormat::Reader> reader_;
  Message message_;  // Kept, since clearing one for each record shows in a profile.
  std::optional<size_t> skipped_;
  int64_t line_;
  size_t counted_ = 0;
};

class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(JsonFraming framing, std::shared_ptr<const MessageFormat> format, bool has_keys)
      : framing_(framing), format_(std::move(format)), has_keys_(has_keys) {}

  std::optional<std::vector<std::string>> KeyOf(const Records& records) const override {
    const auto [first, second] = FirstTwoRecords(std::string_view(*records.bytes));
    const Message message =
        has_keys_ ? Message{.key = first, .value = second} : Message{.value = first};
    return format_->KeyOf({&message, 1});
  }

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    return JsonPass(records, layout, *format_).Run(framing_);
  }

 private:
  JsonFraming framing_;
  std::shared_ptr<const MessageFormat> format_;
  bool has_keys_;
};

}  // namespace

std::optional<TextFormat> SniffJson(const TextHead& head, bool is_debezium) {
  const bool is_enough = head.is_whole || head.bytes.size() >= kTextHeadBytes;
  const auto framing = ChooseJsonFraming(head.bytes, is_enough);
  if (!framing) return std::nullopt;
  const auto [first, second] = FirstTwoRecords(head.bytes);
  const bool has_keys =
      is_debezium && !LooksLikeDebeziumEvent(first) && LooksLikeDebeziumEvent(second);
  const auto format = is_debezium ? MakeDebeziumFileFormat(has_keys) : MakeJsonFormat();
  return TextFormat{.splitter = std::make_shared<JsonSplitter>(
                        *framing, has_keys && framing == JsonFraming::kLines),
                    .decoder = std::make_shared<JsonDecoder>(*framing, format, has_keys)};
}

}  // namespace frazil

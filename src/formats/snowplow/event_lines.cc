#include "formats/snowplow/event_lines.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/buffer.h>

#include "formats/decoder.h"
#include "formats/details.h"
#include "formats/messages/message_decoder.h"
#include "formats/snowplow/atomic_fields.h"

namespace frazil {
namespace {

class LineSplitter final : public Splitter {
 public:
  explicit LineSplitter(char line_end) : line_end_(line_end) {}

  size_t WholeRecords(std::string_view bytes) const override { return bytes.rfind(line_end_) + 1; }

  bool IsUnfinished(std::string_view leftover) const override {
    return std::ranges::count(leftover, '\t') + 1 < std::ssize(snowplow::kAtomicFields);
  }

 private:
  char line_end_;
};

// Gives each line to the decoder of messages. A blank one has no value, so that it is passed over.
class LineDecoder final : public Decoder {
 public:
  LineDecoder(char line_end, std::shared_ptr<const MessageFormat> format)
      : line_end_(line_end), messages_(MakeMessageDecoder({std::move(format)})) {}

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    if (!records.bytes) return messages_->Decode(records, layout);
    const auto lines = std::make_shared<Lines>(records.bytes, LinesOf(records));
    return messages_->Decode({.messages = lines->messages,
                              .messages_owner = lines,
                              .first_number = records.first_number},
                             layout);
  }

  std::string Place(const Records& /*records*/, int64_t number) const override {
    return Concat("line ", number);
  }

  Properties Details(const Records& /*records*/, int64_t /*number*/) const override {
    return {{std::string(kFormatDetail), "snowplow"}};
  }

  Status Prepare(const Records& records) const override {
    const std::vector<Message> lines = LinesOf(records);
    return messages_->Prepare({.messages = lines});
  }

 private:
  struct Lines {
    std::shared_ptr<arrow::Buffer> bytes;
    std::vector<Message> messages;
  };

  std::vector<Message> LinesOf(const Records& records) const {
    std::vector<Message> messages;
    const std::string_view bytes(*records.bytes);
    constexpr size_t kShortEventBytes = 1024;
    messages.reserve(bytes.size() / kShortEventBytes);
    for (size_t start = 0, end = 0; start < bytes.size(); start = end + 1) {
      end = std::min(bytes.find(line_end_, start), bytes.size());
      std::string_view line = bytes.substr(start, end - start);
      if (line.ends_with('\r')) line.remove_suffix(1);
      Message& message = messages.emplace_back();
      if (!line.empty()) message.value = line;
    }
    return messages;
  }

  char line_end_;
  std::shared_ptr<const Decoder> messages_;
};

}  // namespace

std::optional<TextFormat> SniffSnowplow(const TextHead& head,
                                        std::shared_ptr<const MessageFormat> format) {
  const bool has_line_feed = head.bytes.contains('\n');
  if (!has_line_feed && !head.is_whole && head.bytes.size() < kTextHeadBytes) return std::nullopt;
  const char line_end = has_line_feed || !head.bytes.contains('\r') ? '\n' : '\r';
  return TextFormat{.line_end = line_end,
                    .splitter = std::make_shared<LineSplitter>(line_end),
                    .decoder = std::make_shared<LineDecoder>(line_end, std::move(format))};
}

}  // namespace frazil

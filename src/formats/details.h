// Decoder::Details, there and back. docs/exactly-once.md has the stored form.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/properties.h"
#include "formats/format_options.h"
#include "formats/records.h"

namespace frazil {

// Names the format of a file's record, where that is neither JSON nor CSV.
inline constexpr std::string_view kFormatDetail = "format";

// The message's place in one word, for a log of changes: "3:9120".
std::string LogPositionOf(const Message& message);

Properties DetailsOf(const Message& message);
Properties DetailsOf(const CsvOptions& csv);

// Nothing unless the record was one of a CSV file.
std::optional<CsvOptions> CsvOptionsIn(const Properties& details);

// Makes messages again, and owns what they point to.
class RestoredMessages {
 public:
  void Add(std::string_view record, const Properties& details);
  const std::vector<Message>& messages() const { return messages_; }

 private:
  std::string_view Keep(std::string_view bytes);
  std::optional<std::string_view> KeepDecoded(const std::optional<std::string>& base64);

  std::deque<std::string> bytes_;
  std::deque<std::vector<MessageHeader>> headers_;
  std::vector<Message> messages_;
};

}  // namespace frazil

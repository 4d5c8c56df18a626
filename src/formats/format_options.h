// What users can say about their input. Whatever is left out is worked out from the input.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace frazil {

class MessageFormat;

enum class Format : uint8_t { kJson, kCsv, kParquet, kAvro, kArrow, kSnowplow };

// How to read a date such as 01/02/2024.
enum class DateOrder : uint8_t { kDayFirst, kMonthFirst };

struct CsvOptions {
  std::optional<char> delimiter;          // --delimiter
  std::optional<char> decimal_mark;       // --decimal-mark
  std::optional<bool> has_header;         // --header, --no-header
  std::optional<int> skip_lines;          // --skip-lines: those above the header.
  std::vector<std::string> null_texts;    // --null
  std::vector<std::string> column_names;  // From --schema, for a file without a header.
};

struct FormatOptions {
  std::optional<Format> format;         // --format
  std::optional<std::string> encoding;  // --encoding, by iconv's name.
  bool is_debezium = false;             // --envelope debezium
  CsvOptions csv;
  std::shared_ptr<const MessageFormat> snowplow;  // For kSnowplow, with its Iglu registries.
};

}  // namespace frazil

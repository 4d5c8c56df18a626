#include "formats/csv/sniffer.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "formats/csv/csv_decoder.h"
#include "formats/csv/number_style.h"
#include "formats/csv/sample.h"
#include "formats/text/encoding.h"
#include "formats/text/time_text.h"

namespace frazil {
namespace csv {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSampleRows = 2000;
constexpr std::string_view kNumberedName = "column_";

// What is left of the head below the lines that are skipped unread.
struct Body {
  std::string_view bytes;
  int64_t lines_before = 0;
  std::optional<char> declared_delimiter;
};

void SkipLine(char line_end, Body& body) {
  const size_t end = body.bytes.find(line_end);
  body.bytes.remove_prefix(end == std::string_view::npos ? body.bytes.size() : end + 1);
  ++body.lines_before;
}

// Excel reads "sep=;" on the first line as the delimiter.
std::optional<char> ReadSepLine(std::string_view bytes) {
  std::string_view line = bytes.substr(0, bytes.find_first_of("\r\n"));
  if (line.size() > 2 && line.front() == '"' && line.back() == '"') {
    line = line.substr(1, line.size() - 2);
  }
  if (line.size() != 5 || !EqualsIgnoringCase(line.substr(0, 4), "sep=")) return std::nullopt;
  return line.back();
}

Body SkipPreamble(std::string_view bytes, std::optional<int> skip_lines) {
  Body body{.bytes = bytes, .declared_delimiter = ReadSepLine(bytes)};
  const char line_end = DetectLineEnd(bytes);
  const int lines = std::max(skip_lines.value_or(0), body.declared_delimiter ? 1 : 0);
  while (body.lines_before < lines && !body.bytes.empty()) SkipLine(line_end, body);
  return body;
}

Status CheckIsText(const TextHead& head) {
  if (head.bytes.starts_with("PK\3\4") || head.bytes.starts_with("\xD0\xCF\x11\xE0")) {
    return Error(ErrorKind::kUsage, head.name,
                 " is a workbook or a zip archive. Save its sheet as CSV, or unpack it");
  }
  const std::string_view start = head.bytes.substr(0, 1024);
  const auto is_control = [](char c) { return c >= '\2' && c < '\t'; };
  if (static_cast<size_t>(std::ranges::count_if(start, is_control)) * 100 > start.size() ||
      start.starts_with('\0')) {
    return Error(
        ErrorKind::kUsage, head.name,
        " is not text in a known encoding, Parquet, Avro or Arrow, nor such a file in gzip or "
        "zstd. If it is text, give --encoding");
  }
  return Status::OK();
}

// The source converts the records later, and the sample has to agree with them.
void ConvertFromWindows1252(std::vector<SampleRow>& rows) {
  for (SampleRow& row : rows) {
    for (std::string& cell : row.cells) {
      if (std::optional<std::string> converted = FromWindows1252(cell))
        cell = *std::move(converted);
    }
  }
}

// A header that wraps in its cell, or is padded inside its quotes, names the same column.
std::string CleanName(std::string_view written) {
  std::string name;
  bool is_in_break = false;
  for (const char c : written) {
    const bool is_break = c >= '\0' && c < ' ';
    if (is_break && !is_in_break && !name.ends_with(' ')) name += ' ';
    if (!is_break && !(is_in_break && c == ' ')) name += c;
    is_in_break = is_break || (is_in_break && c == ' ');
  }
  std::string_view rest = Trim(name);
  for (const std::string_view invisible : {"\uFEFF"sv, "\u00A0"sv}) {
    while (rest.starts_with(invisible)) rest = Trim(rest.substr(invisible.size()));
    while (rest.ends_with(invisible)) rest = Trim(rest.substr(0, rest.size() - invisible.size()));
  }
  return std::string(rest);
}

// Every name is distinct, whatever its case, and no name that the file gives is taken from it.
std::vector<ColumnPlan> NameColumns(std::span<const std::string> written, size_t width) {
  std::vector<ColumnPlan> columns(width);
  std::set<std::string> taken;
  std::vector<bool> is_settled(width);
  for (size_t i = 0; i < std::min(width, written.size()); ++i) {
    columns[i].name = CleanName(written[i]);
    is_settled[i] = !columns[i].name.empty() && taken.insert(ToLower(columns[i].name)).second;
  }
  for (size_t i = 0; i < width; ++i) {
    if (is_settled[i]) continue;
    std::string& name = columns[i].name;
    const std::string stem = name.empty() ? Concat(kNumberedName, i + 1) : name;
    name = stem;
    for (int copy = 2; !taken.insert(ToLower(name)).second; ++copy) name = Concat(stem, '_', copy);
  }
  return columns;
}

bool DecideHeader(std::span<const SampleRow> rows, const CsvOptions& options,
                  std::string_view file) {
  if (options.has_header) return *options.has_header;
  if (StartsWithHeader(rows, options.column_names)) return true;
  Log(LogLevel::kWarning,
      Concat(file, ", line ", rows.front().lines_before + 1,
             " holds values, so the file is read as having no header. Give --header if that line "
             "names the columns, or --no-header to confirm; --schema can name them"));
  return false;
}

// Names the columns, and gives the rows that are data.
Result<std::span<const SampleRow>> PlanColumns(std::span<const SampleRow> rows, bool has_header,
                                               const CsvOptions& options, FilePlan& plan) {
  size_t width = rows.front().cells.size();
  std::span<const std::string> names;
  if (has_header) {
    plan.header = rows.front().cells;
    names = plan.header;
    if (!std::ranges::all_of(names, IsUtf8)) {
      return Error(ErrorKind::kUsage, plan.name, ", line ", rows.front().lines_before + 1,
                   ": the header is neither UTF-8 nor Windows-1252. Give the file's --encoding");
    }
  } else {
    const auto is_numbered = [](const std::string& name) {
      return name.starts_with(kNumberedName);
    };
    if (std::ranges::none_of(options.column_names, is_numbered)) names = options.column_names;
    width = std::max({width, UsualWidth(rows), names.size()});
  }
  if (width > kMaxCsvColumns) {
    return Error(ErrorKind::kUsage, plan.name, " has ", width, " columns, and the limit is ",
                 kMaxCsvColumns, ". If that is not its width, give --delimiter");
  }
  plan.columns = NameColumns(names, width);
  return rows.subspan(has_header ? 1 : 0);
}

std::string Describe(char delimiter) {
  return delimiter == '\t' ? "tab" : Concat('\'', delimiter, '\'');
}

void ReportGuesses(const DialectGuess& guess, std::span<const SampleRow> rows, size_t titles,
                   const TextHead& head) {
  if (guess.rival) {
    Log(LogLevel::kWarning,
        Concat(head.name, ": cells are split at ", Describe(guess.dialect.delimiter), ", though ",
               Describe(*guess.rival), " fits as well. --delimiter settles it"));
  }
  if (titles > 0) {
    Log(LogLevel::kWarning,
        Concat(head.name, ": the table starts on line ", rows[titles].lines_before + 1,
               ", and what stands above it (", Quoted(rows.front().cells.front()),
               ") is skipped as a title. --skip-lines sets how many lines to skip"));
  }
  const std::string label = ToLower(rows.back().cells.front());
  if (head.is_whole && rows.size() > titles + 2 && rows.size() < kSampleRows &&
      (label == "total" || label == "totals" || label == "grand total" || label == "sum")) {
    Log(LogLevel::kWarning, Concat(head.name, ", line ", rows.back().lines_before + 1,
                                   " looks like a row of totals, and is loaded as any other row"));
  }
}

// Units under the names, or names under a row of groups, make text of every column of values.
void WarnOfSecondHeader(std::span<const SampleRow> data, const FilePlan& plan) {
  if (!StartsWithLabels(data) || data.front().cells == plan.header) return;
  const int64_t above = data.front().lines_before;
  Log(LogLevel::kWarning,
      Concat(plan.name, ", line ", above + 1,
             " looks like a second line of the header, and is loaded as a row. If it names the "
             "columns, give --skip-lines ",
             above, ". To leave it out, give --skip-lines ", above + 1,
             " --no-header and name the columns with --schema"));
}

void WarnOfShortYears(std::span<const SampleRow> rows, const CsvOptions& options,
                      const FilePlan& plan) {
  constexpr size_t kRowsToCheck = 20;
  for (const SampleRow& row : rows.first(std::min(rows.size(), kRowsToCheck))) {
    for (size_t i = 0; i < std::min(row.cells.size(), plan.columns.size()); ++i) {
      const std::string& cell = row.cells[i];
      std::optional<DateTime> moment = ParseDateTime(cell, DateOrder::kDayFirst);
      if (!moment) moment = ParseDateTime(cell, DateOrder::kMonthFirst);
      if (!moment || !moment->has_short_year) continue;
      const std::string place = Concat(plan.name, ", line ", row.lines_before + 1, ": ");
      if (!moment->could_be_code) {
        Log(LogLevel::kWarning, Concat(place, Quoted(cell),
                                       " has a year of two digits; 69 to 99 are read as the "
                                       "1900s and the rest as the 2000s. Give it type string in "
                                       "--schema to keep the text"));
        return;
      }
      if (cell.starts_with('0') && !HasName(options.column_names, plan.columns[i].name)) {
        Log(LogLevel::kWarning,
            Concat(place, Quoted(cell),
                   " could be a date or a code, so as a new column it is "
                   "text. Give ",
                   Quoted(plan.columns[i].name), " type date in --schema if it is one"));
        return;
      }
    }
  }
}

TextFormat MakeFormat(FilePlan plan, size_t data_start) {
  return {.data_start = data_start,
          .line_end = plan.dialect.line_end,
          .splitter = std::make_shared<CsvSplitter>(plan.dialect),
          .decoder = MakeCsvDecoder(std::move(plan))};
}

Result<std::optional<TextFormat>> Sniff(const TextHead& head, const CsvOptions& options) {
  ARROW_RETURN_NOT_OK(CheckIsText(head));
  const Body body = SkipPreamble(head.bytes, options.skip_lines);
  const DialectGuess guess = DetectDialect(
      body.bytes, head.is_whole, options.delimiter ? options.delimiter : body.declared_delimiter,
      options.skip_lines.has_value());
  FilePlan plan{
      .name = std::string(head.name), .dialect = guess.dialect, .null_texts = options.null_texts};

  std::vector<SampleRow> rows =
      TakeSample(body.bytes, head.is_whole, plan.dialect, kSampleRows).rows;
  for (SampleRow& row : rows) row.lines_before += body.lines_before;
  if (!IsUtf8(body.bytes)) ConvertFromWindows1252(rows);
  const size_t titles = options.skip_lines || rows.empty() ? 0 : CountTitleRows(rows);
  // One line alone could still be a title, a header or data.
  const size_t rows_needed = titles + (options.has_header == false ? 1 : 2);
  if (rows.size() < rows_needed && !head.is_whole) return std::nullopt;
  if (rows.empty()) return MakeFormat(std::move(plan), head.bytes.size());

  const std::span<const SampleRow> table = std::span(rows).subspan(titles);
  ReportGuesses(guess, rows, titles, head);
  const bool has_header = DecideHeader(table, options, head.name);
  ARROW_ASSIGN_OR_RAISE(const auto data, PlanColumns(table, has_header, options, plan));
  ARROW_RETURN_NOT_OK(PlanNumbers(data, options.decimal_mark, options.column_names, plan));
  if (has_header) WarnOfSecondHeader(data, plan);
  WarnOfShortYears(data, options, plan);
  const size_t skipped = head.bytes.size() - body.bytes.size();
  const size_t data_start = skipped + (has_header ? table[0].end : table[0].start);
  // The source warns of the records, but never sees the header.
  if (has_header && !IsUtf8(body.bytes.substr(table[0].start, table[0].end - table[0].start)) &&
      IsUtf8(head.bytes.substr(data_start))) {
    Log(LogLevel::kWarning, Concat(head.name,
                                   ": the header is not UTF-8, and is read as "
                                   "Windows-1252. If it is something else, give --encoding"));
  }
  return MakeFormat(std::move(plan), data_start);
}

}  // namespace
}  // namespace csv

Result<std::optional<TextFormat>> SniffCsv(const TextHead& head, const CsvOptions& options) {
  return csv::Sniff(head, options);
}

}  // namespace frazil

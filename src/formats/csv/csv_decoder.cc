#include "formats/csv/csv_decoder.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include <arrow/buffer.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/csv/cell_writer.h"
#include "formats/csv/faults.h"
#include "formats/csv/sample.h"
#include "formats/decoder.h"
#include "formats/details.h"
#include "formats/row_builder.h"
#include "formats/text/encoding.h"

namespace frazil::csv {
namespace {

using Cells = std::span<const std::string_view>;

bool IsBlank(Cells cells) { return std::ranges::all_of(cells, &std::string_view::empty); }

// One call of Decode.
class RecordReader {
 public:
  RecordReader(const FilePlan& plan, Warned& warned, const Records& records, const Layout& layout)
      : plan_(plan),
        warned_(warned),
        records_(records),
        scanner_(std::string_view(*records.bytes), plan.dialect),
        is_all_utf8_(IsUtf8(std::string_view(*records.bytes))),
        rows_(layout) {
    writer_.FindColumns(plan.columns.size());
    named_width_ = plan.header.empty() ? plan.columns.size() : plan.header.size();
    while (!plan.header.empty() && plan.header[named_width_ - 1].empty()) --named_width_;
  }

  Result<Decoded> Read() && {
    std::optional<Records> rest;
    for (size_t start = 0; scanner_.Next(); start = scanner_.end_offset()) {
      if (rows_.is_full()) {
        rest = {.bytes = arrow::SliceBuffer(records_.bytes, static_cast<int64_t>(start)),
                .first_number = line()};
        break;
      }
      ReadRecord(scanner_.cells());
      rows_.NoteProgress(scanner_.end_offset(), records_.bytes->size());
    }
    ARROW_ASSIGN_OR_RAISE(Decoded decoded, std::move(rows_).Finish());
    if (decoded.surprises.empty()) decoded.rest = std::move(rest);
    return decoded;
  }

 private:
  int64_t line() const { return records_.first_number + scanner_.lines_before(); }

  void ReadRecord(Cells cells) {
    if (IsBlank(cells) || IsHeaderAgain(cells)) return;
    if (cells.size() != plan_.columns.size() || !is_all_utf8_ || scanner_.has_unclosed_quote()) {
      // DOS ended its files with this byte, and some exporters still do.
      if (scanner_.record() == "\x1A") return;
      if (std::optional<std::string> fault = FindFault(cells)) return Reject(*std::move(fault));
      if (cells.size() < named_width_) WarnOfShortRow(cells.size());
    }
    writer_.Write(cells, line());
    const Trace trace = rows_.wants_traces() ? Trace{line(), scanner_.record()} : Trace{};
    if (std::optional<std::string> fault = rows_.EndRow(trace)) Reject(*std::move(fault));
  }

  // As in files that were joined with `cat`. In a single column it could as well be a value.
  bool IsHeaderAgain(Cells cells) const {
    if (plan_.header.size() < 2 || cells.size() < named_width_ || cells.size() < 2 ||
        cells[1].size() != plan_.header[1].size()) {
      return false;
    }
    for (size_t i = 0; i < cells.size(); ++i) {
      std::string_view cell = cells[i];
      if (i == 0 && cell.starts_with("\uFEFF")) {
        cell.remove_prefix(3);
        if (cell.size() >= 2 && cell.front() == '"') cell = cell.substr(1, cell.size() - 2);
      }
      const std::string_view name = i < named_width_ ? plan_.header[i] : std::string_view();
      if (!EqualsIgnoringCase(cell, name)) return false;
    }
    return true;
  }

  std::optional<std::string> FindFault(Cells cells) const {
    if (!is_all_utf8_ && !IsUtf8(scanner_.record())) {
      return "the record is not valid UTF-8; if the file has another encoding, give --encoding";
    }
    if (scanner_.has_unclosed_quote()) return UnclosedQuote(cells.size());
    if (cells.size() > plan_.columns.size() && !IsBlank(cells.subspan(plan_.columns.size()))) {
      return TooManyCells(cells.size(), "file", plan_.columns.size());
    }
    if (cells.size() == 1 && named_width_ > 2 && !LooksLikeValue(cells.front())) {
      return Concat("the line has no delimiter, but the file has ", named_width_,
                    " columns; it looks like a note and not a record");
    }
    return std::nullopt;
  }

  void WarnOfShortRow(size_t cell_count) {
    if (warned_.short_row.test_and_set()) return;
    Log(LogLevel::kWarning,
        Concat(plan_.name, ", line ", line(), " has ", cell_count, " of ", named_width_,
               " cells. In this and any other short row, the last columns are left empty"));
  }

  void Reject(std::string error) {
    rows_.Reject(
        {.number = line(), .error = std::move(error), .record = std::string(scanner_.record())});
  }

  const FilePlan& plan_;
  Warned& warned_;
  const Records& records_;
  Scanner scanner_;
  const bool is_all_utf8_;
  RowBuilder rows_;
  CellWriter writer_{plan_, warned_, rows_};
  size_t named_width_ = 0;  // Without unnamed columns at the end.
};

class CsvDecoder final : public Decoder {
 public:
  explicit CsvDecoder(FilePlan plan) : plan_(std::move(plan)) {}

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    return RecordReader(plan_, warned_, records, layout).Read();
  }

  Properties Details(const Records& /*records*/, int64_t /*number*/) const override {
    CsvOptions options{.delimiter = plan_.dialect.delimiter, .null_texts = plan_.null_texts};
    for (const ColumnPlan& column : plan_.columns) {
      options.column_names.push_back(column.name);
      if (column.decimal_mark == ',') options.decimal_mark = ',';
    }
    return DetailsOf(options);
  }

 private:
  const FilePlan plan_;
  mutable Warned warned_;
};

}  // namespace

std::shared_ptr<const Decoder> MakeCsvDecoder(FilePlan plan) {
  return std::make_shared<CsvDecoder>(std::move(plan));
}

}  // namespace frazil::csv

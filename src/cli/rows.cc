#include "cli/rows.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <arrow/array.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "base/hex.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "sql/cells.h"

namespace frazil::cli {
namespace {

using sql::Cell;

// A table's columns are as wide as these first rows need, so that the rest can stream.
constexpr size_t kRowsForWidths = 1000;

// Null is an empty cell, and the empty string a pair of quotes.
std::string CsvLine(const std::vector<Cell>& cells) {
  std::string line;
  for (const Cell& cell : cells) {
    if (&cell != &cells.front()) line += ',';
    const bool is_quoted =
        !cell.is_null &&
        (cell.text.empty() || cell.text.find_first_of(",\"\r\n") != std::string::npos);
    if (is_quoted) line += '"';
    for (const char c : cell.text) line.append(c == '"' ? 2 : 1, c);
    if (is_quoted) line += '"';
  }
  return line + "\n";
}

std::string JsonLine(const std::vector<Cell>& names, const std::vector<Cell>& cells) {
  std::string line = "{";
  for (size_t i = 0; i < cells.size(); ++i) AppendMember(names[i].text, cells[i], line);
  return line + "}\n";
}

class TableText {
 public:
  TableText(const arrow::Schema& schema, std::vector<Cell> names) : widths_(names.size()) {
    for (const auto& field : schema.fields()) {
      is_number_.push_back(arrow::is_numeric(field->type()->id()) ||
                           arrow::is_decimal(field->type()->id()));
    }
    held_.push_back(std::move(names));
  }

  // Each gives the text that is ready.
  std::string Add(std::vector<Cell> row) {
    if (++rows_ > kRowsForWidths) return Lines(row);
    held_.push_back(std::move(row));
    return rows_ == kRowsForWidths ? Release() : "";
  }
  std::string Finish() {
    return Concat(Release(), "(", FormatCount(static_cast<int64_t>(rows_), "row"), ")\n");
  }

 private:
  // Users' data must not be able to steer the terminal.
  static std::vector<std::string> LinesOf(const Cell& cell) {
    std::vector<std::string> lines = {cell.is_null ? "NULL" : ""};
    for (const char c : cell.text) {
      if (c == '\n') {
        lines.emplace_back();
      } else {
        lines.back() += IsControl(c) ? "\\x" + Hex({&c, 1}) : std::string(1, c);
      }
    }
    return lines;
  }

  std::string Release() {
    for (const std::vector<Cell>& row : held_) {
      for (size_t i = 0; i < row.size(); ++i) {
        for (const std::string& line : LinesOf(row[i]))
          widths_[i] = std::max(widths_[i], CountCharacters(line));
      }
    }
    std::string text;
    for (const std::vector<Cell>& row : held_) {
      text += Lines(row);
      if (&row != &held_.front()) continue;
      for (size_t i = 0; i < widths_.size(); ++i) {
        text += (i > 0 ? "-+-" : "") + std::string(widths_[i], '-');
      }
      text += '\n';
    }
    held_.clear();
    return text;
  }

  std::string Lines(const std::vector<Cell>& row) const {
    std::vector<std::vector<std::string>> cells;
    size_t height = 0;
    for (const Cell& cell : row)
      height = std::max(height, cells.emplace_back(LinesOf(cell)).size());
    std::string text;
    for (size_t line = 0; line < height; ++line) {
      for (size_t i = 0; i < cells.size(); ++i) {
        const std::string part = line < cells[i].size() ? cells[i][line] : "";
        const std::string padding(widths_[i] - std::min(widths_[i], CountCharacters(part)), ' ');
        text += (i > 0 ? " | " : "") + (is_number_[i] ? padding + part : part + padding);
      }
      text.erase(text.find_last_not_of(' ') + 1);
      text += '\n';
    }
    return text;
  }

  std::vector<size_t> widths_;
  std::vector<bool> is_number_;
  std::vector<std::vector<Cell>> held_;  // The names, and the first rows.
  size_t rows_ = 0;
};

class StandardOutput final : public arrow::io::OutputStream {
 public:
  Status Write(const void* data, int64_t size) override {
    written_ += size;
    return Print({static_cast<const char*>(data), static_cast<size_t>(size)});
  }
  Result<int64_t> Tell() const override { return written_; }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  int64_t written_ = 0;
};

Status PrintArrow(arrow::RecordBatchReader& rows) {
  StandardOutput output;
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(&output, rows.schema()));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::RecordBatch> batch, rows.Next());
    if (!batch) return writer->Close();
    ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*batch));
  }
}

}  // namespace

Status PrintRows(arrow::RecordBatchReader& rows, Output output) {
  if (output == Output::kArrow) return PrintArrow(rows);
  std::vector<Cell> names;
  for (std::string& name : rows.schema()->field_names()) names.push_back({.text = std::move(name)});
  TableText table(*rows.schema(), names);
  std::string text = output == Output::kCsv ? CsvLine(names) : "";
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::RecordBatch> batch, rows.Next());
    if (!batch) return Print(output == Output::kTable ? table.Finish() : text);
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      std::vector<Cell> cells;
      for (const auto& column : columns) cells.push_back(sql::CellOf(*column, row));
      if (output == Output::kTable) {
        text += table.Add(std::move(cells));
      } else {
        text += output == Output::kCsv ? CsvLine(cells) : JsonLine(names, cells);
      }
    }
    ARROW_RETURN_NOT_OK(Print(std::exchange(text, "")));
  }
}

}  // namespace frazil::cli

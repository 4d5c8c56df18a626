#include "formats/messages/plain_formats.h"

#include <utility>

#include "formats/csv/cell_writer.h"
#include "formats/csv/faults.h"
#include "formats/json/record_parser.h"
#include "formats/row_builder.h"
#include "formats/text/encoding.h"
#include "formats/typed/value_writer.h"

namespace frazil {
namespace {

using Fault = std::optional<std::string>;
using Messages = std::span<const Message>;

constexpr size_t kMaxUnnamedCells = 1000;

class JsonFormat final : public MessageFormat {
 public:
  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages /*messages*/) const override {
    return std::make_unique<JsonReader>(rows);
  }

 private:
  class JsonReader final : public Reader {
   public:
    explicit JsonReader(RowBuilder& rows) : parser_(rows) {}

    // Few messages are in another encoding, so only those that fail pay for the look.
    Fault Read(const Message& message) override {
      Fault fault = parser_.Parse(*message.value);
      if (!fault) return fault;
      recoded_ = RecodeAsUtf8(*message.value);
      return recoded_ ? parser_.Parse(*recoded_) : fault;
    }

   private:
    JsonRecordParser parser_;
    std::optional<std::string> recoded_;
  };
};

class CsvReader final : public MessageFormat::Reader {
 public:
  CsvReader(const csv::FilePlan& plan, csv::Warned& warned, RowBuilder& rows)
      : max_cells_(plan.columns.size()), scanner_("", plan.dialect), writer_(plan, warned, rows) {}

  Fault Read(const Message& message) override {
    std::string_view text = *message.value;
    if (!IsPlainUtf8(text)) {
      recoded_ = RecodeAsUtf8(text);
      if (recoded_) text = *recoded_;
      if (!IsUtf8(text)) return "the record is not valid UTF-8";
    }
    scanner_.Restart(text);
    if (!scanner_.Next()) return "the message is empty";
    const auto cells = scanner_.cells();
    if (scanner_.has_unclosed_quote()) return csv::UnclosedQuote(cells.size());
    if (!Trim(text.substr(scanner_.end_offset())).empty()) {
      return "the message holds more than one CSV record; send one in each message";
    }
    if (cells.size() > max_cells_) return csv::TooManyCells(cells.size(), "source", max_cells_);
    writer_.FindColumns(cells.size());
    writer_.Write(cells, message.offset);
    return std::nullopt;
  }

 private:
  size_t max_cells_;
  csv::Scanner scanner_;
  csv::CellWriter writer_;
  std::optional<std::string> recoded_;
};

class CsvFormat final : public MessageFormat {
 public:
  explicit CsvFormat(const CsvOptions& options)
      : plan_{.dialect = {.delimiter = options.delimiter.value_or(',')},
              .null_texts = options.null_texts} {
    const auto& names = options.column_names;
    for (size_t i = 0; i < (names.empty() ? kMaxUnnamedCells : names.size()); ++i) {
      plan_.columns.push_back({.name = names.empty() ? Concat("column", i + 1) : names[i],
                               .decimal_mark = options.decimal_mark.value_or('.')});
    }
  }

  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages /*messages*/) const override {
    return std::make_unique<CsvReader>(plan_, warned_, rows);
  }

 private:
  csv::FilePlan plan_;
  mutable csv::Warned warned_;
};

iceberg::Type TypeOf(Scalar::Kind kind) {
  return {kind == Scalar::Kind::kString ? iceberg::TypeKind::kString : iceberg::TypeKind::kBinary};
}

class WholeValueReader final : public MessageFormat::Reader {
 public:
  WholeValueReader(const std::string& name, Scalar::Kind kind, RowBuilder& rows)
      : name_(name), kind_(kind), rows_(rows), column_(rows.root().Field(name)) {
    if (column_ != nullptr) column_->Declare(TypeOf(kind));
  }

  Fault Read(const Message& message) override {
    const Scalar value{.kind = kind_, .bytes = *message.value};
    if (kind_ == Scalar::Kind::kString && !IsUtf8(value.bytes)) {
      return "the record is not valid UTF-8; FORMAT BYTES takes any value";
    }
    if (column_ != nullptr && rows_.root().Claim(*column_)) {
      ValueWriter(rows_).Write(*column_, value);
    } else {
      rows_.RescueField(rows_.root(), name_, value.ToJson(), RescueCause::kNoColumn);
    }
    return std::nullopt;
  }

 private:
  const std::string& name_;
  Scalar::Kind kind_;
  RowBuilder& rows_;
  ColumnBuilder* column_;
};

class WholeValueFormat final : public MessageFormat {
 public:
  WholeValueFormat(std::string name, Scalar::Kind kind) : name_(std::move(name)), kind_(kind) {}

  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages /*messages*/) const override {
    return std::make_unique<WholeValueReader>(name_, kind_, rows);
  }

 private:
  std::string name_;
  Scalar::Kind kind_;
};

class WholeKeyReader final : public KeyFormat::Reader {
 public:
  WholeKeyReader(Scalar::Kind kind, RowBuilder& rows) : kind_(kind), writer_(rows) {}

  void Declare(ColumnBuilder& column) override { column.Declare(TypeOf(kind_)); }
  Fault Read(const Message& message, ColumnBuilder& column) override {
    writer_.Write(column, Scalar{.kind = kind_, .bytes = *message.key});
    return std::nullopt;
  }

 private:
  Scalar::Kind kind_;
  ValueWriter writer_;
};

class WholeKeyFormat final : public KeyFormat {
 public:
  explicit WholeKeyFormat(Scalar::Kind kind) : kind_(kind) {}

  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages /*messages*/) const override {
    return std::make_unique<WholeKeyReader>(kind_, rows);
  }

 private:
  Scalar::Kind kind_;
};

class PlainJsonView final : public JsonView {
 public:
  using Side = std::optional<std::string_view> Message::*;

  explicit PlainJsonView(Side side) : side_(side) {}
  std::unique_ptr<Reader> Open(Messages /*messages*/) const override {
    return std::make_unique<PlainReader>(side_);
  }

 private:
  class PlainReader final : public Reader {
   public:
    explicit PlainReader(Side side) : side_(side) {}

    Result<Document> Read(const Message& message) override {
      const std::string_view text = *(message.*side_);
      if (text.starts_with("{\"") && IsUtf8(text)) return Document{text};
      recoded_ = RecodeAsUtf8(text);
      return Document{recoded_ ? *recoded_ : text};
    }

   private:
    Side side_;
    std::optional<std::string> recoded_;
  };

  Side side_;
};

}  // namespace

std::shared_ptr<const JsonView> MakePlainJsonView(std::optional<std::string_view> Message::* side) {
  return std::make_shared<PlainJsonView>(side);
}

std::shared_ptr<const MessageFormat> MakeJsonFormat() { return std::make_shared<JsonFormat>(); }

std::shared_ptr<const MessageFormat> MakeCsvFormat(const CsvOptions& options) {
  return std::make_shared<CsvFormat>(options);
}

std::shared_ptr<const MessageFormat> MakeTextFormat(std::string column) {
  return std::make_shared<WholeValueFormat>(std::move(column), Scalar::Kind::kString);
}

std::shared_ptr<const MessageFormat> MakeBytesFormat(std::string column) {
  return std::make_shared<WholeValueFormat>(std::move(column), Scalar::Kind::kBytes);
}

std::shared_ptr<const KeyFormat> MakeTextKeyFormat() {
  return std::make_shared<WholeKeyFormat>(Scalar::Kind::kString);
}

std::shared_ptr<const KeyFormat> MakeBytesKeyFormat() {
  return std::make_shared<WholeKeyFormat>(Scalar::Kind::kBytes);
}

}  // namespace frazil

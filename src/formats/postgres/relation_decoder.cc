#include "formats/postgres/relation_decoder.h"

#include <algorithm>
#include <utility>

#include "formats/changes.h"
#include "formats/messages/message_decoder.h"
#include "formats/postgres/wire.h"
#include "formats/row_builder.h"
#include "formats/text/encoding.h"

namespace frazil::postgres {
namespace {

using Fault = std::optional<std::string>;
using Messages = std::span<const Message>;

struct Cell {
  enum class Form : uint8_t { kNull, kUnchanged, kText, kBinary };

  Form form = Form::kNull;
  std::string_view bytes;

  bool operator==(const Cell&) const = default;
};
using Form = Cell::Form;
using Tuple = std::vector<Cell>;

class RelationReader final : public MessageFormat::Reader {
 public:
  RelationReader(const Relation& relation, const iceberg::Type& row_type, RowBuilder& rows)
      : relation_(relation), rows_(rows) {
    rows.root().Declare(row_type);
    for (const Relation::Column& column : relation.columns)
      columns_.push_back(rows.root().Field(column.name));
  }

  Fault Read(const Message& message) override {
    Wire wire(*message.value);
    const char tag = wire.Take<char>();
    const bool upserts = rows_.layout().takes_changes;
    position_ = upserts || !relation_.key ? "" : FormatLsn(message.offset);
    if (tag == kStartOfCopy) {
      rows_.Skip();
      return upserts ? AddExtraRow({}, operation::kTruncate) : std::nullopt;
    }
    if (tag == 'T') return changes_.Write(operation::kTruncate, position_);
    if (tag == kCopiedRow) {
      if (!TakeCopiedRow(wire)) return kDamaged;
      WriteCells(new_);
      return upserts || !relation_.key ? std::nullopt : changes_.Write(operation::kRead, position_);
    }
    wire.Take<uint32_t>();  // The relation.
    old_.clear();
    new_.clear();
    while (!wire.rest().empty()) {
      const char side = wire.Take<char>();
      if (!TakeTuple(wire, side == 'N' ? new_ : old_)) return kDamaged;
    }
    if ((tag == 'D' ? old_ : new_).empty() && !columns_.empty()) return kDamaged;
    return tag == 'D' ? Write(old_, operation::kDelete)
                      : WritePut(tag == 'I' ? operation::kCreate : operation::kUpdate);
  }

 private:
  static constexpr const char* kDamaged =
      "the row does not have the columns that Postgres announced, or its text is not UTF-8";

  // Postgres checks this itself, but a file with other bytes would be unreadable for good.
  static bool IsText(std::string_view bytes) {
    return std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; }) ||
           IsUtf8(bytes);
  }

  bool TakeCopiedRow(Wire& wire) {
    new_.resize(columns_.size());
    if (wire.Take<uint16_t>() != new_.size()) return false;
    for (size_t i = 0; i < new_.size(); ++i) {
      const auto length = wire.Take<int32_t>();
      new_[i] = length < 0
                    ? Cell{}
                    : Cell{relation_.columns[i].type.has_binary_form ? Form::kBinary : Form::kText,
                           wire.TakeBytes(length)};
      const bool is_text = new_[i].form == Form::kText ||
                           relation_.columns[i].type.type.kind == iceberg::TypeKind::kString;
      if (is_text && !IsText(new_[i].bytes)) return false;
    }
    return !wire.is_spoilt();
  }

  bool TakeTuple(Wire& wire, Tuple& tuple) const {
    tuple.resize(columns_.size());
    if (wire.Take<uint16_t>() != tuple.size()) return false;
    for (Cell& cell : tuple) {
      const char form = wire.Take<char>();
      cell = form == 't' ? Cell{Form::kText, wire.TakeBytes(wire.Take<uint32_t>())}
                         : Cell{form == 'u' ? Form::kUnchanged : Form::kNull};
      if (!IsText(cell.bytes)) return false;
    }
    return !wire.is_spoilt();
  }

  Fault WritePut(char code) {
    bool has_new_key = false;
    bool lacks_values = false;
    for (size_t i = 0; i < new_.size(); ++i) {
      const bool has_old = !old_.empty() && old_[i].form == Form::kText;
      if (new_[i].form == Form::kUnchanged && has_old) new_[i] = old_[i];
      lacks_values = lacks_values || new_[i].form == Form::kUnchanged;
      has_new_key = has_new_key || (has_old && IsKey(i) && new_[i] != old_[i]);
    }
    if (lacks_values && code == operation::kCreate) {
      return "the row has come into the publication's filter, and Postgres has left out its large "
             "values. "
             "Give the table REPLICA IDENTITY FULL";
    }
    // A log of changes shows the old key's end too.
    if (has_new_key && !rows_.wants_traces()) {
      if (Fault fault = AddExtraRow(old_, operation::kDelete)) return fault;
      if (lacks_values && rows_.layout().takes_changes) {
        if (Fault fault = AddExtraRow(old_, operation::kMovedFrom)) return fault;
      }
    }
    return Write(new_, code);
  }

  bool IsKey(size_t index) const {
    if (rows_.layout().takes_changes)
      return columns_[index] != nullptr && columns_[index]->column().is_key;
    return relation_.key && std::ranges::contains(*relation_.key, relation_.columns[index].name);
  }

  Fault AddExtraRow(const Tuple& tuple, char code) {
    Fault fault = Write(tuple, code);
    return fault ? fault : rows_.EndExtraRow();
  }

  Fault Write(const Tuple& tuple, char code) {
    WriteCells(tuple);
    unchanged_.clear();
    for (size_t i = 0; i < tuple.size(); ++i) {
      if (tuple[i].form == Form::kUnchanged) unchanged_.push_back(relation_.columns[i].name);
    }
    return changes_.Write(code, position_, unchanged_);
  }

  void WriteCells(const Tuple& tuple) {
    for (size_t i = 0; i < tuple.size(); ++i) {
      const auto& [form, bytes] = tuple[i];
      const auto& [name, type] = relation_.columns[i];
      ColumnBuilder* column = columns_[i];
      if (form == Form::kUnchanged || (column != nullptr && column->is_ignored())) continue;
      if (column == nullptr || !rows_.root().Claim(*column)) {
        if (form != Form::kNull) KeepWithoutColumn(relation_.columns[i], tuple[i]);
      } else if (form == Form::kNull) {
        column->Null();
      } else {
        (form == Form::kText ? WriteText : WriteBinary)(rows_, *column, type.type, bytes);
      }
    }
  }

  void KeepWithoutColumn(const Relation::Column& source, const Cell& cell) {
    const std::string json =
        JsonString(cell.form == Form::kText ? std::string(cell.bytes)
                                            : BinaryAsText(source.type.type, cell.bytes));
    rows_.RescueField(rows_.root(), source.name, json, RescueCause::kNoColumn);
  }

  const Relation& relation_;
  RowBuilder& rows_;
  std::vector<ColumnBuilder*> columns_;  // Null where the layout has no room.
  ChangeColumns changes_{rows_};
  Tuple old_;
  Tuple new_;
  std::string position_;
  std::vector<std::string> unchanged_;
};

class RelationFormat final : public MessageFormat {
 public:
  explicit RelationFormat(Relation relation) : relation_(std::move(relation)) {
    for (const Relation::Column& column : relation_.columns)
      row_type_.fields.push_back({.name = column.name, .type = column.type.type});
  }

  std::optional<std::vector<std::string>> KeyOf(Messages /*messages*/) const override {
    return relation_.key;
  }

  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages /*messages*/) const override {
    return std::make_unique<RelationReader>(relation_, row_type_, rows);
  }

 private:
  const Relation relation_;
  iceberg::Type row_type_{iceberg::TypeKind::kStruct};
};

// Its messages are in no partition, and could not be replayed without the relation.
class RelationDecoder final : public Decoder {
 public:
  explicit RelationDecoder(Relation relation)
      : messages_(MakeMessageDecoder({std::make_shared<RelationFormat>(std::move(relation))})) {}

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    return messages_->Decode(records, layout);
  }
  std::optional<std::vector<std::string>> KeyOf(const Records& records) const override {
    return messages_->KeyOf(records);
  }

  std::string Place(const Records& records, int64_t number) const override {
    return "LSN " + FormatLsn(records.messages[number - records.first_number].offset);
  }
  Properties Details(const Records& records, int64_t number) const override {
    return {{"lsn", FormatLsn(records.messages[number - records.first_number].offset)}};
  }

 private:
  const std::shared_ptr<const Decoder> messages_;
};

}  // namespace

std::shared_ptr<const Decoder> MakeRelationDecoder(Relation relation) {
  return std::make_shared<RelationDecoder>(std::move(relation));
}

}  // namespace frazil::postgres

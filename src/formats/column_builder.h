// Takes one column's values from a decoder, converts them to its type, and notes those that call
// for another type. Builders form a tree like the layout's; a RowBuilder holds its root.
//
// Give a column exactly one value for each entry: for a struct's field after Claim(), for a list's
// element or a map's key and value whenever there is one. A field that gets none is null, or has
// its default. A method that returns false has done nothing: pass the value to RowBuilder::Rescue.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "base/text.h"
#include "formats/column_data.h"
#include "formats/json/key.h"
#include "formats/layout.h"
#include "formats/text/number_text.h"
#include "formats/widening.h"

namespace frazil {

class ColumnBuilder;
struct DateTime;

// What the builders of one tree share.
struct BuildState {
  const Layout& layout;
  // The open record's surprises. They count only if it becomes a row.
  std::vector<std::pair<ColumnBuilder*, Surprise>> notes;
  std::string fault;         // Why the open record cannot be a row; or empty.
  std::string value_fault;   // The same, where only a change that brings a whole row minds it.
  int64_t padded_bytes = 0;  // What the rows take once every absent field is filled in.
  int new_fields = 0;
};

class ColumnBuilder {
 public:
  ColumnBuilder(const Column& column, ColumnBuilder* parent, BuildState& state);
  ~ColumnBuilder();

  const Column& column() const { return column_; }
  iceberg::TypeKind kind() const { return kind_; }
  // Whether it takes any value as the text that it is.
  bool holds_text() const { return holds_text_; }

  // Whether its values go nowhere, so that a decoder may skip them.
  bool is_ignored() const { return state_.layout.is_probe && new_column_ != nullptr; }

  // ---- Single values. Text must be valid UTF-8.

  void Null();
  bool Boolean(bool value);
  // A number in a format that tells numbers from text. `form` is ClassifyNumber(text).
  bool Number(std::string_view text, NumberForm form);
  // A shortcut for the usual number: a short one, of the very type of its column.
  bool ShortNumber(std::string_view text) {
    if (kind_ == iceberg::TypeKind::kLong) return StoreIfAny(ParseShortLong(text));
    return kind_ == iceberg::TypeKind::kDouble && StoreIfAny(ParseShortDouble(text));
  }
  // Text in such a format. It can make a column a date or a timestamp, but never a number.
  bool String(std::string_view text) { return StoreIfString(text) || OtherString(text); }
  // The same for text that lies in a record, with its padding.
  bool StringInRecord(std::string_view text) {
    if (!holds_text_) return OtherString(text);
    data_.AppendPaddedBytes(text);
    return true;
  }
  // Text in a format that has nothing else, so that it can make a column of any type.
  bool Cell(std::string_view text) {
    return StoreIfString(text) || ShortNumber(text) || OtherCell(text);
  }
  // A cell such as NA or None: text in a column of text or of nothing else, and otherwise null.
  bool NullWord(std::string_view text);
  // An object or array that the column's kind does not let the decoder enter.
  bool Nested(const Need& need, std::string_view json);

  // ---- For formats that bring a schema.

  // Notes what values of `type` will need, at any depth. Call it on the root before the first row.
  void Declare(const iceberg::Type& type);
  // Reads `text` as the column's type, and infers nothing from it.
  bool Convert(std::string_view text);
  // The value is already in the stored form of the column's type, and within its range.
  void StoreInteger(int64_t value) {  // Or a boolean, date, time or timestamp.
    if (data_.entry_bytes() == sizeof(int64_t)) return data_.Append(value);
    if (kind_ == iceberg::TypeKind::kBoolean) return data_.Append(static_cast<uint8_t>(value != 0));
    data_.Append(static_cast<int32_t>(value));
  }
  void StoreFloating(double value) {
    if (kind_ == iceberg::TypeKind::kFloat) return data_.Append(static_cast<float>(value));
    data_.Append(value);
  }
  void StoreDecimal(iceberg::Int128 unscaled) { data_.Append(unscaled); }
  void StoreBytes(std::string_view bytes);  // Or a string, uuid or fixed.
  // Gives a top-level column all its values at once, in the Arrow type of its Iceberg type, with
  // struct fields spelt as in the layout. No record may then be rejected.
  void Adopt(std::shared_ptr<arrow::ArrayData> values);

  // ---- A struct: fields, then EndStruct().

  // The field of this name, else of this name in another letter case, else a new one. Null if there
  // is no room for a new one. It lives as long as this builder.
  ColumnBuilder* Field(std::string_view name);
  // The same, but quick when the fields come as they did last time. `previous` is the field before
  // it in this struct, or null.
  [[gnu::always_inline]] ColumnBuilder* FieldAfter(ColumnBuilder* previous, std::string_view name) {
    ColumnBuilder*& expected = previous != nullptr ? previous->next_field_ : first_field_;
    if (expected == nullptr || !EqualsShort(expected->name_, name)) expected = Field(name);
    return expected;
  }
  // The field that FieldAfter gave last time; or null.
  ColumnBuilder* ExpectedAfter(ColumnBuilder* previous) const {
    return previous != nullptr ? previous->next_field_ : first_field_;
  }
  const JsonKey& json_key() const { return json_key_; }
  // Readies `field` for its value. False if it has one in this entry already.
  bool Claim(ColumnBuilder& field) {
    const int64_t gap = data_.length() - field.data_.length();
    if (gap > 0) field.data_.AppendNulls(gap);
    return gap >= 0;
  }
  void EndStruct() {
    if (!checked_fields_.empty()) FillAbsentFields();
    data_.AppendStruct();
    state_.padded_bytes += entry_bytes_;
  }

  // ---- A list or a map: elements, or keys and values in turn, then EndList().

  ColumnBuilder& element() { return *children_.front(); }
  ColumnBuilder& key() { return *children_.front(); }
  ColumnBuilder& value() { return *children_.back(); }
  void EndList() { data_.AppendEnd(children_.front()->data_.length()); }

 private:
  friend class RowBuilder;
  enum class Syntax : uint8_t { kString, kCell };
  struct FieldIndex;

  bool is_provisional() const { return column_.standing == Standing::kProvisional; }
  bool StoreIfString(std::string_view text) {
    if (!holds_text_) return false;
    data_.AppendBytes(text);
    return true;
  }
  template <typename Value>
  bool StoreIfAny(std::optional<Value> value) {
    if (value) data_.Append(*value);
    return value.has_value();
  }

  // In column_values.cc.
  bool OtherString(std::string_view text);
  bool OtherCell(std::string_view text);
  bool StoreNumber(std::string_view text, NumberForm form);
  bool ConvertNumber(std::string_view text);
  bool ConvertDecimal(std::string_view text);
  bool ConvertMoment(std::string_view text, Syntax syntax);
  bool ConvertUnorderedDate(std::string_view text, Syntax syntax);
  bool StoreMoment(const DateTime& moment);
  bool ConvertBytes(std::string_view text);
  void StoreLiteral(const iceberg::Literal& value);

  // Whether the column will change for `need`. Widen also stands in for the value.
  bool Want(const Need& need);
  bool Widen(const Need& need);
  void Note(Surprise surprise);
  ColumnBuilder* OtherField(std::string_view name);
  ColumnBuilder* AddField(std::string_view name);
  void FillAbsentFields();
  void Fail(std::string_view why);

  // With the places in lists and maps of the value that comes next, or without them.
  std::string Path(bool with_places) const;
  void Truncate(int64_t length);
  void Reserve(double growth);
  Result<std::shared_ptr<arrow::ArrayData>> Finish(int64_t length);

  const iceberg::TypeKind kind_;
  const bool holds_text_;
  ColumnData data_;
  const std::string_view name_;
  const JsonKey json_key_{name_};
  ColumnBuilder* next_field_ = nullptr;
  ColumnBuilder* first_field_ = nullptr;
  const Column& column_;
  BuildState& state_;
  ColumnBuilder* const parent_;
  const std::optional<DateOrder> date_order_;

  std::vector<std::unique_ptr<ColumnBuilder>> children_;
  std::vector<ColumnBuilder*> checked_fields_;  // Required, or with a default.
  int64_t entry_bytes_ = 0;
  std::unique_ptr<FieldIndex> fields_;  // Made when a field is first looked up.

  std::unique_ptr<Column> new_column_;  // What `column_` refers to, if the layout lacks it.
  std::optional<Surprise> surprise_;    // Of all the rows so far.
  std::shared_ptr<arrow::ArrayData> adopted_;
};

}  // namespace frazil

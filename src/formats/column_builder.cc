// The tree of builders: fields, paths, surprises. column_values.cc converts single values.
#include "formats/column_builder.h"

#include <algorithm>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <boost/unordered/unordered_flat_map.hpp>

#include "base/null_array.h"
#include "base/text.h"
#include "iceberg/arrow_schema.h"

namespace frazil {
namespace {

using iceberg::TypeKind;

// Bounds the memory of one pass over records whose keys are all different. The next pass, with a
// wider layout, finds the others.
constexpr int kMaxNewFields = 4096;

}  // namespace

struct ColumnBuilder::FieldIndex {
  boost::unordered_flat_map<std::string_view, ColumnBuilder*> by_name;
  boost::unordered_flat_map<std::string, ColumnBuilder*> by_lower_name;
};

ColumnBuilder::ColumnBuilder(const Column& column, ColumnBuilder* parent, BuildState& state)
    : kind_(column.type.kind),
      holds_text_(kind_ == TypeKind::kString && !column.is_empty),
      data_(column.type, column.required),
      name_(column.name),
      column_(column),
      state_(state),
      parent_(parent),
      date_order_(state.layout.date_order ? state.layout.date_order : column.date_order),
      entry_bytes_(data_.entry_bytes()) {
  for (const Column& child : column.children) {
    ColumnBuilder& builder =
        *children_.emplace_back(std::make_unique<ColumnBuilder>(child, this, state));
    if (kind_ != TypeKind::kStruct) continue;
    entry_bytes_ += builder.entry_bytes_;
    if (child.required || child.write_default.index() != 0) checked_fields_.push_back(&builder);
  }
}

ColumnBuilder::~ColumnBuilder() = default;

void ColumnBuilder::Null() {
  if (column_.required) Fail("is null");
  data_.AppendNulls(1);
}

bool ColumnBuilder::Nested(const Need& need, std::string_view json) {
  return is_provisional() ? Widen(need) : StoreIfString(json);
}

void ColumnBuilder::Declare(const iceberg::Type& type) {
  Need need{type};
  need.type.fields.clear();
  if (Want(need) || type.kind != kind_) return;
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const iceberg::Field& field = type.fields[i];
    ColumnBuilder* child = kind_ == TypeKind::kStruct ? Field(field.name) : children_[i].get();
    if (child != nullptr) child->Declare(field.type);
  }
}

void ColumnBuilder::Adopt(std::shared_ptr<arrow::ArrayData> values) {
  adopted_ = std::move(values);
  std::erase(parent_->checked_fields_, this);
}

ColumnBuilder* ColumnBuilder::Field(std::string_view name) {
  if (!fields_) {
    fields_ = std::make_unique<FieldIndex>();
    fields_->by_name.reserve(children_.size());
    for (const auto& child : children_) fields_->by_name.emplace(child->name_, child.get());
  }
  const auto exact = fields_->by_name.find(name);
  ColumnBuilder* field = exact != fields_->by_name.end() ? exact->second : OtherField(name);
  // Even a field that has only nulls is announced, so that it keeps its place among the others.
  if (field != nullptr && field->new_column_ && !field->surprise_ && !field->is_ignored())
    field->Note({});
  return field;
}

ColumnBuilder* ColumnBuilder::OtherField(std::string_view name) {
  auto& by_lower_name = fields_->by_lower_name;
  if (by_lower_name.empty()) {
    for (const auto& child : children_) by_lower_name.emplace(ToLower(child->name_), child.get());
  }
  const auto other = by_lower_name.find(ToLower(name));
  return other != by_lower_name.end() ? other->second : AddField(name);
}

ColumnBuilder* ColumnBuilder::AddField(std::string_view name) {
  if (state_.layout.is_full || state_.new_fields == kMaxNewFields) return nullptr;
  ++state_.new_fields;
  auto column = std::make_unique<Column>(Column{.name = std::string(name)});
  if (state_.layout.is_probe) column->standing = Standing::kRefused;
  ColumnBuilder* field =
      children_.emplace_back(std::make_unique<ColumnBuilder>(*column, this, state_)).get();
  field->new_column_ = std::move(column);
  fields_->by_name.emplace(field->name_, field);
  fields_->by_lower_name.emplace(ToLower(name), field);
  return field;
}

void ColumnBuilder::FillAbsentFields() {
  for (ColumnBuilder* field : checked_fields_) {
    if (!Claim(*field)) continue;
    if (field->column_.write_default.index() == 0) {
      field->Fail("is missing");
    } else {
      field->StoreLiteral(field->column_.write_default);
    }
  }
}

void ColumnBuilder::Fail(std::string_view why) {
  // A column that has just been declared takes no value until the records are read again.
  const auto gives_type = [&](const auto& note) {
    return note.first == this && note.second.need.type.kind != TypeKind::kUnknown;
  };
  if (kind_ == TypeKind::kUnknown && std::ranges::any_of(state_.notes, gives_type)) return;
  std::string& fault =
      state_.layout.takes_changes && !column_.is_key ? state_.value_fault : state_.fault;
  if (!fault.empty()) return;
  fault = Concat(column_.is_key ? "the key " : "required field ", Quoted(Path(true)), " ", why);
}

bool ColumnBuilder::Want(const Need& need) {
  if (!Widened(column_, need, state_.layout.is_full)) return false;
  if (!surprise_ || Join(surprise_->need, need) != surprise_->need) Note({.need = need});
  return true;
}

bool ColumnBuilder::Widen(const Need& need) {
  if (!Want(need)) return false;
  data_.AppendNulls(1);
  return true;
}

void ColumnBuilder::Note(Surprise surprise) {
  // A long list would otherwise repeat one note for each of its elements.
  if (!state_.notes.empty()) {
    const auto& [builder, last] = state_.notes.back();
    if (builder == this && last.need == surprise.need && last.date_order == surprise.date_order &&
        last.date_doubt == surprise.date_doubt) {
      return;
    }
  }
  state_.notes.emplace_back(this, std::move(surprise));
}

std::string ColumnBuilder::Path(bool with_places) const {
  if (parent_ == nullptr) return "";
  std::string path = parent_->Path(with_places);
  if (parent_->kind_ == TypeKind::kStruct) {
    AppendToPath(name_, path);
    return path;
  }
  path += '[';
  const ColumnBuilder& first = *parent_->children_.front();
  if (with_places && &first != this && first.kind_ == TypeKind::kString) {
    AppendJsonString(first.data_.last_bytes(), path);
  } else if (with_places) {
    path += std::to_string(data_.length() - parent_->data_.end());
  }
  return path + ']';
}

void ColumnBuilder::Reserve(double growth) {
  data_.Reserve(growth);
  for (const auto& child : children_) child->Reserve(growth);
}

void ColumnBuilder::Truncate(int64_t length) {
  data_.Truncate(length);
  // A new field's announcement is undone too, so Field() has to meet it again.
  for (ColumnBuilder** expected : {&first_field_, &next_field_}) {
    if (*expected != nullptr && (*expected)->new_column_) *expected = nullptr;
  }
  for (const auto& child : children_) {
    child->Truncate(kind_ == TypeKind::kStruct ? data_.length() : data_.end());
  }
}

Result<std::shared_ptr<arrow::ArrayData>> ColumnBuilder::Finish(int64_t length) {
  if (adopted_) {
    FRAZIL_CHECK(adopted_->length == length);
    return adopted_;
  }
  const bool is_all_null = data_.length() == 0 && !column_.required && !column_.type.is_nested();
  if (!is_all_null) data_.AppendNulls(length - data_.length());
  if (!column_.type.is_nested()) {
    auto type = iceberg::ToArrow(iceberg::Field{.type = column_.type})->type();
    return is_all_null ? NullArray(std::move(type), length) : data_.Finish(std::move(type));
  }

  const int64_t child_length = kind_ == TypeKind::kStruct ? length : data_.end();
  arrow::ArrayDataVector arrays;
  arrow::FieldVector fields;
  for (const auto& child : children_) {
    if (!IsStored(child->column_)) continue;
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), child->Finish(child_length));
    fields.push_back(arrow::field(child->column_.name, arrays.back()->type));
  }
  std::shared_ptr<arrow::DataType> type = arrow::struct_(fields);
  if (kind_ == TypeKind::kList) type = arrow::list(fields[0]);
  if (kind_ == TypeKind::kMap) {
    arrays = {arrow::ArrayData::Make(type, child_length, {nullptr}, arrays, 0)};
    type = arrow::map(fields[0]->type(), fields[1]);
  }
  ARROW_ASSIGN_OR_RAISE(auto array, data_.Finish(std::move(type)));
  array->child_data = std::move(arrays);
  return array;
}

}  // namespace frazil

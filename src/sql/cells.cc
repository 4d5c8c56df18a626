#include "sql/cells.h"

#include <array>
#include <charconv>
#include <cmath>

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>

#include "base/hex.h"
#include "base/text.h"

namespace frazil::sql {
namespace {

using arrow::Type;

template <typename Array>
Cell NumberCell(const arrow::Array& array, int64_t row) {
  const auto value = static_cast<const Array&>(array).Value(row);
  std::array<char, 32> text{};
  return {.text = {text.data(), std::to_chars(text.begin(), text.end(), value).ptr},
          .is_json = std::isfinite(value)};
}

Cell ExtensionCell(const arrow::ExtensionArray& array, int64_t row) {
  Cell cell = CellOf(*array.storage(), row);
  if (array.extension_type()->extension_name() != "arrow.uuid") return cell;
  cell.text.erase(0, 2);
  for (const size_t at : {20, 16, 12, 8}) cell.text.insert(at, "-");
  return cell;
}

Cell StructCell(const arrow::StructArray& array, int64_t row) {
  std::string json = "{";
  for (int i = 0; i < array.num_fields(); ++i) {
    AppendMember(array.type()->field(i)->name(), CellOf(*array.field(i), row), json);
  }
  return {.text = json + "}", .is_json = true};
}

Cell MapCell(const arrow::MapArray& array, int64_t row) {
  std::string json = "{";
  for (int64_t i = array.value_offset(row); i < array.value_offset(row + 1); ++i) {
    AppendMember(CellOf(*array.keys(), i).text, CellOf(*array.items(), i), json);
  }
  return {.text = json + "}", .is_json = true};
}

Cell ScalarCell(const arrow::Scalar& scalar) {
  const Type::type type = scalar.type->id();
  if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&scalar)) {
    std::string json = "[";
    for (int64_t i = 0; i < list->value->length(); ++i) {
      AppendJson(CellOf(*list->value, i), json.append(i > 0 ? "," : ""));
    }
    return {.text = json + "]", .is_json = true};
  }
  if (const auto* bytes = dynamic_cast<const arrow::BaseBinaryScalar*>(&scalar)) {
    const bool is_text = arrow::is_string(type) || type == Type::STRING_VIEW;
    return {.text = is_text ? std::string(bytes->view()) : "\\x" + Hex(bytes->view())};
  }
  return {.text = scalar.ToString(),
          .is_json = type == Type::BOOL || arrow::is_integer(type) || arrow::is_decimal(type)};
}

}  // namespace

Cell CellOf(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {.is_null = true};
  switch (array.type_id()) {
    case Type::STRING:
      return {.text = static_cast<const arrow::StringArray&>(array).GetString(row)};
    case Type::INT32:
      return NumberCell<arrow::Int32Array>(array, row);
    case Type::INT64:
      return NumberCell<arrow::Int64Array>(array, row);
    case Type::FLOAT:
      return NumberCell<arrow::FloatArray>(array, row);
    case Type::DOUBLE:
      return NumberCell<arrow::DoubleArray>(array, row);
    case Type::STRUCT:
      return StructCell(static_cast<const arrow::StructArray&>(array), row);
    case Type::MAP:
      return MapCell(static_cast<const arrow::MapArray&>(array), row);
    case Type::EXTENSION:
      return ExtensionCell(static_cast<const arrow::ExtensionArray&>(array), row);
    case Type::DICTIONARY: {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(array);
      return CellOf(*encoded.dictionary(), encoded.GetValueIndex(row));
    }
    default: {
      const auto scalar = array.GetScalar(row);
      return scalar.ok() ? ScalarCell(**scalar) : Cell{.text = scalar.status().message()};
    }
  }
}

void AppendJson(const Cell& cell, std::string& out) {
  if (!cell.is_null && !cell.is_json) return AppendJsonString(cell.text, out);
  out += cell.is_null ? "null" : cell.text;
}

void AppendMember(std::string_view name, const Cell& cell, std::string& object) {
  if (!object.ends_with('{')) object += ',';
  AppendJsonString(name, object);
  object += ':';
  AppendJson(cell, object);
}

}  // namespace frazil::sql

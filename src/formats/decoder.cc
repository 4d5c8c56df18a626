#include "formats/decoder.h"

#include <string_view>
#include <unordered_map>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "formats/details.h"

namespace frazil {
namespace {

using ArrayDataPtr = std::shared_ptr<arrow::ArrayData>;
using NamedArrays = std::unordered_map<std::string_view, ArrayDataPtr>;

Result<ArrayDataPtr> Retype(const arrow::ArrayData& data, std::shared_ptr<arrow::DataType> type);

NamedArrays FieldsOf(const arrow::ArrayData& structs) {
  NamedArrays named;
  for (int i = 0; i < structs.type->num_fields(); ++i) {
    named.emplace(structs.type->field(i)->name(), structs.child_data[i]);
  }
  return named;
}

Result<arrow::ArrayDataVector> Arrange(const NamedArrays& arrays, const arrow::FieldVector& fields,
                                       int64_t length) {
  arrow::ArrayDataVector arranged;
  for (const auto& field : fields) {
    const auto found = arrays.find(field->name());
    if (found == arrays.end()) {
      ARROW_ASSIGN_OR_RAISE(const auto nulls, arrow::MakeArrayOfNull(field->type(), length));
      arranged.push_back(nulls->data());
    } else {
      ARROW_ASSIGN_OR_RAISE(arranged.emplace_back(), Retype(*found->second, field->type()));
    }
  }
  return arranged;
}

Result<ArrayDataPtr> Retype(const arrow::ArrayData& data, std::shared_ptr<arrow::DataType> type) {
  FRAZIL_CHECK(data.type->id() == type->id());
  ArrayDataPtr result = data.Copy();
  if (type->id() == arrow::Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(result->child_data,
                          Arrange(FieldsOf(data), type->fields(), data.offset + data.length));
  } else if (type->num_fields() == 1) {
    ARROW_ASSIGN_OR_RAISE(result->child_data[0],
                          Retype(*data.child_data[0], type->field(0)->type()));
  }
  result->type = std::move(type);
  return result;
}

}  // namespace

std::string Decoder::Place(const Records& records, int64_t number) const {
  if (records.messages.empty()) return Concat(records.batch ? "row " : "line ", number);
  const Message& message = records.messages[number - records.first_number];
  if (message.sequence.empty()) {
    return Concat("partition ", message.partition, ", offset ", message.offset);
  }
  return Concat("shard ", message.partition, ", sequence number ", message.sequence,
                message.offset == 0 ? "" : Concat(", subsequence number ", message.offset));
}

Properties Decoder::Details(const Records& records, int64_t number) const {
  return records.messages.empty() ? Properties{}
                                  : DetailsOf(records.messages[number - records.first_number]);
}

Result<std::shared_ptr<arrow::RecordBatch>> ToBatch(const Decoded& decoded,
                                                    std::shared_ptr<arrow::Schema> schema) {
  NamedArrays arrays = FieldsOf(*decoded.rows);
  if (decoded.rescued) arrays[kRescuedColumn] = decoded.rescued;
  ARROW_ASSIGN_OR_RAISE(auto columns, Arrange(arrays, schema->fields(), decoded.rows->length));
  return arrow::RecordBatch::Make(std::move(schema), decoded.rows->length, std::move(columns));
}

}  // namespace frazil

#include "formats/typed/arrow_value.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>

#include "formats/records.h"
#include "formats/text/encoding.h"
#include "formats/text/number_text.h"
#include "iceberg/values.h"

namespace frazil {
namespace {

using iceberg::Int128;
using iceberg::Type;
using iceberg::TypeKind;
using Id = arrow::Type;

template <typename Concrete>
const Concrete& As(const arrow::DataType& type) {
  return static_cast<const Concrete&>(type);
}

Type DecimalTypeOf(const arrow::DecimalType& type) {
  const int scale = std::max(type.scale(), 0);
  const int64_t whole_digits = std::max<int64_t>(int64_t{type.precision()} - type.scale(), 0);
  if (whole_digits + scale > kMaxDecimalDigits) return {.kind = TypeKind::kString};
  return {.kind = TypeKind::kDecimal,
          .precision = static_cast<int>(whole_digits + scale),
          .scale = scale};
}

Type TimestampTypeOf(const arrow::TimestampType& type) {
  using enum TypeKind;
  const bool has_zone = !type.timezone().empty();
  if (type.unit() == arrow::TimeUnit::NANO) return {has_zone ? kTimestampTzNs : kTimestampNs};
  return {has_zone ? kTimestampTz : kTimestamp};
}

Type FixedTypeOf(int length) {
  return iceberg::ParsePrimitiveType(Concat("fixed[", length, "]"))
      .ValueOr(Type{TypeKind::kBinary});
}

Result<Type> PrimitiveTypeOf(const arrow::DataType& type) {
  using enum TypeKind;
  if (arrow::is_decimal(type.id())) return DecimalTypeOf(As<arrow::DecimalType>(type));
  switch (type.id()) {
    case Id::NA:
      return Type{kUnknown};
    case Id::BOOL:
      return Type{kBoolean};
    case Id::INT8:
    case Id::INT16:
    case Id::INT32:
    case Id::UINT8:
    case Id::UINT16:
      return Type{kInt};
    case Id::INT64:
    case Id::UINT32:
    case Id::DURATION:
      return Type{kLong};
    case Id::UINT64:
      return Type{.kind = kDecimal, .precision = 20};
    case Id::HALF_FLOAT:
    case Id::FLOAT:
      return Type{kFloat};
    case Id::DOUBLE:
      return Type{kDouble};
    case Id::DATE32:
    case Id::DATE64:
      return Type{kDate};
    case Id::TIME32:
    case Id::TIME64:
      return Type{kTime};
    case Id::TIMESTAMP:
      return TimestampTypeOf(As<arrow::TimestampType>(type));
    case Id::STRING:
    case Id::LARGE_STRING:
    case Id::STRING_VIEW:
      return Type{kString};
    case Id::BINARY:
    case Id::LARGE_BINARY:
    case Id::BINARY_VIEW:
      return Type{kBinary};
    case Id::FIXED_SIZE_BINARY:
      return FixedTypeOf(type.byte_width());
    default:
      return Error(ErrorKind::kFatal, "Iceberg has no type for ", type.ToString());
  }
}

Result<Type> TypeOf(const arrow::DataType& type, int depth);

Result<Type> NestedTypeOf(TypeKind kind, const arrow::FieldVector& fields, int depth) {
  if (depth >= kMaxNesting) {
    return Error(ErrorKind::kFatal, "it nests more than ", kMaxNesting, " deep");
  }
  Type nested{kind};
  for (const auto& field : fields) {
    if (!IsUtf8(field->name())) return Error(ErrorKind::kFatal, "a field's name is not UTF-8");
    auto type = TypeOf(*field->type(), depth + 1);
    if (!type.ok() && depth == 0) return WithContext(type, "column ", Quoted(field->name()));
    ARROW_RETURN_NOT_OK(type);
    nested.fields.push_back({.name = field->name(), .type = *std::move(type)});
  }
  return nested;
}

Result<Type> TypeOf(const arrow::DataType& type, int depth) {
  if (type.id() == Id::EXTENSION) {
    if (As<arrow::ExtensionType>(type).extension_name() == "arrow.uuid")
      return Type{TypeKind::kUuid};
    return TypeOf(StorageOf(type), depth);
  }
  if (type.id() == Id::DICTIONARY) {
    return TypeOf(*As<arrow::DictionaryType>(type).value_type(), depth);
  }
  if (type.id() == Id::STRUCT) return NestedTypeOf(TypeKind::kStruct, type.fields(), depth);
  if (type.id() == Id::MAP) {
    return NestedTypeOf(TypeKind::kMap, type.field(0)->type()->fields(), depth);
  }
  if (arrow::is_list_like(type.id()) || arrow::is_list_view(type.id())) {
    return NestedTypeOf(TypeKind::kList, type.fields(), depth);
  }
  return PrimitiveTypeOf(type);
}

int64_t NanosecondsIn(arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::SECOND) return 1'000'000'000;
  if (unit == arrow::TimeUnit::MILLI) return 1'000'000;
  return unit == arrow::TimeUnit::MICRO ? 1000 : 1;
}

bool FitsLong(Int128 value) { return value == static_cast<int64_t>(value); }

std::string ExactText(Int128 unscaled, int scale) {
  return iceberg::ToText(
      {.kind = TypeKind::kDecimal, .precision = kMaxDecimalDigits, .scale = scale}, unscaled);
}

// Past what the calendar types can hold, it is the number of seconds.
std::string TemporalText(const Scalar& value) {
  using enum Scalar::Kind;
  const Int128 nanoseconds = value.number;
  const auto text = [](TypeKind kind, Int128 ticks) {
    return iceberg::ToText({kind}, static_cast<int64_t>(ticks));
  };
  if (value.kind == kTime) {
    const bool is_in_day = nanoseconds >= 0 && nanoseconds < kNanosecondsPerDay;
    if (!is_in_day) return ExactText(nanoseconds, 9);
    const std::string moment = text(TypeKind::kTimestampNs, nanoseconds);
    return nanoseconds % 1000 == 0 ? text(TypeKind::kTime, value.microseconds())
                                   : moment.substr(moment.find('T') + 1);
  }
  if (!FitsLong(value.microseconds())) return ExactText(nanoseconds, 9);
  if (value.kind == kDate && nanoseconds % kNanosecondsPerDay == 0) {
    return text(TypeKind::kDate, nanoseconds / kNanosecondsPerDay);
  }
  const bool has_zone = value.kind == kTimestampTz;
  if (nanoseconds % 1000 != 0 && FitsLong(nanoseconds)) {
    return text(has_zone ? TypeKind::kTimestampTzNs : TypeKind::kTimestampNs, nanoseconds);
  }
  return text(has_zone ? TypeKind::kTimestampTz : TypeKind::kTimestamp, value.microseconds());
}

// Arrow's own text switches to an exponent for small values.
std::string WideText(const arrow::Decimal256& value, int scale) {
  if (scale < 0 || scale > arrow::Decimal256::kMaxScale) {
    return Concat(value.ToIntegerString(), "e", -int64_t{scale});
  }
  return WithScale(value.ToIntegerString(), scale);
}

}  // namespace

Result<Type> RowTypeOf(const arrow::Schema& schema) {
  return NestedTypeOf(TypeKind::kStruct, schema.fields(), 0);
}

const arrow::DataType& StorageOf(const arrow::DataType& type) {
  return type.id() == Id::EXTENSION ? StorageOf(*As<arrow::ExtensionType>(type).storage_type())
                                    : type;
}

std::string WithScale(std::string digits, int64_t scale) {
  if (scale <= 0) return digits.empty() ? "0" : digits.append(-scale, '0');
  const int64_t start = digits.starts_with('-') ? 1 : 0;
  digits.insert(start, std::max<int64_t>(0, scale + 1 + start - std::ssize(digits)), '0');
  return digits.insert(digits.size() - scale, ".");
}

std::string Scalar::ToText() const {
  switch (kind) {
    case Kind::kBoolean:
      return number != 0 ? "true" : "false";
    case Kind::kExact:
      return ExactText(number, scale);
    case Kind::kWide:
      return wide;
    case Kind::kFloat:
      return iceberg::ToText({TypeKind::kFloat}, floating);
    case Kind::kDouble:
      return iceberg::ToText({TypeKind::kDouble}, floating);
    case Kind::kUuid:
      return iceberg::ToText({TypeKind::kUuid}, std::string(bytes));
    case Kind::kString:
      return IsUtf8(bytes) ? std::string(bytes) : arrow::util::base64_encode(bytes);
    case Kind::kBytes:
      return arrow::util::base64_encode(bytes);
    default:
      return TemporalText(*this);
  }
}

std::string Scalar::ToJson() const {
  if (kind <= Kind::kDouble && std::isfinite(floating)) return ToText();
  return JsonString(ToText());
}

ArrowValue::ArrowValue(const arrow::ArraySpan& array, const Type& type, int64_t index)
    : array_(&array),
      storage_(&StorageOf(*array.type)),
      type_(type),
      index_(index),
      is_null_(storage_->id() == Id::NA || array.IsNull(index)) {
  while (!is_null_ && storage_->id() == Id::DICTIONARY) {
    index_ = static_cast<int64_t>(Integer(*As<arrow::DictionaryType>(*storage_).index_type()));
    array_ = &array_->dictionary();
    storage_ = &StorageOf(*array_->type);
    is_null_ = storage_->id() == Id::NA || array_->IsNull(index_);
  }
}

template <typename T>
T ArrowValue::At(int buffer, int64_t ahead) const {
  T value;
  const int64_t place = array_->offset + index_ + ahead;
  std::memcpy(&value, array_->buffers[buffer].data + (place * sizeof(T)), sizeof(T));
  return value;
}

// For any type that is stored as one integer.
Int128 ArrowValue::Integer(const arrow::DataType& type) const {
  const bool is_unsigned = arrow::is_unsigned_integer(type.id());
  switch (type.byte_width()) {
    case 1:
      return is_unsigned ? Int128{At<uint8_t>()} : Int128{At<int8_t>()};
    case 2:
      return is_unsigned ? Int128{At<uint16_t>()} : Int128{At<int16_t>()};
    case 4:
      return is_unsigned ? Int128{At<uint32_t>()} : Int128{At<int32_t>()};
    case 8:
      return is_unsigned ? Int128{At<uint64_t>()} : Int128{At<int64_t>()};
    default:
      return At<Int128>();
  }
}

template <typename Offset>
std::string_view ArrowValue::VariableBytes() const {
  const auto* data = reinterpret_cast<const char*>(array_->buffers[2].data);
  return {data + At<Offset>(), data + At<Offset>(1, 1)};
}

std::string_view ArrowValue::Bytes() const {
  if (arrow::is_binary_like(storage_->id())) return VariableBytes<int32_t>();
  if (arrow::is_large_binary_like(storage_->id())) return VariableBytes<int64_t>();
  if (arrow::is_binary_view_like(storage_->id())) {
    const auto& view = array_->GetValues<arrow::BinaryViewType::c_type>(1)[index_];
    return arrow::util::FromBinaryView(view, array_->GetVariadicBuffers().data());
  }
  const int64_t width = storage_->byte_width();
  const auto* data = reinterpret_cast<const char*>(array_->buffers[1].data);
  return {data + ((array_->offset + index_) * width), static_cast<size_t>(width)};
}

Scalar ArrowValue::scalar() const {
  using enum Scalar::Kind;
  const arrow::DataType& type = *storage_;
  switch (type.id()) {
    case Id::BOOL:
      return {.kind = kBoolean,
              .number = arrow::bit_util::GetBit(array_->buffers[1].data, array_->offset + index_)};
    case Id::HALF_FLOAT:
      return {.kind = kFloat,
              .floating = arrow::util::Float16::FromBits(At<uint16_t>()).ToDouble()};
    case Id::FLOAT:
      return {.kind = kFloat, .floating = At<float>()};
    case Id::DOUBLE:
      return {.kind = kDouble, .floating = At<double>()};
    case Id::DECIMAL32:
    case Id::DECIMAL64:
    case Id::DECIMAL128:
    case Id::DECIMAL256: {
      const int scale = As<arrow::DecimalType>(type).scale();
      if (type.id() != Id::DECIMAL256 && scale >= 0 && scale <= kMaxDecimalDigits) {
        return {.kind = kExact, .scale = scale, .number = Integer(type)};
      }
      if (type.id() != Id::DECIMAL256) {
        return {.kind = kWide, .wide = Concat(ExactText(Integer(type), 0), "e", -int64_t{scale})};
      }
      const arrow::Decimal256 value(reinterpret_cast<const uint8_t*>(Bytes().data()));
      return {.kind = kWide, .wide = WideText(value, scale)};
    }
    case Id::DATE32:
      return {.kind = kDate, .number = Integer(type) * kNanosecondsPerDay};
    case Id::DATE64:
      return {.kind = kDate, .number = Integer(type) * NanosecondsIn(arrow::TimeUnit::MILLI)};
    case Id::TIME32:
    case Id::TIME64:
      return {.kind = kTime,
              .number = Integer(type) * NanosecondsIn(As<arrow::TimeType>(type).unit())};
    case Id::TIMESTAMP: {
      const bool has_zone =
          type_.kind == TypeKind::kTimestampTz || type_.kind == TypeKind::kTimestampTzNs;
      return {.kind = has_zone ? kTimestampTz : kTimestamp,
              .number = Integer(type) * NanosecondsIn(As<arrow::TimestampType>(type).unit())};
    }
    case Id::STRING:
    case Id::LARGE_STRING:
    case Id::STRING_VIEW:
      return {.kind = kString, .bytes = Bytes()};
    case Id::BINARY:
    case Id::LARGE_BINARY:
    case Id::BINARY_VIEW:
    case Id::FIXED_SIZE_BINARY:
      return {.kind = type_.kind == TypeKind::kUuid ? kUuid : kBytes, .bytes = Bytes()};
    default:
      return {.kind = kExact, .number = Integer(type)};
  }
}

ArrowValue ArrowValue::field(size_t position) const {
  return {array_->child_data[position], type_.fields[position].type, array_->offset + index_};
}

ArrowValue::Range ArrowValue::items() const {
  switch (storage_->id()) {
    case Id::LARGE_LIST:
      return {At<int64_t>(), At<int64_t>(1, 1)};
    case Id::LIST_VIEW:
      return {At<int32_t>(), int64_t{At<int32_t>()} + At<int32_t>(2)};
    case Id::LARGE_LIST_VIEW:
      return {At<int64_t>(), At<int64_t>() + At<int64_t>(2)};
    case Id::FIXED_SIZE_LIST: {
      const int64_t size = As<arrow::FixedSizeListType>(*storage_).list_size();
      return {(array_->offset + index_) * size, (array_->offset + index_ + 1) * size};
    }
    default:
      return {At<int32_t>(), At<int32_t>(1, 1)};
  }
}

ArrowValue ArrowValue::element(int64_t place) const {
  return {array_->child_data[0], type_.fields[0].type, place};
}

ArrowValue ArrowValue::key(int64_t place) const {
  return ArrowValue(array_->child_data[0], type_, place).field(0);
}

ArrowValue ArrowValue::value(int64_t place) const {
  return ArrowValue(array_->child_data[0], type_, place).field(1);
}

std::string ArrowValue::ToJson() const {
  std::string json;
  AppendJson(json);
  return json;
}

std::string ArrowValue::ToText() const {
  return is_null_ || type_.is_nested() ? ToJson() : scalar().ToText();
}

void ArrowValue::AppendJson(std::string& out) const {
  if (is_null_) {
    out += "null";
  } else if (!type_.is_nested()) {
    out += scalar().ToJson();
  } else {
    const bool is_struct = type_.kind == TypeKind::kStruct;
    const bool is_list = type_.kind == TypeKind::kList;
    const Range range = is_struct ? Range{0, std::ssize(type_.fields)} : items();
    out += is_list ? '[' : '{';
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (i > range.begin) out += ',';
      if (!is_list) {
        AppendJsonString(is_struct ? type_.fields[i].name : key(i).ToText(), out);
        out += ':';
      }
      (is_struct ? field(i) : is_list ? element(i) : value(i)).AppendJson(out);
    }
    out += is_list ? ']' : '}';
  }
}

}  // namespace frazil

// Arrow data of any type, seen a value at a time and in Iceberg's terms.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "iceberg/schema.h"

namespace arrow {
struct ArraySpan;
}

namespace frazil {

// The struct type that the rows of `schema` ask for, with the same fields in the same order at
// every depth. Fails on a type that has no counterpart, or nesting past kMaxNesting.
Result<iceberg::Type> RowTypeOf(const arrow::Schema& schema);

// `type`, or what an extension type stores.
const arrow::DataType& StorageOf(const arrow::DataType& type);

// A single value, with nothing rounded or cut.
struct Scalar {
  enum class Kind : uint8_t {
    kBoolean,
    kExact,  // An integer or a decimal.
    kWide,   // A decimal of 256 bits, as text.
    kFloat,
    kDouble,
    kDate,
    kTime,
    kTimestamp,
    kTimestampTz,
    kString,  // It may not be UTF-8.
    kUuid,
    kBytes,
  };

  Kind kind{};
  int scale = 0;
  iceberg::Int128 number = 0;  // A boolean, an unscaled number, or nanoseconds.
  double floating = 0;
  std::string_view bytes;
  std::string wide;

  // Rounded down.
  iceberg::Int128 microseconds() const { return (number / 1000) - (number % 1000 < 0 ? 1 : 0); }

  // As a string column would hold it. Bytes, and a string that is not UTF-8, are in base64.
  std::string ToText() const;
  std::string ToJson() const;
};

inline constexpr int64_t kNanosecondsPerDay = int64_t{86'400} * 1'000'000'000;
// Few engines show a year outside 1 to 9999. In days since 1970.
inline constexpr int64_t kFirstShownDay = -719'162;  // 0001-01-01
inline constexpr int64_t kEndShownDay = 2'932'897;   // 10000-01-01

// A decimal's text without an exponent, from that of its unscaled value, in which zero may be
// empty.
std::string WithScale(std::string digits, int64_t scale);

// One place in an array. `type` is the array's part of RowTypeOf; both outlive the value.
class ArrowValue {
 public:
  ArrowValue(const arrow::ArraySpan& array, const iceberg::Type& type, int64_t index);

  const iceberg::Type& type() const { return type_; }
  bool is_null() const { return is_null_; }

  // The rest are for a value that is not null, and is of the kind that each names.
  Scalar scalar() const;
  ArrowValue field(size_t position) const;

  // The places of a list's elements or a map's entries.
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
  };
  Range items() const;
  ArrowValue element(int64_t place) const;
  ArrowValue key(int64_t place) const;
  ArrowValue value(int64_t place) const;

  // For any value. A map is an object, whose keys are its keys' text.
  std::string ToJson() const;
  // A single value's text, or a nested one's JSON.
  std::string ToText() const;

 private:
  template <typename T>
  T At(int buffer = 1, int64_t ahead = 0) const;
  template <typename Offset>
  std::string_view VariableBytes() const;
  std::string_view Bytes() const;
  iceberg::Int128 Integer(const arrow::DataType& type) const;
  void AppendJson(std::string& out) const;

  const arrow::ArraySpan* array_;
  const arrow::DataType* storage_;
  const iceberg::Type& type_;
  int64_t index_;
  bool is_null_;
};

}  // namespace frazil

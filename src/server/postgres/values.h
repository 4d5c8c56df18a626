// Values on the wire, in Postgres's text and binary forms.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "server/parameters.h"

namespace frazil::server::postgres {

// In write_values.cc. Appends its length and the value. `oid` is that of TypeOf() its array.
void AppendValue(const arrow::Array& array, int64_t row, int32_t oid, bool is_binary,
                 std::string& out);

// Each takes what counts from 1970.
std::string DateText(int64_t days);
std::string TimeText(int64_t micros);
std::string TimestampText(int64_t micros, bool has_zone);

// In read_values.cc. A type that is not known is taken for text.
Result<Parameter> ReadParameter(int32_t oid, bool is_binary, std::optional<std::string_view> bytes);

}  // namespace frazil::server::postgres

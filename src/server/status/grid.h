// A small table of plain values that the server makes up, and what it takes to fill one.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/clock.h"
#include "base/error.h"
#include "iceberg/literal.h"
#include "iceberg/schema.h"

namespace frazil::sql {
class Session;
}

namespace frazil::server {

class Service;

// Rows are written as lists of plain values, so these convert by themselves.
struct Value {
  Value() = default;
  template <typename T>
  Value(const T& plain) {
    if constexpr (std::is_same_v<T, WallTime>) {
      literal = plain.time_since_epoch().count();
    } else if constexpr (std::is_same_v<T, Duration>) {
      literal = std::chrono::duration<double>(plain).count();
    } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
      literal = plain;
    } else if constexpr (std::is_integral_v<T>) {
      literal = static_cast<int64_t>(plain);
    } else {
      literal = std::string(plain);
    }
  }
  template <typename T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}

  iceberg::Literal literal;
};

inline Value NullIfEmpty(const std::string& text) { return text.empty() ? Value() : Value(text); }

using Grid = std::vector<std::vector<Value>>;

// Who asks.
struct Viewer {
  Service& service;
  const sql::Session& session;
  std::string_view statement;  // A table that is costly to fill may look at what is wanted of it.
};

struct SystemTable {
  iceberg::Schema schema() const;
  Result<std::shared_ptr<arrow::RecordBatch>> Read(const Viewer& viewer) const;

  std::string_view space;
  std::string_view name;
  // As CREATE TABLE takes them. Those that a row leaves out are null. Empty for a view.
  std::string_view columns;
  Result<Grid> (*fill)(const Viewer& viewer) = nullptr;  // Null if it never has rows.
  std::string_view view;                                 // A query over others.
};

std::span<const SystemTable> StatusTables();    // Frazil's own, and Materialize's views of them.
std::span<const SystemTable> PostgresTables();  // pg_catalog and information_schema.

}  // namespace frazil::server

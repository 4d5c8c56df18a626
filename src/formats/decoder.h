// What every format implements: whole records in, Arrow columns out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "base/properties.h"
#include "formats/layout.h"
#include "formats/records.h"
#include "formats/widening.h"

namespace frazil {

// A record that cannot be a row.
struct Rejected {
  int64_t number = 0;  // Of its line or row, as in Records::first_number.
  std::string error;
  std::string record;
  // What the dead letter holds in place of `error`, if the format has a form of its own for that.
  std::string report;
  int64_t ordinal = 0;  // How many rows and rejected records came before it. RowBuilder sets it.
};

// Where a row came from.
struct Trace {
  int64_t number = 0;       // As in Rejected.
  std::string_view record;  // Within the Records. Empty if they are a batch.
};

enum class RescueCause : uint8_t {
  kMisfit,    // The column's type cannot hold the value.
  kNoColumn,  // The column limit is reached, or no column can have the name.
  kRepeated,  // The record has another value for the same column.
};

// The values of one column that were rescued.
struct RescueNote {
  RescueCause cause{};
  std::string type;     // The column's.
  std::string example;  // The first of them, as JSON; cut short if it is long.
  int64_t count = 0;
};

struct Decoded {
  // If there are any, nothing else is set: adapt the layout, and decode the records again.
  std::vector<Surprise> surprises;

  std::shared_ptr<arrow::ArrayData> rows;  // A struct of the layout's stored columns.
  // Text, one for each row; or null if nothing was rescued.
  std::shared_ptr<arrow::ArrayData> rescued;
  int64_t rescued_values = 0;
  std::map<std::string, RescueNote> rescue_notes;  // By column, for the first few columns.
  std::vector<Rejected> rejected;
  int64_t extra_rows = 0;     // Those that came of a record which gave several.
  std::vector<Trace> traces;  // One for each row, if the layout asks for them.

  // The records that are left, because rows of this layout would have taken too much memory.
  std::optional<Records> rest;
};

// Keeps no state between calls, so any number of threads may use one at once.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // A bad record is no failure: it is rejected. Build the result with a RowBuilder.
  virtual Result<Decoded> Decode(const Records& records, const Layout& layout) const = 0;

  // Where one of `records` stands in its input, for people: "line 7", "partition 3, offset 9".
  virtual std::string Place(const Records& records, int64_t number) const;

  // What it takes to decode that record again, beside its bytes. A dead letter keeps it.
  virtual Properties Details(const Records& records, int64_t number) const;

  // The columns that are unique upstream in the table that `records` belong to, such as its
  // primary key. Nothing if that is not known, and none if it is known to have no key.
  virtual std::optional<std::vector<std::string>> KeyOf(const Records& /*records*/) const {
    return std::nullopt;
  }

  // Fetches what Decode will need from elsewhere, such as a registry's schemas. The thread that
  // reads the source calls it first. After kRetryable it is called again, for as long as it takes.
  virtual Status Prepare(const Records& /*records*/) const { return Status::OK(); }
};

// The rows with exactly the fields of `schema`, found by name at every depth. Those that the rows
// lack are null. Copies no values.
Result<std::shared_ptr<arrow::RecordBatch>> ToBatch(const Decoded& decoded,
                                                    std::shared_ptr<arrow::Schema> schema);

}  // namespace frazil

// Keeps the layout in step with what decoders find. It is pure bookkeeping, for one thread.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/layout.h"
#include "formats/widening.h"
#include "iceberg/schema.h"

namespace frazil {

struct InferenceOptions {
  std::vector<iceberg::Field> fixed_columns;
  std::optional<DateOrder> date_order;
  int max_columns = 1000;    // Counting the fields at every depth that hold single values.
  bool adds_columns = true;  // If not, a table that has columns gets no more.
  bool wants_traces = false;
  std::vector<std::string> sparse_prefixes;  // Columns named so start out dormant.
};

class Inference {
 public:
  explicit Inference(InferenceOptions options);

  // Starts a batch on a table with these columns, and forgets all provisional ones. Fails if a
  // fixed column is at odds with the table's.
  Status Rebase(const iceberg::Schema& committed, int format_version);

  // From the next Rebase on.
  void SetFixedColumns(std::vector<iceberg::Field> columns) {
    options_.fixed_columns = std::move(columns);
  }

  // From the next Rebase on, these columns are required. `takes_changes` adds those of changes.h.
  void SetKey(std::vector<std::string> key, bool takes_changes);

  // The same object for as long as nothing changes.
  const std::shared_ptr<const Layout>& layout() const { return published_; }

  // Takes the surprises that were found with layout().
  void Adapt(std::span<const Surprise> surprises);

  // The batch now has rows that were decoded with layout().
  void NoteWritten();
  // Whether those rows would come out differently now, or may yet. If so, go on to the end of the
  // batch to see all that it holds, call Restart, and read it again.
  bool must_restart() const { return must_restart_; }
  // Fails if dates that can be read either way can be neither settled nor kept as text.
  Status Restart();

 private:
  void Apply(const Surprise& surprise);
  void Describe(const iceberg::Field& described);
  void Wake(std::string_view name);
  void PutToSleep(Layout& next) const;
  void Retype(Column& column, const Need& need);
  void Publish();

  InferenceOptions options_;
  std::vector<std::string> key_;
  bool takes_changes_ = false;
  Layout layout_;
  std::shared_ptr<const Layout> published_;
  bool is_marked_written_ = false;
  bool must_restart_ = false;
  int typed_columns_ = 0;
  int all_columns_ = 0;
};

}  // namespace frazil

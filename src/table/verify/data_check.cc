#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "iceberg/arrow_literal.h"
#include "iceberg/reserved_fields.h"
#include "iceberg/values.h"
#include "table/scan/ranges.h"
#include "table/scan/reader.h"
#include "table/verify/checks.h"
#include "table/write/batches.h"
#include "table/write/metrics.h"
#include "table/write/row_keys.h"

namespace frazil {
namespace {

using iceberg::Literal;

// A primitive that is inside no list or map.
struct Column {
  const iceberg::Field* field;
  std::string name;
  std::vector<int> path;
  bool is_required;  // And so is each struct above it.
};

void AddColumns(const std::vector<iceberg::Field>& fields, const Column& parent,
                std::vector<Column>& columns) {
  for (int i = 0; const iceberg::Field& field : fields) {
    Column column{&field, parent.name + field.name, parent.path,
                  parent.is_required && field.required};
    column.path.push_back(i++);
    if (field.type.kind == iceberg::TypeKind::kStruct) {
      column.name += '.';
      AddColumns(field.type.fields, column, columns);
    } else if (field.type.kind < iceberg::TypeKind::kUnknown) {
      columns.push_back(std::move(column));
    }
  }
}

void Summarize(const arrow::Array& values, const iceberg::Type& type, ValueSummary& summary) {
  summary.entries += values.length();
  summary.nulls += values.null_count();
  if (values.null_count() == values.length()) return;
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    const Literal value = iceberg::LiteralAt(*values.data(), type, row);
    if (iceberg::IsNaN(value)) {
      ++summary.nans;
    } else {
      summary.Include(value);
    }
  }
}

bool IsBound(const Literal& bound) { return !iceberg::IsNull(bound) && !iceberg::IsNaN(bound); }

// Writers count differently inside structs, so there it is enough that no query is misled.
bool AreCountsRight(const iceberg::DataFile& file, const Column& column,
                    const ValueSummary& found) {
  const auto metrics = file.metrics.find(column.field->id);
  if (metrics == file.metrics.end()) return true;
  const iceberg::ColumnMetrics& said = metrics->second;
  if (said.nans.value_or(found.nans) != found.nans) return false;
  if (column.path.size() == 1) {
    return said.nulls.value_or(found.nulls) == found.nulls &&
           said.values.value_or(found.entries) == found.entries;
  }
  return found.nulls == found.entries || !said.nulls || said.nulls != said.values;
}

std::string ProblemOf(const iceberg::DataFile& file, const Column& column,
                      const ValueSummary& found) {
  if (column.is_required && found.nulls > 0) return "is required, and has nulls";
  if (!AreCountsRight(file, column, found)) {
    return Concat("has ", found.nulls, " nulls and ", found.nans, " NaNs among ", found.entries,
                  " values, and its manifest says otherwise");
  }
  if (iceberg::IsNull(found.least)) return "";
  const ValueRange range = RangeOf(file, column.field->id, column.field->type);
  if (IsBound(range.lower) && iceberg::Compare(found.least, range.lower) < 0) {
    return "has a value below its lower bound, so queries may miss rows";
  }
  if (IsBound(range.upper) && iceberg::Compare(found.greatest, range.upper) > 0) {
    return "has a value above its upper bound, so queries may miss rows";
  }
  return "";
}

bool IsOnly(const Partitioner& partitions, const std::vector<Literal>& recorded) {
  const auto is_same = [](const Literal& a, const Literal& b) {
    return iceberg::Compare(a, b) == 0;
  };
  return partitions.size() == 0 ||
         (partitions.size() == 1 &&
          std::ranges::equal(partitions.ValuesOf(PartitionId{}), recorded, is_same));
}

class DataCheck {
 public:
  DataCheck(const iceberg::TableMetadata& metadata, TableReader& reader, Findings& findings)
      : metadata_(metadata), reader_(reader), findings_(findings) {
    AddColumns(metadata.schema().fields, {.is_required = true}, columns_);
  }

  Status Visit(const ScanTask& task) {
    return findings_.AddOrFail(Read(task), {"data", task.data.file.path});
  }

  int64_t live_rows() const { return live_rows_; }

 private:
  // Nothing if the rows no longer tell their partition, as after a column was dropped.
  std::optional<Partitioner> PartitionerOf(const iceberg::DataFile& file) const {
    const iceberg::PartitionSpec* spec = metadata_.FindSpec(file.spec);
    if (spec == nullptr || spec->fields.empty()) return std::nullopt;
    Result<Partitioner> made = Partitioner::Make(*spec, metadata_.schema());
    return made.ok() ? std::optional(*std::move(made)) : std::nullopt;
  }

  Status Read(const ScanTask& task) {
    const iceberg::DataFile& file = task.data.file;
    std::vector<ValueSummary> summaries(columns_.size());
    std::optional<Partitioner> partitions = PartitionerOf(file);
    int64_t rows = 0;
    const auto tally = [&](const BatchPtr& batch) -> Status {
      rows += batch->num_rows();
      live_rows_ += arrow::BooleanArray(batch->column_data().back()).false_count();
      if (partitions) ARROW_RETURN_NOT_OK(partitions->Assign(*batch, metadata_.schema()));
      for (size_t i = 0; i < columns_.size(); ++i) {
        ARROW_ASSIGN_OR_RAISE(const auto values, ColumnAt(*batch, columns_[i].path));
        Summarize(*values, columns_[i].field->type, summaries[i]);
      }
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(reader_.ForEachBatch(task, tally));

    const auto add = [&](std::string problem) {
      findings_.Add({"data", file.path, std::move(problem)});
    };
    if (rows != file.records)
      add(Concat("it has ", rows, " rows, and is recorded with ", file.records));
    if (partitions && !IsOnly(*partitions, file.partition)) {
      add("it has rows of another partition, so queries may miss them");
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::string problem = ProblemOf(file, columns_[i], summaries[i]);
      if (!problem.empty()) add(Concat("column ", columns_[i].name, " ", problem));
    }
    ARROW_ASSIGN_OR_RAISE(const iceberg::PositionSet deleted, reader_.DeletedPositions(task));
    if (deleted.CountBelow(rows) != deleted.size()) add("a delete names a row past its end");
    return Status::OK();
  }

  const iceberg::TableMetadata& metadata_;
  TableReader& reader_;
  Findings& findings_;
  std::vector<Column> columns_;
  std::atomic<int64_t> live_rows_ = 0;
};

}  // namespace

Result<int64_t> CheckData(const Table& table, std::span<const ScanTask> tasks, Findings& findings) {
  iceberg::Schema columns = table.metadata->schema();
  columns.fields.push_back(iceberg::IsDeletedColumn());
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, {.columns = columns}));
  DataCheck check(*table.metadata, *reader, findings);
  ARROW_RETURN_NOT_OK(
      ForEachSideBySide(tasks.size(), [&](size_t i) { return check.Visit(tasks[i]); }));
  return check.live_rows();
}

}  // namespace frazil

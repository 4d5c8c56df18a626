#include "table/copy_rows.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "iceberg/reserved_fields.h"
#include "table/retyped.h"
#include "table/scan/reader.h"

namespace frazil {
namespace {

// The last column of `rows` has their positions.
Result<BatchPtr> Without(const BatchPtr& rows, const iceberg::PositionSet* left_out) {
  if (left_out == nullptr) return rows;
  const auto* positions = rows->column_data().back()->GetValues<int64_t>(1);
  std::vector<RowRef> kept;
  for (uint32_t row = 0; row < rows->num_rows(); ++row) {
    if (!left_out->contains(positions[row])) kept.push_back({0, row});
  }
  return std::ssize(kept) == rows->num_rows() ? rows : Gather({&rows, 1}, kept);
}

// Gives the sources' rows in order. The next batch of the first few is always being read, which
// keeps the writer busy and hides an object store's delay for each small file.
class ReadAhead {
 public:
  ReadAhead(TableReader& reader, std::span<const CopySource> sources, int64_t memory_bytes)
      : reader_(reader), sources_(sources), memory_bytes_(memory_bytes) {}

  size_t source() const { return next_source_ - open_.size(); }

  // Null at the end.
  Result<BatchPtr> Next() {
    for (OpenMore(); !open_.empty(); open_.pop_front(), OpenMore()) {
      Open& first = open_.front();
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, first.next.get());
      if (!batch) continue;
      first.next = std::async(SideBySide(), [&first] { return first.rows->Next(); });
      return batch;
    }
    return nullptr;
  }

 private:
  struct Open {
    int64_t bytes = 0;
    std::unique_ptr<TaskReader> rows;
    std::future<Result<BatchPtr>> next;  // Last, so that it is awaited before `rows` go.
  };

  void OpenMore() {
    constexpr size_t kMaxOpen = 8;
    constexpr int64_t kInflation = 8;  // From a file's bytes to what reading it takes.
    int64_t held = 0;
    for (const Open& open : open_) held += open.bytes;
    for (; next_source_ < sources_.size() && open_.size() < kMaxOpen; ++next_source_) {
      const ScanTask& task = *sources_[next_source_].task;
      const int64_t bytes = task.data.file.size * kInflation;
      held += bytes;
      if (!open_.empty() && held > memory_bytes_) return;
      Open& open = open_.emplace_back(bytes);
      open.next = std::async(SideBySide(), [this, &task, &open]() -> Result<BatchPtr> {
        ARROW_ASSIGN_OR_RAISE(open.rows, reader_.Open(task));
        return open.rows->Next();
      });
    }
  }

  TableReader& reader_;
  const std::span<const CopySource> sources_;
  const int64_t memory_bytes_;
  size_t next_source_ = 0;
  std::deque<Open> open_;
};

}  // namespace

Result<std::vector<iceberg::DataFile>> CopyRows(const Table& table,
                                                std::span<const CopySource> sources,
                                                WriteResources resources,
                                                std::optional<WriteTarget> target,
                                                const RowAnnotator& annotate) {
  if (!target) target = TargetOf(*table.metadata);
  const int64_t read_bytes = resources.memory_bytes / 8;
  resources.memory_bytes -= 2 * read_bytes;
  ReadOptions options{.columns = table.metadata->schema(), .delete_cache_bytes = read_bytes};
  std::erase_if(options.columns.fields, [&](const iceberg::Field& column) {
    return column.type.is_nested() && FindField(target->schema.fields, column.name) == nullptr;
  });
  for (iceberg::Schema* schema : {&options.columns, &target->schema}) {
    if (FindProperty(table.metadata->properties, iceberg::kViewProperty)) {
      schema->fields.push_back(iceberg::PartialsColumn());
    }
    if (table.metadata->format_version < 3) continue;
    schema->fields.push_back(iceberg::RowIdColumn());
    schema->fields.push_back(iceberg::LastUpdatedColumn());
  }
  options.columns.fields.push_back(iceberg::PositionColumn());
  ARROW_ASSIGN_OR_RAISE(options.superseded_ids, SupersededIds(*table.metadata));
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, std::move(options)));
  ARROW_ASSIGN_OR_RAISE(TableWriter writer,
                        TableWriter::Make(table.storage, *std::move(target), std::move(resources)));
  ReadAhead rows(*reader, sources, read_bytes);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows.Next());
    if (!batch) return std::move(writer).Finish();
    ARROW_ASSIGN_OR_RAISE(batch, Without(batch, sources[rows.source()].left_out));
    if (annotate) ARROW_RETURN_NOT_OK(annotate(rows.source(), batch).Value(&batch));
    ARROW_RETURN_NOT_OK(writer.Append(std::move(batch)));
  }
}

}  // namespace frazil

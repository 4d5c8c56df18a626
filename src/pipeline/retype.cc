#include "pipeline/retype.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "formats/retyper.h"
#include "table/add_data.h"
#include "table/copy_rows.h"
#include "table/maintain/inventory.h"
#include "table/maintain/rewrite_deletes.h"
#include "table/retyped.h"
#include "table/scan/changes.h"
#include "table/write/position_deletes.h"

namespace frazil {
namespace {

using iceberg::DataFile;

// Each data file becomes one file with the same rows in the same places, the deleted ones too. So
// whatever other writers delete meanwhile, an attempt only has to convert the files that are new.
class Retyping {
 public:
  Retyping(Workplace& place, const iceberg::ColumnPath& column, const iceberg::Type& type)
      : place_(place), column_(column), type_(type) {}

  Status Run() {
    const Status status = place_.Commit(std::bind_front(&Retyping::Plan, this));
    if (KindOf(status) == ErrorKind::kCommitUnknown) return status;
    if (!status.ok()) action_.Discard(*place_.table.storage);
    DeleteCopiesBut(status.ok() ? committed_ : std::set<std::string>());
    return status;
  }

 private:
  Status Plan(Draft& draft) {
    const Table table = draft.table();
    if (table.metadata->FindSnapshot(action_.snapshot_id()) != nullptr) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(now_, Inventory::Take(table, iceberg::kMainBranch));
    Status converted = ConvertNewFiles(table);
    if (retyper_ && retyper_->needs_rescued()) {
      adds_rescued_ = true;
      converted = ConvertNewFiles(table);
    }
    ARROW_RETURN_NOT_OK(converted);
    base_ = table;
    ARROW_RETURN_NOT_OK(SetSchema(draft, schema_));
    if (new_id_ != old_id_) ARROW_RETURN_NOT_OK(NoteRetyped(draft, old_id_, new_id_));
    committed_.clear();
    const auto has_copy = [&](const ScanTask& task) { return CopyOf(task).has_value(); };
    if (std::ranges::none_of(now_.tasks, has_copy)) return Status::OK();
    return action_.Plan(draft, {{std::string(kUpkeepJobKey), "column-type"}});
  }

  Status ConvertNewFiles(const Table& table) {
    ARROW_RETURN_NOT_OK(PlanSchema(*table.metadata));
    for (const ScanTask& task : now_.tasks) {
      if (copies_.contains(task.data.file.path)) continue;
      ARROW_ASSIGN_OR_RAISE(std::optional<DataFile> copy, Convert(table, {.data = task.data}));
      copies_[task.data.file.path] = std::move(copy);
    }
    return Status::OK();
  }

  Status PlanSchema(const iceberg::TableMetadata& table) {
    iceberg::SchemaEditor editor(table);
    ARROW_ASSIGN_OR_RAISE(old_id_, editor.IdOf(column_));
    ARROW_ASSIGN_OR_RAISE(new_id_, editor.Retype(column_, type_));
    ARROW_RETURN_NOT_OK(CheckPossible(table));
    if (adds_rescued_ && !editor.Has({std::string(kRescuedColumn)})) {
      ARROW_RETURN_NOT_OK(
          editor.Add({std::string(kRescuedColumn)}, {iceberg::TypeKind::kString}, "", {}));
    }
    ARROW_RETURN_NOT_OK(CheckSchema(editor.schema(), table.format_version));
    if (editor.schema() == schema_ && table.format_version == format_version_) return Status::OK();
    DeleteCopiesBut({});
    schema_ = editor.schema();
    format_version_ = table.format_version;
    retyper_.emplace(table.schema(), old_id_, schema_, new_id_, format_version_);
    return Status::OK();
  }

  Status CheckPossible(const iceberg::TableMetadata& table) const {
    const iceberg::Field* rescued = iceberg::FindField(table.schema().fields, kRescuedColumn);
    if (rescued != nullptr && (rescued->id == old_id_ || rescued->name != kRescuedColumn ||
                               rescued->type.kind != iceberg::TypeKind::kString)) {
      return Error(ErrorKind::kUsage, kRescuedColumn, " has to be a string column of that name");
    }
    for (const auto& [name, ref] : table.refs) {
      if (new_id_ == old_id_ || ref.is_tag || name == iceberg::kMainBranch) continue;
      return Error(ErrorKind::kUsage, "branch ", Quoted(name), " would lose the column's values, ",
                   "since all branches have the same columns. Publish or drop it first");
    }
    return Status::OK();
  }

  // Nothing if the file can stay as it is.
  Result<std::optional<DataFile>> Convert(const Table& table, const ScanTask& task) {
    if (new_id_ == old_id_) {
      ARROW_ASSIGN_OR_RAISE(const bool is_needed, HasValuesToTakeBack(table, task));
      if (!is_needed) return std::nullopt;
    }
    WriteTarget target{.table_location = table.metadata->location,
                       .properties = table.metadata->properties,
                       .schema = schema_,
                       .spec = *table.metadata->FindSpec(task.data.file.spec)};
    target.properties["write.target-file-size-bytes"] = Concat(int64_t{1} << 50);
    const CopySource source{&task};
    ARROW_ASSIGN_OR_RAISE(
        std::vector<DataFile> files,
        CopyRows(table, {&source, 1}, WithTemporaryFolder(place_.memory_bytes), std::move(target),
                 [&](size_t, const BatchPtr& rows) { return retyper_->Convert(*rows); }));
    if (files.size() <= 1) return files.empty() ? std::optional<DataFile>() : files[0];
    DeleteFiles(*table.storage, files);
    return Error(ErrorKind::kUsage, task.data.file.path, " has rows of several partitions. Call ",
                 "rewrite_data_files with the option rewrite-all first");
  }

  Result<bool> HasValuesToTakeBack(const Table& table, const ScanTask& task) const {
    const auto* rescued = iceberg::FindField(table.metadata->schema().fields, kRescuedColumn);
    if (rescued == nullptr) return false;
    ARROW_ASSIGN_OR_RAISE(const auto reader,
                          TableReader::Make(table, {.columns = {.fields = {*rescued}}}));
    ARROW_ASSIGN_OR_RAISE(const auto rows, reader->Open(task));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
      if (!batch) return false;
      for (const std::optional<std::string_view> text : arrow::StringArray(batch->column_data(0))) {
        if (text && retyper_->IsMentionedIn(*text)) return true;
      }
    }
  }

  const std::optional<DataFile>& CopyOf(const ScanTask& task) const {
    return copies_.at(task.data.file.path);
  }

  Status Resolve(Draft& draft, FileChanges& changes) {
    ARROW_ASSIGN_OR_RAISE(const auto reader, MakeDeletionReader(base_, place_.memory_bytes / 2));
    std::vector<DeletedRows> deleted;
    for (ScanTask& task : now_.tasks) {
      const std::optional<DataFile>& copy = CopyOf(task);
      if (!copy) continue;
      ARROW_ASSIGN_OR_RAISE(iceberg::PositionSet positions, reader->DeletedPositions(task));
      ARROW_ASSIGN_OR_RAISE(const auto by_equality, DeletedByEquality(*reader, task));
      positions.AddAll(by_equality);
      task.deletes.clear();
      changes.removed.push_back(task.data.file);
      if (positions.size() >= copy->records) continue;
      changes.added.push_back(*copy);
      committed_.insert(copy->path);
      if (!positions.empty()) deleted.push_back({&*copy, std::move(positions)});
    }
    changes.removed.append_range(now_.UnusedDeletes());
    ARROW_ASSIGN_OR_RAISE(const auto files, WritePositionDeletes(draft.table(), deleted));
    AddForAttempt(files, draft, changes);
    return Status::OK();
  }

  void DeleteCopiesBut(const std::set<std::string>& kept) {
    for (const auto& [original, copy] : std::exchange(copies_, {})) {
      if (copy && !kept.contains(copy->path)) DeleteUnused(*place_.table.storage, {copy->path});
    }
  }

  Workplace& place_;
  const iceberg::ColumnPath& column_;
  const iceberg::Type& type_;
  AddData action_{{.resolve = std::bind_front(&Retyping::Resolve, this)}};
  bool adds_rescued_ = false;

  // What the copies were written for.
  iceberg::Schema schema_;
  int format_version_ = 0;
  iceberg::FieldId old_id_{};
  iceberg::FieldId new_id_{};
  std::optional<Retyper> retyper_;
  std::map<std::string, std::optional<DataFile>> copies_;  // By the original's path.

  // Of the last attempt.
  Table base_;
  Inventory now_;
  std::set<std::string> committed_;
};

}  // namespace

Status RetypeColumn(Workplace& place, const iceberg::ColumnPath& column,
                    const iceberg::Type& type) {
  return Retyping(place, column, type).Run();
}

}  // namespace frazil

#include "pipeline/dead_letters.h"

#include <algorithm>
#include <array>
#include <utility>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include "base/log.h"
#include "formats/text/encoding.h"
#include "iceberg/arrow_schema.h"
#include "iceberg/evolution.h"
#include "pipeline/receipt.h"
#include "pipeline/side_table.h"
#include "table/orphan_fence.h"

namespace frazil {
namespace {

constexpr std::string_view kReceiptTopic = "dead-letters";

using iceberg::TypeKind;

constexpr int64_t kBatchBytes = int64_t{1} << 20;

iceberg::Schema Columns(bool has_details = false) {
  iceberg::Schema columns{
      .fields = {{.name = "source", .type = {.kind = TypeKind::kString}},
                 {.name = "position", .type = {.kind = TypeKind::kString}},
                 {.name = "error", .type = {.kind = TypeKind::kString}},
                 {.name = "record", .type = {.kind = TypeKind::kBinary}},
                 {.name = "rejected_at", .type = {.kind = TypeKind::kTimestampTz}}}};
  if (has_details)
    columns.fields.push_back({.name = std::string(kDetailsColumn), .type = {TypeKind::kString}});
  return columns;
}

// An error may quote the very bytes that made a record bad, and readers refuse such a string.
Status AppendText(arrow::StringBuilder& column, std::string_view text) {
  if (IsUtf8(text)) return column.Append(text);
  std::string ascii(text);
  std::ranges::replace_if(ascii, [](unsigned char byte) { return byte >= 0x80; }, '?');
  return column.Append(ascii);
}

std::string ToJson(const Properties& details) {
  std::string json;
  for (const auto& [name, value] : details) {
    AppendJsonString(name, json += json.empty() ? '{' : ',');
    AppendJsonString(value, json += ':');
  }
  return json + '}';
}

Status AppendPending(Catalog& catalog, Clock& clock, const TableName& name, const Receipt& receipt,
                     const PendingDeadLetters& pending) {
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, catalog.Load(name));
  if (!table || table->metadata->uuid != pending.table_uuid) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const bool is_there, receipt.IsIn(*table->metadata));
  if (is_there) return catalog.Repair(*table);

  ARROW_ASSIGN_OR_RAISE(const WriteTarget written, SideTableTarget(*table, Columns()));
  NewData data = DataFor(written, pending.files);
  ARROW_ASSIGN_OR_RAISE(const auto lost, LostFiles(*table, pending.files));
  for (const iceberg::DataFile& file : lost) {
    Log(LogLevel::kWarning, Concat(file.records, " dead letters are lost: ", file.path,
                                   " was deleted before it was added to its table"));
    std::erase(data.files, file);
  }
  ARROW_ASSIGN_OR_RAISE(data.past_fence, OrphanFenceOf(*table->metadata));
  return AddOnce(catalog, clock, *table, std::move(data), receipt).status();
}

}  // namespace

TableName DeadLetterTableName(const TableName& table) {
  return {.namespace_levels = table.namespace_levels, .name = table.name + "_dead_letters"};
}

class DeadLetterWriter::Impl {
 public:
  Impl(Catalog& catalog, Clock& clock, TableName name, WriteResources resources)
      : catalog_(catalog),
        clock_(clock),
        name_(std::move(name)),
        resources_(std::move(resources)) {}

  Status Add(const DeadLetter& letter) {
    if (!writer_) ARROW_RETURN_NOT_OK(Start());
    if (!letter.details.empty() && !has_details_) ARROW_RETURN_NOT_OK(AddDetailsColumn());
    if (has_details_)
      ARROW_RETURN_NOT_OK(letter.details.empty() ? details_.AppendNull()
                                                 : AppendText(details_, ToJson(letter.details)));
    ARROW_RETURN_NOT_OK(AppendText(sources_, letter.source));
    ARROW_RETURN_NOT_OK(AppendText(positions_, letter.position));
    ARROW_RETURN_NOT_OK(AppendText(errors_, letter.error));
    ARROW_RETURN_NOT_OK(records_.Append(letter.record));
    ARROW_RETURN_NOT_OK(times_.Append(clock_.Now().time_since_epoch().count()));
    ++count_;
    const int64_t held = sources_.value_data_length() + positions_.value_data_length() +
                         errors_.value_data_length() + records_.value_data_length() +
                         details_.value_data_length();
    return held < kBatchBytes ? Status::OK() : Flush();
  }

  Result<DeadLetterFiles> Finish() {
    if (!writer_) return DeadLetterFiles{};
    ARROW_RETURN_NOT_OK(Flush());
    ARROW_ASSIGN_OR_RAISE(auto files, std::move(*writer_).Finish());
    return DeadLetterFiles{.table = table_, .files = std::move(files)};
  }

  const TableName& name() const { return name_; }
  int64_t count() const { return count_; }

 private:
  Status Start() {
    ARROW_ASSIGN_OR_RAISE(table_, LoadOrCreateSideTable(catalog_, clock_, name_, Columns()));
    ARROW_ASSIGN_OR_RAISE(WriteTarget target, SideTableTarget(table_, Columns()));
    schema_ = iceberg::ToArrow(target.schema);
    ARROW_ASSIGN_OR_RAISE(TableWriter writer,
                          TableWriter::Make(table_.storage, std::move(target), resources_));
    writer_ = std::make_unique<TableWriter>(std::move(writer));
    return Status::OK();
  }

  Status AddDetailsColumn() {
    ARROW_RETURN_NOT_OK(Flush());
    has_details_ = true;
    ARROW_RETURN_NOT_OK(Commit(catalog_, clock_, table_, [](Draft& draft) {
      const iceberg::TableMetadata& table = draft.metadata();
      return SetSchema(draft,
                       iceberg::MergeByName(table.schema(), Columns(true), table.last_column_id));
    }));
    ARROW_ASSIGN_OR_RAISE(WriteTarget target, SideTableTarget(table_, Columns(true)));
    schema_ = iceberg::ToArrow(target.schema);
    return writer_->Evolve(std::move(target.schema));
  }

  Status Flush() {
    const int64_t rows = times_.length();
    if (rows == 0) return Status::OK();
    arrow::ArrayVector columns;
    for (arrow::ArrayBuilder* builder : std::array<arrow::ArrayBuilder*, 5>{
             &sources_, &positions_, &errors_, &records_, &times_}) {
      ARROW_RETURN_NOT_OK(builder->Finish(&columns.emplace_back()));
    }
    if (has_details_) ARROW_RETURN_NOT_OK(details_.Finish(&columns.emplace_back()));
    return writer_->Append(arrow::RecordBatch::Make(schema_, rows, std::move(columns)));
  }

  Catalog& catalog_;
  Clock& clock_;
  TableName name_;
  WriteResources resources_;
  int64_t count_ = 0;

  Table table_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<TableWriter> writer_;
  arrow::StringBuilder sources_;
  arrow::StringBuilder positions_;
  arrow::StringBuilder errors_;
  arrow::BinaryBuilder records_;
  bool has_details_ = false;
  arrow::StringBuilder details_;
  arrow::TimestampBuilder times_{arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"),
                                 arrow::default_memory_pool()};
};

DeadLetterWriter::DeadLetterWriter(Catalog& catalog, Clock& clock, const TableName& table,
                                   WriteResources resources)
    : impl_(std::make_unique<Impl>(catalog, clock, table, std::move(resources))) {}
DeadLetterWriter::DeadLetterWriter(DeadLetterWriter&&) noexcept = default;
DeadLetterWriter& DeadLetterWriter::operator=(DeadLetterWriter&&) noexcept = default;
DeadLetterWriter::~DeadLetterWriter() = default;

Status DeadLetterWriter::Add(const DeadLetter& letter) {
  return SideTableFailure(impl_->Add(letter), impl_->name());
}

int64_t DeadLetterWriter::count() const { return impl_->count(); }

Result<DeadLetterFiles> DeadLetterWriter::Finish() && {
  Result<DeadLetterFiles> files = impl_->Finish();
  ARROW_RETURN_NOT_OK(SideTableFailure(files.status(), impl_->name()));
  return files;
}

Result<std::vector<std::string>> LostDeadLetters(Catalog& catalog, const TableName& name,
                                                 const Table& target, std::string_view sink,
                                                 const Progress& progress) {
  std::vector<std::string> lost;
  if (!progress.dead_letters) return lost;
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog.Load(name));
  if (!table || table->metadata->uuid != progress.dead_letters->table_uuid) return lost;
  const Receipt receipt(kReceiptTopic, sink, target, progress);
  ARROW_ASSIGN_OR_RAISE(const bool is_there, receipt.IsIn(*table->metadata));
  if (is_there) return lost;
  ARROW_ASSIGN_OR_RAISE(const auto files, LostFiles(*table, progress.dead_letters->files));
  for (const iceberg::DataFile& file : files) lost.push_back(file.path);
  return lost;
}

Status AppendPendingDeadLetters(Catalog& catalog, Clock& clock, const TableName& name,
                                const Table& target, std::string_view sink,
                                const Progress& progress) {
  if (!progress.dead_letters || progress.batches.empty()) return Status::OK();
  const Receipt receipt(kReceiptTopic, sink, target, progress);
  return SideTableFailure(AppendPending(catalog, clock, name, receipt, *progress.dead_letters),
                          name);
}

}  // namespace frazil

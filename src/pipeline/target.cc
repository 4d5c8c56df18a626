#include "pipeline/target.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "iceberg/arrow_schema.h"
#include "iceberg/evolution.h"
#include "iceberg/left_out.h"
#include "iceberg/metadata.h"
#include "pipeline/keying.h"
#include "pipeline/sink_table.h"
#include "table/orphan_fence.h"

namespace frazil {
namespace {

InferenceOptions InferenceOptionsOf(const SinkOptions& options) {
  return {.fixed_columns = options.fixed_columns,
          .date_order = options.date_order,
          .max_columns = options.max_columns,
          .adds_columns = options.evolves_schema,
          .sparse_prefixes = options.conventions.sparse_prefixes};
}

Status Stamp(arrow::ArrayData& rows, const std::string& column, WallTime time) {
  const int index = static_cast<const arrow::StructType&>(*rows.type).GetFieldIndex(column);
  if (index < 0 || rows.child_data[index]->type->id() != arrow::Type::TIMESTAMP)
    return Status::OK();
  const arrow::TimestampScalar stamp(time.time_since_epoch().count(), rows.child_data[index]->type);
  ARROW_ASSIGN_OR_RAISE(const auto stamps, arrow::MakeArrayFromScalar(stamp, rows.length));
  rows.child_data[index] = stamps->data();
  return Status::OK();
}

}  // namespace

Target::Target(const SinkOptions& options, Clock& clock, Stager stage)
    : options_(options),
      clock_(clock),
      stage_(std::move(stage)),
      inference_(InferenceOptionsOf(options)) {}

Status Target::Adopt(std::optional<Table> table) {
  table_ = std::move(table);
  schema_ = table_ ? table_->metadata->schema() : iceberg::Schema{};
  batch_ = {.schema = schema_};
  deduplicator_.reset();
  if (table_) inference_.SetFixedColumns(FixedColumns(options_, *table_->metadata));
  // Its columns may have been renamed.
  has_settled_key_ = false;
  inference_.SetKey({}, false);
  return inference_.Rebase(schema_, format_version());
}

int Target::format_version() const {
  return table_ ? table_->metadata->format_version
                : options_.format_version.value_or(iceberg::kDefaultFormatVersion);
}

// Not before the first records, since they may bring the key.
Status Target::SettleKey(const Decoder& decoder, const Records& records) {
  if (!options_.upsert || std::exchange(has_settled_key_, true)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(auto key,
                        ChooseKey(*options_.upsert, table_ ? table_->metadata.get() : nullptr,
                                  decoder.KeyOf(records)));
  const bool takes_changes = options_.upsert->takes_changes && !key.empty();
  inference_.SetKey(std::move(key), takes_changes);
  return inference_.Rebase(schema_, format_version());
}

iceberg::Schema Target::WantedColumns(bool has_rescued) const {
  iceberg::Schema schema = ToSchema(*layout());
  if (options_.upsert) AdaptColumns(*options_.upsert, *layout(), schema);
  std::erase_if(schema.fields, [&](const iceberg::Field& field) {
    return std::ranges::contains(options_.unlisted_columns, field.name, &iceberg::Field::name);
  });
  // Neither Parquet nor most engines can do with a table that has no columns.
  if (has_rescued || schema.fields.empty()) {
    schema.fields.push_back(
        {.name = std::string(kRescuedColumn), .type = {.kind = iceberg::TypeKind::kString}});
  }
  return schema;
}

Result<iceberg::TableDefinition> Target::Define(const iceberg::Schema& columns) const {
  ARROW_ASSIGN_OR_RAISE(iceberg::TableDefinition table, DefineTable(options_, columns));
  if (layout()->key.empty()) return table;
  ARROW_ASSIGN_OR_RAISE(const ChangeRules rules,
                        RulesFor(*options_.upsert, layout()->key, table.schema));
  table.schema.identifier_fields = rules.key.columns;
  return table;
}

Status Target::Write(const Chunk& chunk, Records records, Result<Decoded> decoded,
                     const std::shared_ptr<const Layout>& used, const Rejecter& reject) {
  const Decoder& decoder = *chunk.decoder;
  ARROW_RETURN_NOT_OK(SettleKey(decoder, records));
  if (used != layout()) decoded = decoder.Decode(records, *layout());
  for (int64_t passed = 0;; decoded = decoder.Decode(records, *layout())) {
    ARROW_RETURN_NOT_OK(decoded.status());
    if (!decoded->surprises.empty()) {
      inference_.Adapt(decoded->surprises);
      continue;
    }
    const int64_t taken = decoded->rows->length - decoded->extra_rows;
    ARROW_RETURN_NOT_OK(Add(*decoded, chunk.has_distinct_keys));
    for (Rejected& rejected : decoded->rejected) {
      rejected.ordinal += passed;
      if (!is_surveying()) ARROW_RETURN_NOT_OK(reject(rejected));
    }
    if (!decoded->rest) return Status::OK();
    passed += taken + std::ssize(decoded->rejected);
    records = *decoded->rest;
  }
}

Status Target::Add(Decoded& decoded, bool has_distinct_keys) {
  if (is_surveying() || decoded.rows->length == 0) return Status::OK();
  ARROW_RETURN_NOT_OK(FollowConventions(decoded));
  const int64_t rows = decoded.rows->length;
  if (rows == 0) return Status::OK();
  const bool has_rescued = decoded.rescued != nullptr;
  if (batch_.extended_for != layout() || (has_rescued && !batch_.extended_for_rescued)) {
    const iceberg::Schema wanted = WantedColumns(has_rescued);
    // The column to partition by may show its type, or itself, only later in the batch.
    batch_.lacks_definition = !table_ && !Define(wanted).ok();
    if (batch_.lacks_definition) return Status::OK();
    ARROW_RETURN_NOT_OK(Extend(wanted));
    batch_.extended_for = layout();
    batch_.extended_for_rescued = has_rescued;
  }
  inference_.NoteWritten();
  const int64_t records = rows - decoded.extra_rows;
  batch_.tally +=
      {.counts = {.records = records, .rows = records, .rescued = decoded.rescued_values},
       .rescue_notes = decoded.rescue_notes};
  if (options_.dry_run) return Status::OK();
  if (!batch_.writer) ARROW_RETURN_NOT_OK(OpenWriter());
  ARROW_ASSIGN_OR_RAISE(auto batch, ToBatch(decoded, batch_.arrow_schema));
  Changes changes = ChangesOf(decoded, *layout(), batch_.schema, std::move(batch));
  changes.has_distinct_keys =
      has_distinct_keys && (!options_.upsert || options_.upsert->key.empty());
  return batch_.writer->Append(std::move(changes));
}

Status Target::FollowConventions(Decoded& decoded) {
  const std::string& time_column = options_.conventions.load_time_column;
  if (time_column.empty()) return Status::OK();
  // It rises from commit to commit even if the clock does not, since models filter by it.
  if (!batch_.load_time) {
    batch_.load_time = last_load_time_ = std::max(clock_.Now(), last_load_time_ + Duration(1));
  }
  ARROW_RETURN_NOT_OK(Stamp(*decoded.rows, time_column, *batch_.load_time));
  if (!options_.deduplication) return Status::OK();
  if (!deduplicator_) {
    deduplicator_.emplace(*options_.deduplication, DeduplicationMemory(options_));
    if (table_ && !options_.replace) {
      ARROW_RETURN_NOT_OK(
          deduplicator_->Recall(*table_, options_.branch, time_column, *batch_.load_time));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t left_out, deduplicator_->Filter(decoded, *batch_.load_time));
  batch_.tally.counts += {.records = left_out, .duplicates = left_out};
  return Status::OK();
}

Status Target::Extend(const iceberg::Schema& wanted) {
  if (!table_) {
    ARROW_ASSIGN_OR_RAISE(const auto definition, Define(wanted));
    if (!options_.dry_run) {
      ARROW_ASSIGN_OR_RAISE(table_, stage_(definition));
      batch_.is_creating = true;
      batch_.schema = table_->metadata->schema();
    }
  }
  const auto last_id = table_ ? table_->metadata->last_column_id : iceberg::FieldId{};
  batch_.schema =
      iceberg::MergeByName(std::move(batch_.schema), wanted, last_id, InnerFieldsFor(options_));
  if (!batch_.writer) return Status::OK();
  batch_.arrow_schema = iceberg::ToArrow(FileColumns());
  return batch_.writer->Evolve(FileColumns());
}

iceberg::Schema Target::FileColumns() const {
  iceberg::Schema columns = batch_.schema;
  std::erase_if(columns.fields, [&](const iceberg::Field& column) {
    return layout()->dormant && FindColumn(*layout()->dormant, column.name) != nullptr &&
           FindColumn(layout()->root.children, column.name) == nullptr &&
           MayBeLeftOut(column, table_->metadata->spec(), table_->metadata->sort_order());
  });
  for (const iceberg::Field& field : options_.unlisted_columns) {
    if (std::ranges::contains(layout()->root.children, field.name, &Column::name)) {
      columns.fields.push_back(field);
    }
  }
  return columns;
}

Status Target::OpenWriter() {
  WriteTarget target = TargetOf(*table_->metadata);
  target.schema = FileColumns();
  ARROW_ASSIGN_OR_RAISE(batch_.past_fence, OrphanFenceOf(*table_->metadata));
  std::optional<ChangeRules> rules;
  if (!layout()->key.empty()) {
    ARROW_ASSIGN_OR_RAISE(rules, RulesFor(*options_.upsert, layout()->key, batch_.schema));
    const bool has_vectors = format_version() >= 3;
    const bool may_delete =
        has_vectors || (format_version() == 2 && !table_->prefers_copy_on_write);
    if (!options_.upsert->deletes && !may_delete) rules->deletes = DeleteMode::kCopyOnWrite;
  }
  ARROW_ASSIGN_OR_RAISE(batch_.writer,
                        ChangeWriter::Make(table_->storage, std::move(target), std::move(rules),
                                           WithTemporaryFolder(WriterMemory(options_))));
  batch_.arrow_schema = iceberg::ToArrow(FileColumns());
  return Status::OK();
}

Status Target::EndSurvey() {
  ARROW_RETURN_NOT_OK(inference_.Restart());
  if (table_ && !batch_.is_creating) return Status::OK();
  return Define(WantedColumns(false)).status();
}

void Target::DropBatch() {
  if (batch_.is_creating) {
    table_.reset();
    schema_ = {};
  }
  deduplicator_.reset();
  batch_ = {.schema = schema_};
}

Status Target::CompleteSchema(bool must_exist) {
  if (options_.upsert && !has_settled_key_ && !must_exist) return Status::OK();
  const bool has_columns = !ToSchema(*layout()).fields.empty();
  return has_columns || (!table_ && must_exist) ? Extend(WantedColumns(false)) : Status::OK();
}

Result<Delivery> Target::EndBatch(TableTally& tally) {
  TableBatch batch = std::exchange(batch_, {});
  Delivery delivery{
      .table = table_.value_or(Table{}), .schema = batch.schema, .past_fence = batch.past_fence};
  if (batch.writer) {
    ARROW_ASSIGN_OR_RAISE(WrittenFiles written, std::move(*batch.writer).Finish());
    delivery.files = std::move(written.data);
    delivery.upserts = std::move(written.upserts);
  }
  tally = std::move(batch.tally);
  tally.data_files = std::ssize(delivery.files);
  for (const iceberg::DataFile& file : delivery.files) tally.data_bytes += file.size;

  schema_ = std::move(batch.schema);
  // If they clash, the commit will be found stale.
  if (table_ && !batch.is_creating)
    schema_ = iceberg::MergeById(*table_->metadata, schema_).ValueOr(schema_);
  batch_.schema = schema_;
  ARROW_RETURN_NOT_OK(inference_.Rebase(schema_, format_version()));
  return delivery;
}

}  // namespace frazil

#include "query/metadata_tables.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <type_traits>
#include <utility>

#include <arrow/array/builder_nested.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>

#include "iceberg/arrow_literal.h"
#include "iceberg/arrow_schema.h"
#include "iceberg/definitions.h"
#include "iceberg/transform.h"
#include "iceberg/values.h"
#include "table/scan/delete_index.h"
#include "table/snapshot_files.h"

namespace frazil::query {
namespace {

using iceberg::DataFile;
using iceberg::FileContent;
using iceberg::Literal;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;
using iceberg::Snapshot;
using iceberg::TableMetadata;

// A value of any type. `items` are a struct's fields, a list's elements, or a map's keys and values
// in turn.
struct Cell {
  Cell() = default;
  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of plain values.
  template <typename T>
  Cell(const T& plain) {
    if constexpr (std::is_same_v<T, iceberg::Timestamp>) {
      value = std::chrono::microseconds(plain.time_since_epoch()).count();
    } else if constexpr (std::is_enum_v<T> || (std::is_integral_v<T> && !std::is_same_v<T, bool>)) {
      value = static_cast<int64_t>(plain);
    } else if constexpr (std::is_same_v<T, std::vector<Cell>>) {
      items = plain;
      is_nested = true;
    } else {
      value = plain;
    }
  }
  template <typename T>
  Cell(const std::optional<T>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}
  // NOLINTEND(google-explicit-constructor)

  Literal value;
  std::vector<Cell> items;
  bool is_nested = false;
};
using Cells = std::vector<Cell>;

Status Append(const Cell& cell, arrow::ArrayBuilder& builder) {
  if (!cell.is_nested) return iceberg::AppendLiteral(cell.value, builder);
  std::vector<arrow::ArrayBuilder*> parts;
  if (auto* map = dynamic_cast<arrow::MapBuilder*>(&builder)) {
    ARROW_RETURN_NOT_OK(map->Append());
    parts = {map->key_builder(), map->item_builder()};
  } else if (auto* list = dynamic_cast<arrow::ListBuilder*>(&builder)) {
    ARROW_RETURN_NOT_OK(list->Append());
    parts = {list->value_builder()};
  } else {
    ARROW_RETURN_NOT_OK(static_cast<arrow::StructBuilder&>(builder).Append());
    for (int i = 0; i < builder.num_children(); ++i) parts.push_back(builder.child(i));
  }
  for (size_t i = 0; i < cell.items.size(); ++i) {
    ARROW_RETURN_NOT_OK(Append(cell.items[i], *parts[i % parts.size()]));
  }
  return Status::OK();
}

template <typename T>
Cell ListOf(const std::vector<T>& items) {
  return items.empty() ? Cell() : Cell(Cells(items.begin(), items.end()));
}

// Builds one metadata table. A column `partition` gets the fields of all the table's specs.
class Maker {
 public:
  Maker(const Table& table, const Snapshot* snapshot)
      : table_(table), metadata_(*table.metadata), snapshot_(snapshot) {
    for (const iceberg::PartitionSpec& spec : metadata_.specs) {
      const std::vector<iceberg::Type> types = iceberg::PartitionTypesIn(metadata_, spec);
      for (size_t i = 0; i < types.size(); ++i) {
        const iceberg::PartitionField& field = spec.fields[i];
        if (std::ranges::contains(partition_, field.id, &iceberg::Field::id)) continue;
        const bool is_taken = iceberg::FindField(partition_, field.name) != nullptr;
        partition_.push_back(
            {field.id,
             is_taken ? Concat(field.name, "_", std::to_underlying(field.id)) : field.name,
             types[i]});
      }
    }
  }

  Result<std::shared_ptr<const Relation>> Finish() {
    ARROW_ASSIGN_OR_RAISE(auto rows, builder_->Flush());
    return std::make_shared<BatchRelation>(schema_, std::move(rows));
  }

  Status Snapshots() {
    ARROW_RETURN_NOT_OK(
        Begin("committed_at timestamptz, snapshot_id long, parent_id long, operation string, "
              "manifest_list string, summary map<string, string>"));
    for (const Snapshot& snapshot : metadata_.snapshots) {
      Cell operation;
      Cells summary;
      for (const auto& [key, value] : snapshot.summary) {
        if (key == "operation") operation = value;
        if (key != "operation") summary.insert(summary.end(), {key, value});
      }
      ARROW_RETURN_NOT_OK(Add({snapshot.time, snapshot.id, snapshot.parent, operation,
                               snapshot.manifest_list, summary}));
    }
    return Status::OK();
  }

  Status History() {
    ARROW_RETURN_NOT_OK(
        Begin("made_current_at timestamptz, snapshot_id long, parent_id long, is_current_ancestor "
              "boolean"));
    const std::vector<const Snapshot*> ancestors = metadata_.Ancestry();
    for (const iceberg::SnapshotLogEntry& entry : metadata_.snapshot_log) {
      const Snapshot* snapshot = metadata_.FindSnapshot(entry.snapshot);
      ARROW_RETURN_NOT_OK(
          Add({entry.time, entry.snapshot, snapshot ? snapshot->parent : std::nullopt,
               std::ranges::contains(ancestors, snapshot)}));
    }
    return Status::OK();
  }

  Status Refs() {
    ARROW_RETURN_NOT_OK(
        Begin("name string, type string, snapshot_id long, max_reference_age_in_ms long, "
              "min_snapshots_to_keep int, max_snapshot_age_in_ms long"));
    for (const auto& [name, ref] : metadata_.refs) {
      ARROW_RETURN_NOT_OK(
          Add({name, std::string(ref.is_tag ? "TAG" : "BRANCH"), ref.snapshot, ref.max_ref_age_ms,
               ref.min_snapshots_to_keep, ref.max_snapshot_age_ms}));
    }
    return Status::OK();
  }

  Status Schemas() {
    ARROW_RETURN_NOT_OK(Begin(
        "schema_id int, is_current boolean, first_used_at timestamptz, field_id int, name string, "
        "type string, required boolean"));
    for (const iceberg::Schema& schema : metadata_.schemas) {
      const auto first = std::ranges::find(metadata_.snapshots, schema.id, &Snapshot::schema);
      for (const iceberg::Field& field : schema.fields) {
        ARROW_RETURN_NOT_OK(
            Add({schema.id, schema.id == metadata_.schema().id,
                 first == metadata_.snapshots.end() ? Cell() : Cell(first->time), field.id,
                 field.name, iceberg::ToString(field.type), field.required}));
      }
    }
    return Status::OK();
  }

  Status TableProperties() {
    ARROW_RETURN_NOT_OK(Begin("key string, value string"));
    for (const auto& [key, value] : metadata_.properties) ARROW_RETURN_NOT_OK(Add({key, value}));
    return Status::OK();
  }

  Status Manifests() {
    ARROW_RETURN_NOT_OK(Begin(
        "content int, path string, length long, partition_spec_id int, added_snapshot_id long, "
        "added_data_files_count int, existing_data_files_count int, deleted_data_files_count int, "
        "added_delete_files_count int, existing_delete_files_count int, "
        "deleted_delete_files_count int, partition_summaries list<struct<contains_null: boolean, "
        "contains_nan: boolean, lower_bound: string, upper_bound: string>>"));
    ARROW_ASSIGN_OR_RAISE(const auto manifests, ReadManifests());
    for (const ManifestFile& manifest : manifests) {
      const iceberg::EntryCounts none;
      const bool is_data = manifest.content == iceberg::ManifestContent::kData;
      const iceberg::EntryCounts& data = is_data ? *manifest.counts : none;
      const iceberg::EntryCounts& deletes = is_data ? none : *manifest.counts;
      ARROW_RETURN_NOT_OK(
          Add({manifest.content, manifest.path, manifest.length, manifest.spec, manifest.added_by,
               data.added_files, data.existing_files, data.deleted_files, deletes.added_files,
               deletes.existing_files, deletes.deleted_files, Summaries(manifest)}));
    }
    return Status::OK();
  }

  Status AllFiles() { return Files(true, true); }
  Status DataFiles() { return Files(true, false); }
  Status DeleteFiles() { return Files(false, true); }

  Status Partitions() {
    ARROW_RETURN_NOT_OK(
        Begin("partition int, spec_id int, record_count long, file_count int, "
              "total_data_file_size_in_bytes long, position_delete_record_count long, "
              "position_delete_file_count int, equality_delete_record_count long, "
              "equality_delete_file_count int, last_updated_at timestamptz, "
              "last_updated_snapshot_id long"));
    struct Totals {
      Cell partition;
      iceberg::SpecId spec{};
      std::array<int64_t, 3> records{};  // By content.
      std::array<int64_t, 3> files{};
      int64_t bytes = 0;
      const Snapshot* newest = nullptr;
    };
    std::map<std::string, Totals> partitions;
    ARROW_RETURN_NOT_OK(ForEachFile([&](const ManifestEntry& entry) {
      const DataFile& file = entry.file;
      Totals& totals =
          partitions.try_emplace(PartitionKey(file), PartitionOf(file), file.spec).first->second;
      totals.records.at(std::to_underlying(file.content)) += file.records;
      ++totals.files.at(std::to_underlying(file.content));
      if (file.content == FileContent::kData) totals.bytes += file.size;
      const Snapshot* added = metadata_.FindSnapshot(entry.snapshot);
      if (added && (!totals.newest || added->time > totals.newest->time)) totals.newest = added;
      return Status::OK();
    }));
    for (const auto& [key, totals] : partitions) {
      const auto& [partition, spec, records, files, bytes, newest] = totals;
      ARROW_RETURN_NOT_OK(Add({partition, spec, records[0], files[0], bytes, records[1], files[1],
                               records[2], files[2], newest ? Cell(newest->time) : Cell(),
                               newest ? Cell(newest->id) : Cell()}));
    }
    return Status::OK();
  }

 private:
  Status Begin(std::string_view columns) {
    ARROW_ASSIGN_OR_RAISE(schema_.fields, iceberg::ParseColumns(columns));
    const auto partition = std::ranges::find(schema_.fields, "partition", &iceberg::Field::name);
    if (partition != schema_.fields.end()) {
      partition->type = {.kind = iceberg::TypeKind::kStruct, .fields = partition_};
      if (partition_.empty()) {
        left_out_ = partition - schema_.fields.begin();
        schema_.fields.erase(partition);
      }
    }
    return arrow::RecordBatchBuilder::Make(iceberg::ToArrow(schema_), arrow::default_memory_pool())
        .Value(&builder_);
  }

  Status Add(Cells row) {
    if (left_out_) row.erase(row.begin() + *left_out_);
    for (int i = 0; i < builder_->num_fields(); ++i) {
      ARROW_RETURN_NOT_OK(Append(row[i], *builder_->GetField(i)));
    }
    return Status::OK();
  }

  Result<std::vector<ManifestFile>> ReadManifests() const {
    if (snapshot_ == nullptr) return std::vector<ManifestFile>();
    return LiveManifests(*table_.storage, metadata_, *snapshot_);
  }

  Status ForEachFile(const std::function<Status(const ManifestEntry&)>& visit) const {
    ARROW_ASSIGN_OR_RAISE(const auto manifests, ReadManifests());
    for (const ManifestFile& manifest : manifests) {
      ARROW_ASSIGN_OR_RAISE(const auto entries, ReadManifest(*table_.storage, metadata_, manifest));
      for (const ManifestEntry& entry : entries) {
        if (entry.is_live()) ARROW_RETURN_NOT_OK(visit(entry));
      }
    }
    return Status::OK();
  }

  Status Files(bool wants_data, bool wants_deletes) {
    ARROW_RETURN_NOT_OK(Begin(
        "content int, file_path string, file_format string, spec_id int, partition int, "
        "record_count long, file_size_in_bytes long, column_sizes map<int, long>, "
        "value_counts map<int, long>, null_value_counts map<int, long>, "
        "nan_value_counts map<int, long>, lower_bounds map<int, binary>, "
        "upper_bounds map<int, binary>, split_offsets list<long>, equality_ids list<int>, "
        "sort_order_id int, first_row_id long, referenced_data_file string, content_offset long, "
        "content_size_in_bytes long"));
    return ForEachFile([&](const ManifestEntry& entry) {
      const DataFile& file = entry.file;
      if (!(file.content == FileContent::kData ? wants_data : wants_deletes)) return Status::OK();
      using Metrics = iceberg::ColumnMetrics;
      const auto metric = [&](auto member) {
        Cells pairs;
        for (const auto& [id, metrics] : file.metrics) {
          if (metrics.*member) pairs.insert(pairs.end(), {id, metrics.*member});
        }
        return pairs;
      };
      return Add({file.content,
                  file.path,
                  file.format,
                  file.spec,
                  PartitionOf(file),
                  file.records,
                  file.size,
                  metric(&Metrics::size),
                  metric(&Metrics::values),
                  metric(&Metrics::nulls),
                  metric(&Metrics::nans),
                  metric(&Metrics::lower_bound),
                  metric(&Metrics::upper_bound),
                  ListOf(file.split_offsets),
                  ListOf(file.equality_fields),
                  file.sort_order,
                  file.first_row_id,
                  file.referenced_data_file,
                  file.content_offset,
                  file.content_size});
    });
  }

  Cell PartitionOf(const DataFile& file) const {
    Cells values(partition_.size());
    const iceberg::PartitionSpec* spec = metadata_.FindSpec(file.spec);
    for (size_t i = 0; spec && i < std::min(spec->fields.size(), file.partition.size()); ++i) {
      const auto field = std::ranges::find(partition_, spec->fields[i].id, &iceberg::Field::id);
      if (field->type.kind != iceberg::TypeKind::kUnknown) {
        values[field - partition_.begin()] = file.partition[i];
      }
    }
    return values;
  }

  Cell Summaries(const ManifestFile& manifest) const {
    const iceberg::PartitionSpec* spec = metadata_.FindSpec(manifest.spec);
    if (spec == nullptr || !manifest.partitions) return {};
    const std::vector<iceberg::Type> types = iceberg::PartitionTypesIn(metadata_, *spec);
    Cells all;
    for (size_t i = 0; i < std::min(types.size(), manifest.partitions->size()); ++i) {
      const auto text = [&](const std::optional<std::string>& bound) -> Cell {
        if (!bound) return {};
        const Result<Literal> value = iceberg::FromBytes(types[i], *bound);
        if (!value.ok()) return {};
        return iceberg::ResultToText(spec->fields[i].transform, types[i], *value);
      };
      const iceberg::PartitionSummary& summary = (*manifest.partitions)[i];
      all.emplace_back(Cells{summary.contains_null, summary.contains_nan, text(summary.lower_bound),
                             text(summary.upper_bound)});
    }
    return all;
  }

  const Table& table_;
  const TableMetadata& metadata_;
  const Snapshot* snapshot_;
  std::vector<iceberg::Field> partition_;
  iceberg::Schema schema_;
  std::optional<ptrdiff_t> left_out_;
  std::unique_ptr<arrow::RecordBatchBuilder> builder_;
};

struct Kind {
  std::string_view name;
  Status (Maker::*make)();
};
constexpr std::array<Kind, 10> kKinds{{{"snapshots", &Maker::Snapshots},
                                       {"history", &Maker::History},
                                       {"refs", &Maker::Refs},
                                       {"schemas", &Maker::Schemas},
                                       {"properties", &Maker::TableProperties},
                                       {"manifests", &Maker::Manifests},
                                       {"files", &Maker::AllFiles},
                                       {"data_files", &Maker::DataFiles},
                                       {"delete_files", &Maker::DeleteFiles},
                                       {"partitions", &Maker::Partitions}}};

}  // namespace

std::vector<std::string> MetadataTableNames() {
  std::vector<std::string> names;
  for (const Kind& kind : kKinds) names.emplace_back(kind.name);
  return names;
}

Result<std::shared_ptr<const Relation>> ReadMetadataTable(std::string_view name, const Table& table,
                                                          const Snapshot* snapshot) {
  const auto* const kind = std::ranges::find(kKinds, name, &Kind::name);
  FRAZIL_CHECK(kind != kKinds.end());
  Maker maker(table, snapshot);
  ARROW_RETURN_NOT_OK(WithContext((maker.*kind->make)(), "table ", ToString(table.name)));
  return maker.Finish();
}

}  // namespace frazil::query

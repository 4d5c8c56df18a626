// The order of the values written here is that of the fields in manifest_schema.cc.
#include <algorithm>
#include <utility>
#include <variant>

#include <nlohmann/json.hpp>

#include "base/avro/container.h"
#include "base/json.h"
#include "iceberg/json.h"
#include "iceberg/manifest.h"
#include "iceberg/manifest_schema.h"
#include "iceberg/metadata_properties.h"
#include "iceberg/values.h"

namespace frazil::iceberg {
namespace {

using avro::Writer;

void Put(Writer& out, bool value) { out.Boolean(value); }
void Put(Writer& out, int64_t value) { out.Long(value); }
void Put(Writer& out, const std::string& value) { out.Bytes(value); }

template <typename Enum>
  requires std::is_enum_v<Enum>
void Put(Writer& out, Enum value) {
  out.Long(std::to_underlying(value));
}

// Writes the branch of a ["null", T] union, and says whether a value has to follow.
bool PutPresence(Writer& out, bool is_present) {
  out.Long(is_present ? 1 : 0);
  return is_present;
}

template <typename T>
void Put(Writer& out, const std::optional<T>& value) {
  PutPresence(out, value.has_value());
  if (value) Put(out, *value);
}

template <typename T>
void PutListOrNull(Writer& out, const std::vector<T>& values) {
  if (PutPresence(out, !values.empty())) out.Array(values, [&](T value) { Put(out, value); });
}

template <typename T>
void PutMetric(Writer& out, const DataFile& file, std::optional<T> ColumnMetrics::* metric) {
  std::vector<std::pair<FieldId, const T*>> known;
  for (const auto& [id, metrics] : file.metrics) {
    if (const auto& value = metrics.*metric) known.emplace_back(id, &*value);
  }
  if (!PutPresence(out, !known.empty())) return;
  out.Array(known, [&](const auto& entry) {
    Put(out, entry.first);
    Put(out, *entry.second);
  });
}

// A value that another writer stored need not be of the type that the table says.
bool IsOfType(const Literal& value, const Type& type) {
  using enum TypeKind;
  if (IsNull(value)) return true;
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    if (type.kind == kUuid) return bytes->size() == 16;
    if (type.kind == kFixed) return std::ssize(*bytes) == type.length;
    return type.kind == kString || type.kind == kBinary;
  }
  if (std::holds_alternative<bool>(value)) return type.kind == kBoolean;
  if (std::holds_alternative<double>(value)) return type.kind == kFloat || type.kind == kDouble;
  if (std::holds_alternative<Int128>(value)) return type.kind == kDecimal;
  return type.kind == kInt || type.kind == kLong ||
         (type.kind >= kDate && type.kind <= kTimestampTzNs);
}

Status CheckPartition(const DataFile& file, std::span<const Type> types) {
  if (std::ranges::equal(file.partition, types, IsOfType)) return Status::OK();
  return Error(ErrorKind::kFatal, "the partition of ", file.path,
               " does not have the types of partition spec ", std::to_underlying(file.spec));
}

void PutPartitionValue(Writer& out, const Type& type, const Literal& value) {
  if (!PutPresence(out, !IsNull(value))) return;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return out.Boolean(std::get<bool>(value));
    case TypeKind::kFloat:
      return out.Float(static_cast<float>(std::get<double>(value)));
    case TypeKind::kDouble:
      return out.Double(std::get<double>(value));
    case TypeKind::kDecimal:
      return out.Fixed(DecimalToFixed(std::get<Int128>(value), DecimalWidth(type.precision)));
    case TypeKind::kUuid:
    case TypeKind::kFixed:
      return out.Fixed(std::get<std::string>(value));
    case TypeKind::kString:
    case TypeKind::kBinary:
      return out.Bytes(std::get<std::string>(value));
    default:
      return out.Long(std::get<int64_t>(value));
  }
}

void PutDataFile(Writer& out, int version, std::span<const Type> types, const DataFile& file) {
  constexpr int64_t kBlockSize = 64 << 20;  // Required in version 1, though nothing reads it.
  if (version >= 2) Put(out, file.content);
  Put(out, file.path);
  Put(out, file.format);
  for (size_t i = 0; i < types.size(); ++i) PutPartitionValue(out, types[i], file.partition[i]);
  Put(out, file.records);
  Put(out, file.size);
  if (version == 1) Put(out, kBlockSize);
  PutMetric(out, file, &ColumnMetrics::size);
  PutMetric(out, file, &ColumnMetrics::values);
  PutMetric(out, file, &ColumnMetrics::nulls);
  PutMetric(out, file, &ColumnMetrics::nans);
  PutMetric(out, file, &ColumnMetrics::lower_bound);
  PutMetric(out, file, &ColumnMetrics::upper_bound);
  Put(out, file.key_metadata);
  PutListOrNull(out, file.split_offsets);
  if (version >= 2) PutListOrNull(out, file.equality_fields);
  Put(out, file.sort_order);
  if (version >= 3) Put(out, file.first_row_id);
  if (version >= 2) Put(out, file.referenced_data_file);
  if (version >= 3) {
    Put(out, file.content_offset);
    Put(out, file.content_size);
  }
}

void PutEntry(Writer& out, int version, std::span<const Type> types, const ManifestEntry& entry) {
  Put(out, entry.status);
  if (version == 1) {
    Put(out, entry.snapshot);
  } else {
    Put(out, std::optional(entry.snapshot));
    Put(out, entry.data_sequence);
    Put(out, entry.file_sequence);
  }
  PutDataFile(out, version, types, entry.file);
}

PartitionSummary Summarize(std::span<const ManifestEntry> entries, size_t index, const Type& type) {
  PartitionSummary summary{.contains_nan = false};
  const Literal* lowest = nullptr;
  const Literal* highest = nullptr;
  for (const ManifestEntry& entry : entries) {
    const Literal& value = entry.file.partition[index];
    if (IsNull(value)) {
      summary.contains_null = true;
    } else if (IsNaN(value)) {
      summary.contains_nan = true;
    } else {
      if (lowest == nullptr || std::is_lt(Compare(value, *lowest))) lowest = &value;
      if (highest == nullptr || std::is_gt(Compare(value, *highest))) highest = &value;
    }
  }
  if (lowest != nullptr) summary.lower_bound = ToBytes(type, *lowest);
  if (highest != nullptr) summary.upper_bound = ToBytes(type, *highest);
  return summary;
}

ManifestFile Describe(std::span<const ManifestEntry> entries, std::span<const Type> types) {
  const DataFile& first = entries.front().file;
  const bool is_data = first.content == FileContent::kData;
  ManifestFile manifest{.spec = first.spec,
                        .content = is_data ? ManifestContent::kData : ManifestContent::kDeletes,
                        .counts = CountEntries(entries)};
  for (const ManifestEntry& entry : entries) {
    FRAZIL_CHECK(entry.file.spec == first.spec);
    FRAZIL_CHECK((entry.file.content == FileContent::kData) == is_data);
    if (const auto& sequence = entry.data_sequence; sequence && entry.is_live()) {
      manifest.min_sequence = std::min(*sequence, manifest.min_sequence.value_or(*sequence));
    }
  }
  auto& partitions = manifest.partitions.emplace();
  for (size_t i = 0; i < types.size(); ++i) partitions.push_back(Summarize(entries, i, types[i]));
  return manifest;
}

template <typename Id>
std::string IdText(Id id) {
  return std::to_string(std::to_underlying(id));
}

Properties ManifestHeader(const TableMetadata& table, const PartitionSpec& spec,
                          ManifestContent content) {
  // Readers bind the spec to this schema, so it has to be one that has the spec's columns.
  const auto has_sources = [&](const Schema& schema) {
    return std::ranges::all_of(spec.fields, [&](const PartitionField& field) {
      return !PathTo(schema, field.source).empty();
    });
  };
  const auto older = std::find_if(table.schemas.rbegin(), table.schemas.rend(), has_sources);
  const Schema& schema =
      has_sources(table.schema()) || older == table.schemas.rend() ? table.schema() : *older;
  return {{"schema", DumpJson(ToJson(schema))},
          {"schema-id", IdText(schema.id)},
          {"partition-spec", DumpJson(ToJson(spec)["fields"])},
          {"partition-spec-id", IdText(spec.id)},
          {"format-version", std::to_string(table.format_version)},
          {"content", content == ManifestContent::kData ? "data" : "deletes"}};
}

Properties ListHeader(int version, const Snapshot& snapshot) {
  Properties header = {{"snapshot-id", IdText(snapshot.id)},
                       {"parent-snapshot-id", snapshot.parent ? IdText(*snapshot.parent) : "null"},
                       {"format-version", std::to_string(version)}};
  if (version >= 2) header["sequence-number"] = IdText(snapshot.sequence);
  if (snapshot.first_row_id) header["first-row-id"] = std::to_string(*snapshot.first_row_id);
  return header;
}

void PutPartitionSummaries(Writer& out, const std::vector<PartitionSummary>& summaries) {
  out.Array(summaries, [&](const PartitionSummary& summary) {
    Put(out, summary.contains_null);
    Put(out, summary.contains_nan);
    Put(out, summary.lower_bound);
    Put(out, summary.upper_bound);
  });
}

}  // namespace

Result<EncodedManifest> EncodeManifest(const TableMetadata& table, SnapshotId added_by,
                                       std::span<const ManifestEntry> entries) {
  FRAZIL_CHECK(!entries.empty());
  const PartitionSpec* spec = table.FindSpec(entries.front().file.spec);
  FRAZIL_CHECK(spec != nullptr);
  const std::vector<Type> types = PartitionTypesIn(table, *spec);
  for (const ManifestEntry& entry : entries) ARROW_RETURN_NOT_OK(CheckPartition(entry.file, types));

  EncodedManifest encoded{.manifest = Describe(entries, types)};
  ARROW_ASSIGN_OR_RAISE(const auto compression, ManifestCompression(table.properties));
  avro::ContainerWriter writer(ManifestSchema(table.format_version, *spec, types),
                               ManifestHeader(table, *spec, encoded.manifest.content), compression);
  for (const ManifestEntry& entry : entries) {
    PutEntry(writer.record(), table.format_version, types, entry);
    ARROW_RETURN_NOT_OK(writer.EndRecord());
  }
  ARROW_ASSIGN_OR_RAISE(encoded.bytes, std::move(writer).Finish());
  encoded.manifest.added_by = added_by;
  encoded.manifest.length = std::ssize(encoded.bytes);
  return encoded;
}

Result<EncodedManifestList> EncodeManifestList(const TableMetadata& table, const Snapshot& snapshot,
                                               std::span<const ManifestFile> manifests) {
  const int version = table.format_version;
  ARROW_ASSIGN_OR_RAISE(const auto compression, ManifestCompression(table.properties));
  avro::ContainerWriter writer(ManifestListSchema(version), ListHeader(version, snapshot),
                               compression);
  EncodedManifestList list;
  for (const ManifestFile& manifest : manifests) {
    FRAZIL_CHECK(manifest.counts.has_value());
    const EntryCounts& counts = *manifest.counts;
    Writer& out = writer.record();
    Put(out, manifest.path);
    Put(out, manifest.length);
    Put(out, manifest.spec);
    if (version >= 2) {
      Put(out, manifest.content);
      Put(out, manifest.sequence.value_or(snapshot.sequence));
      Put(out, manifest.min_sequence.value_or(snapshot.sequence));
    }
    Put(out, manifest.added_by);
    for (const int64_t count : {counts.added_files, counts.existing_files, counts.deleted_files,
                                counts.added_rows, counts.existing_rows, counts.deleted_rows}) {
      Put(out, count);
    }
    PutPresence(out, manifest.partitions.has_value());
    if (manifest.partitions) PutPartitionSummaries(out, *manifest.partitions);
    Put(out, manifest.key_metadata);
    if (version >= 3) {
      std::optional<int64_t> first_row_id = manifest.first_row_id;
      if (!first_row_id && manifest.content == ManifestContent::kData) {
        first_row_id = snapshot.first_row_id.value_or(0) + list.row_ids_taken;
        list.row_ids_taken += counts.added_rows + counts.existing_rows;
      }
      Put(out, first_row_id);
    }
    ARROW_RETURN_NOT_OK(writer.EndRecord());
  }
  ARROW_ASSIGN_OR_RAISE(list.bytes, std::move(writer).Finish());
  return list;
}

}  // namespace frazil::iceberg

// Other writers order, name, omit and add fields as they like, so all reading follows the file's
// own schema and goes by field id.
#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/avro/container.h"
#include "iceberg/manifest.h"
#include "iceberg/values.h"

namespace frazil::iceberg {
namespace {

using avro::Kind;
using avro::Node;
using avro::Reader;

bool Expect(Reader& in, bool holds) {
  if (!holds) in.Fail("a field has the wrong type");
  return holds;
}

// Each Get reads one value of `type`, which is neither a union nor null.
void Get(Reader& in, const Node& type, int64_t& value) {
  if (Expect(in, type.kind == Kind::kInt || type.kind == Kind::kLong)) value = in.Long();
}

void Get(Reader& in, const Node& type, bool& value) {
  if (Expect(in, type.kind == Kind::kBoolean)) value = in.Boolean();
}

void Get(Reader& in, const Node& type, std::string& value) {
  if (type.kind == Kind::kFixed) {
    value = in.Fixed(type.size);
  } else if (Expect(in, type.kind == Kind::kString || type.kind == Kind::kBytes)) {
    value = in.Bytes();
  }
}

template <typename Enum>
  requires std::is_enum_v<Enum>
void Get(Reader& in, const Node& type, Enum& value) {
  int64_t number = 0;
  Get(in, type, number);
  if (Expect(in, std::in_range<std::underlying_type_t<Enum>>(number))) {
    value = static_cast<Enum>(number);
  }
}

void Get(Reader& in, const Node& type, PartitionSummary& summary);

template <typename T>
void Get(Reader& in, const Node& type, std::vector<T>& values) {
  if (!Expect(in, type.kind == Kind::kArray)) return;
  in.ForEachItem([&] { Get(in, in.Resolve(*type.items), values.emplace_back()); });
}

template <typename T>
void Get(Reader& in, const Node& type, std::optional<T>& value) {
  Get(in, type, value.emplace());
}

// Calls `get(id, type)` for each field of a record that is not null.
template <typename GetField>
void GetFields(Reader& in, const Node& record, const GetField& get) {
  if (!Expect(in, record.kind == Kind::kRecord)) return;
  for (const avro::Field& field : record.fields) {
    const Node& type = in.Resolve(*field.type);
    if (type.kind != Kind::kNull) get(field.id.value_or(-1), type);
  }
}

void Get(Reader& in, const Node& type, PartitionSummary& summary) {
  GetFields(in, type, [&](int id, const Node& field) {
    // clang-format off
    switch (id) {
      case 509: return Get(in, field, summary.contains_null);
      case 518: return Get(in, field, summary.contains_nan);
      case 510: return Get(in, field, summary.lower_bound);
      case 511: return Get(in, field, summary.upper_bound);
      default: return in.Skip(field);
    }
    // clang-format on
  });
}

ManifestFile GetManifestFile(Reader& in, const Node& type) {
  ManifestFile manifest{.sequence = SequenceNumber{0}, .min_sequence = SequenceNumber{0}};
  EntryCounts counts;
  int counts_found = 0;
  const auto get_count = [&](const Node& field, int64_t& count) {
    Get(in, field, count);
    ++counts_found;
  };
  GetFields(in, type, [&](int id, const Node& field) {
    // clang-format off
    switch (id) {
      case 500: return Get(in, field, manifest.path);
      case 501: return Get(in, field, manifest.length);
      case 502: return Get(in, field, manifest.spec);
      case 503: return Get(in, field, manifest.added_by);
      case 504: return get_count(field, counts.added_files);
      case 505: return get_count(field, counts.existing_files);
      case 506: return get_count(field, counts.deleted_files);
      case 507: return Get(in, field, manifest.partitions);
      case 512: return get_count(field, counts.added_rows);
      case 513: return get_count(field, counts.existing_rows);
      case 514: return get_count(field, counts.deleted_rows);
      case 515: return Get(in, field, manifest.sequence);
      case 516: return Get(in, field, manifest.min_sequence);
      case 517: return Get(in, field, manifest.content);
      case 519: return Get(in, field, manifest.key_metadata);
      case 520: return Get(in, field, manifest.first_row_id);
      default: return in.Skip(field);
    }
    // clang-format on
  });
  if (counts_found == 6) manifest.counts = counts;
  if (manifest.path.empty()) in.Fail("a manifest has no path");
  return manifest;
}

template <typename T>
void GetMetric(Reader& in, const Node& type, DataFile& file,
               std::optional<T> ColumnMetrics::* metric) {
  if (!Expect(in, type.kind == Kind::kArray && type.items->fields.size() == 2)) return;
  in.ForEachItem([&] {
    FieldId column{};
    Get(in, in.Resolve(*type.items->fields[0].type), column);
    const Node& value = in.Resolve(*type.items->fields[1].type);
    if (value.kind != Kind::kNull) Get(in, value, file.metrics[column].*metric);
  });
}

Literal GetPartitionValue(Reader& in, const Node& stored, const Type& type) {
  if (stored.kind == Kind::kBoolean) return in.Boolean();
  if (stored.kind == Kind::kInt || stored.kind == Kind::kLong) return in.Long();
  if (stored.kind == Kind::kFloat) return static_cast<double>(in.Float());
  if (stored.kind == Kind::kDouble) return in.Double();
  std::string bytes;
  Get(in, stored, bytes);
  const bool is_uuid_text = type.kind == TypeKind::kUuid && stored.kind == Kind::kString;
  if (type.kind != TypeKind::kDecimal && !is_uuid_text) return bytes;
  auto value = is_uuid_text ? FromJson(type, bytes) : FromBytes(type, bytes);
  return Expect(in, value.ok()) ? *std::move(value) : Literal();
}

// The spec of the manifest that is being read.
struct Partitioning {
  const PartitionSpec& spec;
  std::vector<Type> types;
};

void GetPartition(Reader& in, const Node& record, const Partitioning& partitioning,
                  std::vector<Literal>& values) {
  if (!Expect(in, record.kind == Kind::kRecord)) return;
  const auto& fields = partitioning.spec.fields;
  for (size_t position = 0; position < record.fields.size(); ++position) {
    const avro::Field& field = record.fields[position];
    size_t index = position;  // Early writers gave no ids, or ones that the spec does not have.
    if (field.id) {
      const auto found = std::ranges::find(fields, FieldId{*field.id}, &PartitionField::id);
      if (found != fields.end() || record.fields.size() != fields.size()) {
        index = found - fields.begin();
      }
    }
    const Node& type = in.Resolve(*field.type);
    if (index >= fields.size() || type.kind == Kind::kNull) {
      in.Skip(type);
    } else {
      values[index] = GetPartitionValue(in, type, partitioning.types[index]);
    }
  }
}

void GetDataFile(Reader& in, const Node& type, const Partitioning& partitioning, DataFile& file) {
  file.spec = partitioning.spec.id;
  file.partition.resize(partitioning.types.size());
  GetFields(in, type, [&](int id, const Node& field) {
    // clang-format off
    switch (id) {
      case 100: return Get(in, field, file.path);
      case 101: return Get(in, field, file.format);
      case 102: return GetPartition(in, field, partitioning, file.partition);
      case 103: return Get(in, field, file.records);
      case 104: return Get(in, field, file.size);
      case 108: return GetMetric(in, field, file, &ColumnMetrics::size);
      case 109: return GetMetric(in, field, file, &ColumnMetrics::values);
      case 110: return GetMetric(in, field, file, &ColumnMetrics::nulls);
      case 125: return GetMetric(in, field, file, &ColumnMetrics::lower_bound);
      case 128: return GetMetric(in, field, file, &ColumnMetrics::upper_bound);
      case 131: return Get(in, field, file.key_metadata);
      case 132: return Get(in, field, file.split_offsets);
      case 134: return Get(in, field, file.content);
      case 135: return Get(in, field, file.equality_fields);
      case 137: return GetMetric(in, field, file, &ColumnMetrics::nans);
      case 140: return Get(in, field, file.sort_order);
      case 142: return Get(in, field, file.first_row_id);
      case 143: return Get(in, field, file.referenced_data_file);
      case 144: return Get(in, field, file.content_offset);
      case 145: return Get(in, field, file.content_size);
      default: return in.Skip(field);
    }
    // clang-format on
  });
}

ManifestEntry GetEntry(Reader& in, const Node& type, const ManifestFile& manifest,
                       const Partitioning& partitioning) {
  ManifestEntry entry{.snapshot = manifest.added_by, .data_sequence = manifest.sequence};
  GetFields(in, type, [&](int id, const Node& field) {
    // clang-format off
    switch (id) {
      case 0: return Get(in, field, entry.status);
      case 1: return Get(in, field, entry.snapshot);
      case 2: return GetDataFile(in, field, partitioning, entry.file);
      case 3: return Get(in, field, entry.data_sequence);
      case 4: return Get(in, field, entry.file_sequence);
      default: return in.Skip(field);
    }
    // clang-format on
  });
  // Older writers left it out of existing entries, and then it is not known.
  if (!entry.file_sequence &&
      (entry.status == EntryStatus::kAdded || manifest.sequence == SequenceNumber{})) {
    entry.file_sequence = manifest.sequence;
  }
  const FileContent content = entry.file.content;
  if (entry.file.path.empty()) in.Fail("an entry has no file");
  if (entry.status < EntryStatus::kExisting || entry.status > EntryStatus::kDeleted) {
    in.Fail("an entry has an unknown status");
  }
  if (content < FileContent::kData || content > FileContent::kEqualityDeletes ||
      (content == FileContent::kData) != (manifest.content == ManifestContent::kData)) {
    in.Fail("an entry's content is not the manifest's");
  }
  return entry;
}

template <typename Record, typename GetRecord>
Result<std::vector<Record>> GetAll(std::string_view bytes, const GetRecord& get) {
  ARROW_ASSIGN_OR_RAISE(auto container, avro::ContainerReader::Open(bytes));
  std::vector<Record> records;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto block, container.Next());
    if (!block) return records;
    Reader in(block->bytes);
    for (int64_t i = 0; i < block->records && in.ok(); ++i) {
      records.push_back(get(in, container.schema()->root()));
    }
    if (!in.rest().empty()) in.Fail("a block has more bytes than records");
    ARROW_RETURN_NOT_OK(in.status());
  }
}

void InheritRowIds(int64_t next_row_id, std::vector<ManifestEntry>& entries) {
  for (ManifestEntry& entry : entries) {
    if (entry.file.first_row_id || !entry.is_live()) continue;
    entry.file.first_row_id = next_row_id;
    next_row_id += entry.file.records;
  }
}

}  // namespace

Result<std::vector<ManifestFile>> DecodeManifestList(std::string_view bytes) {
  return GetAll<ManifestFile>(bytes, GetManifestFile);
}

Result<std::vector<ManifestEntry>> DecodeManifest(const TableMetadata& table,
                                                  const ManifestFile& manifest,
                                                  std::string_view bytes) {
  const PartitionSpec* spec = table.FindSpec(manifest.spec);
  if (spec == nullptr) {
    return Error(ErrorKind::kFatal, "the table has no partition spec ",
                 std::to_underlying(manifest.spec));
  }
  const Partitioning partitioning{*spec, PartitionTypesIn(table, *spec)};
  const auto get_entry = [&](Reader& in, const Node& type) {
    return GetEntry(in, type, manifest, partitioning);
  };
  ARROW_ASSIGN_OR_RAISE(auto entries, GetAll<ManifestEntry>(bytes, get_entry));
  // Avro cannot tell a file that ends after one of its blocks from a whole one.
  if (std::ssize(bytes) < manifest.length && manifest.counts &&
      CountEntries(entries) != *manifest.counts) {
    return Error(ErrorKind::kFatal, "the file is cut short");
  }
  if (manifest.first_row_id) InheritRowIds(*manifest.first_row_id, entries);
  return entries;
}

Result<SpecId> DecodeManifestSpec(std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto container, avro::ContainerReader::Open(bytes));
  ARROW_ASSIGN_OR_RAISE(const int64_t id,
                        IntegerProperty(container.header(), "partition-spec-id", 0));
  return static_cast<SpecId>(id);
}

}  // namespace frazil::iceberg

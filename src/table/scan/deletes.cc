#include "table/scan/deletes.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <shared_mutex>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/bit_util.h>

#include "iceberg/puffin.h"
#include "iceberg/reserved_fields.h"
#include "table/scan/file_scan.h"
#include "table/write/batches.h"

namespace frazil {

// One file of position deletes; or the equality deletes of one snapshot, partition and set of
// columns. Those share a map, so that a row is looked up once however many files there are.
struct LoadedDeletes {
  std::shared_mutex mutex;
  std::set<std::string> files;
  std::map<std::string, iceberg::PositionSet, std::less<>> positions;
  std::vector<iceberg::Field> key_columns;
  std::unordered_map<std::string, iceberg::SequenceNumber> newest_deletes;
  std::atomic<int64_t> bytes = 0;
  int64_t last_use = 0;
};

namespace {

using iceberg::DataFile;
using iceberg::PositionSet;
using Columns = std::span<const std::shared_ptr<arrow::ArrayData>>;

constexpr int64_t kBytesPerEntry = 64;

// Both sides are read with the same types, so equal values have equal bytes.
void EncodeKey(Columns columns, int64_t row, std::string& key) {
  key.clear();
  for (const auto& column : columns) {
    const arrow::ArrayData* data = column.get();
    int64_t index = row;
    for (; data->IsValid(index) && !data->child_data.empty(); data = data->child_data[0].get()) {
      index += data->offset;
    }
    if (!data->IsValid(index)) {
      key += 'n';
    } else if (data->type->id() == arrow::Type::BOOL) {
      key += arrow::bit_util::GetBit(data->buffers[1]->data(), data->offset + index) ? 't' : 'f';
    } else {
      const std::string_view bytes = ValueBytes(*data, index);
      const auto size = static_cast<uint32_t>(bytes.size());
      key += 'v';
      key.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
    }
  }
}

// A key that has been dropped from the table still applies.
Result<iceberg::Field> KeyColumn(const iceberg::TableMetadata& table, iceberg::FieldId id) {
  const auto path = PathInAnySchema(table, id);
  if (path.empty() || path.back()->type.is_nested() ||
      ColumnPathOf({.fields = {*path[0]}}, id).empty()) {
    return Error(ErrorKind::kFatal, "it deletes by field ", std::to_underlying(id),
                 ", which is not a column of the table that can be a key");
  }
  iceberg::Field column = *path.back();
  column.required = false;
  for (size_t i = path.size() - 1; i-- > 0;) {
    column = {.id = path[i]->id,
              .name = path[i]->name,
              .type = {.kind = iceberg::TypeKind::kStruct, .fields = {column}}};
  }
  return column;
}

}  // namespace

KeyFilter::KeyFilter(std::shared_ptr<LoadedDeletes> keys, iceberg::SequenceNumber data_sequence)
    : keys_(std::move(keys)), data_sequence_(data_sequence) {}

const std::vector<iceberg::Field>& KeyFilter::columns() const { return keys_->key_columns; }

void KeyFilter::Mark(Columns columns, int64_t count, uint8_t* bits) const {
  const std::shared_lock lock(keys_->mutex);
  std::string key;
  for (int64_t row = 0; row < count; ++row) {
    EncodeKey(columns, row, key);
    const auto found = keys_->newest_deletes.find(key);
    if (found != keys_->newest_deletes.end() && found->second > data_sequence_) {
      arrow::bit_util::SetBit(bits, row);
    }
  }
}

DeleteLoader::DeleteLoader(const Table& table, const NameMapping& mapping, int64_t cache_bytes)
    : table_(table), mapping_(mapping), cache_bytes_(cache_bytes) {}

std::shared_ptr<LoadedDeletes> DeleteLoader::Cached(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<LoadedDeletes>& slot = cache_[name];
  const bool is_new = slot == nullptr;
  if (is_new) slot = std::make_shared<LoadedDeletes>();
  slot->last_use = ++uses_;
  std::shared_ptr<LoadedDeletes> wanted = slot;
  if (!is_new) return wanted;

  int64_t bytes = 0;
  std::map<int64_t, decltype(cache_)::iterator> idle;
  for (auto entry = cache_.begin(); entry != cache_.end(); ++entry) {
    bytes += entry->second->bytes;
    if (entry->second.use_count() == 1) idle.emplace(entry->second->last_use, entry);
  }
  for (const auto& [last_use, entry] : idle) {
    if (bytes <= cache_bytes_) break;
    bytes -= entry->second->bytes;
    cache_.erase(entry);
  }
  return wanted;
}

Result<PositionSet> DeleteLoader::Positions(const ScanTask& task) {
  PositionSet all;
  for (const auto& entry : task.deletes) {
    const DataFile& file = entry->file;
    if (file.content != iceberg::FileContent::kPositionDeletes) continue;
    if (IsDeletionVector(file)) {
      ARROW_ASSIGN_OR_RAISE(const PositionSet vector, WithContext(ReadVector(file), file.path));
      all.AddAll(vector);
      continue;
    }
    const auto loaded = TargetOf(file) ? std::make_shared<LoadedDeletes>() : Cached(file.path);
    const std::scoped_lock lock(loaded->mutex);
    if (loaded->files.empty()) ARROW_RETURN_NOT_OK(ReadPositions(file, *loaded));
    const auto own = loaded->positions.find(task.data.file.path);
    if (own != loaded->positions.end()) all.AddAll(own->second);
  }
  return all;
}

Result<std::vector<KeyFilter>> DeleteLoader::KeyFilters(const ScanTask& task) {
  std::map<std::string, std::shared_ptr<LoadedDeletes>> groups;
  for (const auto& entry : task.deletes) {
    if (entry->file.content != iceberg::FileContent::kEqualityDeletes) continue;
    std::string name = Concat(std::to_underlying(task.snapshot), ' ');
    for (const iceberg::FieldId id : entry->file.equality_fields) {
      name += std::to_string(std::to_underlying(id)) + ',';
    }
    name += ' ' + PartitionKey(entry->file);
    std::shared_ptr<LoadedDeletes>& loaded = groups[name];
    if (!loaded) loaded = Cached(name);
    const std::scoped_lock lock(loaded->mutex);
    if (!loaded->files.contains(entry->file.path)) ARROW_RETURN_NOT_OK(ReadKeys(*entry, *loaded));
  }
  std::vector<KeyFilter> filters;
  for (auto& [name, loaded] : groups) {
    filters.emplace_back(std::move(loaded),
                         task.data.data_sequence.value_or(iceberg::SequenceNumber{}));
  }
  return filters;
}

Result<PositionSet> DeleteLoader::ReadVector(const DataFile& file) const {
  const int64_t offset = file.content_offset.value_or(-1);
  const int64_t size = file.content_size.value_or(-1);
  if (offset < 0 || size < 0 || size > file.size - offset) {
    return Error(ErrorKind::kFatal, "its manifest does not say where in it the deletion vector is");
  }
  ARROW_ASSIGN_OR_RAISE(const auto input, table_.storage->Open(file.path, file.size));
  ARROW_ASSIGN_OR_RAISE(const auto blob, input->ReadAt(offset, size));
  ARROW_ASSIGN_OR_RAISE(PositionSet positions,
                        iceberg::DecodeDeletionVector(std::string_view(*blob)));
  if (positions.size() != file.records) {
    return Error(ErrorKind::kFatal, "a deletion vector has ", positions.size(),
                 " positions, and its manifest says ", file.records);
  }
  return positions;
}

Status DeleteLoader::ReadPositions(const DataFile& file, LoadedDeletes& loaded) const {
  std::vector<iceberg::Field> columns = iceberg::PositionDeleteSchema().fields;
  // The paths are most of the work, and then all the same.
  const std::optional<std::string> target = TargetOf(file);
  if (target) columns.erase(columns.begin());
  PositionSet* set = target ? &loaded.positions[*target] : nullptr;
  ARROW_ASSIGN_OR_RAISE(FileScan scan, FileScan::Open(*table_.storage, file, {.columns = columns}));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<FileRows> rows, scan.Next());
    if (!rows) break;
    const arrow::ArrayData& paths = *rows->columns.front();
    const arrow::Int64Array positions(rows->columns.back());
    for (int64_t i = 0; i < rows->count; ++i) {
      if (!target && (i == 0 || ValueBytes(paths, i) != ValueBytes(paths, i - 1))) {
        set = &loaded.positions[std::string(ValueBytes(paths, i))];
      }
      if (positions.IsValid(i) && positions.Value(i) >= 0) set->Add(positions.Value(i));
    }
  }
  for (const auto& [path, set] : loaded.positions) {
    loaded.bytes += kBytesPerEntry + std::ssize(path) + set.memory_bytes();
  }
  loaded.files.insert(file.path);
  return Status::OK();
}

Status DeleteLoader::ReadKeys(const iceberg::ManifestEntry& entry, LoadedDeletes& loaded) const {
  const DataFile& file = entry.file;
  std::vector<iceberg::Field> columns;
  for (const iceberg::FieldId id : file.equality_fields) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          WithContext(KeyColumn(*table_.metadata, id), file.path));
  }
  if (columns.empty()) return Error(ErrorKind::kFatal, file.path, ": it deletes by no column");
  if (loaded.key_columns.empty()) loaded.key_columns = columns;
  ARROW_ASSIGN_OR_RAISE(FileScan scan, FileScan::Open(*table_.storage, file,
                                                      {.columns = columns, .mapping = &mapping_}));
  const auto sequence = entry.data_sequence.value_or(iceberg::SequenceNumber{});
  std::string key;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<FileRows> rows, scan.Next());
    if (!rows) break;
    for (int64_t row = 0; row < rows->count; ++row) {
      EncodeKey(rows->columns, row, key);
      const auto [known, is_new] = loaded.newest_deletes.try_emplace(key, sequence);
      known->second = std::max(known->second, sequence);
      if (is_new) loaded.bytes += kBytesPerEntry + std::ssize(key);
    }
  }
  loaded.files.insert(file.path);
  return Status::OK();
}

}  // namespace frazil

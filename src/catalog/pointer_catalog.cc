#include "catalog/pointer_catalog.h"

#include <chrono>
#include <utility>

#include "base/log.h"
#include "iceberg/metadata_file.h"
#include "storage/location.h"

namespace frazil {
namespace {

iceberg::Timestamp Now(Clock& clock) {
  return std::chrono::floor<std::chrono::milliseconds>(clock.Now());
}

void WarnOf(const Status& status) {
  if (!status.ok()) Log(LogLevel::kWarning, status.message());
}

Status Unreadable(const TableName& name, const std::string& location, const Status& failure,
                  Storage& storage) {
  if (const auto file = storage.Stat(location); !file.ok() || file->has_value()) {
    return WithContext(failure, "loading table ", ToString(name));
  }
  return Error(ErrorKind::kFatal, "the catalog lists ", ToString(name), ", but its metadata file ",
               location, " is gone. Put the table's folder back; or, to start anew, drop the ",
               "table from the catalog or choose another name");
}

}  // namespace

PointerCatalog::PointerCatalog(std::shared_ptr<Storage> storage, Clock& clock)
    : storage_(std::move(storage)), clock_(clock) {}

Status PointerCatalog::Overtaken(const TableName& name) {
  return Error(ErrorKind::kConflict, "another writer committed to ", ToString(name), " first");
}

Result<std::optional<Table>> PointerCatalog::Load(const TableName& name) {
  return LoadNewest(name, nullptr);
}

Result<Table> PointerCatalog::TableIn(const TableName& name, const std::string& location,
                                      std::string_view bytes) const {
  ARROW_ASSIGN_OR_RAISE(iceberg::TableMetadata metadata,
                        WithContext(iceberg::ParseMetadataFile(bytes), location));
  return Table{.name = name,
               .metadata = std::make_shared<iceberg::TableMetadata>(std::move(metadata)),
               .metadata_location = location,
               .storage = storage_};
}

Result<std::optional<Table>> PointerCatalog::LoadNewest(const TableName& name, const Table* known) {
  ARROW_ASSIGN_OR_RAISE(std::optional<std::string> pointer, ReadPointer(name));
  while (pointer) {
    if (known != nullptr && known->metadata_location == *pointer) return *known;
    const Result<std::string> bytes = storage_->Read(*pointer);
    if (bytes.ok()) return TableIn(name, *pointer, *bytes);
    // Later commits may have deleted the file since the pointer was read.
    ARROW_ASSIGN_OR_RAISE(std::optional<std::string> newer, ReadPointer(name));
    if (newer == pointer) return Unreadable(name, *pointer, bytes.status(), *storage_);
    pointer = std::move(newer);
  }
  return std::nullopt;
}

Result<Table> PointerCatalog::StageCreate(const TableName& name,
                                          const iceberg::TableDefinition& definition) {
  ARROW_RETURN_NOT_OK(ValidateTableName(name));
  ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> pointer, ReadPointer(name));
  if (pointer) return NameIsTaken(name);
  ARROW_ASSIGN_OR_RAISE(const std::string folder, PrepareNamespace(name));
  ARROW_ASSIGN_OR_RAISE(
      iceberg::TableMetadata metadata,
      iceberg::NewTable(definition, JoinLocation(folder, name.name), Now(clock_)));
  return Table{.name = name,
               .metadata = std::make_shared<iceberg::TableMetadata>(std::move(metadata)),
               .storage = storage_};
}

Status PointerCatalog::RegisterTable(const TableName& name, const std::string& metadata_location) {
  ARROW_RETURN_NOT_OK(ValidateTableName(name));
  ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> pointer, ReadPointer(name));
  if (pointer) return NameIsTaken(name);
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, storage_->Read(metadata_location));
  ARROW_ASSIGN_OR_RAISE(const Table table, TableIn(name, metadata_location, bytes));
  ARROW_RETURN_NOT_OK(PrepareNamespace(name));
  return SwapPointer(std::nullopt, table);
}

Result<Rehearsal> PointerCatalog::Rehearse(const TableName& name, const Table* existing) {
  ARROW_RETURN_NOT_OK(RehearseCommit(name, existing));
  if (existing != nullptr) return Rehearsal{existing->metadata->location, storage_};
  ARROW_ASSIGN_OR_RAISE(const std::string folder, FindNamespaceFolder(name));
  return Rehearsal{JoinLocation(folder, name.name), storage_};
}

Result<Table> PointerCatalog::Commit(const Table& base, const iceberg::TableChange& change) {
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> current, LoadNewest(base.name, &base));
  if (!current && !change.creates_table()) {
    return Error(ErrorKind::kConflict, "table ", ToString(base.name), " no longer exists");
  }
  const iceberg::TableMetadata* before = current ? current->metadata.get() : nullptr;
  std::optional<std::string> expected;
  if (current) expected = current->metadata_location;

  ARROW_ASSIGN_OR_RAISE(iceberg::TableMetadata after, iceberg::Apply(before, change, Now(clock_)));
  ARROW_ASSIGN_OR_RAISE(iceberg::MetadataFile file,
                        iceberg::NextMetadataFile(before, expected.value_or(""), std::move(after)));
  ARROW_RETURN_NOT_OK(storage_->Write(file.location, file.bytes));

  Table next{.name = base.name,
             .metadata = std::make_shared<iceberg::TableMetadata>(std::move(file.metadata)),
             .metadata_location = file.location,
             .storage = storage_};
  if (const Status swapped = SwapPointer(expected, next); !swapped.ok()) {
    if (KindOf(swapped) != ErrorKind::kCommitUnknown) WarnOf(storage_->Delete(file.location));
    return swapped;
  }
  // The commit stands, whatever becomes of these.
  WarnOf(Repair(next));
  // A table may have been registered from a backup that lies elsewhere.
  const auto plain = [](const std::string& each) { return LocalPathOf(each).value_or(each); };
  const std::string folder = JoinLocation(plain(next.metadata->location), "");
  for (const std::string& location : file.obsolete) {
    if (plain(location).starts_with(folder)) WarnOf(storage_->Delete(location));
  }
  return next;
}

}  // namespace frazil

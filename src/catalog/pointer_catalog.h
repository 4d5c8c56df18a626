// What all catalogs share that keep only a pointer to each table's newest metadata file. A commit
// writes the next file, and then swaps the pointer if nobody else has.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "catalog/catalog.h"

namespace frazil {

class PointerCatalog : public Catalog {
 public:
  Result<std::optional<Table>> Load(const TableName& name) final;
  Result<Table> StageCreate(const TableName& name,
                            const iceberg::TableDefinition& definition) final;
  Result<Table> Commit(const Table& base, const iceberg::TableChange& change) final;
  Result<Rehearsal> Rehearse(const TableName& name, const Table* existing) final;
  Status RegisterTable(const TableName& name, const std::string& metadata_location) final;

 protected:
  // `clock` outlives the catalog.
  PointerCatalog(std::shared_ptr<Storage> storage, Clock& clock);

  // The kConflict for a pointer that is no longer the one expected.
  static Status Overtaken(const TableName& name);

 private:
  // The location of the table's metadata file; nothing if there is no such table.
  virtual Result<std::optional<std::string>> ReadPointer(const TableName& name) = 0;

  // Creates the table's namespace if it is missing, and gives the folder for its tables.
  virtual Result<std::string> PrepareNamespace(const TableName& name) = 0;

  // That folder, with nothing created.
  virtual Result<std::string> FindNamespaceFolder(const TableName& name) = 0;

  // Fails if a commit to the table would be refused. Changes nothing.
  virtual Status RehearseCommit(const TableName& name, const Table* existing) = 0;

  // Points to `next` if the pointer still is `expected`, or for nothing, if the name is free.
  // Fails as Catalog::Commit does.
  virtual Status SwapPointer(const std::optional<std::string>& expected, const Table& next) = 0;

  Result<Table> TableIn(const TableName& name, const std::string& location,
                        std::string_view bytes) const;

  // Load(), which spares reading the metadata file if it is that of `known`.
  Result<std::optional<Table>> LoadNewest(const TableName& name, const Table* known);

  std::shared_ptr<Storage> storage_;
  Clock& clock_;
};

}  // namespace frazil

// Gets the files of a routed batch into their tables, each exactly once.
//
// Such a sink keeps its progress in a companion table, whose commit is the one moment at which the
// batch counts. That commit names a list of the files, and nobody commits on top of it until they
// are all in their tables. So no source has to skip or replay records table by table.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/data_file.h"
#include "iceberg/schema.h"
#include "pipeline/progress.h"
#include "table/upsert/upserter.h"

namespace frazil {

class Receipt;

// One table's part of a batch.
struct Delivery {
  Table table;  // As the writer knew it; perhaps only staged.
  iceberg::Schema schema;
  std::vector<iceberg::DataFile> files;
  std::optional<Upserts> upserts;
  iceberg::Timestamp past_fence{};  // As in NewData.
};

// The files that `progress`, the sink's record in `companion`, still has to deliver, and cannot.
Result<std::vector<std::string>> LostDeliveries(Catalog& catalog, const Table& companion,
                                                std::string_view sink, const Progress& progress);

// One thread at a time.
class Courier {
 public:
  struct Options {
    std::string sink;
    std::string branch;    // Of the tables that take the rows.
    bool replace = false;  // Also empties the sink's earlier tables that get no rows.
    std::shared_ptr<IndexMemory> index_memory;
  };

  // `catalog` and `clock` outlive it.
  Courier(Catalog& catalog, Clock& clock, Options options);

  // Before the companion's commit: creates the tables and their new columns, so that they cannot
  // refuse the files later, and writes the list. Returns its location. After kConflict the batch
  // has to be written again.
  Result<std::string> Announce(const Table& companion, const std::string& batch_id,
                               std::span<const Delivery> deliveries);

  // Delivers what `progress`, the sink's record in `companion`, names, unless that has been done.
  Status Settle(Table& companion, const Progress& progress);

  // The newest known state of a table that was announced. Nothing if it has been dropped since.
  std::optional<Table> Find(const TableName& name) const;

  struct Parcel {
    TableName name;
    std::string table_uuid;
    iceberg::Schema schema;
    std::vector<iceberg::DataFile> files;
    std::optional<Upserts> upserts;
    iceberg::Timestamp past_fence{};  // Not stored.
  };
  struct List {
    std::string branch;
    bool replace = false;
    std::vector<Parcel> parcels;
  };

 private:
  Result<Table> Prepare(const Delivery& delivery) const;
  Status AddEmptyParcels(const Table& companion, List& list);
  Status Deliver(const List& list, const Parcel& parcel, const Receipt& receipt, bool is_recovery);
  Status Add(const List& list, const Parcel& parcel, const Receipt& receipt, bool is_recovery);
  Status DeliverAll(const List& list, const Receipt& receipt, bool is_recovery);
  Status NoteDelivered(Table& companion, const List& list, const Receipt& receipt);
  std::string RoutesKey() const;

  Catalog& catalog_;
  Clock& clock_;
  const Options options_;
  std::map<TableName, std::optional<Table>> tables_;
  std::map<TableName, Upserter> upserters_;
  std::string announced_location_;
  List announced_;
};

}  // namespace frazil

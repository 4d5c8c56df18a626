// DuckDB, with Iceberg's types and Arrow's batches going in and coming out. It stores nothing, and
// never installs or loads an extension. The time zone is UTC.
//
//   Engine ─Connect─▶ Connection ─Prepare─▶ Statement ─Run─▶ Rows
//
// Each outlives those to its right. An engine may be shared; the rest are for one thread at a time.
// A statement that DuckDB refuses is a kUsage, and a value that makes it fail a kBadRecord.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"
#include "iceberg/schema.h"
#include "query/duckdb_api.h"
#include "query/relation.h"

namespace frazil::query {

struct Offer;
struct Offers;

class Rows {
 public:
  // At least `least_rows` rows, unless they are the last. Has no rows at the end.
  Result<std::shared_ptr<arrow::RecordBatch>> Next(int64_t least_rows = 1);

 private:
  friend class Statement;
  struct Destroyer {
    void operator()(duck::QueryResult* result) const;
  };

  Rows(const iceberg::Schema& schema, Offer& offer);

  const iceberg::Schema* schema_;
  Offer* offer_;
  std::unique_ptr<duck::QueryResult, Destroyer> result_;
  bool is_at_end_ = false;
};

class Statement {
 public:
  // Not numbered, and names may repeat. What Iceberg has no type for is cast to the nearest.
  const iceberg::Schema& schema() const { return schema_; }

  // Any number of times. It ends the connection's earlier Rows.
  Result<Rows> Run() const;

 private:
  friend class Connection;

  Offer* offer_ = nullptr;
  duck::Owned<duck::Prepared, &duck::Api::destroy_prepare> prepared_;
  iceberg::Schema schema_;
};

class Connection {
 public:
  ~Connection();

  // Statements prepared from now on read relation N as `frazil_scan(N)`; see ScanOf().
  void SetRelations(std::vector<std::shared_ptr<const Relation>> relations);

  // `error_offset` gets the place in `sql` of an error that has one.
  Result<Statement> Prepare(const std::string& sql, std::optional<size_t>* error_offset = nullptr);
  // For Frazil's own statements, such as BEGIN.
  Status Execute(const std::string& sql);
  // For one that reads relations, or has a user's expressions. Its rows are dropped.
  Status Run(const std::string& sql);
  // The value of a constant expression; nothing for null.
  Result<std::optional<std::string>> Evaluate(const std::string& expression);

  // Makes the running statement fail. From any thread, or a signal handler.
  void Interrupt();

 private:
  friend class Engine;

  Connection(Offers& offers, duck::Connection* connection);
  Status DefineMacros(const std::string& sql);
  Result<Statement> PrepareAsIs(const std::string& sql, std::optional<size_t>* error_offset);

  Offers& offers_;
  duck::Owned<duck::Connection, &duck::Api::disconnect> connection_;
  duck::Index id_ = 0;
  Offer* offer_ = nullptr;
};

struct EngineOptions {
  int64_t memory_bytes = int64_t{256} << 20;  // For joins, groups and sorts.
  int threads = 1;                            // With one, a statement runs on its caller's thread.
  std::string spill_folder;  // DuckDB makes and removes it. Empty: fail past `memory_bytes`.
  bool reads_files = false;  // Whether read_csv() and its like work.
};

class Engine {
 public:
  static Result<std::unique_ptr<Engine>> Open(const EngineOptions& options);
  ~Engine();

  Result<std::unique_ptr<Connection>> Connect();

 private:
  Engine();

  std::unique_ptr<Offers> offers_;
  duck::Owned<duck::Database, &duck::Api::close> database_;
};

}  // namespace frazil::query

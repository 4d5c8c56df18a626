// What a sink's options mean for its table: how a new one is defined, and what one that exists
// must agree with.
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "iceberg/evolution.h"
#include "iceberg/metadata.h"
#include "pipeline/committer.h"
#include "pipeline/sink.h"

namespace frazil {

// For all of a sink's table writers together.
inline int64_t WriterMemory(const SinkOptions& options) {
  return options.memory_bytes / (options.upsert ? 3 : 2);
}
inline int64_t KeyIndexMemory(const SinkOptions& options) { return options.memory_bytes / 4; }
inline int64_t DeduplicationMemory(const SinkOptions& options) { return options.memory_bytes / 4; }
inline int64_t UpkeepMemory(const SinkOptions& options) { return options.memory_bytes / 8; }

// `source` is Source::identity().
CommitterOptions CommitterOptionsOf(const SinkOptions& options, std::string source);

// Sparse columns come from schemas, which say what is required. Samples of data cannot.
inline iceberg::InnerFields InnerFieldsFor(const SinkOptions& options) {
  return options.conventions.sparse_prefixes.empty() ? iceberg::InnerFields::kOptional
                                                     : iceberg::InnerFields::kAsWanted;
}

// Fails if the partitioning or the order does not suit `columns`, which need not be numbered.
Result<iceberg::TableDefinition> DefineTable(const SinkOptions& options, iceberg::Schema columns);

// Fails if the options contradict the table. Otherwise sets the properties that it lacks, unless
// it commits nothing, and says whether there were any.
Result<bool> ReconcileTable(const SinkOptions& options, Catalog& catalog, Clock& clock,
                            Table table);

// The declared columns, but for those that the table has had in that type and has since changed.
std::vector<iceberg::Field> FixedColumns(const SinkOptions& options,
                                         const iceberg::TableMetadata& table);

}  // namespace frazil

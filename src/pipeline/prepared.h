// Lets many processes write the files of one commit. Each hands over its batch as a line of text,
// and one process commits all the lines. docs/spark.md has the rules.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "pipeline/committer.h"
#include "pipeline/sink.h"

namespace frazil {

// `batch` was written for `table`, and has no upserts, removals or deliveries.
std::string FormatPrepared(const Table& table, const std::string& branch, const Batch& batch,
                           const SinkCounts& counts, int64_t files_refused);

// Commits the batches in the files at `paths` as one snapshot. It leaves out, and counts, those
// whose input the table has got since, and those that would be misread. The new columns of the
// latter are added, so that they succeed when they are written again. No file is deleted: the same
// batch may be in another process's hands.
Result<SinkReport> CommitPrepared(Catalog& catalog, Clock& clock, const SinkOptions& options,
                                  const std::string& source, std::span<const std::string> paths);

}  // namespace frazil

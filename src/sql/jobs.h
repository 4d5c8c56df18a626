// From a sink's definition to the work that runs it.
#pragma once

#include <cstdint>
#include <memory>

#include "pipeline/runner.h"
#include "sql/session.h"
#include "sql/sink.h"

namespace frazil::sql {

CatalogOptions CatalogOf(const SinkDefinition& sink, const Environment& environment);

// `memory_bytes` is for all of the sink's sources.
Reading ReadingOf(const SinkDefinition& sink, const SourceDefinition& source,
                  Environment& environment, int64_t memory_bytes, bool to_end);

// Fails where the options for the catalog are wrong, and contacts nobody.
Result<SinkJob> JobOf(std::shared_ptr<const SinkDefinition> sink, Environment& environment,
                      const Objects& objects, int64_t memory_bytes);

// The same for a server, where what is wrong is the job's failure.
SinkJob UncheckedJobOf(std::shared_ptr<const SinkDefinition> sink, Environment& environment,
                       const Objects& objects, int64_t memory_bytes);

// The same for a replay of its dead letters.
Result<SinkJob> ReplayJobOf(std::shared_ptr<const SinkDefinition> sink, Environment& environment,
                            const Objects& objects, int64_t memory_bytes);

// For a sink that reads tables.
Result<RefreshOptions> RefreshOptionsOf(const SinkDefinition& sink, Environment& environment,
                                        const Objects& objects, int64_t memory_bytes);

}  // namespace frazil::sql

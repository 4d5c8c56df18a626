// From a sink's definition to the work that runs it, or tries it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/checklist.h"
#include "pipeline/runner.h"
#include "sql/iam_policy.h"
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

// The rest is in checks.cc.
using ObjectFilter = std::function<bool(const Object&)>;  // Empty for all.

// Tries each connection, destination and source, and each sink's table and storage. It changes no
// table. `report` hears of each result as it comes.
void CheckObjects(Session& session,
                  const std::function<void(const Object&, const CheckResult&)>& report,
                  const ObjectFilter& is_wanted = {});

// For running its sinks and views; or if it has none, for any table in its destinations. It
// contacts nobody.
Result<IamPolicy> PolicyFor(const Session& session, const ObjectFilter& is_wanted = {});

}  // namespace frazil::sql

// A stream that feeds a view lands in a table first: the one of its own name.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "sql/sink.h"

namespace frazil::sql {

// The sink that does so: one of the script's, if that takes the source as it is into that table.
Result<std::shared_ptr<const SinkDefinition>> LandingOf(const SourceDefinition& source,
                                                        const Objects& objects);

// `table` is as FullNameOf() gives it.
bool MayWrite(const SinkDefinition& sink, std::string_view table);

// Whether one may write a table that the other reads.
bool Feeds(const SinkDefinition& writer, const SinkDefinition& reader);

// The sinks and views that read or write the table.
std::vector<std::shared_ptr<const Object>> UsersOf(const Objects& objects, const TableLink& link);

// All that `frazil run` runs: sinks, the refreshes of materialized views, and the landings of both.
Result<std::vector<std::shared_ptr<const SinkDefinition>>> AllSinks(const Objects& objects);

}  // namespace frazil::sql

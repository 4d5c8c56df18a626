#include "sql/jobs.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <utility>

#include <xxhash.h>

#include "base/url.h"
#include "pipeline/progress.h"
#include "pipeline/query_source.h"
#include "pipeline/replay.h"
#include "sql/access/rights.h"
#include "sql/connections/cloud.h"
#include "sql/secret.h"
#include "sql/tables.h"
#include "sql/views.h"
#include "sql/wording.h"

namespace frazil::sql {
namespace {

Result<std::shared_ptr<Catalog>> OpenCatalogOf(const SinkDefinition& sink,
                                               Environment& environment) {
  return environment.OpenCatalog(CatalogOf(sink, environment), sink.catalog.get());
}

// One file may run against a test catalog and a real one. In one consumer group, each of the two
// tables would get half of the partitions; so the name tells where the sink writes.
std::string ReaderName(const SinkDefinition& sink, const CatalogOptions& catalog) {
  std::error_code ignored;
  const std::string where =
      catalog.catalog.empty()
          ? std::filesystem::weakly_canonical(
                std::filesystem::absolute(WarehouseOf(catalog), ignored), ignored)
                .native()
          : Concat(ShownUrl(catalog.catalog), "\n", WarehouseOf(catalog));
  const std::string target =
      Concat(where, "\n", ToString(sink.options.table), "\n", sink.options.branch);
  return std::format("frazil-{}-{:08x}", sink.name, XXH32(target.data(), target.size(), 0));
}

// It is given the query's name for the source, if there is a query.
using Opener = std::function<Result<std::unique_ptr<Source>>(const SourceDefinition&,
                                                             std::optional<std::string>)>;

TableAccess AccessWithin(int64_t memory_bytes, Environment& environment, const Objects& objects) {
  TableAccess access = AccessOf(environment, objects);
  access.open_workspace =
      std::bind_front(query::Workspace::Open, memory_bytes, environment.may_read_files());
  return access;
}

Result<std::unique_ptr<Source>> OpenTables(const SinkDefinition& sink, Environment& environment,
                                           const Objects& objects, int64_t memory_bytes,
                                           bool to_end) {
  if (!sink.input_name.empty()) {
    // Whatever else is wrong with the name, the refresh says.
    const auto named = TableFinder(environment, objects).Find(sink.input_name);
    if (named.ok() && !named->view.empty())
      return PlainViewAsInput(frazil::ToString(sink.input_name));
  }
  ARROW_ASSIGN_OR_RAISE(RefreshOptions options,
                        RefreshOptionsOf(sink, environment, objects, memory_bytes));
  options.to_end = to_end;
  return OpenRefreshSource(std::move(options), environment.clock);
}

// A table that happens to have the source's name must not get its rows.
Status CheckLandingTable(const SinkDefinition& sink, Environment& environment) {
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(sink, environment));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog->Load(sink.options.table));
  if (!table || table->metadata->Head() == nullptr ||
      std::ranges::contains(SinksOf(*table->metadata, sink.options.branch), sink.name)) {
    return Status::OK();
  }
  return Error(ErrorKind::kUsage, "the source would land in ", ToString(table->name),
               ", which has other rows. Rename the source, or write a sink from it to that table");
}

Result<std::unique_ptr<Source>> OpenInput(const SinkDefinition& sink, Environment& environment,
                                          const Objects& objects, int64_t memory_bytes,
                                          const Opener& open) {
  if (sink.is_implied) ARROW_RETURN_NOT_OK(CheckLandingTable(sink, environment));
  if (sink.query.empty()) return open(*sink.sources.begin()->second, std::nullopt);
  const auto open_input = [&sink, open](const std::string& name) -> Result<QueryInput> {
    const SourceDefinition& source = *sink.sources.at(name);
    ARROW_ASSIGN_OR_RAISE(auto opened, open(source, name));
    return QueryInput{std::move(opened), source.columns, source.date_order};
  };
  return OpenQuerySource({.query = sink.query,
                          .sources = DeclaredColumnsOf(sink),
                          .open_input = open_input,
                          .tables = AccessWithin(memory_bytes / 8, environment, objects),
                          .memory_bytes = memory_bytes,
                          .max_columns = sink.options.max_columns},
                         environment.clock);
}

}  // namespace

CatalogOptions CatalogOf(const SinkDefinition& sink, const Environment& environment) {
  CatalogOptions options = CatalogOf(TableLink{sink.catalog}, environment);
  if (sink.aws) {
    UseAws(*sink.aws, "s3", options.properties);
    options.properties.emplace("rest.access-delegation", "none");
  }
  return options;
}

Reading ReadingOf(const SinkDefinition& sink, const SourceDefinition& source,
                  Environment& environment, int64_t memory_bytes, bool to_end) {
  const CatalogOptions catalog = CatalogOf(sink, environment);
  const bool is_chosen = !sink.group_id.empty();
  return {.environment = environment,
          .to_end = to_end,
          .replaces = sink.options.replace,
          .memory_bytes = memory_bytes / std::ssize(sink.sources),
          .warehouse = WarehouseOf(catalog),
          .reader = (is_chosen ? sink.group_id : ReaderName(sink, catalog)) +
                    (sink.sources.size() > 1 ? "-" + source.name : ""),
          .is_reader_chosen = is_chosen,
          .upserts = sink.options.upsert && sink.query.empty(),
          .upserted_table = sink.options.upsert ? ToString(sink.options.table) : ""};
}

Result<RefreshOptions> RefreshOptionsOf(const SinkDefinition& sink, Environment& environment,
                                        const Objects& objects, int64_t memory_bytes) {
  // The query and the writer get half each.
  RefreshOptions options{.rules = sink.refresh.value_or(RefreshRules()),
                         .sink = sink.options,
                         .tables = AccessWithin(memory_bytes / 2, environment, objects)};
  options.sink.memory_bytes = memory_bytes / 2;
  ARROW_ASSIGN_OR_RAISE(options.catalog, OpenCatalogOf(sink, environment));
  return options;
}

SinkJob UncheckedJobOf(std::shared_ptr<const SinkDefinition> sink, Environment& environment,
                       const Objects& objects, int64_t memory_bytes) {
  SinkJob job{.options = sink->options, .schedule = sink->schedule};
  job.options.memory_bytes = sink->refresh ? memory_bytes / 2 : memory_bytes;
  job.open_catalog = [sink, &environment]() -> Result<std::shared_ptr<Catalog>> {
    ARROW_RETURN_NOT_OK(CheckMayRun(environment.caller, *sink));
    return OpenCatalogOf(*sink, environment);
  };
  job.open_source = [sink, &environment, objects, memory_bytes](bool to_end) {
    if (sink->refresh) return OpenTables(*sink, environment, objects, memory_bytes, to_end);
    return OpenInput(
        *sink, environment, objects, memory_bytes,
        [sink, &environment, memory_bytes, to_end](const SourceDefinition& source,
                                                   const std::optional<std::string>& spelling) {
          Reading reading = ReadingOf(*sink, source, environment, memory_bytes, to_end);
          reading.use = UseOf(*sink, spelling.value_or(source.name));
          return source.connector->Open(reading);
        });
  };
  job.reword = [&environment, objects,
                reword = sink->catalog ? InConnectionTerms : InSqlTerms](std::string message) {
    const SecretScope scope(environment.caller, objects);
    return reword(std::move(message));
  };
  return job;
}

Result<SinkJob> JobOf(std::shared_ptr<const SinkDefinition> sink, Environment& environment,
                      const Objects& objects, int64_t memory_bytes) {
  SinkJob job = UncheckedJobOf(sink, environment, objects, memory_bytes);
  if (const Status opened = job.open_catalog().status(); !opened.ok()) {
    return Locate(sink->catalog ? sink->catalog->place : sink->place,
                  opened.WithMessage(job.reword(opened.message())));
  }
  return job;
}

Result<SinkJob> ReplayJobOf(std::shared_ptr<const SinkDefinition> sink, Environment& environment,
                            const Objects& objects, int64_t memory_bytes) {
  if (sink->refresh) {
    return Error(ErrorKind::kUsage, sink->name,
                 " reads tables, so there is nothing to replay. Mend the rows there");
  }
  ARROW_ASSIGN_OR_RAISE(SinkJob job, JobOf(sink, environment, objects, memory_bytes));
  ARROW_ASSIGN_OR_RAISE(job.options, WithContext(ReplayOf(job.options), "sink ", sink->name));
  job.once = true;
  const Opener open = [sink, open_catalog = job.open_catalog](
                          const SourceDefinition& source,
                          std::optional<std::string> name) -> Result<std::unique_ptr<Source>> {
    // The query may be new, or have another name for its source now.
    if (sink->sources.size() == 1) name.reset();
    ARROW_ASSIGN_OR_RAISE(auto catalog, open_catalog());
    ARROW_ASSIGN_OR_RAISE(ReplayInput input, source.connector->ForReplay());
    input.query_input = std::move(name);
    if (!input.messages && source.envelope == Envelope::kDebezium) {
      return Error(ErrorKind::kUsage,
                   "Debezium's changes cannot be replayed from files. Load the mended records from "
                   "a new file");
    }
    return OpenDeadLetters(std::move(catalog), sink->options.table, std::move(input));
  };
  job.open_source = [sink, &environment, objects, memory_bytes, open](bool /*to_end*/) {
    return OpenInput(*sink, environment, objects, memory_bytes, open);
  };
  return job;
}

}  // namespace frazil::sql

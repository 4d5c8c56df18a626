#include "sql/environment.h"

#include <utility>

#include "sql/access/guarded_catalog.h"
#include "sql/access/rights.h"
#include "sql/connection.h"

namespace frazil::sql {

Environment::Environment(CatalogOptions catalog, int64_t memory_bytes, Clock& clock)
    : catalog(std::move(catalog)),
      memory_bytes(memory_bytes),
      clock(clock),
      catalogs_(std::make_shared<Catalogs>()) {}

Environment::Environment(const Environment& process, Caller caller, Host& host)
    : catalog(process.catalog),
      memory_bytes(process.memory_bytes),
      clock(process.clock),
      caller(std::move(caller)),
      host(&host),
      lets_queries_read_files(true),
      runs_sinks(true),
      catalogs_(process.catalogs_) {}

Result<std::shared_ptr<Catalog>> Environment::OpenCatalog(const CatalogOptions& options,
                                                          const Connection* connection) {
  if (connection != nullptr) ARROW_RETURN_NOT_OK(RequireUsage(caller, *connection));
  ARROW_ASSIGN_OR_RAISE(const auto real,
                        Share(options, "", [&] { return open_catalog(options, clock); }));
  if (caller.is_administrator()) return real;
  const std::string name = connection == nullptr ? "" : connection->name;
  return Share(options, caller.role() + '\n' + name, [&] { return Guard(real, caller, name); });
}

Result<std::shared_ptr<Catalog>> Environment::Share(
    const CatalogOptions& options, std::string guard,
    const std::function<Result<std::shared_ptr<Catalog>>()>& open) {
  const std::scoped_lock lock(catalogs_->mutex);
  std::erase_if(catalogs_->all, [](const Opened& each) { return each.catalog.expired(); });
  for (const Opened& each : catalogs_->all) {
    const CatalogOptions& known = each.options;
    const bool is_same = each.guard == guard && known.catalog == options.catalog &&
                         known.warehouse == options.warehouse &&
                         known.properties == options.properties;
    if (auto shared = is_same ? each.catalog.lock() : nullptr) return shared;
  }
  ARROW_ASSIGN_OR_RAISE(auto opened, open());
  catalogs_->all.push_back({options, std::move(guard), opened});
  return opened;
}

}  // namespace frazil::sql

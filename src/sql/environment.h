// What statements and sinks have of their process: its catalog, its resources, and whose they are.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "catalog/open.h"
#include "sources/kinesis/share.h"
#include "sql/access/caller.h"

namespace frazil::webhook {
class Spool;
}

namespace frazil::sql {

struct Connection;
class Environment;

// What a server adds. Safe to share between threads.
class Host {
 public:
  virtual ~Host() = default;

  // It lasts as long as the server.
  virtual Environment& EnvironmentOf(const std::string& role) = 0;
  virtual Result<std::shared_ptr<webhook::Spool>> SpoolOf(const std::string& source) = 0;
  // Begins a run of a sink or view that is waiting for its next, or has finished.
  virtual Status RunNow(const ObjectKey& object) = 0;
};

// Safe to share between threads. It outlives the sinks that run in it.
class Environment {
 public:
  Environment(CatalogOptions catalog, int64_t memory_bytes, Clock& clock);
  // For one of a server's roles. It shares the catalogs of `process`.
  Environment(const Environment& process, Caller caller, Host& host);

  // Those who give the same options share one catalog, and so one login and its connections. It is
  // guarded unless the caller is an administrator. `connection` is null for the command line's.
  Result<std::shared_ptr<Catalog>> OpenCatalog(const CatalogOptions& options,
                                               const Connection* connection = nullptr);

  bool may_read_files() const { return lets_queries_read_files && caller.is_administrator(); }

  const CatalogOptions catalog;  // The command line's.
  const int64_t memory_bytes;
  Clock& clock;
  const Caller caller;
  Host* const host = nullptr;  // Null outside a server.
  std::function<Result<std::shared_ptr<Catalog>>(const CatalogOptions&, Clock&)> open_catalog =
      frazil::OpenCatalog;
  bool lets_queries_read_files = false;  // With read_csv() and its like.
  std::optional<kinesis::Share> shards;  // In place of the SHARDS of each source.
  bool runs_sinks = false;               // And views, once the statements have been executed.

 private:
  struct Opened {
    CatalogOptions options;
    std::string guard;  // For whom, and by which name; empty for the catalog itself.
    std::weak_ptr<Catalog> catalog;
  };
  struct Catalogs {
    std::mutex mutex;
    std::vector<Opened> all;
  };

  Result<std::shared_ptr<Catalog>> Share(
      const CatalogOptions& options, std::string guard,
      const std::function<Result<std::shared_ptr<Catalog>>()>& open);

  const std::shared_ptr<Catalogs> catalogs_;
};

}  // namespace frazil::sql

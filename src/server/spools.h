// The spools of a server's webhooks, kept in step with its definitions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "server/definitions.h"
#include "sources/webhook/spool.h"

namespace frazil::server {

// Any thread may call it.
class Spools {
 public:
  explicit Spools(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Tells each who reads it, and deletes those of sources that have been dropped.
  void Follow(const Definitions& definitions);

  // Opens it if need be, so one that is damaged fails only its own source.
  Result<std::shared_ptr<webhook::Spool>> Get(const std::string& source);

  // By source, for those that can be opened.
  std::map<std::string, webhook::SpoolStatus> Statuses();

 private:
  struct Entry {
    int64_t max_bytes = 0;
    std::set<std::string> readers;
    std::shared_ptr<webhook::Spool> spool;
  };

  void SetAsideOthers(const std::map<std::string, Entry>& wanted) const;
  Status Open(const std::string& source, Entry& entry) const;

  const std::filesystem::path folder_;
  std::mutex mutex_;
  bool has_followed_ = false;
  std::map<std::string, Entry> entries_;
};

}  // namespace frazil::server

// Runs one statement for a client of either port: as its role, and within the server's limits.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "sql/statement.h"

namespace frazil::server {

class Service;

inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;

struct Request {
  std::string role;
  std::string text;             // Of one statement.
  bool only_describes = false;  // Give its columns if it has any, and change nothing.
  // Zero for none. Only an administrator can ask for more than the server's own.
  std::optional<Duration> timeout;
  std::shared_ptr<const std::atomic<bool>> cancel = std::make_shared<std::atomic<bool>>();
  // Statements whose objects only this one sees. It may then change nothing.
  std::string draft;
  bool came_with_token = false;  // As in Session.
};

struct Outcome {
  std::string tag;  // Such as "CREATE SINK".
  sql::Rows rows;   // To read them counts towards the time limit too.
  std::optional<int64_t> changed_rows;
  std::vector<std::string> warnings;
};

// No failure holds a secret. `service` outlives the rows.
Result<Outcome> Run(Service& service, const Request& request);

}  // namespace frazil::server

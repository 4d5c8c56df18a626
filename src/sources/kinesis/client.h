// The calls to Kinesis Data Streams that reading one stream takes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"
#include "sources/kinesis/hash_range.h"
#include "sources/kinesis/page.h"
#include "storage/aws/json_client.h"

namespace frazil::kinesis {

struct Shard {
  std::vector<std::string> parents;  // One after a split, two after a merge.
  HashRange range;
  bool is_closed = false;
};

struct Stream {
  WallTime created{};  // Tells it from an earlier stream of the same name.
  Duration retention{};
  std::map<std::string, Shard> shards;  // By id. One that has been closed for long is not listed.
};

// Where in a shard to read. With neither, it is the oldest record.
struct Cursor {
  std::string sequence;
  bool is_inclusive = false;
  std::optional<WallTime> time;
};

Result<std::string> StreamName(std::string_view name_or_arn);

// Safe to share between threads.
class Client {
 public:
  // `stream` is a name or an ARN. Asks no server. `clock` outlives the client.
  static Result<Client> Make(std::string stream, Properties properties, Clock& clock);

  const std::string& name() const { return name_; }

  Result<Stream> Describe() const;
  Result<std::string> OpenIterator(const std::string& shard, const Cursor& cursor) const;
  // Nothing if the iterator has expired.
  Result<std::optional<Page>> Fetch(const std::string& shard, const std::string& iterator,
                                    Strays& strays, int max_records = 10'000) const;

 private:
  Client() = default;

  nlohmann::json Naming() const;
  Result<AwsReply> Send(std::string_view operation, const nlohmann::json& request) const;
  Result<nlohmann::json> Call(std::string_view operation, const nlohmann::json& request) const;
  Status Failure(const AwsReply& reply) const;

  std::string name_;
  std::string arn_;  // If that is how the user has named it.
  std::shared_ptr<AwsJsonClient> aws_;
};

}  // namespace frazil::kinesis

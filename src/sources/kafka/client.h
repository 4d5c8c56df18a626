// One librdkafka handle, and the questions that the source asks of the brokers.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <librdkafka/rdkafka.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/properties.h"

namespace frazil::kafka {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

struct Partition {
  std::string topic;
  int32_t number = 0;

  auto operator<=>(const Partition&) const = default;
};
using Offsets = std::map<Partition, int64_t>;

PartitionList ToList(const Offsets& offsets);
int Millis(Duration duration);

struct Topic {
  std::string id;  // Empty where the brokers have no topic ids.
  int32_t partitions = 0;
};
using Topics = std::map<std::string, Topic>;

// A failure is kRetryable, unless a setting is wrong. Safe to share between threads.
class Client {
 public:
  // `events` are the RD_KAFKA_EVENT_ flags, beside errors, that its queues are to give.
  static Result<std::unique_ptr<Client>> Open(const Properties& settings, int events = 0);

  rd_kafka_t* handle() const { return handle_.get(); }

  // Takes in what librdkafka has reported, which explains later failures. Call it now and then.
  void Poll();

  // They have worked for another client, so any failure is an outage.
  void TrustSettings();

  Result<int> CountBrokers();
  Result<std::vector<std::string>> ListTopics();
  // Leaves out those that do not exist.
  Result<Topics> Describe(const std::vector<std::string>& names);
  // For each partition, the first offset at or after a time in milliseconds, or -1 if there is
  // none. The time may also be RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
  Result<Offsets> FindOffsets(const std::vector<Partition>& partitions, int64_t time);

 private:
  static void Destroy(rd_kafka_t* handle);
  using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

  Client() = default;
  Result<Metadata> FetchMetadata(bool with_topics);
  Status Failure(rd_kafka_resp_err_t code);

  Owned<rd_kafka_t, Destroy> handle_;
  std::string brokers_;

  std::mutex mutex_;
  bool has_answered_ = false;
  rd_kafka_resp_err_t reported_code_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string reported_text_;
};

}  // namespace frazil::kafka

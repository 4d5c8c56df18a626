#include "sources/kafka/client.h"

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "base/blame.h"

namespace frazil::kafka {
namespace {

using ErrorText = std::array<char, 512>;

constexpr int kTimeoutMs = 5000;

std::string IdOf(const rd_kafka_TopicDescription_t* topic) {
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
  if (id == nullptr || (rd_kafka_Uuid_most_significant_bits(id) == 0 &&
                        rd_kafka_Uuid_least_significant_bits(id) == 0)) {
    return "";
  }
  // As Kafka's own tools print it.
  std::string text = rd_kafka_Uuid_base64str(id);
  std::erase(text, '=');
  for (char& c : text) c = c == '+' ? '-' : c == '/' ? '_' : c;
  return text;
}

// librdkafka ends its reports with its state and counts, which tell users nothing.
std::string Shortened(std::string_view report) {
  return std::string(report.substr(0, report.find(" (after ")));
}

}  // namespace

PartitionList ToList(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)
        ->offset = offset;
  }
  return list;
}

int Millis(Duration duration) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

Result<std::unique_ptr<Client>> Client::Open(const Properties& settings, int events) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  ErrorText error{};
  for (const auto& [key, value] : settings) {
    const auto result =
        rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), error.data(), error.size());
    // librdkafka's words would repeat the value, which may be secret.
    if (result == RD_KAFKA_CONF_OK) continue;
    return Error(ErrorKind::kUsage, "PROPERTIES: librdkafka ",
                 result == RD_KAFKA_CONF_UNKNOWN ? "has no property " : "refuses the value of ",
                 Quoted(key), ". Its CONFIGURATION.md lists what it takes");
  }
  rd_kafka_conf_set_events(conf.get(), events | RD_KAFKA_EVENT_ERROR);
  // Errors come as events. The log would repeat them at every attempt.
  if (!settings.contains("debug")) rd_kafka_conf_set_log_cb(conf.get(), nullptr);

  std::unique_ptr<Client> client(new Client());
  client->brokers_ = FindProperty(settings, "bootstrap.servers").value_or("");
  client->handle_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), error.data(), error.size()));
  if (!client->handle_) {
    return Error(ErrorKind::kUsage, "the Kafka connection cannot be used: ", error.data());
  }
  std::ignore = conf.release();  // The handle has it now.
  return client;
}

void Client::Destroy(rd_kafka_t* handle) {
  rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Client::Poll() {
  const Queue queue(rd_kafka_queue_get_main(handle()));
  while (const Event event{rd_kafka_queue_poll(queue.get(), 0)}) {
    const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) continue;
    const std::scoped_lock lock(mutex_);
    reported_code_ = code;
    reported_text_ = Shortened(rd_kafka_event_error_string(event.get()));
  }
}

void Client::TrustSettings() {
  const std::scoped_lock lock(mutex_);
  has_answered_ = true;
}

Status Client::Failure(rd_kafka_resp_err_t code) {
  if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
    return Error(ErrorKind::kUsage,
                 "the brokers refuse access. Allow Describe and Read to the user");
  }
  Poll();
  const std::scoped_lock lock(mutex_);
  const std::string cause = reported_text_.empty() ? rd_kafka_err2str(code) : reported_text_;
  // Once they have worked, the settings are right, and a broker that restarts can refuse anyone.
  if (has_answered_) return Error(ErrorKind::kRetryable, "Kafka does not answer: ", cause);
  if (reported_code_ == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
    return Blame("sasl.password",
                 Error(ErrorKind::kUsage, "cannot log in to Kafka: ", cause,
                       ". Check SASL MECHANISMS, SASL USERNAME and SASL PASSWORD"));
  }
  if (reported_code_ == RD_KAFKA_RESP_ERR__SSL) {
    return Blame("ssl.ca.pem",
                 Error(ErrorKind::kUsage, "cannot set up TLS with Kafka: ", cause,
                       ". Check SSL CERTIFICATE AUTHORITY, SSL CERTIFICATE and the broker's name"));
  }
  return Blame("bootstrap.servers", Error(ErrorKind::kRetryable, "cannot reach Kafka at ", brokers_,
                                          ": ", cause, ". Check BROKER and SECURITY PROTOCOL"));
}

Result<Client::Metadata> Client::FetchMetadata(bool with_topics) {
  const rd_kafka_metadata_t* metadata = nullptr;
  const auto code =
      rd_kafka_metadata(handle(), with_topics ? 1 : 0, nullptr, &metadata, kTimeoutMs);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return Failure(code);
  return Metadata(metadata);
}

Result<int> Client::CountBrokers() {
  ARROW_ASSIGN_OR_RAISE(const Metadata metadata, FetchMetadata(false));
  return metadata->broker_cnt;
}

Result<std::vector<std::string>> Client::ListTopics() {
  ARROW_ASSIGN_OR_RAISE(const Metadata metadata, FetchMetadata(true));
  std::vector<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    names.emplace_back(topic.topic);
  }
  return names;
}

Result<Topics> Client::Describe(const std::vector<std::string>& names) {
  if (names.empty()) return Topics{};
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) pointers.push_back(name.c_str());
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> collection(
      rd_kafka_TopicCollection_of_topic_names(pointers.data(), pointers.size()));
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(handle(), RD_KAFKA_ADMIN_OP_DESCRIBETOPICS));
  ErrorText error{};
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kTimeoutMs, error.data(), error.size());
  const Queue replies(rd_kafka_queue_new(handle()));
  rd_kafka_DescribeTopics(handle(), collection.get(), options.get(), replies.get());
  const Event reply(rd_kafka_queue_poll(replies.get(), 2 * kTimeoutMs));
  if (!reply) return Failure(RD_KAFKA_RESP_ERR__TIMED_OUT);
  if (const auto code = rd_kafka_event_error(reply.get())) return Failure(code);

  size_t count = 0;
  const auto* described = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(reply.get()), &count);
  Topics topics;
  for (const rd_kafka_TopicDescription_t* topic : std::span(described, count)) {
    const char* name = rd_kafka_TopicDescription_name(topic);
    const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return WithContext(Failure(code), "topic ", name);
    size_t partitions = 0;
    rd_kafka_TopicDescription_partitions(topic, &partitions);
    topics[name] = {IdOf(topic), static_cast<int32_t>(partitions)};
  }
  const std::scoped_lock lock(mutex_);
  has_answered_ = true;
  reported_text_.clear();
  return topics;
}

Result<Offsets> Client::FindOffsets(const std::vector<Partition>& partitions, int64_t time) {
  Offsets offsets;
  if (partitions.empty()) return offsets;
  for (const Partition& partition : partitions) offsets[partition] = time;
  const PartitionList list = ToList(offsets);
  if (const auto code = rd_kafka_offsets_for_times(handle(), list.get(), kTimeoutMs)) {
    return Failure(code);
  }
  for (const auto& item : std::span(list->elems, list->cnt)) {
    const bool is_unanswered = time < 0 && item.offset < 0;
    if (item.err != RD_KAFKA_RESP_ERR_NO_ERROR || is_unanswered) {
      const auto code = is_unanswered ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : item.err;
      return WithContext(Failure(code), "topic ", item.topic, ", partition ", item.partition);
    }
    offsets[{item.topic, item.partition}] = item.offset;
  }
  return offsets;
}

}  // namespace frazil::kafka

#include "sources/kafka/settings.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/authorities.h"
#include "base/http.h"
#include "base/text.h"
#include "base/version.h"
#include "sources/kafka/client.h"

namespace frazil::kafka {
namespace {

// With other values, records could be lost or the processes could not share them.
constexpr std::array<std::string_view, 10> kReserved = {
    "auto.commit.enable",       "auto.offset.reset",
    "enable.auto.commit",       "enable.auto.offset.store",
    "enable.partition.eof",     "group.id",
    "group.protocol",           "partition.assignment.strategy",
    "allow.auto.create.topics", "isolation.level"};

template <typename... Parts>
Status Usage(Parts&&... parts) {
  return Error(ErrorKind::kUsage, std::forward<Parts>(parts)...);
}

Status AddSasl(const KafkaConnection& connection, Properties& settings) {
  const std::string mechanism = ToUpper(connection.sasl_mechanism);
  const bool is_oauth = mechanism == "OAUTHBEARER";
  if (!is_oauth && mechanism != "PLAIN" && mechanism != "SCRAM-SHA-256" &&
      mechanism != "SCRAM-SHA-512") {
    return Usage("SASL MECHANISMS has to be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER");
  }
  if (connection.sasl_username.empty() || connection.sasl_password.empty()) {
    return Usage(mechanism, " needs SASL USERNAME and SASL PASSWORD");
  }
  if (is_oauth == connection.sasl_token_url.empty()) {
    return Usage("OAUTHBEARER needs SASL TOKEN URL, and no other mechanism takes it");
  }
  settings["sasl.mechanisms"] = mechanism;
  if (!is_oauth) {
    settings["sasl.username"] = connection.sasl_username;
    settings["sasl.password"] = connection.sasl_password;
    return Status::OK();
  }
  settings["sasl.oauthbearer.method"] = "oidc";
  if (std::string path = SystemAuthorities(); !path.empty()) {
    settings["https.ca.location"] = std::move(path);
  }
  settings["sasl.oauthbearer.token.endpoint.url"] = connection.sasl_token_url;
  settings["sasl.oauthbearer.client.id"] = connection.sasl_username;
  settings["sasl.oauthbearer.client.secret"] = connection.sasl_password;
  if (!connection.sasl_scope.empty()) settings["sasl.oauthbearer.scope"] = connection.sasl_scope;
  return Status::OK();
}

Status AddTls(const KafkaConnection& connection, Properties& settings) {
  if (connection.ssl_certificate.empty() != connection.ssl_key.empty()) {
    return Usage("SSL CERTIFICATE and SSL KEY go together");
  }
  const auto add = [&](const std::string& prefix, const std::string& value) {
    if (!value.empty()) settings[prefix + (IsPem(value) ? ".pem" : ".location")] = value;
  };
  // OpenSSL's own default is a folder of the machine on which it was built.
  const std::string& authority = connection.ssl_certificate_authority;
  add("ssl.ca", authority.empty() ? "probe" : authority);
  add("ssl.certificate", connection.ssl_certificate);
  add("ssl.key", connection.ssl_key);
  if (!connection.ssl_key_password.empty()) {
    settings["ssl.key.password"] = connection.ssl_key_password;
  }
  return Status::OK();
}

Status AddSecurity(const KafkaConnection& connection, Properties& settings) {
  const bool has_sasl = !connection.sasl_mechanism.empty() || !connection.sasl_username.empty();
  const bool has_tls = !connection.ssl_certificate_authority.empty() ||
                       !connection.ssl_certificate.empty() || !connection.ssl_key.empty();
  std::string protocol = ToUpper(connection.security_protocol);
  if (protocol.empty()) protocol = has_sasl ? "SASL_SSL" : has_tls ? "SSL" : "PLAINTEXT";
  if (protocol != "PLAINTEXT" && protocol != "SSL" && protocol != "SASL_PLAINTEXT" &&
      protocol != "SASL_SSL") {
    return Usage("SECURITY PROTOCOL has to be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL");
  }
  const bool uses_sasl = protocol.starts_with("SASL");
  const bool uses_tls = protocol.ends_with("SSL");
  if ((has_sasl && !uses_sasl) || (has_tls && !uses_tls)) {
    return Usage("SECURITY PROTOCOL ", protocol, " would ignore the ",
                 has_sasl && !uses_sasl ? "SASL" : "SSL", " options. Change it, or leave them out");
  }
  settings["security.protocol"] = protocol;
  const bool is_left_to_properties = connection.properties.contains("sasl.mechanisms") ||
                                     connection.properties.contains("sasl.mechanism");
  if (has_sasl || (uses_sasl && !is_left_to_properties)) {
    ARROW_RETURN_NOT_OK(AddSasl(connection, settings));
  }
  return uses_tls ? AddTls(connection, settings) : Status::OK();
}

}  // namespace

Result<Properties> ConnectionSettings(const KafkaConnection& connection) {
  if (connection.brokers.empty()) return Usage("a Kafka connection needs BROKER = 'host:port'");
  const std::string brokers = JoinWith(connection.brokers, ",");
  Properties settings = {
      {"bootstrap.servers", brokers},     {"client.id", "frazil"},
      {"client.software.name", "frazil"}, {"client.software.version", std::string(Version())},
      {"enable.auto.commit", "false"},    {"enable.auto.offset.store", "false"},
      {"enable.metrics.push", "false"},   {"reconnect.backoff.max.ms", "2000"},
      {"socket.keepalive.enable", "true"}};
  ARROW_RETURN_NOT_OK(AddSecurity(connection, settings));
  for (const auto& [key, value] : connection.properties) {
    // librdkafka takes a topic's settings with this prefix too.
    constexpr std::string_view kTopic = "topic.";
    if (key == "isolation.level" && value == "read_committed") continue;
    if (std::ranges::contains(kReserved, key.substr(key.starts_with(kTopic) ? kTopic.size() : 0))) {
      return Usage("PROPERTIES: Frazil has to set ", Quoted(key), " itself. Leave it out");
    }
    settings[key] = value;
  }
  return settings;
}

Properties FetcherSettings(Properties connection, int64_t prefetch_bytes) {
  // A reply comes on top of a full queue, and grows some times over if it is compressed.
  const int64_t reply_bytes = std::max<int64_t>(prefetch_bytes / 4, 1 << 20);
  constexpr int64_t kOverheadPerMessage = 400;
  connection.insert({{"auto.commit.enable", "false"},
                     {"auto.offset.reset", "error"},
                     {"check.crcs", "true"},
                     {"enable.partition.eof", "true"},
                     {"isolation.level", "read_committed"},
                     {"queued.max.messages.kbytes", std::to_string(prefetch_bytes >> 10)},
                     {"queued.min.messages", std::to_string(prefetch_bytes / kOverheadPerMessage)},
                     {"fetch.max.bytes", std::to_string(reply_bytes)},
                     {"fetch.queue.backoff.ms", "5"},
                     // A trickle then comes in a few large replies, and not in many small ones.
                     {"fetch.min.bytes", "262144"},
                     {"fetch.wait.max.ms", "100"},
                     {"fetch.error.backoff.ms", "200"}});
  return connection;
}

Properties MemberSettings(Properties connection, const std::string& group, Duration refresh) {
  connection.insert({{"group.id", group},
                     {"group.protocol", "classic"},
                     {"partition.assignment.strategy", "roundrobin"},
                     // The least that brokers allow by default. It is how long the partitions of a
                     // killed process lie idle.
                     {"session.timeout.ms", "6000"},
                     {"heartbeat.interval.ms", "1000"},
                     {"topic.metadata.refresh.interval.ms", std::to_string(Millis(refresh))}});
  // Also how long a rebalance waits for a member that a restarted broker only remembers.
  // librdkafka's default is five minutes, and it refuses less than the session's timeout.
  const int64_t session_ms = ParseInteger(connection.at("session.timeout.ms")).value_or(0);
  connection.emplace("max.poll.interval.ms", std::to_string(std::max<int64_t>(session_ms, 30'000)));
  return connection;
}

}  // namespace frazil::kafka

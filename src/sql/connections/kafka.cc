#include "sql/connections/kafka.h"

#include "base/blame.h"
#include "sources/kafka/kafka_source.h"
#include "sources/kafka/settings.h"

namespace frazil::sql {
namespace {

constexpr OptionSpec kSshTunnel = {"SSH TUNNEL", Takes::kRefused,
                                   "Run it where it can reach the server, and leave this out"};
constexpr OptionSpec kPrivateLink = {"AWS PRIVATELINK", Takes::kRefused,
                                     "Run it in the endpoint's VPC, and give the endpoint's name"};

Status CheckClientCertificate(const Options& options) {
  return options.Need("SSL CERTIFICATE", "SSL KEY") & options.Need("SSL KEY", "SSL CERTIFICATE");
}

Status CheckKafkaOptions(const Options& options) {
  ARROW_RETURN_NOT_OK(options.AtMostOneOf({"BROKER", "BROKERS"}));
  ARROW_RETURN_NOT_OK(options.Require(options.Has("BROKERS") ? "BROKERS" : "BROKER", "HOST:9092"));
  return options.Blame(kafka::ConnectionSettings(KafkaConnectionOf(options)).status());
}

void ValidateKafka(const Connection& connection, Environment&, Checklist& checklist) {
  const Result<std::string> found = CheckKafkaConnection(KafkaConnectionOf(connection.options));
  checklist.Require("brokers", found.status(), found.ValueOr(""));
}

Status CheckRegistryOptions(const Options& options) {
  ARROW_RETURN_NOT_OK(options.Require("URL", "https://HOST:8081"));
  ARROW_RETURN_NOT_OK(CheckClientCertificate(options) & options.Need("PASSWORD", "USERNAME") &
                      options.AtMostOneOf({"USERNAME", "TOKEN"}));
  return options.Blame(
      "URL", MakeRegistryFormat(SchemaKind::kAvro, RegistryConnectionOf(options)).status());
}

void ValidateRegistry(const Connection& connection, Environment&, Checklist& checklist) {
  const Result<std::string> found = CheckRegistry(RegistryConnectionOf(connection.options));
  checklist.Require("registry", Blame("uri", found.status()), found.ValueOr(""));
}

}  // namespace

ConnectionKind KafkaKind() {
  return {
      .name = "KAFKA",
      .options = {{"BROKER"},
                  {"BROKERS", Takes::kTexts},
                  {"SECURITY PROTOCOL", Takes::kChoice, "PLAINTEXT|SSL|SASL_PLAINTEXT|SASL_SSL"},
                  {"SASL MECHANISMS", Takes::kChoice,
                   "PLAIN|SCRAM-SHA-256|SCRAM-SHA-512|OAUTHBEARER"},
                  {"SASL USERNAME"},
                  {"SASL PASSWORD", Takes::kPrivateText},
                  {"SASL TOKEN URL"},
                  {"SASL SCOPE"},
                  {"SSL CERTIFICATE AUTHORITY"},
                  {"SSL CERTIFICATE"},
                  {"SSL KEY", Takes::kPrivateText},
                  {"SSL KEY PASSWORD", Takes::kPrivateText},
                  {"PROPERTIES", Takes::kProperties},
                  // Materialize's, for writing to Kafka. They have no effect.
                  {"PROGRESS TOPIC"},
                  {"PROGRESS TOPIC REPLICATION FACTOR"},
                  {"AWS CONNECTION", Takes::kRefused, "Log in to MSK with SCRAM or a certificate"},
                  kSshTunnel,
                  kPrivateLink},
      .check_options = CheckKafkaOptions,
      .validate = ValidateKafka};
}

ConnectionKind SchemaRegistryKind() {
  return {.name = "CONFLUENT SCHEMA REGISTRY",
          .options = {{"URL"},
                      {"USERNAME"},
                      {"PASSWORD", Takes::kPrivateText},
                      {"TOKEN", Takes::kPrivateText},
                      {"SSL CERTIFICATE AUTHORITY"},
                      {"SSL CERTIFICATE"},
                      {"SSL KEY", Takes::kPrivateText},
                      {"PROPERTIES", Takes::kProperties},
                      kSshTunnel,
                      kPrivateLink},
          .check_options = CheckRegistryOptions,
          .validate = ValidateRegistry};
}

KafkaConnection KafkaConnectionOf(const Options& options) {
  return {.brokers = options.Texts(options.Has("BROKERS") ? "BROKERS" : "BROKER"),
          .security_protocol = options.TextOr("SECURITY PROTOCOL"),
          .sasl_mechanism = options.TextOr("SASL MECHANISMS"),
          .sasl_username = options.TextOr("SASL USERNAME"),
          .sasl_password = options.TextOr("SASL PASSWORD"),
          .sasl_token_url = options.TextOr("SASL TOKEN URL"),
          .sasl_scope = options.TextOr("SASL SCOPE"),
          .ssl_certificate_authority = options.TextOr("SSL CERTIFICATE AUTHORITY"),
          .ssl_certificate = options.TextOr("SSL CERTIFICATE"),
          .ssl_key = options.TextOr("SSL KEY"),
          .ssl_key_password = options.TextOr("SSL KEY PASSWORD"),
          .properties = options.PropertiesOf("PROPERTIES")};
}

RegistryConnection RegistryConnectionOf(const Options& options) {
  return {.url = options.TextOr("URL"),
          .username = options.TextOr("USERNAME"),
          .password = options.TextOr("PASSWORD"),
          .token = options.TextOr("TOKEN"),
          .ssl_certificate_authority = options.TextOr("SSL CERTIFICATE AUTHORITY"),
          .ssl_certificate = options.TextOr("SSL CERTIFICATE"),
          .ssl_key = options.TextOr("SSL KEY"),
          .properties = options.PropertiesOf("PROPERTIES")};
}

}  // namespace frazil::sql

#include "sql/connectors.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/units.h"
#include "query/difference.h"
#include "query/syntax.h"
#include "sql/inputs.h"
#include "sql/session.h"

namespace frazil::sql {
namespace {

using query::SqlName;
using query::SqlText;
using Keys = std::initializer_list<std::string_view>;

// Options in brackets, as text.
class List {
 public:
  void Add(std::string_view name, std::string_view value) {
    text_ += Concat(text_.empty() ? "" : ", ", name, " = ", value);
  }
  void Add(std::string_view name, const std::optional<Setting>& setting) {
    if (setting) Add(name, setting->sql);
  }
  void AddProperties(const List& properties) {
    if (!properties.empty()) Add("PROPERTIES", properties.text());
  }
  bool empty() const { return text_.empty(); }
  std::string text() const { return "(" + text_ + ")"; }

 private:
  std::string text_;
};

// Arroyo's are those of the object_store crate. One with a dot is Iceberg's already.
Status ReadStorage(Settings& settings, List& properties) {
  static const std::map<std::string, std::string> kNames = {
      {"access_key_id", "s3.access-key-id"},
      {"secret_access_key", "s3.secret-access-key"},
      {"session_token", "s3.session-token"},
      {"token", "s3.session-token"},
      {"region", "s3.region"},
      {"default_region", "s3.region"},
      {"endpoint", "s3.endpoint"},
      {"endpoint_url", "s3.endpoint"}};
  for (const auto& [spelt, setting] : settings.TakeAll("storage.")) {
    const std::string key = ToLower(spelt).substr(ToLower(spelt).starts_with("aws_") ? 4 : 0);
    if (key.contains('.') || kNames.contains(key)) {
      properties.Add(SqlText(key.contains('.') ? key : kNames.at(key)), setting.sql);
    } else if (key == "virtual_hosted_style_request") {
      properties.Add("'s3.path-style-access'", setting.text == "true" ? "'false'" : "'true'");
    } else if (key != "allow_http") {
      return ErrorAt(setting.place, "the option storage.", spelt, " is not known. Give Iceberg's ",
                     "name for it, as in 'storage.s3.endpoint'");
    }
  }
  for (const std::string_view family : {"s3.", "gcs.", "adls."}) {
    for (const auto& [key, setting] : settings.TakeAll(family))
      properties.Add(SqlText(Concat(family, key)), setting.sql);
  }
  return Status::OK();
}

Status ReadCatalog(Settings& settings, const Objects& objects, TableDefinition& table) {
  List options;
  ARROW_ASSIGN_OR_RAISE(
      const std::string type,
      settings.TakeChoice({"catalog.type", "catalog-type"}, {"rest", "glue", "sql"}));
  if (!type.empty()) options.Add("CATALOG TYPE", SqlText(type));
  const std::optional<Setting> url = settings.Take({"catalog.rest.url", "uri"});
  if (type == "rest" && !url)
    return ErrorAt(table.place, "a REST catalog needs 'catalog.rest.url'");
  options.Add("URL", url);
  options.Add("TOKEN", settings.Take({"catalog.rest.token", "token"}));
  options.Add("CREDENTIAL", settings.Take({"catalog.rest.credential", "credential"}));
  options.Add("WAREHOUSE", settings.Take({"catalog.warehouse", "warehouse"}));
  List properties;
  ARROW_RETURN_NOT_OK(ReadStorage(settings, properties));
  if (options.empty() && properties.empty()) return Status::OK();
  if (options.empty()) {
    return ErrorAt(table.place, "options for storage need 'catalog.rest.url'. For the command ",
                   "line's catalog, give them with --set");
  }
  options.AddProperties(properties);
  const std::string text =
      Concat(settings.secrets(), "CREATE CONNECTION ", SqlName(table.name + " catalog"),
             " TO ICEBERG CATALOG ", options.text());
  ARROW_ASSIGN_OR_RAISE(const auto made, DefineLike(table.place, text, objects));
  table.link.catalog = std::static_pointer_cast<const Connection>(made);
  return Status::OK();
}

Status ReadFiles(Settings& settings, SinkOptions& options) {
  const auto read = [&](Keys keys, auto parse, auto& value) {
    const std::optional<Setting> setting = settings.Take(keys);
    return setting ? Locate(setting->place, parse(setting->text).Value(&value)) : Status::OK();
  };
  std::optional<int64_t> file_bytes;
  std::optional<int64_t> group_bytes;
  ARROW_RETURN_NOT_OK(
      read({"rolling_policy.file_size"}, ParseSize, file_bytes) &
      read({"parquet.row_group_size"}, ParseSize, group_bytes) &
      read({"rolling_policy.interval"}, ParseDuration, options.commit_interval) &
      read({"rolling_policy.inactivity_interval"}, ParseDuration, options.commit_when_idle));
  Properties& properties = options.properties;
  if (file_bytes) properties["write.target-file-size-bytes"] = Concat(*file_bytes);
  if (group_bytes) properties["write.parquet.row-group-size-bytes"] = Concat(*group_bytes);
  if (const auto codec = settings.Take({"parquet.compression"}))
    properties["write.parquet.compression-codec"] = codec->text;
  for (const std::string part : {"prefix", "suffix", "strategy"}) {
    const auto setting = settings.Take({"filename." + part, "file_naming." + part});
    if (setting) properties["frazil.file-name." + part] = setting->text;
  }
  // They tune the other engines' own workers.
  for (const std::string_view key :
       {"rolling_policy.watermark_expiration", "shuffle_by_partition.enabled", "sink.version",
        "catalog-name"}) {
    settings.Take({key});
  }
  settings.TakeAll("multipart.");
  return Status::OK();
}

Result<std::string> ReadFormat(Settings& settings, const std::string& registry) {
  static const std::map<std::string, std::string> kFormats = {
      {"json", "JSON"},         {"debezium_json", "JSON"}, {"debezium-json", "JSON"},
      {"csv", "CSV"},           {"avro", "AVRO"},          {"avro-confluent", "AVRO"},
      {"protobuf", "PROTOBUF"}, {"raw_string", "TEXT"},    {"raw", "TEXT"},
      {"raw_bytes", "BYTES"}};
  const auto choices = kFormats | std::views::keys | std::ranges::to<std::vector>();
  ARROW_ASSIGN_OR_RAISE(const std::string name,
                        settings.TakeChoice({"format", "value.format"}, choices));
  std::string clause = "FORMAT " + (name.empty() ? "JSON" : kFormats.at(name));
  const auto framed =
      settings.Take({"json.confluent_schema_registry", "avro.confluent_schema_registry",
                     "protobuf.confluent_schema_registry"});
  if (!registry.empty() && (!clause.ends_with("JSON") || (framed && framed->text == "true"))) {
    clause += " USING CONFLUENT SCHEMA REGISTRY CONNECTION " + registry;
  }
  return name.starts_with("debezium") ? clause + " ENVELOPE DEBEZIUM" : clause;
}

Result<List> ReadBroker(Settings& settings) {
  if (const auto jaas = settings.Take({"properties.sasl.jaas.config"})) {
    return ErrorAt(jaas->place, "sasl.jaas.config is Java's. Give its name and password as ",
                   "'properties.sasl.username' and 'properties.sasl.password'");
  }
  List options;
  options.Add("BROKER", settings.Take({"bootstrap_servers", "properties.bootstrap.servers"}));
  options.Add("SECURITY PROTOCOL",
              settings.Take({"auth.protocol", "properties.security.protocol"}));
  const auto mechanism = settings.Take({"auth.mechanism", "properties.sasl.mechanism"});
  options.Add("SASL MECHANISMS", mechanism);
  // Without one, a login among the properties is librdkafka's alone.
  for (const std::string part : {"username", "password"}) {
    std::optional<Setting> value = settings.Take({"auth." + part});
    if (!value && mechanism) value = settings.Take({"properties.sasl." + part});
    options.Add("SASL " + ToUpper(part), value);
  }
  List properties;
  for (const auto& [key, setting] : settings.TakeAll("properties."))
    properties.Add(SqlText(key), setting.sql);
  const std::string pairs = settings.Take({"client_configs"}).value_or(Setting()).text;
  for (const auto part : pairs | std::views::split(',')) {
    const std::string_view pair(part);
    properties.Add(SqlText(Trim(pair.substr(0, pair.find('=')))),
                   SqlText(Trim(pair.substr(pair.find('=') + 1))));
  }
  options.AddProperties(properties);
  return options;
}

// Whether they pick their values by the names that the format gives when no column is declared.
bool HaveDefaultNames(const std::vector<iceberg::Field>& columns, std::string_view format) {
  if (format.ends_with("TEXT")) return iceberg::FindField(columns, "text") != nullptr;
  if (format.ends_with("BYTES")) return iceberg::FindField(columns, "data") != nullptr;
  return std::ranges::all_of(columns, [](const iceberg::Field& column) {
    constexpr std::string_view kStart = "column";
    return ToLower(column.name).starts_with(kStart) &&
           ParseInteger(column.name.substr(kStart.size())).value_or(0) > 0;
  });
}

// For the formats that give their values to columns by place. The types are set afterwards.
std::string ColumnNamesOf(const std::vector<iceberg::Field>& columns, std::string_view format) {
  if (columns.empty() || HaveDefaultNames(columns, format)) return "";
  const auto column = [&](size_t i) { return SqlName(columns[i].name) + " text"; };
  return Concat(" (", query::Listed(columns.size(), column), ")");
}

}  // namespace

Status ReadIcebergConnector(Settings& settings, const Objects& objects, TableDefinition& table) {
  table.is_connector = true;
  ARROW_RETURN_NOT_OK(settings.TakeChoice({"type"}, {"sink", "source"}));
  ARROW_RETURN_NOT_OK(
      settings.TakeChoice({"format"}, {"parquet"}, ", since Frazil writes no other data files"));
  ARROW_RETURN_NOT_OK(ReadCatalog(settings, objects, table));
  TableName& name = table.link.name;
  if (const auto own = settings.Take({"table_name", "catalog-table"})) {
    name.name = own->text;
    if (table.link.catalog && !table.name.contains('.')) name.namespace_levels = {"default"};
  }
  if (const auto levels = settings.Take({"namespace", "catalog-database"}))
    name.namespace_levels = SplitAtDots(levels->text);
  ARROW_RETURN_NOT_OK(Locate(table.place, ValidateTableName(name)));
  return ReadFiles(settings, table.options);
}

Result<std::shared_ptr<SourceDefinition>> ReadKafkaConnector(Settings& settings,
                                                             const Objects& objects,
                                                             const TableDefinition& table) {
  ARROW_RETURN_NOT_OK(
      settings.TakeChoice({"type"}, {"source"}, ", since Frazil writes only to Iceberg"));
  ARROW_RETURN_NOT_OK(settings.TakeChoice({"auth.type"}, {"none", "sasl"}));
  ARROW_ASSIGN_OR_RAISE(const std::string on_bad,
                        settings.TakeChoice({"bad_data"}, {"drop", "fail"}));
  ARROW_ASSIGN_OR_RAISE(
      const std::string start,
      settings.TakeChoice({"source.offset", "scan.startup.mode"},
                          {"earliest", "latest", "earliest-offset", "latest-offset"},
                          ", since positions are kept in the table and not in a group"));
  List topic;
  topic.Add("TOPIC", settings.Take({"topic"}));
  topic.Add("TOPIC PATTERN", settings.Take({"topic-pattern"}));
  topic.Add("GROUP ID PREFIX",
            settings.Take({"source.group_id_prefix", "source.group_id", "properties.group.id"}));
  if (topic.empty()) return ErrorAt(table.place, "a Kafka table needs the option topic");
  topic.Add("START AT", start.starts_with("latest") ? "'latest'" : "'earliest'");
  // Aborted records are never read, and no query waits for a watermark.
  for (const std::string_view key : {"source.read_mode", "event_time_field", "watermark_field",
                                     "idle_micros", "value.subject"}) {
    settings.Take({key});
  }

  List registry;
  registry.Add("URL", settings.Take({"schema_registry.endpoint", "avro-confluent.url"}));
  registry.Add("USERNAME", settings.Take({"schema_registry.api_key"}));
  registry.Add("PASSWORD", settings.Take({"schema_registry.api_secret"}));
  const std::string registry_name = registry.empty() ? "" : SqlName(table.name + " registry");
  const std::string broker_name = SqlName(table.name + " broker");
  ARROW_ASSIGN_OR_RAISE(const List broker, ReadBroker(settings));
  if (broker.empty())
    return ErrorAt(table.place, "a Kafka table needs the option bootstrap_servers");
  ARROW_ASSIGN_OR_RAISE(const std::string format, ReadFormat(settings, registry_name));
  ARROW_RETURN_NOT_OK(settings.Finish());

  std::string text = Concat(settings.secrets(), "CREATE CONNECTION ", broker_name, " TO KAFKA ",
                            broker.text(), ";");
  if (!registry.empty())
    text += Concat("CREATE CONNECTION ", registry_name, " TO CONFLUENT SCHEMA REGISTRY ",
                   registry.text(), ";");
  text += Concat("CREATE SOURCE ", NameInSql(SplitAtDots(table.name)),
                 ColumnNamesOf(table.options.fixed_columns, format), " FROM KAFKA CONNECTION ",
                 broker_name, " ", topic.text(), " ", format);
  ARROW_ASSIGN_OR_RAISE(const auto made, DefineLike(table.place, text, objects));
  auto source = std::make_shared<SourceDefinition>(static_cast<const SourceDefinition&>(*made));
  source->place = table.place;
  source->columns = table.options.fixed_columns;
  source->primary_key = table.options.primary_key;
  source->fails_on_bad_record = on_bad == "fail";
  return source;
}

}  // namespace frazil::sql

#include "catalog/rest/rest_catalog.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/json_members.h"
#include "base/log.h"
#include "base/url.h"
#include "catalog/rest/client.h"
#include "catalog/rest/placeholder.h"
#include "catalog/rest/table_access.h"
#include "iceberg/json.h"
#include "storage/location.h"

namespace frazil::rest {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kNamespaceRoute = "namespaces/{namespace}";
constexpr std::string_view kTablesRoute = "namespaces/{namespace}/tables";
constexpr std::string_view kTableRoute = "namespaces/{namespace}/tables/{table}";

// A catalog that declares no endpoints has all that are used here.
bool Offers(const Config& config, std::string_view method, std::string_view route) {
  return config.endpoints.empty() || config.Declares(method, route);
}

Json IdentifierOf(const TableName& name) {
  return {{"namespace", name.namespace_levels}, {"name", name.name}};
}

Namespace LevelsIn(const Json& array) {
  Namespace levels;
  for (const Json& level : array) {
    if (level.is_string()) levels.push_back(level.get<std::string>());
  }
  return levels;
}

bool KeepsItsTables(Product product) {
  return product == Product::kS3Tables || product == Product::kUnity;
}

Result<Table> TableIn(const Json& reply, const TableName& name, Product product) {
  ARROW_ASSIGN_OR_RAISE(iceberg::TableMetadata metadata,
                        WithContext(iceberg::MetadataFromJson(MemberOf(reply, "metadata")),
                                    "the catalog's metadata for table ", ToString(name)));
  return Table{.name = name,
               .metadata = std::make_shared<iceberg::TableMetadata>(std::move(metadata)),
               .metadata_location = TextOf(reply, "metadata-location"),
               .prefers_copy_on_write = product == Product::kUnity,
               .is_kept_by_catalog = KeepsItsTables(product)};
}

Result<Json> CreateRequest(const TableName& name, const iceberg::TableDefinition& definition,
                           const std::string& location) {
  // This finds a bad definition before the server does, and numbers it as a server expects.
  ARROW_ASSIGN_OR_RAISE(iceberg::TableMetadata table, iceberg::NewTable(definition, "unused", {}));
  table.properties["format-version"] = std::to_string(table.format_version);
  Json request{{"name", name.name},
               {"schema", iceberg::ToJson(table.schema())},
               {"partition-spec", iceberg::ToJson(table.spec())},
               {"write-order", iceberg::ToJson(table.sort_order())},
               {"stage-create", false},
               {"properties", table.properties}};
  if (!location.empty()) request["location"] = location;
  return request;
}

bool RefusesToStage(const Reply& reply) {
  return reply.status == 406 || reply.status == 501 ||
         ((reply.status == 400 || reply.status == 422) &&
          ToLower(reply.refusal.text).contains("stag"));
}

class RestCatalog final : public Catalog {
 public:
  explicit RestCatalog(std::shared_ptr<Client> client)
      : client_(std::move(client)), can_stage_(!client_->settings().is_aws()) {}

  Status Connect(ConnectStep* failed_step) override {
    ARROW_RETURN_NOT_OK(client_->Reach(failed_step));
    return client_->Connect(failed_step).status();
  }

  ServerDescription Describe() override {
    const Settings& settings = client_->settings();
    return {.address = ShownUrl(settings.url),
            .login = settings.properties.at("rest.auth.type"),
            .uses_tls = settings.url.starts_with("https:")};
  }

  // Only a table has a location and credentials, so a stand-in is staged. Its names are its own,
  // so that undoing it can take nothing from a writer that has started meanwhile.
  Result<Rehearsal> Rehearse(const TableName& name, const Table* existing) override {
    if (existing != nullptr) return Rehearsal{existing->metadata->location, existing->storage};
    ARROW_ASSIGN_OR_RAISE(const Config* config, client_->Connect());
    TableName stand_in{name.namespace_levels, ScratchName()};
    ARROW_ASSIGN_OR_RAISE(const bool is_new, RenameIfMissing(*config, stand_in.namespace_levels));
    const iceberg::Field column{iceberg::FieldId{1}, "id", {iceberg::TypeKind::kLong}};
    const Result<Table> staged = StageCreate(stand_in, {.schema = {.fields = {column}}});
    const auto undo = [=, this] {
      ARROW_RETURN_NOT_OK(WithContext(DropPlaceholder(stand_in), "a table is left behind"));
      if (!is_new) return Status::OK();
      return WithContext(DropNamespace(*config, stand_in.namespace_levels),
                         "a namespace is left behind");
    };
    if (staged.ok()) return Rehearsal{staged->metadata->location, staged->storage, undo};
    // Most likely nothing was made, and the first refusal is the one that helps.
    std::ignore = undo();
    return staged.status();
  }

  Result<std::optional<Table>> Load(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, LoadAny(name));
    if (table && IsPlaceholder(*table->metadata)) return std::nullopt;
    return table;
  }

  Result<Table> StageCreate(const TableName& name,
                            const iceberg::TableDefinition& wanted) override {
    iceberg::TableDefinition definition = wanted;
    if (KeepsItsTables(client_->settings().product)) {
      definition.properties.erase("write.metadata.delete-after-commit.enabled");
    }
    ARROW_RETURN_NOT_OK(ValidateTableName(name));
    ARROW_ASSIGN_OR_RAISE(const Config* config, ConfigFor("POST", kTablesRoute, "create tables"));
    ARROW_RETURN_NOT_OK(CreateRequest(name, definition, "").status());
    ARROW_ASSIGN_OR_RAISE(const Properties of_namespace,
                          PrepareNamespace(*config, name.namespace_levels));
    ARROW_ASSIGN_OR_RAISE(const std::string location, ChooseLocation(*config, name, of_namespace));
    if (can_stage_) {
      ARROW_ASSIGN_OR_RAISE(std::optional<Table> staged,
                            Stage(*config, name, definition, location));
      if (staged) return *std::move(staged);
    }
    ARROW_ASSIGN_OR_RAISE(Table table, Placeholder(*config, name, definition, location));
    ARROW_ASSIGN_OR_RAISE(iceberg::TableMetadata staged, StageOn(*table.metadata, definition));
    table.metadata = std::make_shared<iceberg::TableMetadata>(std::move(staged));
    table.metadata_location.clear();
    return table;
  }

  Result<Table> Commit(const Table& base, const iceberg::TableChange& change) override {
    if (!base.is_staged() || !base.metadata->properties.contains(kPlaceholderProperty)) {
      return Post(base, change);
    }
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> found, LoadAny(base.name));
    if (found && !IsPlaceholder(*found->metadata)) return NameIsTaken(base.name);
    if (!found || found->metadata->uuid != base.metadata->uuid) {
      return Error(ErrorKind::kFatal, "it was dropped before its first commit");
    }
    return Post(*found, FirstChange(*found->metadata, *base.metadata, change));
  }

  Result<std::vector<Namespace>> ListNamespaces(const Namespace& parent) override {
    ARROW_ASSIGN_OR_RAISE(const Config* config, ConfigFor("GET", "namespaces", "list namespaces"));
    std::set<Namespace> found;
    if (!parent.empty() && client_->settings().is_aws()) return std::vector<Namespace>{};
    const std::string query = parent.empty() ? "" : Concat("parent=", config->Encode(parent), "&");
    ARROW_RETURN_NOT_OK(
        List(*config, Concat(config->base, "/namespaces?", query), "namespaces",
             parent.empty() ? "list namespaces" : "list namespace " + ToString(parent),
             !parent.empty(), [&](const Json& item) {
               // A server that ignores `parent` would send a caller round in circles.
               Namespace levels = LevelsIn(item);
               if (levels.size() <= parent.size()) return;
               levels.resize(parent.size() + 1);
               if (std::equal(parent.begin(), parent.end(), levels.begin())) found.insert(levels);
             }));
    return std::vector(found.begin(), found.end());
  }

  Result<std::vector<TableName>> ListTables(const Namespace& levels) override {
    ARROW_ASSIGN_OR_RAISE(const Config* config, ConfigFor("GET", kTablesRoute, "list tables"));
    std::set<TableName> found;
    ARROW_RETURN_NOT_OK(List(*config, config->UrlOf(levels) + "/tables?", "identifiers",
                             "list the tables of " + ToString(levels), true, [&](const Json& item) {
                               found.insert({levels, TextOf(item, "name")});
                             }));
    return std::vector(found.begin(), found.end());
  }

  Status DropTable(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const Config* config, ConfigFor("DELETE", kTableRoute, "drop tables"));
    // S3 Tables drops only with a purge, and Lakekeeper purges unless it is told not to.
    const bool purges = client_->settings().product == Product::kS3Tables;
    const std::string url =
        Concat(config->UrlOf(name), "?purgeRequested=", purges ? "true" : "false");
    ARROW_ASSIGN_OR_RAISE(const Reply reply, client_->Send({.method = "DELETE", .url = url}));
    if (reply.ok() || reply.status == 404) return Status::OK();
    return client_->Refused(reply, "drop table " + ToString(name));
  }

  Status RenameTable(const Table& table, const TableName& to) override {
    ARROW_ASSIGN_OR_RAISE(const Config* config,
                          ConfigFor("POST", "tables/rename", "rename tables"));
    return Claim(*config, to, config->base + "/tables/rename",
                 {{"source", IdentifierOf(table.name)}, {"destination", IdentifierOf(to)}},
                 "rename table " + ToString(table.name));
  }

  Status RegisterTable(const TableName& name, const std::string& metadata_location) override {
    ARROW_ASSIGN_OR_RAISE(const Config* config,
                          ConfigFor("POST", "namespaces/{namespace}/register", "register tables"));
    return Claim(*config, name, config->UrlOf(name.namespace_levels) + "/register",
                 {{"name", name.name}, {"metadata-location", metadata_location}},
                 "register table " + ToString(name));
  }

 private:
  // Sends a request that gives `name` to an existing table.
  Status Claim(const Config& config, const TableName& name, const std::string& url,
               const Json& request, std::string_view action) {
    ARROW_RETURN_NOT_OK(ValidateTableName(name));
    ARROW_RETURN_NOT_OK(CheckForAws(name));
    ARROW_RETURN_NOT_OK(PrepareNamespace(config, name.namespace_levels));
    ARROW_ASSIGN_OR_RAISE(
        const Reply reply,
        client_->Send(
            {.method = "POST", .url = url, .body = DumpJson(request), .is_commit = true}));
    if (reply.ok()) return Status::OK();
    return reply.status == 409 ? NameIsTaken(name) : client_->Refused(reply, action);
  }

  Result<const Config*> ConfigFor(std::string_view method, std::string_view route,
                                  std::string_view action) {
    ARROW_ASSIGN_OR_RAISE(const Config* config, client_->Connect());
    if (Offers(*config, method, route)) return config;
    return Error(ErrorKind::kUsage, "the catalog at ", ShownUrl(config->url), " cannot ", action,
                 ": its endpoints lack ", method, " /v1/{prefix}/", route,
                 ". Use an endpoint of it that can, or another catalog");
  }

  // Load(), placeholders too.
  Result<std::optional<Table>> LoadAny(const TableName& name) {
    ARROW_RETURN_NOT_OK(CheckForAws(name));
    ARROW_ASSIGN_OR_RAISE(const Config* config, client_->Connect());
    ARROW_ASSIGN_OR_RAISE(const Reply reply, client_->Send(DelegatingCall(config->UrlOf(name))));
    if (reply.status == 404 && !reply.refusal.type.contains("Warehouse")) return std::nullopt;
    const std::string action = "load table " + ToString(name);
    if (!reply.ok()) return client_->Refused(reply, action);
    ARROW_ASSIGN_OR_RAISE(const Json body, WithContext(BodyOf(reply), "asking to ", action));
    ARROW_ASSIGN_OR_RAISE(Table table, TableIn(body, name, client_->settings().product));
    if (table.is_staged()) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(table.storage, AccessTo(*config, table)->Accept(body));
    return table;
  }

  Status CheckForAws(const TableName& name) const {
    if (!client_->settings().is_aws()) return Status::OK();
    const TableName suggestion = FlatLowerCaseName(name);
    const bool needs_lower_case = client_->settings().product == Product::kS3Tables;
    if (name.namespace_levels.size() == 1 && (!needs_lower_case || name == suggestion)) {
      return Status::OK();
    }
    return Error(ErrorKind::kUsage, Quoted(ToString(name)), " cannot name a table here: AWS has ",
                 "one level of namespaces, and names in lower case. Try ",
                 Quoted(ToString(suggestion)));
  }

  // Creates the namespace, and those above it, if it is missing. Gives its properties.
  Result<Properties> PrepareNamespace(const Config& config, const Namespace& levels) {
    if (Offers(config, "GET", kNamespaceRoute)) {
      ARROW_ASSIGN_OR_RAISE(const Reply found, client_->Send({.url = config.UrlOf(levels)}));
      // One may have the right to create a table without the right to look at its namespace.
      if (found.status != 404) return PropertiesOf(BodyOf(found).ValueOr({}), "properties");
    }
    if (!Offers(config, "POST", "namespaces")) return Properties{};
    if (levels.size() > 1) {
      ARROW_RETURN_NOT_OK(PrepareNamespace(config, {levels.begin(), levels.end() - 1}));
    }
    const Json request{{"namespace", levels}, {"properties", Json::object()}};
    ARROW_ASSIGN_OR_RAISE(const Reply reply, client_->Send({.method = "POST",
                                                            .url = config.base + "/namespaces",
                                                            .body = DumpJson(request)}));
    if (reply.ok() || reply.status == 409) {
      return PropertiesOf(BodyOf(reply).ValueOr({}), "properties");
    }
    return client_->Refused(reply, "create namespace " + ToString(levels));
  }

  // Ends `levels` with a scratch name in place of the first that is missing, if any is.
  Result<bool> RenameIfMissing(const Config& config, Namespace& levels) {
    if (!Offers(config, "GET", kNamespaceRoute) || !Offers(config, "POST", "namespaces"))
      return false;
    bool is_missing = false;
    for (Namespace above = levels; !above.empty(); above.pop_back()) {
      ARROW_ASSIGN_OR_RAISE(const Reply found, client_->Send({.url = config.UrlOf(above)}));
      if (found.status != 404) break;
      is_missing = true;
      levels = above;
    }
    if (is_missing) levels.back() = ScratchName();
    return is_missing;
  }

  Status DropPlaceholder(const TableName& name) {
    if (can_stage_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, LoadAny(name));
    if (!table) return Status::OK();
    ARROW_RETURN_NOT_OK(DropTable(name));
    if (client_->settings().product == Product::kS3Tables) return Status::OK();  // It purges.
    for (const iceberg::MetadataLogEntry& older : table->metadata->metadata_log) {
      ARROW_RETURN_NOT_OK(table->storage->Delete(older.location));
    }
    return table->storage->Delete(table->metadata_location);
  }

  Status DropNamespace(const Config& config, const Namespace& levels) {
    ARROW_ASSIGN_OR_RAISE(const Reply reply,
                          client_->Send({.method = "DELETE", .url = config.UrlOf(levels)}));
    if (reply.ok() || reply.status == 404) return Status::OK();
    return client_->Refused(reply, "drop namespace " + ToString(levels));
  }

  // Empty leaves it to the catalog, as all but Glue prefer.
  Result<std::string> ChooseLocation(const Config& config, const TableName& name,
                                     const Properties& of_namespace) const {
    const Settings& settings = client_->settings();
    if (const auto root = FindProperty(config.properties, "rest.table-root")) {
      return JoinLocation(JoinLocation(*root, NamespaceOf(name)), name.name);
    }
    if (settings.product != Product::kGlue || settings.warehouse.contains("s3tablescatalog")) {
      return "";
    }
    for (const char* key : {"location", "locationUri"}) {
      if (const auto folder = FindProperty(of_namespace, key))
        return JoinLocation(*folder, name.name);
    }
    return Error(ErrorKind::kUsage, "Glue needs a location for the table, and database ",
                 NamespaceOf(name), " has none. Add --set rest.table-root=s3://BUCKET/FOLDER");
  }

  Result<Reply> PostTable(const Config& config, const TableName& name, const Json& request) {
    return client_->Send(
        DelegatingCall(config.UrlOf(name.namespace_levels) + "/tables", DumpJson(request)));
  }

  // Nothing if a placeholder has to serve.
  Result<std::optional<Table>> Stage(const Config& config, const TableName& name,
                                     const iceberg::TableDefinition& definition,
                                     const std::string& location) {
    ARROW_ASSIGN_OR_RAISE(Json request, CreateRequest(name, definition, location));
    request["stage-create"] = true;
    ARROW_ASSIGN_OR_RAISE(const Reply reply, PostTable(config, name, request));
    if (RefusesToStage(reply)) can_stage_ = false;
    if (RefusesToStage(reply) || reply.status == 409) return std::nullopt;
    if (!reply.ok()) return client_->Refused(reply, "create table " + ToString(name));
    ARROW_ASSIGN_OR_RAISE(const Json body, BodyOf(reply));
    ARROW_ASSIGN_OR_RAISE(Table table, TableIn(body, name, client_->settings().product));
    if (!table.is_staged()) {
      ARROW_ASSIGN_OR_RAISE(const bool was_created, MarkIfCreated(table));
      if (was_created) return std::nullopt;
      table.metadata_location.clear();
    }
    request["location"] = table.metadata->location;
    ARROW_ASSIGN_OR_RAISE(table.storage, AccessTo(config, table, DumpJson(request))->Accept(body));
    return table;
  }

  // Some servers name a metadata file for a staged table, and some ignore the wish to stage it.
  Result<bool> MarkIfCreated(const Table& table) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> found, LoadAny(table.name));
    if (!found || found->metadata->uuid != table.metadata->uuid) return false;
    can_stage_ = false;
    const iceberg::SetProperties mark{{{std::string(kPlaceholderProperty), "true"}}};
    ARROW_RETURN_NOT_OK(Post(*found, iceberg::ChangeTo(*found->metadata, {mark})));
    return true;
  }

  // Finds or creates it.
  Result<Table> Placeholder(const Config& config, const TableName& name,
                            const iceberg::TableDefinition& definition,
                            const std::string& location) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, LoadAny(name));
    if (!table) {
      ARROW_ASSIGN_OR_RAISE(const Json request,
                            CreateRequest(name, PlaceholderFor(definition), location));
      ARROW_ASSIGN_OR_RAISE(const Reply reply, PostTable(config, name, request));
      // After a 409 it may still be this request's own table, if the request was sent twice.
      if (reply.ok() || reply.status == 409) {
        ARROW_ASSIGN_OR_RAISE(table, LoadAny(name));
      }
      if (!table) {
        return Error(ErrorKind::kUsage,
                     client_->Refused(reply, "create table " + ToString(name)).message(),
                     reply.status == 409 ? ". Something that is no table has that name" : "");
      }
    }
    if (!IsPlaceholder(*table->metadata)) return NameIsTaken(name);
    return *std::move(table);
  }

  Result<Table> Post(const Table& base, const iceberg::TableChange& change) {
    ARROW_ASSIGN_OR_RAISE(const Config* config, ConfigFor("POST", kTableRoute, "commit to tables"));
    const std::shared_ptr<TableAccess> access = AccessTo(*config, base);
    Json request = iceberg::ToJson(change);
    request["identifier"] = IdentifierOf(base.name);
    const Result<Reply> reply = client_->Send({.method = "POST",
                                               .url = config->UrlOf(base.name),
                                               .body = DumpJson(request),
                                               .is_commit = true,
                                               .token = access->token()});
    Result<Table> table = reply.ok() ? Outcome(base, *reply) : reply.status();
    if (table.ok()) {
      access->NoteCreated();
      is_in_doubt_ = false;
    } else if (KindOf(table.status()) == ErrorKind::kCommitUnknown &&
               !is_in_doubt_.exchange(true)) {
      Log(LogLevel::kWarning, Concat("checking whether the commit to table ", ToString(base.name),
                                     " has landed: ", table.status().message()));
    }
    return table;
  }

  Result<Table> Outcome(const Table& base, const Reply& reply) {
    if (reply.ok()) {
      Result<Table> table =
          TableIn(BodyOf(reply).ValueOr({}), base.name, client_->settings().product);
      if (!table.ok() || table->is_staged()) {
        return Error(ErrorKind::kCommitUnknown, "the catalog's reply does not hold the table");
      }
      table->storage = base.storage;
      return table;
    }
    const Status conflict = Error(ErrorKind::kConflict, "another writer has changed the table (",
                                  reply.refusal.text, ")");
    if (reply.status == 409) return conflict;
    // No requirement guards sequence numbers or row ids, and older servers call a stale one a bad
    // request. So a refusal is final only if the table is as it was.
    if (reply.status == 400 || reply.status == 404 || reply.status == 422) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<Table> now, LoadAny(base.name));
      if ((now ? now->metadata_location : "") != base.metadata_location) return conflict;
      if (now && now->metadata->uuid != base.metadata->uuid) return conflict;
    }
    return client_->Refused(reply, "commit");
  }

  // `url` ends where a query parameter may follow.
  Status List(const Config& config, const std::string& url, std::string_view member,
              std::string_view action, bool may_be_missing,
              const std::function<void(const Json&)>& take) {
    const auto size = FindProperty(config.properties, "rest-page-size");
    const std::string first = size ? Concat(url, "pageSize=", PercentEncode(*size), "&") : url;
    std::set<std::string> tokens;
    for (std::string token; tokens.insert(token).second;) {
      ARROW_ASSIGN_OR_RAISE(const Reply reply,
                            client_->Send({.url = first + "pageToken=" + PercentEncode(token)}));
      if (reply.status == 404 && may_be_missing) return Status::OK();
      if (!reply.ok()) return client_->Refused(reply, action);
      ARROW_ASSIGN_OR_RAISE(const Json body, WithContext(BodyOf(reply), "asking to ", action));
      for (const Json& item : MemberOf(body, member)) take(item);
      token = TextOf(body, "next-page-token");
      if (token.empty()) return Status::OK();
    }
    return Error(ErrorKind::kFatal, "asked to ", action, ", the catalog repeats a page for ever");
  }

  // The same one for as long as any version of this table is in use.
  std::shared_ptr<TableAccess> AccessTo(const Config& config, const Table& table,
                                        std::string restage = "") {
    const std::scoped_lock lock(mutex_);
    const std::string key =
        Concat(ToString(table.name), "\n", table.metadata->uuid, table.metadata->location);
    if (auto access = access_[key].lock()) return access;
    std::erase_if(access_, [](const auto& entry) { return entry.second.expired(); });
    auto access = std::make_shared<TableAccess>(client_, config, table.name, std::move(restage));
    access_[key] = access;
    return access;
  }

  const std::shared_ptr<Client> client_;
  std::atomic<bool> can_stage_;
  std::atomic<bool> is_in_doubt_ = false;  // So that an outage is logged once.

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<TableAccess>> access_;
};

}  // namespace

Result<std::shared_ptr<Catalog>> MakeRestCatalog(Settings settings, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(auto client, Client::Make(std::move(settings), clock));
  return std::make_shared<RestCatalog>(std::move(client));
}

}  // namespace frazil::rest

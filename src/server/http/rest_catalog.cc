// Iceberg's REST catalog, over the command line's. The catalog's guard applies the roles.
#include <algorithm>
#include <array>
#include <utility>

#include "base/cause.h"
#include "base/json_members.h"
#include "base/split.h"
#include "catalog/namespace_store.h"
#include "iceberg/json.h"
#include "pipeline/belongings.h"
#include "server/http/routes.h"
#include "server/service.h"
#include "sql/access/guarded_catalog.h"
#include "sql/inputs.h"
#include "sql/landing.h"
#include "sql/tables.h"

namespace frazil::server::http {
namespace {

using Json = nlohmann::json;
using sql::Privilege;

constexpr char kLevelSeparator = '\x1f';
constexpr int kCommitAttempts = 5;
constexpr size_t kMaxNamespaceProperties = 100;

Reply NoContent() { return {.status = 204}; }

Status BadRequest(const Status& status) {
  return status.ok() ? status : MakeError(ErrorKind::kUsage, status.message());
}

Result<Namespace> Checked(Namespace levels) {
  ARROW_RETURN_NOT_OK(ValidateTableName({levels, "table"}));
  return levels;
}

Result<Namespace> NamespaceIn(std::string_view text) {
  // PyIceberg and DuckDB may join the levels with dots, which no level holds.
  std::string joined(text);
  std::ranges::replace(joined, '.', kLevelSeparator);
  return Checked(Split(joined, kLevelSeparator) | std::ranges::to<Namespace>());
}

Result<std::vector<std::string>> TextsIn(const Json& list, std::string_view what) {
  if (list.is_null()) return std::vector<std::string>();
  if (list.is_array() && std::ranges::all_of(list, &Json::is_string))
    return list.get<std::vector<std::string>>();
  return Error(ErrorKind::kUsage, what, " has to be a list of strings");
}

Result<TableName> NameIn(const Json& identifier) {
  TableName name{.name = TextOf(identifier, "name")};
  ARROW_ASSIGN_OR_RAISE(name.namespace_levels,
                        TextsIn(MemberOf(identifier, "namespace"), "namespace"));
  ARROW_RETURN_NOT_OK(ValidateTableName(name));
  return name;
}

Reply TableReply(const Table& table) {
  Json json{{"metadata", iceberg::ToJson(*table.metadata)}, {"config", Json::object()}};
  if (!table.is_staged()) json["metadata-location"] = table.metadata_location;
  return JsonReply(json);
}

Status AsTaken(const Status& status) {
  return !status.ok() && KindOf(status) == ErrorKind::kConflict ? Because(Cause::kExists, status)
                                                                : status;
}

// One request.
class RestCatalog {
 public:
  using Answer = Result<Reply> (RestCatalog::*)();

  static Result<Reply> Serve(Service& service, Answer answer, Call& call) {
    RestCatalog rest(service, call);
    ARROW_RETURN_NOT_OK(rest.Open());
    Result<Reply> reply = (rest.*answer)();
    if (CauseOf(reply.status()) == Cause::kNoObject)
      return ErrorReply(reply.status(), "NoSuchNamespaceException");
    return reply;
  }

  Result<Reply> ListNamespaces() {
    if (const std::string parent = call_.Query("parent"); !parent.empty()) {
      ARROW_ASSIGN_OR_RAISE(name_.namespace_levels, NamespaceIn(parent));
      ARROW_RETURN_NOT_OK(FindNamespace());
    }
    ARROW_ASSIGN_OR_RAISE(const auto all, catalog_->ListNamespaces(levels()));
    Json list = Json::array();
    for (const Namespace& each : all) list.push_back(each);
    return JsonReply(Json::object({{"namespaces", std::move(list)}}));
  }

  Result<Reply> CreateNamespace() {
    ARROW_ASSIGN_OR_RAISE(const Json body, call_.JsonBody());
    ARROW_ASSIGN_OR_RAISE(name_.namespace_levels,
                          TextsIn(MemberOf(body, "namespace"), "namespace"));
    ARROW_RETURN_NOT_OK(Checked(levels()).status() &
                        RequireOnNamespace(*catalog_, Privilege::kCreate, levels()));
    ARROW_ASSIGN_OR_RAISE(const auto old, store_->LoadNamespace(levels()));
    if (old) return Refuse(Cause::kExists, "the namespace ", NamespaceOf(name_), " exists already");
    Properties properties;
    ARROW_RETURN_NOT_OK(Update(MemberOf(body, "properties"), properties));
    ARROW_RETURN_NOT_OK(store_->SaveNamespace(levels(), properties));
    return JsonReply({{"namespace", levels()}, {"properties", properties}});
  }

  Result<Reply> LoadNamespace() {
    ARROW_ASSIGN_OR_RAISE(const Properties properties, FindNamespace());
    return call_.request.method == "HEAD"
               ? NoContent()
               : JsonReply({{"namespace", levels()}, {"properties", properties}});
  }

  Result<Reply> UpdateNamespace() {
    ARROW_RETURN_NOT_OK(RequireOnNamespace(*catalog_, Privilege::kAlter, levels()));
    ARROW_ASSIGN_OR_RAISE(const Json body, call_.JsonBody());
    ARROW_ASSIGN_OR_RAISE(const auto removals, TextsIn(MemberOf(body, "removals"), "removals"));
    ARROW_ASSIGN_OR_RAISE(Properties properties, FindNamespace());
    Json reply{{"updated", Json::array()}, {"removed", Json::array()}, {"missing", Json::array()}};
    for (const std::string& key : removals) {
      ARROW_RETURN_NOT_OK(CheckMayChange(key));
      if (MemberOf(body, "updates").contains(key)) {
        return ErrorReply(422, "UnprocessableEntityException",
                          Quoted(key) + " is both set and removed");
      }
      reply[properties.erase(key) > 0 ? "removed" : "missing"].push_back(key);
    }
    ARROW_RETURN_NOT_OK(Update(MemberOf(body, "updates"), properties));
    for (const auto& update : MemberOf(body, "updates").items())
      reply["updated"].push_back(update.key());
    ARROW_RETURN_NOT_OK(store_->SaveNamespace(levels(), properties));
    return JsonReply(reply);
  }

  Result<Reply> DropNamespace() {
    ARROW_RETURN_NOT_OK(RequireOnNamespace(*catalog_, Privilege::kCreate, levels()));
    ARROW_ASSIGN_OR_RAISE(const Properties properties, FindNamespace());
    if (properties.contains("location")) ARROW_RETURN_NOT_OK(CheckMayChange("location"));
    ARROW_ASSIGN_OR_RAISE(const auto tables, sql::Unguarded(*catalog_).ListTables(levels()));
    ARROW_ASSIGN_OR_RAISE(const auto inner, sql::Unguarded(*catalog_).ListNamespaces(levels()));
    if (!tables.empty() || !inner.empty()) {
      return ErrorReply(409, "NamespaceNotEmptyException",
                        "the namespace is not empty. Drop what it holds first");
    }
    ARROW_RETURN_NOT_OK(store_->SaveNamespace(levels(), std::nullopt));
    return NoContent();
  }

  Result<Reply> ListTables() {
    ARROW_RETURN_NOT_OK(FindNamespace());
    ARROW_ASSIGN_OR_RAISE(const auto names, catalog_->ListTables(levels()));
    Json list = Json::array();
    for (const TableName& name : names)
      list.push_back({{"namespace", name.namespace_levels}, {"name", name.name}});
    return JsonReply(Json::object({{"identifiers", std::move(list)}}));
  }

  Result<Reply> CreateTable() {
    ARROW_RETURN_NOT_OK(RequireOnNamespace(*catalog_, Privilege::kCreate, levels()));
    ARROW_ASSIGN_OR_RAISE(const Json body, call_.JsonBody());
    const auto definition = iceberg::DefinitionFromJson(body);
    ARROW_RETURN_NOT_OK(BadRequest(definition.status()));
    ARROW_RETURN_NOT_OK(BadRequest(iceberg::NewTable(*definition, "/", {}).status()));
    ARROW_RETURN_NOT_OK(FindNamespace());
    name_.name = TextOf(body, "name");
    const Result<Table> staged = catalog_->StageCreate(name_, *definition);
    ARROW_RETURN_NOT_OK(AsTaken(staged.status()));
    const auto wanted = std::make_shared<iceberg::TableMetadata>(*staged->metadata);
    if (const std::string location = TextOf(body, "location"); !location.empty()) {
      wanted->location = location.substr(0, location.find_last_not_of('/') + 1);
    }
    if (MemberOf(body, "stage-create") == true) return TableReply({.metadata = wanted});
    const Result<Table> table = catalog_->Commit(*staged, iceberg::Creation(*wanted));
    ARROW_RETURN_NOT_OK(AsTaken(table.status()));
    return TableReply(*table);
  }

  Result<Reply> RegisterTable() {
    ARROW_RETURN_NOT_OK(call_.caller->RequireAdministrator("register a table"));
    ARROW_ASSIGN_OR_RAISE(const Json body, call_.JsonBody());
    name_.name = TextOf(body, "name");
    if (MemberOf(body, "overwrite") == true) {
      return Error(ErrorKind::kUsage,
                   "overwrite is not supported. Drop the table first, without a purge");
    }
    ARROW_RETURN_NOT_OK(AsTaken(catalog_->RegisterTable(name_, TextOf(body, "metadata-location"))));
    return LoadTable();
  }

  Result<Reply> LoadTable() {
    ARROW_ASSIGN_OR_RAISE(const Table table, FindTable(name_));
    if (call_.request.method == "HEAD") return NoContent();
    ARROW_RETURN_NOT_OK(RequireOnTable(*catalog_, Privilege::kSelect, table));
    return TableReply(table);
  }

  Result<Reply> CommitTable() {
    ARROW_ASSIGN_OR_RAISE(const Json body, call_.JsonBody());
    const auto change = iceberg::ChangeFromJson(body);
    ARROW_RETURN_NOT_OK(BadRequest(change.status()));
    // To lose the race for the pointer is no failure of the client's requirements.
    Result<Table> table = TryCommit(*change);
    for (int i = 1;
         i < kCommitAttempts && !table.ok() && KindOf(table.status()) == ErrorKind::kConflict;
         ++i) {
      table = TryCommit(*change);
    }
    ARROW_RETURN_NOT_OK(table);
    return TableReply(*table);
  }

  Result<Reply> DropTable() {
    ARROW_ASSIGN_OR_RAISE(Table table, FindOwnTable(name_));
    Workplace place{*catalog_, SystemClock(), std::move(table)};
    ARROW_RETURN_NOT_OK(
        frazil::DropTable(place, EqualsIgnoringCase(call_.Query("purgeRequested"), "true")));
    return NoContent();
  }

  Result<Reply> RenameTable() {
    ARROW_ASSIGN_OR_RAISE(const Json body, call_.JsonBody());
    ARROW_ASSIGN_OR_RAISE(const TableName from, NameIn(MemberOf(body, "source")));
    ARROW_ASSIGN_OR_RAISE(const TableName to, NameIn(MemberOf(body, "destination")));
    ARROW_ASSIGN_OR_RAISE(const Table table, FindOwnTable(from));
    name_ = to;
    ARROW_RETURN_NOT_OK(FindNamespace());
    ARROW_RETURN_NOT_OK(AsTaken(frazil::RenameTable(*catalog_, table, to)));
    return NoContent();
  }

 private:
  RestCatalog(Service& service, Call& call) : service_(service), call_(call) {}

  const Namespace& levels() const { return name_.namespace_levels; }

  Status Open() {
    ARROW_ASSIGN_OR_RAISE(catalog_,
                          sql::OpenCatalogOf({}, service_.EnvironmentOf(call_.caller->role())));
    store_ = dynamic_cast<NamespaceStore*>(&sql::Unguarded(*catalog_));
    if (store_ == nullptr) {
      return Refuse(Cause::kUnsupported,
                    "this server's tables are in another catalog. Connect to that");
    }
    if (!call_.names.contains("namespace")) return Status::OK();
    name_.name = call_.names["table"];
    return NamespaceIn(call_.names["namespace"]).Value(&name_.namespace_levels);
  }

  Result<Properties> FindNamespace() const {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Properties> found, store_->LoadNamespace(levels()));
    if (!found) return Refuse(Cause::kNoObject, "there is no namespace ", NamespaceOf(name_));
    if (!call_.caller->Sees(sql::Securable{sql::ObjectKind::kNamespace, NamespaceOf(name_)})) {
      return RequireOnNamespace(*catalog_, Privilege::kUsage, levels());
    }
    return *found;
  }

  Status CheckMayChange(const std::string& key) const {
    return key == "location" ? call_.caller->RequireAdministrator("choose a namespace's location")
                             : Status::OK();
  }

  Status Update(const Json& updates, Properties& properties) const {
    if (updates.is_null()) return Status::OK();
    if (!updates.is_object() || !std::ranges::all_of(updates, &Json::is_string) ||
        updates.size() + properties.size() > kMaxNamespaceProperties) {
      return Error(ErrorKind::kUsage, "a namespace has at most ", kMaxNamespaceProperties,
                   " properties, all strings");
    }
    for (const auto& [key, value] : updates.items()) {
      // SQLite would end the key at a zero byte.
      ARROW_RETURN_NOT_OK(CheckMayChange(key.c_str()));
      properties[key] = value.get<std::string>();
    }
    return Status::OK();
  }

  Result<Table> FindTable(const TableName& name) const {
    std::optional<Table> table;
    if (ValidateTableName(name).ok()) ARROW_RETURN_NOT_OK(catalog_->Load(name).Value(&table));
    if (!table) return Refuse(Cause::kNoTable, "there is no table ", ToString(name));
    return *std::move(table);
  }

  // For one who takes its name away.
  Result<Table> FindOwnTable(const TableName& name) const {
    ARROW_ASSIGN_OR_RAISE(Table table, FindTable(name));
    ARROW_RETURN_NOT_OK(RequireOnTable(*catalog_, Privilege::kOwnership, table));
    const sql::Objects objects = service_.definitions()->objects;
    auto users = sql::UsersOf(objects, {nullptr, name});
    if (auto view =
            objects.Find(sql::ObjectKind::kView, sql::ObjectName(sql::SplitAtDots(ToString(name)))))
      users.push_back(view);
    if (users.empty()) return table;
    return Refuse(Cause::kInUse, "the ", ToString(users[0]->kind), " ", users[0]->name,
                  " uses this table. Drop that in Frazil first");
  }

  // The client has the table's definition, but the catalog decides its place and its owner.
  Result<Table> StageAgain(iceberg::TableChange& change) const {
    const iceberg::Field column{
        .id = iceberg::FieldId{1}, .name = "unused", .type = {iceberg::TypeKind::kLong}};
    ARROW_ASSIGN_OR_RAISE(Table staged,
                          catalog_->StageCreate(name_, {.schema = {.fields = {column}}}));
    change.updates.insert(change.updates.begin(),
                          {iceberg::AssignUuid{staged.metadata->uuid},
                           iceberg::SetLocation{staged.metadata->location}});
    if (const std::string owner = sql::OwnerOf(staged); !owner.empty()) {
      change.updates.emplace_back(
          iceberg::SetProperties{{{std::string(sql::kOwnerProperty), owner}}});
    }
    return staged;
  }

  Result<Table> TryCommit(iceberg::TableChange change) const {
    ARROW_ASSIGN_OR_RAISE(const Table base,
                          change.creates_table() ? StageAgain(change) : FindTable(name_));
    ARROW_RETURN_NOT_OK(RequireOnTable(*catalog_, Privilege::kSelect, base));
    // After a 500 a client could not tell whether its commit has landed.
    const auto next = iceberg::Apply(base.is_staged() ? nullptr : base.metadata.get(), change, {});
    if (!next.ok())
      return KindOf(next.status()) == ErrorKind::kConflict ? next.status()
                                                           : BadRequest(next.status());
    if (!base.is_staged() && !base.metadata->uuid.empty() && next->uuid != base.metadata->uuid) {
      return Error(ErrorKind::kUsage, "a table keeps its UUID");
    }
    return catalog_->Commit(base, change);
  }

  Service& service_;
  Call& call_;
  std::shared_ptr<Catalog> catalog_;
  NamespaceStore* store_ = nullptr;
  TableName name_;  // As far as the path has it.
};

struct Endpoint {
  std::string_view method;
  std::string_view path;
  std::string_view summary;
  RestCatalog::Answer answer;
};

#define FRAZIL_NAMESPACE "/v1/namespaces/{namespace}"
constexpr auto kEndpoints = std::to_array<Endpoint>({
    {"GET", "/v1/namespaces", "Iceberg: lists namespaces.", &RestCatalog::ListNamespaces},
    {"POST", "/v1/namespaces", "Iceberg: creates a namespace.", &RestCatalog::CreateNamespace},
    {"GET", FRAZIL_NAMESPACE, "Iceberg: loads a namespace.", &RestCatalog::LoadNamespace},
    {"HEAD", FRAZIL_NAMESPACE, "Iceberg: 204 if a namespace exists.", &RestCatalog::LoadNamespace},
    {"DELETE", FRAZIL_NAMESPACE, "Iceberg: drops an empty namespace.", &RestCatalog::DropNamespace},
    {"POST", FRAZIL_NAMESPACE "/properties", "Iceberg: changes a namespace.",
     &RestCatalog::UpdateNamespace},
    {"POST", FRAZIL_NAMESPACE "/register", "Iceberg: registers a table.",
     &RestCatalog::RegisterTable},
    {"GET", FRAZIL_NAMESPACE "/tables", "Iceberg: lists tables.", &RestCatalog::ListTables},
    {"POST", FRAZIL_NAMESPACE "/tables", "Iceberg: creates or stages a table.",
     &RestCatalog::CreateTable},
    {"GET", FRAZIL_NAMESPACE "/tables/{table}", "Iceberg: loads a table.", &RestCatalog::LoadTable},
    {"HEAD", FRAZIL_NAMESPACE "/tables/{table}", "Iceberg: 204 if a table exists.",
     &RestCatalog::LoadTable},
    {"POST", FRAZIL_NAMESPACE "/tables/{table}", "Iceberg: commits to a table.",
     &RestCatalog::CommitTable},
    {"DELETE", FRAZIL_NAMESPACE "/tables/{table}", "Iceberg: drops a table.",
     &RestCatalog::DropTable},
    {"POST", "/v1/tables/rename", "Iceberg: renames a table.", &RestCatalog::RenameTable},
});

// It says where the store is. Clients bring their own keys to it.
Reply Configuration(const Properties& own) {
  Json reply{{"defaults", Json::object()}, {"overrides", Json::object()}};
  for (const char* key : {"s3.endpoint", "s3.region", "s3.path-style-access"}) {
    const std::optional<std::string> value = FindProperty(own, key);
    if (value && !sql::IsPrivateUrl(*value)) reply["defaults"][key] = *value;
  }
  for (const Endpoint& endpoint : kEndpoints) {
    reply["endpoints"].push_back(Concat(endpoint.method, " /v1/{prefix}", endpoint.path.substr(3)));
  }
  return JsonReply(reply);
}

}  // namespace

std::vector<Route> CatalogRoutes(Service& service) {
  std::vector<Route> routes{{"GET", "/v1/config", "Iceberg: the catalog's settings.", [&](Call&) {
                               return Configuration(service.options().catalog.properties);
                             }}};
  for (const Endpoint& endpoint : kEndpoints) {
    routes.push_back({endpoint.method, endpoint.path, endpoint.summary,
                      std::bind_front(&RestCatalog::Serve, std::ref(service), endpoint.answer)});
  }
  return routes;
}

}  // namespace frazil::server::http

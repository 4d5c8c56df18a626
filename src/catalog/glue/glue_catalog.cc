#include "catalog/glue/glue_catalog.h"

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/blame.h"
#include "base/json.h"
#include "base/json_members.h"
#include "catalog/glue/table_input.h"
#include "catalog/pointer_catalog.h"
#include "storage/aws/json_client.h"
#include "storage/location.h"
#include "storage/open.h"
#include "storage/settings.h"

namespace frazil::glue {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kNotFound = "EntityNotFoundException";
constexpr std::string_view kExists = "AlreadyExistsException";
constexpr std::string_view kChanged = "ConcurrentModificationException";

// No table lives to have this version, so an update that asks for it changes nothing.
constexpr std::string_view kImpossibleVersion = "2147483647";

struct Settings {
  std::string warehouse;
  std::string catalog_id;  // Empty for the keys' own account.
  bool skip_archive = true;
};

std::string Parameter(const Json& entry, std::string_view name) {
  return TextOf(MemberOf(entry, "Parameters"), name);
}

bool IsIceberg(const Json& entry) {
  return EqualsIgnoringCase(Parameter(entry, "table_type"), "ICEBERG");
}

// Glue would fold a capital letter, and so give two names to one table.
Status CheckName(const TableName& name) {
  const TableName suggestion = FlatLowerCaseName(name);
  if (name == suggestion) return Status::OK();
  return Error(
      ErrorKind::kUsage, Quoted(ToString(name)), " cannot name a table in Glue, which has ",
      "one level of namespaces, and names in lower case. Try ", Quoted(ToString(suggestion)));
}

Result<Json> BodyOf(const AwsReply& reply) {
  return WithContext(ParseJson(reply.body), "Glue's reply to ", reply.operation);
}

class GlueCatalog final : public PointerCatalog {
 public:
  GlueCatalog(std::unique_ptr<AwsJsonClient> client, std::shared_ptr<Storage> storage, Clock& clock,
              Settings settings)
      : PointerCatalog(std::move(storage), clock),
        client_(std::move(client)),
        settings_(std::move(settings)) {}

  // To be denied the listing, one has to be recognised first.
  Status Connect(ConnectStep* failed_step) override {
    return client_->Send(CallTo("GetDatabases", {{"MaxResults", 1}}), failed_step).status();
  }

  ServerDescription Describe() override { return client_->Describe(); }

  Result<std::vector<Namespace>> ListNamespaces(const Namespace& parent) override {
    if (!parent.empty()) return std::vector<Namespace>{};
    std::set<Namespace> found;
    ARROW_RETURN_NOT_OK(List("GetDatabases", Json::object(), "DatabaseList", "list databases",
                             [&](const Json& item) { found.insert({TextOf(item, "Name")}); }));
    return std::vector(found.begin(), found.end());
  }

  Result<std::vector<TableName>> ListTables(const Namespace& levels) override {
    if (levels.size() != 1) return std::vector<TableName>{};
    std::set<TableName> found;
    ARROW_RETURN_NOT_OK(List("GetTables", {{"DatabaseName", levels[0]}}, "TableList",
                             "list the tables of " + levels[0], [&](const Json& item) {
                               if (IsIceberg(item)) found.insert({levels, TextOf(item, "Name")});
                             }));
    return std::vector(found.begin(), found.end());
  }

  Status DropTable(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const Json entry, GetEntry(name));
    if (entry.is_null()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const AwsReply reply,
                          client_->Send(PatientCall("DeleteTable", KeyOf(name))));
    if (reply.ok() || reply.error == kNotFound) return Status::OK();
    return client_->Refused(reply, "drop table " + ToString(name));
  }

  // Glue cannot rename, so the entry is copied and then dropped.
  Status RenameTable(const Table& table, const TableName& to) override {
    ARROW_RETURN_NOT_OK(ValidateTableName(to));
    ARROW_RETURN_NOT_OK(CheckName(to));
    Table renamed = table;
    renamed.name = to;
    ARROW_ASSIGN_OR_RAISE(const AwsReply reply, Create(renamed, LastEntry(table.name)));
    if (reply.error == kExists) return NameIsTaken(to);
    if (!reply.ok()) return client_->Refused(reply, "create table " + ToString(to));
    ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> pointer, ReadPointer(table.name));
    if (pointer == table.metadata_location) return DropTable(table.name);
    ARROW_RETURN_NOT_OK(DropTable(to));
    return Error(ErrorKind::kFatal, "another writer has committed to ", ToString(table.name),
                 ", which keeps its name. Stop its writers, and rename it then");
  }

 private:
  Result<std::optional<std::string>> ReadPointer(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(Json entry, GetEntry(name));
    if (entry.is_null()) return std::nullopt;
    std::string pointer = Parameter(entry, "metadata_location");
    const std::scoped_lock lock(mutex_);
    entries_[name] = std::move(entry);
    return pointer;
  }

  Result<std::string> PrepareNamespace(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const AwsReply database, GetDatabase(name));
    ARROW_ASSIGN_OR_RAISE(std::string folder, FolderOf(name, database));
    if (database.error == kNotFound) ARROW_RETURN_NOT_OK(CreateDatabase(name));
    return folder;
  }

  Result<std::string> FindNamespaceFolder(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const AwsReply database, GetDatabase(name));
    return FolderOf(name, database);
  }

  // Glue judges the permission before it looks at the table or its version.
  Status RehearseCommit(const TableName& name, const Table* existing) override {
    Json input{{"Name", name.name}};
    if (existing != nullptr) input = TableInput(*existing, LastEntry(name));
    Json request{{"DatabaseName", NamespaceOf(name)},
                 {"TableInput", std::move(input)},
                 {"VersionId", kImpossibleVersion}};
    ARROW_ASSIGN_OR_RAISE(const AwsReply reply,
                          client_->Send(CallTo("UpdateTable", std::move(request))));
    if (!reply.is_denied()) return Status::OK();
    return client_->Refused(reply, "update table " + ToString(name));
  }

  Status SwapPointer(const std::optional<std::string>& expected, const Table& next) override {
    ARROW_ASSIGN_OR_RAISE(const AwsReply reply,
                          expected ? Update(*expected, next) : Create(next, Json()));
    if (reply.ok()) return Status::OK();
    if (reply.error == kChanged || reply.error == kExists ||
        (expected && reply.error == kNotFound)) {
      return SettleConflict(next);
    }
    return client_->Refused(reply,
                            Concat(expected ? "update" : "create", " table ", ToString(next.name)));
  }

  Result<AwsReply> Create(const Table& next, const Json& former_entry) {
    const Json request{{"DatabaseName", NamespaceOf(next.name)},
                       {"TableInput", TableInput(next, former_entry)}};
    ARROW_ASSIGN_OR_RAISE(AwsReply reply, SendCommit("CreateTable", request));
    if (reply.error != kNotFound) return reply;
    // Without glue:GetDatabase, this is the first word that the database is missing.
    ARROW_RETURN_NOT_OK(CreateDatabase(next.name));
    return SendCommit("CreateTable", request);
  }

  // The entry that was read last will do, however old: Glue applies the update only to its version.
  Result<AwsReply> Update(const std::string& expected, const Table& next) {
    const Json entry = LastEntry(next.name);
    if (Parameter(entry, "metadata_location") != expected) return Overtaken(next.name);
    const std::string version = TextOf(entry, "VersionId");
    if (version.empty()) {
      return Error(ErrorKind::kFatal, "the catalog gives no VersionId, without which one writer ",
                   "could undo another's commit. Check that glue.endpoint is AWS Glue");
    }
    return SendCommit("UpdateTable", {{"DatabaseName", NamespaceOf(next.name)},
                                      {"TableInput", TableInput(next, entry)},
                                      {"VersionId", version},
                                      {"SkipArchive", settings_.skip_archive}});
  }

  // A request that a proxy has sent twice conflicts with itself, and its file must then stay.
  Status SettleConflict(const Table& next) {
    const Result<Json> entry = GetEntry(next.name);
    if (!entry.ok()) return Error(ErrorKind::kCommitUnknown, entry.status().message());
    for (const char* pointer : {"metadata_location", "previous_metadata_location"}) {
      if (Parameter(*entry, pointer) == next.metadata_location) return Status::OK();
    }
    return Overtaken(next.name);
  }

  Json LastEntry(const TableName& name) {
    const std::scoped_lock lock(mutex_);
    return entries_[name];
  }

  // Null if there is no such table or database.
  Result<Json> GetEntry(const TableName& name) {
    ARROW_RETURN_NOT_OK(CheckName(name));
    ARROW_ASSIGN_OR_RAISE(const AwsReply reply, client_->Send(CallTo("GetTable", KeyOf(name))));
    if (reply.error == kNotFound) return Json();
    if (!reply.ok()) return client_->Refused(reply, "load table " + ToString(name));
    ARROW_ASSIGN_OR_RAISE(const Json body, BodyOf(reply));
    const Json& entry = MemberOf(body, "Table");
    if (IsIceberg(entry) && !Parameter(entry, "metadata_location").empty()) return entry;
    return Error(ErrorKind::kUsage, ToString(name),
                 " is in Glue, but not as an Iceberg table. Choose another name");
  }

  // The reply may also say that the database is missing, or that one may not ask.
  Result<AwsReply> GetDatabase(const TableName& name) {
    ARROW_ASSIGN_OR_RAISE(AwsReply reply,
                          client_->Send(CallTo("GetDatabase", {{"Name", NamespaceOf(name)}})));
    if (reply.ok() || reply.is_denied() || reply.error == kNotFound) return reply;
    return client_->Refused(reply, "describe database " + NamespaceOf(name));
  }

  Result<std::string> FolderOf(const TableName& name, const AwsReply& database) const {
    if (database.ok()) {
      ARROW_ASSIGN_OR_RAISE(const Json body, BodyOf(database));
      std::string own = TextOf(MemberOf(body, "Database"), "LocationUri");
      if (!own.empty()) return own;
    }
    if (!settings_.warehouse.empty()) {
      return JoinLocation(settings_.warehouse, NamespaceOf(name) + ".db");
    }
    return Blame("warehouse",
                 Error(ErrorKind::kUsage, "a new table in Glue needs a location, and database ",
                       NamespaceOf(name), " gives none. Add --warehouse s3://BUCKET/FOLDER",
                       database.is_denied() ? ", or allow glue:GetDatabase" : ""));
  }

  Status CreateDatabase(const TableName& name) {
    ARROW_ASSIGN_OR_RAISE(
        const AwsReply reply,
        client_->Send(
            PatientCall("CreateDatabase", {{"DatabaseInput", {{"Name", NamespaceOf(name)}}}})));
    if (reply.ok() || reply.error == kExists) return Status::OK();
    return client_->Refused(reply, "create the missing database " + NamespaceOf(name));
  }

  Status List(std::string_view operation, Json request, std::string_view member,
              std::string_view action, const std::function<void(const Json&)>& take) {
    for (std::set<std::string> tokens;;) {
      ARROW_ASSIGN_OR_RAISE(const AwsReply reply, client_->Send(CallTo(operation, request)));
      if (reply.error == kNotFound) return Status::OK();
      if (!reply.ok()) return client_->Refused(reply, action);
      ARROW_ASSIGN_OR_RAISE(const Json body, BodyOf(reply));
      for (const Json& item : MemberOf(body, member)) take(item);
      const std::string token = TextOf(body, "NextToken");
      if (token.empty()) return Status::OK();
      if (!tokens.insert(token).second) {
        return Error(ErrorKind::kFatal, "asked to ", action, ", Glue repeats a page for ever");
      }
      request["NextToken"] = token;
    }
  }

  static Json KeyOf(const TableName& name) {
    return {{"DatabaseName", NamespaceOf(name)}, {"Name", name.name}};
  }

  AwsCall CallTo(std::string_view operation, Json request) const {
    if (!settings_.catalog_id.empty()) request["CatalogId"] = settings_.catalog_id;
    return {.operation = operation, .body = DumpJson(request)};
  }

  AwsCall PatientCall(std::string_view operation, Json request) const {
    AwsCall call = CallTo(operation, std::move(request));
    call.waits_for_rivals = true;
    return call;
  }

  // Glue limits a request's size. Engines take a table's columns from its metadata, so they can go.
  Result<AwsReply> SendCommit(std::string_view operation, Json request) {
    const auto send = [&] {
      AwsCall call = CallTo(operation, request);
      call.is_repeatable = false;
      return client_->Send(call);
    };
    ARROW_ASSIGN_OR_RAISE(AwsReply reply, send());
    if (!reply.refusal.contains("Payload size")) return reply;
    request["TableInput"]["StorageDescriptor"]["Columns"] = Json::array();
    return send();
  }

  const std::unique_ptr<AwsJsonClient> client_;
  const Settings settings_;

  std::mutex mutex_;
  std::map<TableName, Json> entries_;  // As each was read last, which spares a commit one call.
};

}  // namespace

Result<std::shared_ptr<Catalog>> MakeGlueCatalog(std::string warehouse,
                                                 const Properties& properties, Clock& clock) {
  Settings settings{.warehouse = std::move(warehouse),
                    .catalog_id = FirstSetting(properties, {"glue.id"})};
  // Glue keeps only so many versions of a table, and then refuses updates.
  ARROW_ASSIGN_OR_RAISE(settings.skip_archive,
                        BooleanProperty(properties, "glue.skip-archive", true));
  ARROW_ASSIGN_OR_RAISE(auto client,
                        AwsJsonClient::Make({"glue", "Glue", "AWSGlue"}, properties, clock));
  ARROW_ASSIGN_OR_RAISE(auto storage, OpenStorage(properties));
  return std::make_shared<GlueCatalog>(std::move(client), std::move(storage), clock,
                                       std::move(settings));
}

}  // namespace frazil::glue

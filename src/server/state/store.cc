#include "server/state/store.h"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "storage/local.h"
#include "storage/wire.h"

namespace frazil::server {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using sql::ObjectKey;
using sql::ObjectKind;

// Enumerations are stored by name. One that is not known throws, as other damage does.
template <typename Enum>
Enum Named(const Json& name, Enum last) {
  Json numbers;
  for (int i = 0; i <= std::to_underlying(last); ++i) numbers[ToString(static_cast<Enum>(i))] = i;
  return static_cast<Enum>(numbers.at(name.get<std::string>()).get<int>());
}

Json ToJson(const ObjectKey& key) { return {{"kind", ToString(key.kind)}, {"name", key.name}}; }
ObjectKey KeyFrom(const Json& json) {
  return {Named(json.at("kind"), ObjectKind::kNamespace), json.at("name")};
}

Json ToJson(WallTime time) { return time.time_since_epoch().count(); }
WallTime TimeFrom(const Json& json) { return WallTime(Duration(json.get<int64_t>())); }

Json ToJson(const sql::Object& object, const sql::Standing& standing) {
  Json json = ToJson(object.key());
  json["text"] = object.text;
  json["uses"] = Json::array();
  for (const auto& used : object.uses) json["uses"].push_back(ToJson(used->key()));
  json["id"] = standing.id;
  json["owner"] = standing.owner;
  json["created"] = ToJson(standing.created);
  json["paused"] = standing.is_paused;
  json["from_file"] = standing.is_from_file;
  return json;
}

Json ToJson(const sql::Objects& objects, const sql::Registry& registry) {
  Json json{{"version", kRecordVersion}, {"last_id", registry.last_id}};
  for (const char* list : {"objects", "roles", "grants", "tokens"}) json[list] = Json::array();
  for (const auto& object : objects.all()) {
    json["objects"].push_back(ToJson(*object, registry.StandingOf(object->key())));
  }
  for (const auto& [name, role] : registry.roles) {
    json["roles"].push_back({{"name", name},
                             {"verifier", role.verifier},
                             {"administrator", role.is_administrator},
                             {"login", role.may_log_in},
                             {"member_of", role.member_of}});
  }
  for (const sql::Grant& grant : registry.grants) {
    json["grants"].push_back({{"role", grant.role},
                              {"privilege", ToString(grant.privilege)},
                              {"on", ToJson(ObjectKey{grant.on.kind, grant.on.name})},
                              {"catalog", grant.on.catalog},
                              {"grantor", grant.grantor}});
  }
  for (const auto& [name, token] : registry.tokens) {
    json["tokens"].push_back({{"name", name},
                              {"role", token.role},
                              {"digest", token.digest},
                              {"created", ToJson(token.created)},
                              {"expires", token.expires ? ToJson(*token.expires) : Json()}});
  }
  return json;
}

SavedState StateFrom(const Json& json) {
  SavedState state;
  sql::Registry& registry = state.registry;
  registry.last_id = json.at("last_id");
  for (const Json& each : json.at("objects")) {
    SavedObject& object = state.objects.emplace_back(KeyFrom(each), each.at("text"));
    for (const Json& used : each.at("uses")) object.uses.push_back(KeyFrom(used));
    registry.standings[object.key] = {each.at("id"), each.at("owner"), TimeFrom(each.at("created")),
                                      each.at("paused"), each.at("from_file")};
  }
  for (const Json& each : json.at("roles")) {
    registry.roles[each.at("name")] = {each.at("verifier"), each.at("administrator"),
                                       each.at("login"), each.at("member_of")};
  }
  for (const Json& each : json.at("grants")) {
    const ObjectKey on = KeyFrom(each.at("on"));
    registry.grants.insert({each.at("role"),
                            Named(each.at("privilege"), sql::Privilege::kUsage),
                            {on.kind, on.name, each.at("catalog")},
                            each.at("grantor")});
  }
  for (const Json& each : json.at("tokens")) {
    sql::ApiToken& token = registry.tokens[each.at("name")];
    token = {each.at("role"), each.at("digest"), TimeFrom(each.at("created"))};
    if (!each.at("expires").is_null()) token.expires = TimeFrom(each.at("expires"));
  }
  return state;
}

}  // namespace

Result<std::unique_ptr<StateStore>> StateStore::Open(const fs::path& folder,
                                                     const fs::path& key_file) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) {
    ARROW_RETURN_NOT_OK(CreateFolders(fs::absolute(folder, ignored)));
    ::chmod(folder.c_str(), S_IRWXU);  // The spools hold users' records.
  }
  const int lock =
      ::open((folder / "lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lock < 0) {
    return Error(ErrorKind::kFatal, "cannot keep the state in ", folder.native(), " (",
                 std::system_category().message(errno), "). Give --state a folder to write in");
  }
  auto store =
      std::make_unique<StateStore>(fs::absolute(folder, ignored) / "definitions.json", lock);
  if (::flock(lock, LOCK_EX | LOCK_NB) != 0) {
    return Error(ErrorKind::kFatal, "another server is using the state in ", folder.native(),
                 ". Stop that one, or give --state another folder");
  }
  ARROW_ASSIGN_OR_RAISE(store->key_,
                        StateKey::Find(key_file, folder, !fs::exists(store->file_, ignored)));
  return store;
}

StateStore::~StateStore() { ::close(lock_); }

Result<SavedState> StateStore::Load() const {
  const auto storage = MakeLocalStorage();
  ARROW_ASSIGN_OR_RAISE(const auto found, storage->Stat(file_.native()));
  if (!found) return SavedState{};
  ARROW_ASSIGN_OR_RAISE(const std::string text, storage->Read(file_.native()));
  const auto unseal = [&](const Json& json) -> Result<SavedState> {
    const auto sealed = wire::FromBase64(json.at("sealed").get<std::string>());
    ARROW_ASSIGN_OR_RAISE(const std::string plain, key_->Unseal(sealed.value_or("")));
    return ParseVersioned<SavedState>(plain, StateFrom);
  };
  return WithContext(ParseVersioned<SavedState>(text, unseal), file_.native());
}

Status StateStore::Save(const sql::Objects& objects, const sql::Registry& registry) const {
  // For a person who has lost the key. It is never read.
  Json statements = Json::array();
  for (const auto& object : objects.all()) statements.push_back(object->shown_text);
  const Json file{{"version", kRecordVersion},
                  {"statements", std::move(statements)},
                  {"sealed", wire::Base64(key_->Seal(DumpJson(ToJson(objects, registry))))}};
  return MakeLocalStorage()->Write(file_.native(), DumpJson(file) + "\n");
}

}  // namespace frazil::server

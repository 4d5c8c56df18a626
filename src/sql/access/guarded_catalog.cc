#include "sql/access/guarded_catalog.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/cause.h"
#include "iceberg/reserved_fields.h"
#include "sql/access/fenced_storage.h"
#include "sql/view_store.h"

namespace frazil::sql {
namespace {

using enum Privilege;

class GuardedCatalog final : public Catalog {
 public:
  GuardedCatalog(std::shared_ptr<Catalog> real, Caller caller, std::string name)
      : real_(std::move(real)), caller_(std::move(caller)), name_(std::move(name)) {}

  Catalog& real() const { return *real_; }

  Status Require(Privilege privilege, const Table& table) const {
    return caller_.Require(privilege, Named(table.name), OwnerOf(table));
  }
  Status Require(Privilege privilege, const Namespace& levels) const {
    return caller_.Require(privilege, Named(levels));
  }

  Status Connect(ConnectStep* failed_step) override { return real_->Connect(failed_step); }
  ServerDescription Describe() override { return real_->Describe(); }
  Status Repair(const Table& table) override { return real_->Repair(Unfenced(table)); }

  Result<Rehearsal> Rehearse(const TableName&, const Table*) override {
    return Refuse(Cause::kDenied, "permission denied: only an administrator may try a catalog");
  }

  Result<std::optional<Table>> Load(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(std::optional<Table> table, real_->Load(name));
    if (!table) return table;
    if (!Sees(name, OwnerOf(*table))) ARROW_RETURN_NOT_OK(Require(kSelect, *table));
    return Fenced(*std::move(table));
  }

  Result<Table> StageCreate(const TableName& name,
                            const iceberg::TableDefinition& definition) override {
    ARROW_RETURN_NOT_OK(CheckNewName(name));
    iceberg::TableDefinition owned = definition;
    owned.properties.erase(std::string(kOwnerProperty));
    for (const auto& [key, value] : owned.properties) ARROW_RETURN_NOT_OK(CheckNotReserved(key));
    owned.properties.emplace(kOwnerProperty, caller_.role());
    ARROW_ASSIGN_OR_RAISE(Table table, real_->StageCreate(name, owned));
    return Fenced(std::move(table));
  }

  Result<Table> Commit(const Table& base, const iceberg::TableChange& change) override {
    if (base.is_staged()) ARROW_RETURN_NOT_OK(CheckNewName(base.name));
    ARROW_RETURN_NOT_OK(CheckIsNoViewStore(base.name));
    ARROW_RETURN_NOT_OK(RequireAnyWrite(base));
    for (const iceberg::Update& update : change.updates) {
      ARROW_RETURN_NOT_OK(CheckUpdate(base, change, update));
    }
    ARROW_ASSIGN_OR_RAISE(Table table, real_->Commit(Unfenced(base), change));
    return Fenced(std::move(table));
  }

  Result<std::vector<Namespace>> ListNamespaces(const Namespace& parent) override {
    ARROW_ASSIGN_OR_RAISE(std::vector<Namespace> all, real_->ListNamespaces(parent));
    std::erase_if(all, [&](const Namespace& levels) { return !caller_.Sees(Named(levels)); });
    return all;
  }

  Result<std::vector<TableName>> ListTables(const Namespace& levels) override {
    if (!caller_.Sees(Named(levels))) return std::vector<TableName>{};
    ARROW_ASSIGN_OR_RAISE(std::vector<TableName> all, real_->ListTables(levels));
    // Only its metadata says who owns a table.
    std::erase_if(all, [&](const TableName& name) { return !Sees(name, "") && !Load(name).ok(); });
    return all;
  }

  Status DropTable(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, real_->Load(name));
    if (!table) return Status::OK();
    ARROW_RETURN_NOT_OK(Require(kOwnership, *table));
    return real_->DropTable(name);
  }

  Status RenameTable(const Table& table, const TableName& to) override {
    ARROW_RETURN_NOT_OK(Require(kOwnership, table) & CheckNewName(to));
    return real_->RenameTable(Unfenced(table), to);
  }

  Status RegisterTable(const TableName& name, const std::string& metadata_location) override {
    ARROW_RETURN_NOT_OK(caller_.RequireAdministrator("register a table"));
    return real_->RegisterTable(name, metadata_location);
  }

 private:
  Securable Named(const TableName& name) const {
    return {ObjectKind::kTable, frazil::ToString(name), name_};
  }
  Securable Named(const Namespace& levels) const {
    return {ObjectKind::kNamespace, frazil::ToString(levels), name_};
  }

  bool Sees(const TableName& name, const std::string& owner) const {
    if (name.name == kViewStoreName) return caller_.Sees(Named(name.namespace_levels));
    return caller_.Sees(Named(name), owner);
  }

  Status RequireAny(std::initializer_list<Privilege> privileges, const Table& table) const {
    const auto is_held = [&](Privilege privilege) { return Require(privilege, table).ok(); };
    return std::ranges::any_of(privileges, is_held) ? Status::OK()
                                                    : Require(*privileges.begin(), table);
  }
  Status RequireAnyWrite(const Table& table) const {
    return RequireAny({kInsert, kUpdate, kDelete, kAlter}, table);
  }

  Status CheckIsNoViewStore(const TableName& name) const {
    if (name.name != kViewStoreName) return Status::OK();
    return caller_.RequireAdministrator("change the table that holds a namespace's views");
  }

  Status CheckNewName(const TableName& name) const {
    return ValidateTableName(name) & Require(kCreate, name.namespace_levels) &
           CheckIsNoViewStore(name);
  }

  Status CheckNotReserved(std::string_view key) const {
    if (key != kOwnerProperty && !std::ranges::contains(kFolderProperties, key))
      return Status::OK();
    return caller_.RequireAdministrator(Concat("change the property ", key));
  }

  Status CheckProperty(const Table& base, const std::string& key,
                       const std::optional<std::string>& value) const {
    // Even to set the same value again could undo what an administrator does meanwhile.
    if (!base.is_staged() || FindProperty(base.metadata->properties, key) != value) {
      ARROW_RETURN_NOT_OK(CheckNotReserved(key));
    }
    // The query of a view runs with its owner's rights.
    if (key == iceberg::kViewProperty) return Require(kOwnership, base);
    return key.starts_with("frazil.") ? Status::OK() : Require(kAlter, base);
  }

  Status CheckSnapshot(const Table& base, const iceberg::Snapshot& snapshot) const {
    ARROW_RETURN_NOT_OK(Fenced(base).storage->Admit(snapshot.manifest_list));
    const std::string operation = FindProperty(snapshot.summary, "operation").value_or("");
    if (operation == "append") return Require(kInsert, base);
    return operation == "replace" ? Require(kAlter, base) : RequireAny({kUpdate, kDelete}, base);
  }

  // Whether it only moves a branch on, to a snapshot of the same change.
  static bool Advances(const Table& base, const iceberg::TableChange& change,
                       const iceberg::SetRef& set) {
    const iceberg::Snapshot* const head = base.metadata->Head(set.name);
    return !set.ref.is_tag && std::ranges::any_of(change.updates, [&](const auto& update) {
      const auto* const added = std::get_if<iceberg::AddSnapshot>(&update);
      return added != nullptr && added->snapshot.id == set.ref.snapshot &&
             (head == nullptr || added->snapshot.parent == head->id);
    });
  }

  Status CheckUpdate(const Table& base, const iceberg::TableChange& change,
                     const iceberg::Update& update) const {
    Status status;
    if (const auto* const set = std::get_if<iceberg::SetProperties>(&update)) {
      for (const auto& [key, value] : set->properties) status &= CheckProperty(base, key, value);
    } else if (const auto* const removed = std::get_if<iceberg::RemoveProperties>(&update)) {
      for (const std::string& key : removed->keys) status &= CheckProperty(base, key, std::nullopt);
    } else if (const auto* const added = std::get_if<iceberg::AddSnapshot>(&update)) {
      status = CheckSnapshot(base, added->snapshot);
    } else if (const auto* const ref = std::get_if<iceberg::SetRef>(&update)) {
      if (!Advances(base, change, *ref)) status = Require(kAlter, base);
    } else if (const auto* const moved = std::get_if<iceberg::SetLocation>(&update);
               moved != nullptr && moved->location != base.metadata->location) {
      status = caller_.RequireAdministrator("choose a table's location");
    } else {
      status = Require(kAlter, base);
    }
    return status;
  }

  const std::shared_ptr<Catalog> real_;
  const Caller caller_;
  const std::string name_;
};

}  // namespace

std::shared_ptr<Catalog> Guard(std::shared_ptr<Catalog> catalog, Caller caller, std::string name) {
  return std::make_shared<GuardedCatalog>(std::move(catalog), std::move(caller), std::move(name));
}

Catalog& Unguarded(Catalog& catalog) {
  const auto* const guarded = dynamic_cast<GuardedCatalog*>(&catalog);
  return guarded == nullptr ? catalog : guarded->real();
}

Status RequireOnTable(Catalog& catalog, Privilege privilege, const Table& table) {
  const auto* const guarded = dynamic_cast<GuardedCatalog*>(&catalog);
  return guarded == nullptr ? Status::OK() : guarded->Require(privilege, table);
}

Status RequireOnNamespace(Catalog& catalog, Privilege privilege, const Namespace& levels) {
  const auto* const guarded = dynamic_cast<GuardedCatalog*>(&catalog);
  return guarded == nullptr ? Status::OK() : guarded->Require(privilege, levels);
}

}  // namespace frazil::sql

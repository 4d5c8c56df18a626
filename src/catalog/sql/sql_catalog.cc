#include "catalog/sql/sql_catalog.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "catalog/namespace_store.h"
#include "catalog/pointer_catalog.h"
#include "storage/location.h"

namespace frazil {
namespace {

constexpr std::string_view kCreateTables = R"(CREATE TABLE IF NOT EXISTS iceberg_tables (
  catalog_name VARCHAR(255) NOT NULL,
  table_namespace VARCHAR(255) NOT NULL,
  table_name VARCHAR(255) NOT NULL,
  metadata_location VARCHAR(1000),
  previous_metadata_location VARCHAR(1000),
  iceberg_type VARCHAR(5),
  PRIMARY KEY (catalog_name, table_namespace, table_name)))";

constexpr std::string_view kCreateNamespaces =
    R"(CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
  catalog_name VARCHAR(255) NOT NULL,
  namespace VARCHAR(255) NOT NULL,
  property_key VARCHAR(255) NOT NULL,
  property_value VARCHAR(1000),
  PRIMARY KEY (catalog_name, namespace, property_key)))";

constexpr std::string_view kAddProperty =
    "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key,"
    " property_value) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";

constexpr std::string_view kWhereTable =
    " WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

enum class Layout { kMissing, kWithoutViews, kWithViews };

// The one form that both DuckDB and PyIceberg accept: the file's name without its usual ending.
std::string HintFor(std::string_view metadata_location) {
  constexpr std::string_view kEnding = ".metadata.json";
  std::string_view name = FileNameOf(metadata_location);
  if (name.ends_with(kEnding)) name.remove_suffix(kEnding.size());
  return std::string(name);
}

// The condition that leaves views out.
std::string_view OnlyTables(Layout layout) {
  return layout == Layout::kWithViews ? " AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'" : "";
}

class SqlCatalog final : public PointerCatalog, public NamespaceStore {
 public:
  SqlCatalog(std::unique_ptr<SqlConnection> connection, std::shared_ptr<Storage> storage,
             Clock& clock, SqlCatalogOptions options)
      : PointerCatalog(std::move(storage), clock),
        connection_(std::move(connection)),
        options_(std::move(options)) {}

  Status Connect(ConnectStep* failed_step) override {
    const std::scoped_lock lock(mutex_);
    return connection_->Connect(failed_step).status();
  }

  ServerDescription Describe() override {
    const std::scoped_lock lock(mutex_);
    return connection_->Describe();
  }

  // A namespace exists if it, or one inside it, has a property or a table.
  Result<std::vector<Namespace>> ListNamespaces(const Namespace& parent) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const Layout layout, FindLayout());
    if (layout == Layout::kMissing) return std::vector<Namespace>{};
    ARROW_ASSIGN_OR_RAISE(
        const std::vector<SqlRow> rows,
        connection_->Run("SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 UNION"
                         " SELECT namespace FROM iceberg_namespace_properties"
                         " WHERE catalog_name = $1",
                         {options_.name}));
    const std::string prefix = parent.empty() ? "" : ToString(parent) + ".";
    std::set<Namespace> found;
    for (const SqlRow& row : rows) {
      const std::string name = row[0].value_or("");
      if (!name.starts_with(prefix)) continue;
      Namespace child = parent;
      child.push_back(name.substr(prefix.size(), name.find('.', prefix.size()) - prefix.size()));
      found.insert(std::move(child));
    }
    return std::vector(found.begin(), found.end());
  }

  Result<std::vector<TableName>> ListTables(const Namespace& levels) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const Layout layout, FindLayout());
    if (layout == Layout::kMissing) return std::vector<TableName>{};
    ARROW_ASSIGN_OR_RAISE(
        const std::vector<SqlRow> rows,
        connection_->Run(Concat("SELECT table_name FROM iceberg_tables"
                                " WHERE catalog_name = $1 AND table_namespace = $2",
                                OnlyTables(layout)),
                         {options_.name, ToString(levels)}));
    std::set<TableName> found;
    for (const SqlRow& row : rows) found.insert({levels, row[0].value_or("")});
    return std::vector(found.begin(), found.end());
  }

  Result<std::optional<Properties>> LoadNamespace(const Namespace& levels) override {
    ARROW_ASSIGN_OR_RAISE(const auto siblings, ListNamespaces({levels.begin(), levels.end() - 1}));
    if (!std::ranges::contains(siblings, levels)) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const std::vector<SqlRow> rows, NamespaceProperties(levels));
    Properties properties;
    for (const SqlRow& row : rows) properties[row[0].value_or("")] = row[1].value_or("");
    properties.erase("exists");
    return properties;
  }

  Status SaveNamespace(const Namespace& levels,
                       const std::optional<Properties>& properties) override {
    const std::scoped_lock lock(mutex_);
    const std::string name = ToString(levels);
    return InTransaction("COMMIT", [&]() -> Status {
      ARROW_RETURN_NOT_OK(CreateMissingTables());
      ARROW_RETURN_NOT_OK(connection_->Run(
          "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2",
          {options_.name, name}));
      if (!properties) return Status::OK();
      for (const auto& [key, value] : *properties) {
        ARROW_RETURN_NOT_OK(connection_->Run(kAddProperty, {options_.name, name, key, value}));
      }
      return CreateNamespace(levels).status();
    });
  }

  Status DropTable(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const Layout layout, FindLayout());
    if (layout == Layout::kMissing) return Status::OK();
    return connection_
        ->Run(Concat("DELETE FROM iceberg_tables", kWhereTable, OnlyTables(layout)),
              {options_.name, NamespaceOf(name), name.name})
        .status();
  }

  Status RenameTable(const Table& table, const TableName& to) override {
    ARROW_RETURN_NOT_OK(ValidateTableName(to));
    ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> taken, ReadPointer(to));
    if (taken) return NameIsTaken(to);
    const std::scoped_lock lock(mutex_);
    return InTransaction("COMMIT", [&]() -> Status {
      ARROW_RETURN_NOT_OK(CreateNamespace(to.namespace_levels));
      ARROW_ASSIGN_OR_RAISE(
          const std::vector<SqlRow> moved,
          connection_->Run(
              Concat("UPDATE iceberg_tables SET table_namespace = $4, table_name = $5", kWhereTable,
                     " RETURNING 1"),
              {options_.name, NamespaceOf(table.name), table.name.name, NamespaceOf(to), to.name}));
      if (!moved.empty()) return Status::OK();
      return Error(ErrorKind::kFatal, "table ", ToString(table.name), " no longer exists");
    });
  }

  Status Repair(const Table& table) override {
    if (!options_.version_hint || table.is_staged()) return Status::OK();
    const std::string folder = iceberg::MetadataFolder(*table.metadata);
    const std::string hint_location = JoinLocation(folder, "version-hint.text");
    const Result<std::string> hint = table.storage->Read(hint_location);
    if (hint.ok() && *hint == HintFor(table.metadata_location)) return Status::OK();

    // The hint is copied from the pointer while its row is locked, so it cannot move back.
    const std::scoped_lock lock(mutex_);
    return InTransaction("ROLLBACK", [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(
          const std::vector<SqlRow> rows,
          connection_->Run(Concat("UPDATE iceberg_tables SET metadata_location = metadata_location",
                                  kWhereTable, " RETURNING metadata_location"),
                           {options_.name, NamespaceOf(table.name), table.name.name}));
      const std::string newest = rows.empty() ? "" : rows[0][0].value_or("");
      if (newest != JoinLocation(folder, FileNameOf(newest))) return Status::OK();  // It has moved.
      return table.storage->Write(hint_location, HintFor(newest));
    });
  }

 private:
  Result<std::optional<std::string>> ReadPointer(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const Layout layout, FindLayout());
    if (layout == Layout::kMissing) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(
        const std::vector<SqlRow> rows,
        connection_->Run(Concat("SELECT metadata_location, ",
                                layout == Layout::kWithViews ? "iceberg_type" : "NULL",
                                " FROM iceberg_tables", kWhereTable),
                         {options_.name, NamespaceOf(name), name.name}));
    if (rows.empty()) return std::nullopt;
    if (rows[0][1].value_or("TABLE") != "TABLE" || !rows[0][0]) {
      return Error(ErrorKind::kUsage, ToString(name),
                   " is in the catalog, but not as a table. Choose another name");
    }
    if (options_.is_in_warehouse) ARROW_RETURN_NOT_OK(RefuseCopy(name, rows[0][0].value_or("")));
    return rows[0][0];
  }

  // Iceberg's paths are absolute, so a copy of a warehouse would write into the original's folders.
  Status RefuseCopy(const TableName& name, const std::string& pointer) const {
    namespace fs = std::filesystem;
    const auto listed = LocalPathOf(pointer);
    const auto folder = LocalPathOf(FolderOf(name, {}));
    if (!listed || !folder) return Status::OK();
    const fs::path here = fs::path(*folder) / name.name / "metadata";
    const fs::path there = fs::path(*listed).parent_path();
    std::error_code error;
    if (here == there || !fs::exists(here / FileNameOf(pointer), error) ||
        fs::equivalent(here, there, error)) {
      return Status::OK();
    }
    return Error(ErrorKind::kFatal, "this warehouse was copied or moved, and ", ToString(name),
                 " still names its files in ", there.parent_path().string(),
                 ", since Iceberg's paths are absolute. Use the warehouse at that place, or load "
                 "the input again into a new one");
  }

  Result<std::string> PrepareNamespace(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    std::vector<SqlRow> properties;
    ARROW_RETURN_NOT_OK(InTransaction(
        "COMMIT", [&] { return CreateNamespace(name.namespace_levels).Value(&properties); }));
    return FolderOf(name, properties);
  }

  Result<std::string> FindNamespaceFolder(const TableName& name) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const auto columns,
                          connection_->ColumnsOf("iceberg_namespace_properties"));
    if (columns.empty()) return FolderOf(name, {});
    ARROW_ASSIGN_OR_RAISE(const std::vector<SqlRow> properties,
                          NamespaceProperties(name.namespace_levels));
    return FolderOf(name, properties);
  }

  // A database judges the right to a statement even if that touches no row.
  Status RehearseCommit(const TableName& name, const Table* existing) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const bool has_database, connection_->Connect(nullptr));
    if (!has_database) return Status::OK();
    return InTransaction("ROLLBACK", [&]() -> Status {
      if (existing == nullptr) {
        ARROW_RETURN_NOT_OK(CreateNamespace(name.namespace_levels));
        ARROW_RETURN_NOT_OK(connection_->Run(
            "INSERT INTO iceberg_tables SELECT * FROM iceberg_tables WHERE 1 = 0"));
      }
      return connection_->Run("UPDATE iceberg_tables SET metadata_location = '' WHERE 1 = 0")
          .status();
    });
  }

  // Unless it exists. Gives its properties.
  Result<std::vector<SqlRow>> CreateNamespace(const Namespace& levels) {
    ARROW_RETURN_NOT_OK(CreateMissingTables());
    ARROW_ASSIGN_OR_RAISE(std::vector<SqlRow> properties, NamespaceProperties(levels));
    if (!properties.empty()) return properties;
    return connection_->Run(kAddProperty, {options_.name, ToString(levels), "exists", "true"});
  }

  Result<std::vector<SqlRow>> NamespaceProperties(const Namespace& levels) {
    return connection_->Run(
        "SELECT property_key, property_value FROM iceberg_namespace_properties"
        " WHERE catalog_name = $1 AND namespace = $2",
        {options_.name, ToString(levels)});
  }

  std::string FolderOf(const TableName& name, const std::vector<SqlRow>& properties) const {
    for (const SqlRow& property : properties) {
      if (property[0] == "location" && property[1]) return property[1].value_or("");
    }
    return JoinLocation(options_.warehouse, NamespaceOf(name));
  }

  Status SwapPointer(const std::optional<std::string>& expected, const Table& next) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const std::vector<SqlRow> changed,
                          expected ? UpdatePointer(*expected, next) : InsertPointer(next));
    return changed.empty() ? Overtaken(next.name) : Status::OK();
  }

  Result<std::vector<SqlRow>> UpdatePointer(const std::string& expected, const Table& next) {
    return connection_->Run(
        Concat("UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5",
               kWhereTable, " AND metadata_location = $5 RETURNING 1"),
        {options_.name, NamespaceOf(next.name), next.name.name, next.metadata_location, expected});
  }

  Result<std::vector<SqlRow>> InsertPointer(const Table& next) {
    ARROW_ASSIGN_OR_RAISE(const Layout layout, FindLayout());
    const bool typed = layout == Layout::kWithViews;
    return connection_->Run(
        Concat("INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name,"
               " metadata_location",
               typed ? ", iceberg_type" : "", ") VALUES ($1, $2, $3, $4", typed ? ", 'TABLE'" : "",
               ") ON CONFLICT DO NOTHING RETURNING 1"),
        {options_.name, NamespaceOf(next.name), next.name.name, next.metadata_location});
  }

  Result<Layout> FindLayout() {
    if (layout_ != Layout::kMissing) return layout_;
    ARROW_ASSIGN_OR_RAISE(const auto columns, connection_->ColumnsOf("iceberg_tables"));
    if (columns.empty()) return Layout::kMissing;
    const bool typed = std::ranges::contains(columns, "iceberg_type");
    return layout_ = typed ? Layout::kWithViews : Layout::kWithoutViews;
  }

  // Looks first, since a user who may not create tables is refused even IF NOT EXISTS.
  Status CreateMissingTables() {
    for (const auto& [table, create] :
         {std::pair{"iceberg_tables", kCreateTables},
          std::pair{"iceberg_namespace_properties", kCreateNamespaces}}) {
      ARROW_ASSIGN_OR_RAISE(const auto columns, connection_->ColumnsOf(table));
      if (columns.empty()) ARROW_RETURN_NOT_OK(connection_->Run(create));
    }
    return Status::OK();
  }

  Status InTransaction(std::string_view ending, const std::function<Status()>& work) {
    ARROW_RETURN_NOT_OK(connection_->Begin());
    Status status = work();
    if (status.ok()) status = connection_->Run(ending).status();
    // This fails if the database has rolled back by itself.
    if (!status.ok()) std::ignore = connection_->Run("ROLLBACK");
    return status;
  }

  std::mutex mutex_;  // For the connection and the layout.
  std::unique_ptr<SqlConnection> connection_;
  Layout layout_ = Layout::kMissing;
  const SqlCatalogOptions options_;
};

}  // namespace

std::shared_ptr<Catalog> MakeSqlCatalog(std::unique_ptr<SqlConnection> connection,
                                        std::shared_ptr<Storage> storage, Clock& clock,
                                        SqlCatalogOptions options) {
  return std::make_shared<SqlCatalog>(std::move(connection), std::move(storage), clock,
                                      std::move(options));
}

}  // namespace frazil

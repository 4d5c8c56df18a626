// As much of pg_catalog and information_schema as psql and drivers need to list tables and columns.
#include <array>
#include <utility>

#include <xxhash.h>

#include "base/parallel.h"
#include "catalog/listing.h"
#include "query/resolver.h"
#include "server/postgres/types.h"
#include "server/service.h"
#include "server/status/grid.h"
#include "sql/inputs.h"
#include "sql/tables.h"
#include "sql/view_store.h"

namespace frazil::server {
namespace {

constexpr int64_t kFirstUserOid = 16384;  // As in Postgres.

// The same in each query, with nothing stored.
int64_t OidOf(const std::string& name) {
  return kFirstUserOid + XXH32(name.data(), name.size(), 0) % ((int64_t{1} << 31) - kFirstUserOid);
}

struct Listed {
  int64_t oid = 0;
  TableName name;
  std::string kind = "r";
  std::string owner;  // Empty until it is looked up.
  const SystemTable* system = nullptr;
};

Result<std::shared_ptr<Catalog>> CatalogOf(const Viewer& viewer) {
  return sql::OpenCatalogOf({}, viewer.session.environment);
}

Result<std::vector<Listed>> ListAll(const Viewer& viewer) {
  std::vector<Listed> all;
  for (const SystemTable& table : StatusTables()) {
    all.push_back({.oid = std::ssize(all) + 1,
                   .name = {{std::string(table.space)}, std::string(table.name)},
                   .kind = table.view.empty() ? "r" : "v",
                   .system = &table});
  }
  ARROW_ASSIGN_OR_RAISE(const auto catalog, CatalogOf(viewer));
  ARROW_ASSIGN_OR_RAISE(const auto names, TablesBelow(*catalog, {}));
  for (const TableName& name : names) {
    if (name.name != sql::kViewStoreName) {
      all.push_back({OidOf(ToString(name)), name});
    } else if (const auto store = catalog->Load(name).ValueOr(std::nullopt)) {
      for (const std::string& view : sql::PlainViewsIn(*store)) {
        const TableName whole{name.namespace_levels, view};
        all.push_back({OidOf(ToString(whole)), whole, "v"});
      }
    }
  }
  return all;
}

// Only a table's metadata names its owner, and a list of names should not wait for all of that.
bool MayShowOwners(std::string_view statement) {
  const std::string text = ToLower(Trim(statement));
  const bool takes_all_columns = text.contains('*') || !text.starts_with("select");
  return text.contains("owner") ||
         (takes_all_columns && (text.contains("pg_class") || text.contains("pg_tables")));
}

Result<Grid> Classes(const Viewer& viewer) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Listed> all, ListAll(viewer));
  ARROW_ASSIGN_OR_RAISE(const auto catalog, CatalogOf(viewer));
  const size_t loads = MayShowOwners(viewer.statement) ? all.size() : 0;
  ARROW_RETURN_NOT_OK(ForEachSideBySide(loads, [&](size_t i) {
    Listed& each = all[i];
    if (each.system == nullptr) {
      each.owner =
          catalog->Load(each.name).ValueOr(std::nullopt).transform(sql::OwnerOf).value_or("");
    }
    if (each.owner.empty()) each.owner = sql::kAdministrator;
    return viewer.session.CheckNotCancelled();
  }));
  Grid rows;
  for (const Listed& each : all) {
    rows.push_back({each.oid, each.name.name, OidOf(NamespaceOf(each.name)), each.kind,
                    NullIfEmpty(each.owner), "p", "d", 0, 0, 0, 0, 0, false, false, false, false,
                    false, false});
  }
  return rows;
}

Result<Grid> Namespaces(const Viewer& viewer) {
  ARROW_ASSIGN_OR_RAISE(const auto catalog, CatalogOf(viewer));
  ARROW_ASSIGN_OR_RAISE(const auto all, NamespacesBelow(*catalog, {}));
  std::set<std::string> names{"public", "pg_catalog"};
  for (const SystemTable& table : StatusTables()) names.emplace(table.space);
  for (const Namespace& levels : all) names.insert(frazil::ToString(levels));
  Grid rows;
  for (const std::string& name : names) rows.push_back({OidOf(name), name, sql::kAdministrator});
  return rows;
}

Result<iceberg::Schema> SchemaOf(const Viewer& viewer, const Listed& listed) {
  if (listed.system != nullptr && listed.kind == "r") return listed.system->schema();
  sql::NameParts parts = listed.name.namespace_levels;
  parts.push_back(listed.name.name);
  sql::Session session(viewer.session.environment);
  session.objects = viewer.session.objects;
  session.system_tables = viewer.session.system_tables;
  const TableAccess access = session.Access();
  if (listed.kind == "r") {
    ARROW_ASSIGN_OR_RAISE(const auto named, sql::TableFinder(session).FindFor(parts, {}));
    return named.table.metadata->schema();
  }
  ARROW_ASSIGN_OR_RAISE(const auto workspace, access.open_workspace());
  ARROW_ASSIGN_OR_RAISE(
      const std::string text,
      query::ResolveText(*workspace, access.names(), "FROM " + sql::NameInSql(parts)));
  return workspace->Describe(text);
}

Result<Grid> Attributes(const Viewer& viewer) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Listed> all, ListAll(viewer));
  // psql asks for one table, by its number.
  constexpr std::string_view kCondition = "WHERE a.attrelid = '";
  if (viewer.statement.contains(kCondition)) {
    std::erase_if(
        all, [&](const Listed& each) { return !viewer.statement.contains(Concat(each.oid, "'")); });
  }
  Grid rows;
  for (const Listed& each : all) {
    ARROW_RETURN_NOT_OK(viewer.session.CheckNotCancelled());
    int number = 0;
    for (const iceberg::Field& field : SchemaOf(viewer, each).ValueOr({}).fields) {
      const postgres::Type& type = postgres::TypeOf(field.type);
      const bool is_decimal = field.type.kind == iceberg::TypeKind::kDecimal;
      rows.push_back(
          {each.oid, field.name, ++number, type.oid,
           is_decimal ? postgres::DecimalModifier(field.type.precision, field.type.scale) : -1,
           type.bytes, field.required, false, false, 0, "", "", "x", "", NullIfEmpty(field.doc)});
    }
  }
  return rows;
}

Result<Grid> Types(const Viewer& /*viewer*/) {
  Grid rows;
  for (const postgres::Type& type : postgres::AllTypes()) {
    rows.push_back({type.oid, type.name, type.shown, OidOf("pg_catalog"), type.bytes, "b", 0, 0,
                    type.array_oid, 0, 0, -1, false, ",", type.name});
  }
  return rows;
}

Result<Grid> Roles(const Viewer& viewer) {
  const auto registry = viewer.service.registry();
  Grid rows;
  for (const auto& [name, role] : registry->roles) {
    const bool is_administrator = registry->IsAdministrator(name);
    rows.push_back({OidOf(name), name, is_administrator, true, is_administrator, false,
                    role.may_log_in, -1, false, false});
  }
  return rows;
}

Result<Grid> Memberships(const Viewer& viewer) {
  const auto registry = viewer.service.registry();
  Grid rows;
  for (const auto& [name, role] : registry->roles) {
    for (const std::string& group : role.member_of) rows.push_back({OidOf(group), OidOf(name)});
  }
  return rows;
}

constexpr auto kTables = std::to_array<SystemTable>({
    {"pg_catalog", "pg_class",
     "oid int, relname string, relnamespace int, relkind string, relowner string, "
     "relpersistence string, relreplident string, relam int, relchecks int, reltablespace int, "
     "reloftype int, reltoastrelid int, relhasindex boolean, relhasrules boolean, "
     "relhastriggers boolean, relrowsecurity boolean, relforcerowsecurity boolean, "
     "relispartition boolean, reloptions list<string>, relacl list<string>",
     Classes},
    {"pg_catalog", "pg_namespace", "oid int, nspname string, nspowner string, nspacl list<string>",
     Namespaces},
    {"pg_catalog", "pg_attribute",
     "attrelid int, attname string, attnum int, atttypid int, atttypmod int, attlen int, "
     "attnotnull boolean, atthasdef boolean, attisdropped boolean, attcollation int, "
     "attidentity string, attgenerated string, attstorage string, attcompression string, "
     "attcomment string, attstattarget int",
     Attributes},
    {"pg_catalog", "pg_type",
     "oid int, typname string, typshown string, typnamespace int, typlen int, typtype string, "
     "typelem int, typrelid int, typarray int, typbasetype int, typcollation int, typtypmod int, "
     "typnotnull boolean, typdelim string, typinput string",
     Types},
    {"pg_catalog", "pg_roles",
     "oid int, rolname string, rolsuper boolean, rolinherit boolean, rolcreaterole boolean, "
     "rolcreatedb boolean, rolcanlogin boolean, rolconnlimit int, rolreplication boolean, "
     "rolbypassrls boolean, rolvaliduntil timestamptz",
     Roles},
    {"pg_catalog", "pg_auth_members", "roleid int, member int", Memberships},
    {"pg_catalog", "pg_am", "oid int, amname string"},
    {"pg_catalog", "pg_attrdef", "adrelid int, adnum int, adbin string"},
    {"pg_catalog", "pg_collation", "oid int, collname string"},
    {"pg_catalog", "pg_description",
     "objoid int, classoid string, objsubid int, description string"},
    {.space = "pg_catalog",
     .name = "pg_database",
     .view = "SELECT 1 AS oid, 'frazil' AS datname, 'frazil' AS datdba, 6 AS encoding, "
             "'c' AS datlocprovider, 'C' AS datcollate, 'C' AS datctype, "
             "NULL::TEXT AS daticulocale, NULL::TEXT AS daticurules, NULL::TEXT[] AS datacl, "
             "true AS datallowconn, false AS datistemplate"},
    {.space = "pg_catalog",
     .name = "pg_tables",
     .view = "SELECT nspname AS schemaname, relname AS tablename, relowner AS tableowner "
             "FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r'"},
    {.space = "information_schema",
     .name = "schemata",
     .view = "SELECT 'frazil' AS catalog_name, nspname AS schema_name FROM pg_namespace"},
    {.space = "information_schema",
     .name = "tables",
     .view = "SELECT 'frazil' AS table_catalog, nspname AS table_schema, relname AS table_name, "
             "if(relkind = 'v', 'VIEW', 'BASE TABLE') AS table_type "
             "FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"},
    {.space = "information_schema",
     .name = "columns",
     .view =
         "SELECT 'frazil' AS table_catalog, nspname AS table_schema, relname AS table_name, "
         "attname AS column_name, attnum AS ordinal_position, NULL::TEXT AS column_default, "
         "if(attnotnull, 'NO', 'YES') AS is_nullable, typshown AS data_type, typname AS udt_name "
         "FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid "
         "JOIN pg_namespace n ON n.oid = relnamespace"},
});

}  // namespace

std::span<const SystemTable> PostgresTables() { return kTables; }

}  // namespace frazil::server

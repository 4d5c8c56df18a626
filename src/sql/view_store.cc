#include "sql/view_store.h"

#include "iceberg/evolution.h"
#include "sql/access/guarded_catalog.h"
#include "table/alter.h"

namespace frazil::sql {
namespace {

constexpr std::string_view kPrefix = "frazil.view.";

iceberg::TableDefinition StoreDefinition() {
  const iceberg::Field column{.name = "unused", .type = {.kind = iceberg::TypeKind::kBoolean}};
  return {.schema = iceberg::WithFreshIds({.fields = {column}}),
          .properties = {
              {"comment", "Its properties hold the views that Frazil has in this namespace."}}};
}

}  // namespace

TableName ViewStoreOf(const TableName& view) {
  return {view.namespace_levels, std::string(kViewStoreName)};
}

Result<std::optional<SavedView>> FindPlainView(const Table& store, const std::string& name) {
  return FindSavedView(*store.metadata, Concat(kPrefix, name));
}

std::vector<std::string> PlainViewsIn(const Table& store) {
  std::vector<std::string> names;
  for (const auto& [key, value] : store.metadata->properties) {
    if (key.starts_with(kPrefix)) names.push_back(key.substr(kPrefix.size()));
  }
  return names;
}

Status SavePlainView(Catalog& guarded, Clock& clock, const TableName& name,
                     const std::optional<SavedView>& view) {
  Catalog& catalog = Unguarded(guarded);
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> store, catalog.Load(ViewStoreOf(name)));
  if (!store) {
    ARROW_ASSIGN_OR_RAISE(store, catalog.StageCreate(ViewStoreOf(name), StoreDefinition()));
  }
  const std::string key = Concat(kPrefix, name.name);
  return Commit(catalog, clock, *store, [&](Draft& draft) {
    return view ? SetTableProperties(draft, {{key, FormatSavedView(*view)}})
                : UnsetTableProperties(draft, {key});
  });
}

}  // namespace frazil::sql

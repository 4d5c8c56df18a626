#include "sql/landing.h"

#include <algorithm>
#include <utility>

#include "pipeline/router.h"
#include "query/syntax.h"
#include "sql/inputs.h"
#include "sql/session.h"
#include "sql/views.h"

namespace frazil::sql {
namespace {

using SinkPtr = std::shared_ptr<const SinkDefinition>;

// For views and landings, unless a sink that reads tables commits more often.
constexpr Duration kDefaultInterval = std::chrono::seconds(10);

Duration PaceOf(const Objects& objects) {
  Duration pace = kDefaultInterval;
  for (const SinkPtr& sink : objects.All<SinkDefinition>()) {
    if (sink->refresh) pace = std::min(pace, sink->options.commit_interval);
  }
  for (const auto& view : objects.All<ViewDefinition>()) {
    if (view->has_interval) pace = std::min(pace, view->refresh->options.commit_interval);
  }
  return pace;
}

}  // namespace

Result<SinkPtr> LandingOf(const SourceDefinition& source, const Objects& objects) {
  ARROW_ASSIGN_OR_RAISE(const TableName table, ParseTableName(source.name));
  for (const SinkPtr& sink : objects.All<SinkDefinition>()) {
    if (sink->catalog || sink->options.table != table ||
        sink->options.branch != iceberg::kMainBranch)
      continue;
    if (sink->query.empty() && sink->sources.contains(source.name)) return sink;
    return ErrorAt(sink->place, "the source ", source.name, " feeds a view, so it lands in ",
                   ToString(table), ". This sink would mix other rows in. Give it another table");
  }
  const std::string text = Concat(
      "CREATE SINK ", query::SqlName(source.name + "_landing"), " FROM ",
      NameInSql(SplitAtDots(source.name)), " INTO ICEBERG (TABLE ", query::SqlText(ToString(table)),
      ")", source.connector->is_snapshot() ? " WITH (WRITE MODE 'replace')" : "");
  ARROW_ASSIGN_OR_RAISE(const auto made, DefineLike(source.place, text, objects));
  auto landing = std::make_shared<SinkDefinition>(static_cast<const SinkDefinition&>(*made));
  landing->options.commit_interval = PaceOf(objects);
  if (landing->options.upsert) landing->options.upsert->fallback_key = source.primary_key;
  landing->cluster = source.cluster;
  landing->place = source.place;
  landing->is_implied = true;
  landing->origin = source.key();
  return landing;
}

bool MayWrite(const SinkDefinition& sink, std::string_view table) {
  const std::string own = ToLower(ToString(sink.options.table));
  if (!IsRouted(sink.options.table)) return table == own;
  return table.starts_with(own.substr(0, own.find('{')));
}

bool Feeds(const SinkDefinition& writer, const SinkDefinition& reader) {
  return &writer != &reader &&
         std::ranges::any_of(FullNamesOf(reader.tables),
                             [&](const std::string& table) { return MayWrite(writer, table); });
}

std::vector<std::shared_ptr<const Object>> UsersOf(const Objects& objects, const TableLink& link) {
  const std::string name = ToLower(ToString(link.name));
  std::vector<std::shared_ptr<const Object>> users;
  for (const auto& object : objects.all()) {
    const SinkDefinition* const sink = SinkOf(*object);
    if (sink == nullptr) continue;
    const bool writes = object->kind == ObjectKind::kSink && sink->catalog == link.catalog &&
                        EqualsIgnoringCase(ToString(sink->options.table), name);
    if (writes || FullNamesOf(sink->tables).contains(name)) users.push_back(object);
  }
  return users;
}

Result<std::vector<SinkPtr>> AllSinks(const Objects& objects) {
  std::vector<SinkPtr> all = objects.All<SinkDefinition>();
  for (const auto& view : objects.All<ViewDefinition>()) {
    if (!view->refresh) continue;
    auto refresh = std::make_shared<SinkDefinition>(*view->refresh);
    if (!view->has_interval) refresh->options.commit_interval = PaceOf(objects);
    all.push_back(std::move(refresh));
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const SinkPtr reader = all[i];
    for (const auto& source : reader->landed) {
      ARROW_ASSIGN_OR_RAISE(const SinkPtr found, LandingOf(*source, objects));
      if (std::ranges::contains(all, found->name, &Object::name)) continue;
      auto landing = std::make_shared<SinkDefinition>(*found);
      if (landing->cluster.empty()) landing->cluster = reader->cluster;
      all.push_back(std::move(landing));
    }
  }
  return all;
}

}  // namespace frazil::sql

#include "sql/sink_input.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "pipeline/query_source.h"
#include "sql/query_text.h"
#include "sql/tables.h"
#include "sql/views.h"

namespace frazil::sql {
namespace {

// A name that the script does not have is a table's, unless it looks like a slip of the pen.
Status CheckNotMisspelt(const Parser& parser, const Inputs& inputs) {
  if (parser.script().was_accepted) return Status::OK();
  const Objects& objects = parser.objects();
  std::vector<std::string> sources;
  for (const auto& source : objects.All<SourceDefinition>()) sources.push_back(source->name);
  for (const std::string& table : FullNamesOf(inputs.tables)) {
    const std::string name = ObjectName(SplitAtDots(table));
    const bool is_known = std::ranges::any_of(objects.all(), [&](const auto& object) {
      const auto* const sink = dynamic_cast<const SinkDefinition*>(object.get());
      const auto* const source = dynamic_cast<const SourceDefinition*>(object.get());
      if (source != nullptr)
        return source->table && EqualsIgnoringCase(ToString(source->table->name), table);
      if (sink != nullptr) return EqualsIgnoringCase(ToString(sink->options.table), table);
      return object->kind > ObjectKind::kSink && EqualsIgnoringCase(object->name, name);
    });
    const bool is_slip = Nearest(name, sources) || objects.Find(ObjectKind::kConnection, name);
    if (!is_known && !name.contains('.') && is_slip) {
      return objects.Get(ObjectKind::kSource, name).status();
    }
  }
  return Status::OK();
}

Status ParseQuery(Parser& parser, SinkDefinition& sink) {
  ARROW_ASSIGN_OR_RAISE(const Place place, parser.Bracketed());
  if (place.text().empty()) return ErrorAt(place, "expected a SELECT");
  ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryText(place));
  ARROW_ASSIGN_OR_RAISE(const Inputs inputs, FindInputs(parser, query));
  std::string text(place.text());
  if (!inputs.streams.empty()) {
    if (inputs.has_changed_query) ARROW_RETURN_NOT_OK(QueryToText(std::move(query)).Value(&text));
    return ReadStreams(place, std::move(text), inputs, sink);
  }
  if (inputs.tables.empty()) return ErrorAt(place, "the query reads no source and no table");
  ARROW_RETURN_NOT_OK(Locate(place, CheckNotMisspelt(parser, inputs)));
  ReadTables(std::move(text), inputs, sink);
  return Status::OK();
}

}  // namespace

Status ParseSinkInput(Parser& parser, SinkDefinition& sink) {
  ARROW_RETURN_NOT_OK(parser.Expect("FROM"));
  if (parser.Sees("(")) return ParseQuery(parser, sink);
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const NameParts name, ParseNameParts(parser));
  const Place place = parser.Since(start);
  const auto source = FindObject<SourceDefinition>(parser.objects(), name);
  if (source && !source->table) {
    parser.NoteUse(source);
    sink.sources[source->name] = source;
    sink.options.fixed_columns = source->columns;
    sink.options.date_order = source->date_order;
    if (source->snowplow) UseSnowplowTable(*source->snowplow, sink.options);
    return Status::OK();
  }
  const auto view = FindObject<ViewDefinition>(parser.objects(), name);
  if (view && !view->refresh) return Locate(place, PlainViewAsInput(view->name));
  const std::string text = "SELECT * FROM " + NameInSql(name);
  ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryText(text));
  ARROW_ASSIGN_OR_RAISE(const Inputs inputs, FindInputs(parser, query));
  ARROW_RETURN_NOT_OK(Locate(place, CheckNotMisspelt(parser, inputs)));
  ReadTables(text, inputs, sink);
  sink.input_name = name;
  return Status::OK();
}

Status ReadStreams(const Place& place, std::string query, const Inputs& inputs,
                   SinkDefinition& sink) {
  sink.query = std::move(query);
  sink.sources = inputs.streams;
  sink.tables = inputs.tables;
  for (const auto& [name, source] : sink.sources) {
    if (!source->snowplow) continue;
    sink.options.max_columns = kMaxColumns;
    if (!source->snowplow->deduplicate_within) continue;
    return ErrorAt(place, "DEDUPLICATE WITHIN of ", name, " works only for a sink that takes the ",
                   "events as they are. Put the query in a materialized view");
  }
  std::optional<size_t> offset;
  const Status checked = CheckSinkQuery(sink.query, DeclaredColumnsOf(sink), &offset);
  if (sink.query != place.text()) offset.reset();
  return Locate(PlaceInQuery(place, offset), checked);
}

void ReadTables(std::string query, const Inputs& inputs, SinkDefinition& sink) {
  sink.refresh = {.query = std::move(query)};
  sink.tables = inputs.tables;
  for (const auto& [name, source] : inputs.streams) {
    sink.landed.push_back(source);
    // It lands in the command line's catalog, whatever the script has by that name.
    sink.tables.push_back(LinkOf(Objects(), SplitAtDots(source->name)));
  }
}

}  // namespace frazil::sql

#include "sql/insert_sink.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "query/stream_rules.h"
#include "query/types.h"
#include "query/view/expressions.h"
#include "sql/query_text.h"
#include "sql/sink_input.h"

namespace frazil::sql {
namespace {

using query::Syntax;

// The table's names for the query's columns, in order. None if they go by name.
std::vector<std::string> NamesInOrder(const query::Modification& insert, const SinkOptions& table) {
  std::vector<std::string> names = insert.columns;
  if (!names.empty() || insert.is_by_name) return names;
  for (const iceberg::Field& field : table.fixed_columns) names.push_back(field.name);
  return names;
}

// Nothing where a star stands for columns that only the records will show.
std::optional<size_t> CountColumns(const Syntax& query, const Inputs& inputs) {
  if (query::Has(query, "left")) return CountColumns(query["left"], inputs);
  const Syntax& items = query["select_list"];
  if (!query::HasClass(items, "STAR")) return items.size();
  const Syntax& from = query["from_table"];
  if (items.size() != 1 || query::Has(items[0], "exclude_list")) return std::nullopt;
  if (query::Has(from, "subquery")) return CountColumns(from["subquery"]["node"], inputs);
  const auto source = inputs.streams.find(frazil::ToString(query::NameOf(from)));
  if (source == inputs.streams.end() || source->second->columns.empty()) return std::nullopt;
  return source->second->columns.size();
}

std::string Renamed(const std::string& query, const std::vector<std::string>& names,
                    const SinkOptions& table) {
  const auto column = [&](size_t i) {
    const iceberg::Field* field = iceberg::FindField(table.fixed_columns, names[i]);
    // A cast could round a value, where the sink would rescue it. Only text needs one.
    const bool is_text = field != nullptr && field->type.kind == iceberg::TypeKind::kString;
    return Concat("#", i + 1, is_text ? "::VARCHAR" : "", " AS ", query::SqlName(names[i]));
  };
  return Concat("SELECT ", query::Listed(names.size(), column), " FROM (", query, ")");
}

bool IsRowByRow(Syntax query, const Inputs& inputs) {
  const auto is_stream = [&](const std::string& name) { return inputs.streams.contains(name); };
  return query::AdaptToStreams(query, "row", is_stream).ok();
}

Status ReadQuery(const query::Modification& insert, const Place& place, const Syntax& query,
                 const Inputs& inputs, SinkDefinition& sink) {
  ARROW_ASSIGN_OR_RAISE(std::string text, QueryToText(query));
  const std::vector<std::string> names = NamesInOrder(insert, sink.options);
  const auto has_changes = [](const auto& entry) {
    return entry.second->envelope != Envelope::kNone;
  };
  if (std::ranges::any_of(inputs.streams, has_changes) || !IsRowByRow(query, inputs)) {
    ReadTables(std::move(text), inputs, sink);
    sink.refresh->column_names = names;
    if (sink.options.upsert) sink.options.upsert->takes_changes = true;
    return Status::OK();
  }
  const std::optional<size_t> count = CountColumns(query, inputs);
  if (count && !names.empty()) {
    if (count != names.size()) {
      return ErrorAt(place, "the query gives ", *count, " columns for ", names.size(),
                     ". Give one for each, or name the columns in brackets");
    }
    text = Renamed(text, names, sink.options);
  }
  return ReadStreams(place, std::move(text), inputs, sink);
}

}  // namespace

Result<std::optional<Statement>> InsertAsSink(Parser& parser, const NameParts& target,
                                              const query::Modification& insert, const Place& place,
                                              Syntax query) {
  const Objects& objects = parser.objects();
  const auto table = FindObject<TableDefinition>(objects, target);
  ARROW_ASSIGN_OR_RAISE(const Inputs inputs, FindInputs(parser, query));
  const bool follows_view = table && table->is_connector && inputs.has_materialized_view;
  if (inputs.streams.empty() && !follows_view) return std::nullopt;
  if (!insert.actions.empty()) {
    return ErrorAt(place, "an INSERT from a stream has no rule for conflicts. In a table that is ",
                   "declared with a PRIMARY KEY, the last record of a key wins");
  }
  if (const auto source = FindObject(objects, ObjectKind::kSource, target)) {
    return ErrorAt(parser.statement(), source->name,
                   " is a source. Frazil writes only to Iceberg tables");
  }

  const std::string name = ToLower(ObjectName(target));
  // Its columns and key have to be known before the catalog is reached.
  if (!table) {
    return ErrorAt(parser.statement(), "an INSERT from a stream needs its table declared. Write ",
                   "CREATE TABLE IF NOT EXISTS ", name, " (…) first, or use CREATE SINK");
  }
  if (objects.Find(ObjectKind::kSink, name)) {
    return ErrorAt(parser.statement(), "there is a sink ", name, " already, and this INSERT would ",
                   "have its name. Make one statement of the two, with UNION ALL");
  }

  const auto sink = std::make_shared<SinkDefinition>();
  parser.NoteUse(table);
  sink->options = table->options;
  sink->name = name;
  sink->type = "iceberg";
  sink->place = parser.statement();
  sink->catalog = table->link.catalog;
  sink->options.name = sink->name;
  sink->options.table = table->link.name;
  if (!sink->options.primary_key.empty()) sink->options.upsert = {.key = sink->options.primary_key};
  for (const auto& [spelling, source] : inputs.streams) {
    if (source->fails_on_bad_record) sink->options.on_bad_record = BadRecordPolicy::kFail;
  }
  ARROW_RETURN_NOT_OK(ReadQuery(insert, place, query, inputs, *sink));
  parser.Describe(*sink);
  return Statement{.tag = "CREATE SINK", .define = [sink](Objects& all) { all.Add(sink); }};
}

}  // namespace frazil::sql

#include "sql/create_table.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "pipeline/sink_table.h"
#include "query/difference.h"
#include "sql/connectors.h"
#include "sql/inputs.h"
#include "sql/modify.h"
#include "sql/query_text.h"
#include "table/commit.h"
#include "table/maintain/policy.h"

namespace frazil::sql {
namespace {

// A name and a type, or whatever else stands before a comma.
Result<Place> UntilConstraint(Parser& parser) {
  const Place start = parser.Here();
  parser.Take();
  for (int depth = 0;; parser.Take()) {
    const Token& token = parser.Peek();
    if (parser.at_statement_end() || token.kind == TokenKind::kUnclosed) {
      return parser.Unexpected("\")\"");
    }
    const auto is_next = [&](std::string_view word) { return token.Is(word); };
    if (depth == 0 &&
        std::ranges::any_of(std::array{",", ")", "not", "null", "primary", "comment", "default"},
                            is_next)) {
      return parser.Since(start);
    }
    if (token.Is("(") || token.Is("<")) ++depth;
    if (depth > 0 && (token.Is(")") || token.Is(">"))) --depth;
  }
}

Status SetKey(Parser& parser, const Place& place, std::vector<std::string> key,
              SinkOptions& table) {
  if (!table.primary_key.empty())
    return ErrorAt(place, "a table has one key. For several columns, write PRIMARY KEY (a, b)");
  table.primary_key = std::move(key);
  parser.Accept("NOT ENFORCED");
  return Status::OK();
}

Status ParseColumn(Parser& parser, SinkOptions& table) {
  const Place start = parser.Here();
  if (parser.Accept("PRIMARY KEY")) {
    ARROW_ASSIGN_OR_RAISE(auto key, parser.Identifiers());
    return SetKey(parser, start, std::move(key), table);
  }
  const bool is_watermark = parser.Peek().Is("watermark") && parser.Peek(1).Is("for");
  ARROW_ASSIGN_OR_RAISE(const Place text, UntilConstraint(parser));
  // Late rows correct their old results, so nothing waits for one.
  if (is_watermark) return Status::OK();
  std::vector<iceberg::Field> parsed;
  ARROW_RETURN_NOT_OK(
      LocateInDefinition(text, iceberg::ParseColumns(WithoutComments(text)).Value(&parsed)));
  if (parsed.size() != 1) return ErrorAt(start, "expected one column");
  if (iceberg::FindField(table.fixed_columns, parsed[0].name) != nullptr) {
    return ErrorAt(start, "there are two columns called ", Quoted(parsed[0].name), ". Rename one");
  }
  iceberg::Field& field = table.fixed_columns.emplace_back(std::move(parsed[0]));
  while (true) {
    if (parser.Accept("NOT NULL")) {
      field.required = true;
    } else if (parser.Accept("PRIMARY KEY")) {
      ARROW_RETURN_NOT_OK(SetKey(parser, start, {field.name}, table));
    } else if (parser.Accept("COMMENT")) {
      ARROW_ASSIGN_OR_RAISE(field.doc, parser.String());
    } else if (parser.Peek().Is("default")) {
      return ErrorAt(parser.Here(),
                     "a column cannot be given a default here. Leave it out, and give the value in "
                     "each INSERT");
    } else if (!parser.Accept("NULL")) {
      return Status::OK();
    }
  }
}

Status ParseColumns(Parser& parser, SinkOptions& table) {
  if (!parser.Accept("(")) return Status::OK();
  const Place start = parser.Here();
  while (!parser.Sees(")")) {
    ARROW_RETURN_NOT_OK(ParseColumn(parser, table));
    if (!parser.Accept(",")) break;
  }
  for (std::string& name : table.primary_key) {
    const iceberg::Field* field = iceberg::FindField(table.fixed_columns, name);
    if (field == nullptr)
      return ErrorAt(parser.Since(start), "the key ", Quoted(name), " is none of the columns");
    name = field->name;
  }
  return parser.Expect(")");
}

Status ParseTerms(Parser& parser, Result<std::vector<iceberg::Term>> (*parse)(std::string_view),
                  std::optional<std::vector<iceberg::Term>>& terms) {
  ARROW_ASSIGN_OR_RAISE(const Place text, parser.Bracketed());
  return LocateInDefinition(text, parse(WithoutComments(text)).Value(&terms));
}

Status ParseClauses(Parser& parser, Settings& settings, SinkOptions& table) {
  while (true) {
    if (parser.Accept("PARTITIONED BY") || parser.Accept("PARTITION BY")) {
      ARROW_RETURN_NOT_OK(ParseTerms(parser, iceberg::ParsePartitionTerms, table.partition_by));
    } else if (parser.Accept("SORTED BY")) {
      ARROW_RETURN_NOT_OK(ParseTerms(parser, iceberg::ParseSortTerms, table.sort_by));
    } else if (parser.Accept("WITH") || parser.Accept("TBLPROPERTIES")) {
      ARROW_RETURN_NOT_OK(settings.Parse(parser));
    } else if (parser.Accept("COMMENT")) {
      ARROW_ASSIGN_OR_RAISE(table.properties["comment"], parser.String());
    } else if (!parser.Accept("USING ICEBERG")) {
      return Status::OK();
    }
  }
}

// As a property it would do nothing, and whoever reads the table could see it.
bool IsForConnector(const std::string& key) {
  const auto begins = [&](std::string_view word) { return key.starts_with(word); };
  return Nearest(key, std::array{std::string("connector")}) ||
         std::ranges::any_of(std::array{"catalog.", "catalog-", "storage.", "bootstrap"}, begins) ||
         (!key.contains(".column.") && NamesSecret(key));
}

Status ReadProperties(Settings& settings, std::string_view prefix, SinkOptions& table) {
  ARROW_ASSIGN_OR_RAISE(const std::string version,
                        settings.TakeChoice({"format-version"}, {"2", "3"}));
  if (!version.empty()) table.format_version = version[0] - '0';
  for (const auto& [key, setting] : settings.TakeAll(prefix)) {
    if (setting.is_secret)
      return ErrorAt(setting.place,
                     "whoever reads the table can read its properties, so they take no secret");
    if (prefix.empty() && IsForConnector(ToLower(key))) {
      return ErrorAt(setting.place, Quoted(key), " is no property of a table. To declare a ",
                     "source or a sink, add connector = 'kafka' or connector = 'iceberg'");
    }
    table.properties[Concat(prefix, key)] = setting.text;
  }
  return settings.Finish();
}

Status Create(Session& session, const TableDefinition& table, const std::string& query,
              bool may_exist) {
  Environment& environment = session.environment;
  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalogOf(table.link, environment));
  ARROW_ASSIGN_OR_RAISE(const bool is_taken, TableFinder(session).IsTaken(table.link));
  // A pipeline's file is run again at each start.
  if (is_taken && (may_exist || session.is_pipeline)) return Status::OK();
  if (is_taken) {
    return Refuse(Cause::kExists, ToString(table.link.name),
                  " exists already. Choose another name, DROP it first, or write IF NOT EXISTS");
  }
  if (!query.empty()) {
    TableDefinition kept = table;
    kept.options.properties = WithUpkeepDefaults(table.options.properties, /*drops_metadata=*/true);
    return CreateTableAs(session, kept, query);
  }
  ARROW_ASSIGN_OR_RAISE(const auto definition,
                        DefineTable(table.options, {.fields = table.options.fixed_columns}));
  ARROW_ASSIGN_OR_RAISE(Table staged, catalog->StageCreate(table.link.name, definition));
  const std::string uuid = staged.metadata->uuid;
  ARROW_RETURN_NOT_OK(
      Commit(*catalog, environment.clock, staged, [](Draft&) { return Status::OK(); }));
  return may_exist || staged.metadata->uuid == uuid ? Status::OK() : NameIsTaken(table.link.name);
}

Result<std::string> ParseQuery(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const Place place, parser.Rest());
  if (place.text().empty()) return parser.Unexpected("a query");
  ARROW_ASSIGN_OR_RAISE(query::Syntax query, ParseQueryText(place));
  ARROW_ASSIGN_OR_RAISE(const Inputs inputs, FindInputs(parser, query));
  if (inputs.streams.empty()) return std::string(place.text());
  return ErrorAt(place, inputs.streams.begin()->first,
                 " is a source, which has no end. Write CREATE SINK or CREATE MATERIALIZED VIEW");
}

Result<Statement> Declaration(Parser& parser, const std::shared_ptr<Object>& object,
                              bool may_exist) {
  parser.Describe(*object);
  if (!parser.objects().Find(object->kind, object->name)) {
    return Statement{.define = [object](Objects& objects) { objects.Add(object); }};
  }
  if (may_exist) return Statement{};
  return ErrorAt(object->place, Quoted(object->name),
                 " exists already. Choose another name, or write IF NOT EXISTS");
}

std::string CreateTableText(const std::string& name, const iceberg::TableMetadata& table) {
  const iceberg::Schema& schema = table.schema();
  const auto column = [&](size_t i) {
    const iceberg::Field& field = schema.fields[i];
    return Concat(query::SqlName(field.name), " ", ToString(field.type),
                  field.required ? " NOT NULL" : "",
                  field.doc.empty() ? "" : " COMMENT " + query::SqlText(field.doc));
  };
  const auto key = [&](size_t i) {
    return query::SqlName(
        iceberg::DottedName(iceberg::PathTo(schema, schema.identifier_fields[i])));
  };
  std::string text = Concat("CREATE TABLE ", NameInSql(SplitAtDots(name)), " (",
                            query::Listed(schema.fields.size(), column));
  if (!schema.identifier_fields.empty())
    text += Concat(", PRIMARY KEY (", query::Listed(schema.identifier_fields.size(), key), ")");
  text += ")";
  if (const std::string terms = ToString(table.spec(), schema); !terms.empty())
    text += " PARTITIONED BY (" + terms + ")";
  if (const std::string terms = ToString(table.sort_order(), schema); !terms.empty())
    text += " SORTED BY (" + terms + ")";
  return Concat(text, " WITH ('format-version' = '", table.format_version, "')");
}

}  // namespace

Result<Statement> ParseCreateTable(Parser& parser) {
  const bool may_exist = parser.Accept("IF NOT EXISTS");
  const auto table = std::make_shared<TableDefinition>();
  SinkOptions& options = table->options;
  ARROW_ASSIGN_OR_RAISE(table->link, ParseNewName(parser, *table));
  ARROW_RETURN_NOT_OK(ParseColumns(parser, options));
  Settings settings;
  ARROW_RETURN_NOT_OK(ParseClauses(parser, settings, options));
  ARROW_ASSIGN_OR_RAISE(const std::string connector,
                        settings.TakeChoice({"connector"}, {"iceberg", "kafka"}));
  if (connector == "kafka") {
    ARROW_ASSIGN_OR_RAISE(const auto source,
                          ReadKafkaConnector(settings, parser.objects(), *table));
    return Declaration(parser, source, may_exist);
  }
  if (!connector.empty())
    ARROW_RETURN_NOT_OK(ReadIcebergConnector(settings, parser.objects(), *table));
  ARROW_RETURN_NOT_OK(ReadProperties(settings, connector.empty() ? "" : "write.", options));
  if (!options.fixed_columns.empty()) {
    ARROW_RETURN_NOT_OK(
        Locate(table->place, DefineTable(options, {.fields = options.fixed_columns}).status()));
  }
  if (table->is_connector) return Declaration(parser, table, may_exist);

  std::string query;
  if (parser.Accept("AS")) ARROW_RETURN_NOT_OK(ParseQuery(parser).Value(&query));
  if (query.empty() && options.fixed_columns.empty())
    return parser.Unexpected("columns in brackets");
  parser.Describe(*table);
  table->uses.clear();  // The table outlasts what it was made from.
  return Statement{.execute = [=](Session& session) -> Result<Rows> {
                     ARROW_RETURN_NOT_OK(Create(session, *table, query, may_exist));
                     return Rows();
                   },
                   .define = [table](Objects& objects) { objects.Replace(table); }};
}

Result<Statement> ParseCreateTemporaryTable(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(Statement statement, ParseCreateTable(parser));
  if (!statement.execute) return statement;
  return ErrorAt(
      parser.statement(),
      "only a connector's table can be TEMPORARY. Any other is an Iceberg table, and stays");
}

Result<Statement> ParseShowCreateTable(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const NameParts name, ParseNameParts(parser));
  if (const auto source = FindObject<SourceDefinition>(parser.objects(), name)) {
    return ShowCreate(source);
  }
  const auto declared = FindObject<TableDefinition>(parser.objects(), name);
  if (declared && declared->is_connector) return ShowCreate(declared);
  return Statement{.execute = [name](Session& session) -> Result<Rows> {
    TableFinder finder(session);
    ARROW_ASSIGN_OR_RAISE(const std::optional<Workplace> place,
                          finder.WorkOn(name, false, Privilege::kSelect));
    if (!place) return Rows();
    const std::string whole = ToString(place->table.name);
    return TextRows({"name", "create_sql"},
                    {{whole, CreateTableText(whole, *place->table.metadata)}});
  }};
}

}  // namespace frazil::sql

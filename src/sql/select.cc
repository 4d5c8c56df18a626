#include "sql/select.h"

#include <ranges>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/extension/uuid.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "iceberg/arrow_schema.h"
#include "iceberg/transform.h"
#include "query/metadata_tables.h"
#include "sql/inputs.h"
#include "sql/query_text.h"
#include "sql/session.h"
#include "sql/tables.h"

namespace frazil::sql {
namespace {

using iceberg::TypeKind;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

// A query's result has no other values of a fixed size.
std::shared_ptr<arrow::ArrayData> MarkUuids(const arrow::ArrayData& data) {
  std::shared_ptr<arrow::ArrayData> marked = data.Copy();
  const arrow::Type::type id = data.type->id();
  arrow::FieldVector fields;
  for (size_t i = 0; i < data.child_data.size(); ++i) {
    marked->child_data[i] = MarkUuids(*data.child_data[i]);
    fields.push_back(data.type->fields()[i]->WithType(marked->child_data[i]->type));
  }
  if (id == arrow::Type::FIXED_SIZE_BINARY) marked->type = arrow::extension::uuid();
  if (id == arrow::Type::STRUCT) marked->type = arrow::struct_(fields);
  if (id == arrow::Type::LIST) marked->type = arrow::list(fields[0]);
  if (id == arrow::Type::MAP) marked->type = std::make_shared<arrow::MapType>(fields[0]);
  return marked;
}

class QueryReader final : public arrow::RecordBatchReader {
 public:
  QueryReader(std::shared_ptr<query::Workspace> workspace, query::Statement statement)
      : workspace_(std::move(workspace)), statement_(std::move(statement)) {}

  // Most failures come before the first row, and then nothing should have been printed.
  Status Start() {
    ARROW_ASSIGN_OR_RAISE(rows_, statement_.Run());
    ARROW_ASSIGN_OR_RAISE(first_, Fetch());
    schema_ = first_->schema();
    return Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    *batch = std::move(first_);
    if (!*batch) ARROW_RETURN_NOT_OK(Fetch().Value(batch));
    if ((*batch)->num_rows() == 0) batch->reset();
    return Status::OK();
  }

 private:
  Result<BatchPtr> Fetch() {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows_->Next());
    arrow::FieldVector fields;
    arrow::ArrayDataVector columns;
    for (int i = 0; i < batch->num_columns(); ++i) {
      columns.push_back(MarkUuids(*batch->column_data(i)));
      fields.push_back(arrow::field(batch->column_name(i), columns.back()->type));
    }
    return arrow::RecordBatch::Make(arrow::schema(fields), batch->num_rows(), std::move(columns));
  }

  std::shared_ptr<query::Workspace> workspace_;
  query::Statement statement_;
  std::optional<query::Rows> rows_;
  std::shared_ptr<arrow::Schema> schema_;
  BatchPtr first_;
};

struct ResolvedQuery {
  std::shared_ptr<query::Workspace> workspace;
  std::string sql;
};

Result<ResolvedQuery> Resolve(Session& session, query::Syntax parsed) {
  const TableAccess access = session.Access();
  ARROW_ASSIGN_OR_RAISE(auto workspace, access.open_workspace());
  ARROW_RETURN_NOT_OK(query::Resolve(*workspace, access.names(), parsed));
  ARROW_ASSIGN_OR_RAISE(std::string sql, query::ToSql(workspace->connection(), std::move(parsed)));
  return ResolvedQuery{std::move(workspace), std::move(sql)};
}

using QueryUse = std::function<Result<Rows>(const ResolvedQuery&)>;

Result<Statement> QueryStatement(const Place& text, std::string tag, QueryUse execute,
                                 QueryUse describe) {
  ARROW_ASSIGN_OR_RAISE(query::Syntax parsed, ParseQueryText(text));
  const auto run = [parsed = std::make_shared<const query::Syntax>(std::move(parsed))](
                       const QueryUse& use, Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const ResolvedQuery resolved, Resolve(session, *parsed));
    return use(resolved);
  };
  return Statement{.tag = std::move(tag),
                   .execute = std::bind_front(run, std::move(execute)),
                   .describe = std::bind_front(run, std::move(describe))};
}

Result<Rows> Select(const ResolvedQuery& resolved) {
  ARROW_ASSIGN_OR_RAISE(query::Statement statement, resolved.workspace->Prepare(resolved.sql));
  auto reader = std::make_shared<QueryReader>(resolved.workspace, std::move(statement));
  ARROW_RETURN_NOT_OK(reader->Start());
  return reader;
}

Result<Rows> SelectNoRows(const ResolvedQuery& resolved) {
  ARROW_ASSIGN_OR_RAISE(const iceberg::Schema schema, resolved.workspace->Describe(resolved.sql));
  arrow::FieldVector fields;
  for (const iceberg::Field& field : schema.fields) {
    ARROW_ASSIGN_OR_RAISE(const auto empty, arrow::MakeEmptyArray(iceberg::ToArrow(field)->type()));
    fields.push_back(arrow::field(field.name, MarkUuids(*empty->data())->type));
  }
  return arrow::RecordBatchReader::Make({}, arrow::schema(fields));
}

// The files of each scan, and DuckDB's plan. `runs` adds its times and counts.
Result<Rows> Explain(const ResolvedQuery& resolved, bool runs) {
  query::Workspace& workspace = *resolved.workspace;
  ARROW_RETURN_NOT_OK(workspace.Prepare(resolved.sql));
  std::vector<std::string> lines = workspace.ExplainScans();
  ARROW_ASSIGN_OR_RAISE(
      const query::Statement statement,
      workspace.connection().Prepare(Concat(runs ? "EXPLAIN ANALYZE " : "EXPLAIN ", resolved.sql)));
  ARROW_ASSIGN_OR_RAISE(query::Rows rows, statement.Run());
  ARROW_ASSIGN_OR_RAISE(const auto plans, rows.Next());
  for (const std::optional<std::string_view> text :
       arrow::StringArray(plans->column_data().back())) {
    for (const auto line : std::views::split(text.value_or(""), '\n')) {
      // The analysis begins with the query as Frazil has rewritten it.
      const std::string_view shown(line);
      if (!shown.empty() && !shown.starts_with("EXPLAIN ANALYZE")) lines.emplace_back(shown);
    }
  }
  return PlanRows(lines);
}

// One row for each column, and for each field of a struct.
void DescribeFields(const std::vector<iceberg::Field>& fields, const std::string& prefix,
                    const iceberg::PartitionSpec& spec,
                    std::vector<std::vector<std::string>>& rows) {
  for (const iceberg::Field& field : fields) {
    std::string partitioning;
    for (const iceberg::PartitionField& partition : spec.fields) {
      if (partition.source != field.id) continue;
      partitioning += (partitioning.empty() ? "" : ", ") + ToString(partition.transform);
    }
    const bool is_struct = field.type.kind == TypeKind::kStruct;
    rows.push_back({prefix + field.name, is_struct ? "struct" : ToString(field.type),
                    field.required ? "no" : "yes", partitioning, field.doc});
    if (is_struct) DescribeFields(field.type.fields, prefix + field.name + '.', spec, rows);
  }
}

Result<Rows> Describe(const iceberg::Schema& schema, const iceberg::PartitionSpec& spec = {}) {
  std::vector<std::vector<std::string>> rows;
  DescribeFields(schema.fields, "", spec, rows);
  return TextRows({"name", "type", "nullable", "partitioning", "comment"}, rows);
}

Result<Rows> DescribeQuery(const ResolvedQuery& resolved) {
  ARROW_ASSIGN_OR_RAISE(const iceberg::Schema schema, resolved.workspace->Describe(resolved.sql));
  return Describe(schema);
}

Result<Rows> DescribeNamed(const NameParts& name, Session& session) {
  ARROW_ASSIGN_OR_RAISE(const auto named, session.Access().names().find(name));
  if (!named.view.empty() || named.rows) {
    ARROW_ASSIGN_OR_RAISE(query::Syntax all, ParseQueryText("FROM " + NameInSql(name)));
    ARROW_ASSIGN_OR_RAISE(const ResolvedQuery resolved, Resolve(session, std::move(all)));
    return DescribeQuery(resolved);
  }
  const iceberg::TableMetadata& table = *named.table.metadata;
  if (named.metadata_table.empty()) return Describe(table.schema(), table.spec());
  ARROW_ASSIGN_OR_RAISE(const auto empty,
                        query::ReadMetadataTable(named.metadata_table, named.table, nullptr));
  return Describe(empty->schema());
}

}  // namespace

Result<Statement> ParseSelect(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.Rest());
  return QueryStatement(parser.statement(), "SELECT", Select, SelectNoRows);
}

Result<Statement> ParseExplain(Parser& parser) {
  const bool runs = parser.Accept("ANALYZE");
  if (parser.at_statement_end()) return parser.Unexpected("a query");
  ARROW_ASSIGN_OR_RAISE(const Place text, parser.Rest());
  return QueryStatement(text, "EXPLAIN", std::bind_back(Explain, runs),
                        [](const ResolvedQuery&) { return PlanRows({}); });
}

Result<Statement> ParseDescribe(Parser& parser) {
  if (parser.Sees("SELECT") || parser.Sees("WITH") || parser.Sees("FROM") || parser.Sees("(")) {
    ARROW_ASSIGN_OR_RAISE(const Place text, parser.Rest());
    return QueryStatement(text, "DESCRIBE", DescribeQuery, DescribeQuery);
  }
  parser.Accept("TABLE");
  ARROW_ASSIGN_OR_RAISE(const NameParts name, ParseNameParts(parser));
  return Statement{.tag = "DESCRIBE", .execute = std::bind_front(DescribeNamed, name)};
}

}  // namespace frazil::sql

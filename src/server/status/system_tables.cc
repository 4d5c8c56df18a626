#include "server/status/system_tables.h"

#include <map>
#include <utility>

#include <arrow/array/builder_base.h>
#include <arrow/record_batch.h>

#include "iceberg/arrow_literal.h"
#include "iceberg/arrow_schema.h"
#include "iceberg/definitions.h"
#include "iceberg/evolution.h"
#include "server/status/grid.h"

namespace frazil::server {
namespace {

// As in their own products, Postgres's and Materialize's need no schema.
bool HasName(const SystemTable& table, const std::vector<std::string>& name) {
  if (name.empty() || name.size() > 2 || !EqualsIgnoringCase(name.back(), table.name)) return false;
  if (name.size() == 2) return EqualsIgnoringCase(name[0], table.space);
  return table.name.starts_with("pg_") || table.name.starts_with("mz_");
}

const SystemTable* Find(const std::vector<std::string>& name) {
  for (const auto tables : {StatusTables(), PostgresTables()}) {
    for (const SystemTable& table : tables) {
      if (HasName(table, name)) return &table;
    }
  }
  return nullptr;
}

}  // namespace

iceberg::Schema SystemTable::schema() const {
  return iceberg::WithFreshIds({.fields = iceberg::ParseColumns(columns).ValueOrDie()});
}

Result<std::shared_ptr<arrow::RecordBatch>> SystemTable::Read(const Viewer& viewer) const {
  Grid rows;
  if (fill != nullptr) ARROW_RETURN_NOT_OK(fill(viewer).Value(&rows));
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const iceberg::Field& field : schema().fields) {
    const size_t column = fields.size();
    fields.push_back(iceberg::ToArrow(field));
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(fields.back()->type()));
    for (const std::vector<Value>& row : rows) {
      ARROW_RETURN_NOT_OK(column < row.size()
                              ? iceberg::AppendLiteral(row[column].literal, *builder)
                              : builder->AppendNull());
    }
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), builder->Finish());
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows), arrays);
}

sql::SystemTables SystemTablesFor(Service& service, const sql::Session& session,
                                  std::string statement) {
  using Filled = std::map<const SystemTable*, std::shared_ptr<const query::Relation>>;
  return
      [&service, &session, statement = std::move(statement), filled = std::make_shared<Filled>()](
          const std::vector<std::string>& name) -> Result<std::optional<query::NamedTable>> {
        const SystemTable* const table = Find(name);
        if (table == nullptr) return std::nullopt;
        if (!table->view.empty()) return query::NamedTable{.view = std::string(table->view)};
        std::shared_ptr<const query::Relation>& rows = (*filled)[table];
        if (!rows) {
          ARROW_ASSIGN_OR_RAISE(auto batch, table->Read({service, session, statement}));
          rows = std::make_shared<query::BatchRelation>(table->schema(), std::move(batch));
        }
        return query::NamedTable{.rows = rows};
      };
}

}  // namespace frazil::server

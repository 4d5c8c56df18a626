#include "query/engine.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_base.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/cause.h"
#include "base/json.h"
#include "iceberg/arrow_schema.h"
#include "query/functions.h"
#include "query/scan_function.h"
#include "query/types.h"
#include "query/vectors.h"

namespace frazil::query {
namespace {

using duck::api;

constexpr int64_t kMinMemoryBytes = int64_t{32} << 20;

// These say nothing about the statement or its values.
constexpr std::array<std::string_view, 5> kFatalErrors{"Out of Memory", "INTERNAL", "FATAL",
                                                       "INTERRUPT", "IO"};

// `text` is like `Binder Error: {"exception_type": …}`.
Status ToStatus(std::string_view text, ErrorKind kind, std::optional<size_t>* offset = nullptr) {
  const auto json = ParseJson(text.substr(std::min(text.find('{'), text.size())));
  if (!json.ok() || !json->is_object()) return Error(ErrorKind::kFatal, text);
  const std::string type = json->value("exception_type", "");
  std::string message = json->value("exception_message", "");
  if (offset != nullptr) *offset = ParseInteger(json->value("position", ""));
  if (type == "Out of Memory") {
    // The rest is advice on settings that Frazil's users do not have.
    message = Concat("out of memory: ", message.substr(0, message.find('\n')), ". Raise --memory.");
  }
  const Cause cause = type == "Out of Memory" ? Cause::kTooLarge
                      : type == "Permission"  ? Cause::kDenied
                                              : Cause::kOther;
  if (std::ranges::contains(kFatalErrors, type)) kind = ErrorKind::kFatal;
  return Because(cause, Error(kind, Trim(message)));
}

Status FailureOf(duck::QueryResult& result, Offer& offer) {
  const char* error = api().result_error(&result);
  if (error == nullptr) return Status::OK();
  const std::scoped_lock lock(offer.mutex);
  return offer.failure.ok() ? ToStatus(error, ErrorKind::kBadRecord) : offer.failure;
}

}  // namespace

void Rows::Destroyer::operator()(duck::QueryResult* result) const {
  api().destroy_result(result);
  delete result;
}

Rows::Rows(const iceberg::Schema& schema, Offer& offer)
    : schema_(&schema), offer_(&offer), result_(new duck::QueryResult{}) {}

Result<std::shared_ptr<arrow::RecordBatch>> Rows::Next(int64_t least_rows) {
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders;
  for (const iceberg::Field& field : schema_->fields) {
    ARROW_ASSIGN_OR_RAISE(builders.emplace_back(),
                          arrow::MakeBuilder(iceberg::ToArrow(field)->type()));
  }
  int64_t rows = 0;
  while (rows < least_rows && !is_at_end_) {
    const duck::Owned<duck::DataChunk, &duck::Api::destroy_data_chunk> chunk(
        api().fetch_chunk(*result_));
    is_at_end_ = chunk == nullptr;
    ARROW_RETURN_NOT_OK(FailureOf(*result_, *offer_));
    if (is_at_end_) break;
    const auto count = static_cast<int64_t>(api().data_chunk_get_size(chunk.get()));
    for (size_t i = 0; i < builders.size(); ++i) {
      ARROW_RETURN_NOT_OK(AppendVector(api().data_chunk_get_vector(chunk.get(), i),
                                       schema_->fields[i].type, 0, count, *builders[i]));
    }
    rows += count;
  }
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (size_t i = 0; i < builders.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), builders[i]->Finish());
    fields.push_back(arrow::field(schema_->fields[i].name, columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

Result<Rows> Statement::Run() const {
  {
    const std::scoped_lock lock(offer_->mutex);
    offer_->failure = Status::OK();
  }
  Rows rows(schema_, *offer_);
  if (api().execute_prepared_streaming(prepared_.get(), rows.result_.get()) ==
      duck::State::kSuccess) {
    return rows;
  }
  ARROW_RETURN_NOT_OK(FailureOf(*rows.result_, *offer_));
  return Error(ErrorKind::kFatal, "DuckDB could not start the query");
}

Connection::Connection(Offers& offers, duck::Connection* connection)
    : offers_(offers), connection_(connection) {
  duck::Context* context = nullptr;
  api().connection_get_client_context(connection, &context);
  id_ = ConnectionIdOf(context);
  const std::scoped_lock lock(offers_.mutex);
  offer_ = &offers_.by_connection[id_];
}

Connection::~Connection() {
  connection_.reset();
  const std::scoped_lock lock(offers_.mutex);
  offers_.by_connection.erase(id_);
}

void Connection::SetRelations(std::vector<std::shared_ptr<const Relation>> relations) {
  offer_->relations = std::move(relations);
}

Status Connection::DefineMacros(const std::string& sql) {
  for (const std::string& definition : MacrosFor(sql)) ARROW_RETURN_NOT_OK(Execute(definition));
  return Status::OK();
}

Result<Statement> Connection::PrepareAsIs(const std::string& sql,
                                          std::optional<size_t>* error_offset) {
  if (sql.contains('\0')) return Error(ErrorKind::kUsage, "a query cannot hold a zero byte");
  ARROW_RETURN_NOT_OK(DefineMacros(sql));
  duck::Prepared* prepared = nullptr;
  const duck::State state = api().prepare(connection_.get(), sql.c_str(), &prepared);
  Statement statement;
  statement.offer_ = offer_;
  statement.prepared_.reset(prepared);
  if (state != duck::State::kSuccess) {
    const char* error = prepared == nullptr ? nullptr : api().prepare_error(prepared);
    return ToStatus(error == nullptr ? "DuckDB could not read the query" : error, ErrorKind::kUsage,
                    error_offset);
  }
  if (api().nparams(prepared) > 0) {
    return Error(ErrorKind::kUsage, "the query has a parameter, such as ? or $1; write its value");
  }
  return statement;
}

Result<Statement> Connection::Prepare(const std::string& sql, std::optional<size_t>* error_offset) {
  ARROW_ASSIGN_OR_RAISE(Statement statement, PrepareAsIs(sql, error_offset));
  duck::Prepared* prepared = statement.prepared_.get();
  iceberg::Schema schema;
  std::string columns;
  bool has_casts = false;
  for (duck::Index i = 0; i < api().prepared_statement_column_count(prepared); ++i) {
    const duck::OwnedType type(api().prepared_statement_column_logical_type(prepared, i));
    bool needs_cast = false;
    schema.fields.push_back({.name = TakeString(api().prepared_statement_column_name(prepared, i)),
                             .type = FromDuckType(type.get(), needs_cast)});
    columns += Concat(i == 0 ? "#" : ", #", i + 1);
    if (needs_cast) columns += "::" + SqlTypeName(schema.fields.back().type);
    has_casts = has_casts || needs_cast;
  }
  if (has_casts) {
    ARROW_ASSIGN_OR_RAISE(statement,
                          PrepareAsIs(Concat("SELECT ", columns, " FROM (", sql, "\n)"), nullptr));
  }
  statement.schema_ = std::move(schema);
  return statement;
}

Status Connection::Execute(const std::string& sql) {
  duck::QueryResult result{};
  api().query(connection_.get(), sql.c_str(), &result);
  const char* error = api().result_error(&result);
  Status status = error == nullptr ? Status::OK() : ToStatus(error, ErrorKind::kFatal);
  api().destroy_result(&result);
  return status;
}

Status Connection::Run(const std::string& sql) {
  ARROW_ASSIGN_OR_RAISE(const Statement statement, Prepare(sql));
  ARROW_ASSIGN_OR_RAISE(Rows rows, statement.Run());
  return rows.Next(std::numeric_limits<int64_t>::max()).status();
}

Result<std::optional<std::string>> Connection::Evaluate(const std::string& expression) {
  ARROW_ASSIGN_OR_RAISE(const Statement statement,
                        Prepare(Concat("SELECT (", expression, ")::VARCHAR")));
  ARROW_ASSIGN_OR_RAISE(Rows rows, statement.Run());
  ARROW_ASSIGN_OR_RAISE(const auto batch, rows.Next(2));
  const auto& values = static_cast<const arrow::StringArray&>(*batch->columns()[0]);
  if (values.length() != 1 || values.IsNull(0)) return std::nullopt;
  return values.GetString(0);
}

void Connection::Interrupt() { api().interrupt(connection_.get()); }

Engine::Engine() : offers_(std::make_unique<Offers>()) {}
Engine::~Engine() = default;

Result<std::unique_ptr<Engine>> Engine::Open(const EngineOptions& options) {
  ARROW_RETURN_NOT_OK(duck::Load());
  duck::Config* config = nullptr;
  api().create_config(&config);
  const duck::Owned<duck::Config, &duck::Api::destroy_config> owned_config(config);
  const std::vector<std::pair<const char*, std::string>> settings{
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      {"allow_community_extensions", "false"},
      {"secret_directory", ""},  // Or any query could learn the user's home from it.
      {"temp_directory", options.spill_folder},
      {"enable_external_access", options.reads_files ? "true" : "false"},
      {"memory_limit", Concat(std::max(options.memory_bytes, kMinMemoryBytes), " bytes")},
      {"threads", Concat(options.threads)}};
  for (const auto& [name, value] : settings) {
    if (api().set_config(config, name, value.c_str()) != duck::State::kSuccess) {
      return Error(ErrorKind::kFatal, "DuckDB refused the setting ", name, " = ", value);
    }
  }
  duck::Database* database = nullptr;
  char* error = nullptr;
  if (api().open_ext(nullptr, &database, config, &error) != duck::State::kSuccess) {
    return Error(ErrorKind::kFatal, "could not start DuckDB: ", TakeString(error));
  }
  std::unique_ptr<Engine> engine(new Engine);
  engine->database_.reset(database);
  ARROW_ASSIGN_OR_RAISE(const auto connection, engine->Connect());
  ARROW_RETURN_NOT_OK(
      connection->Execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'"));
  ARROW_RETURN_NOT_OK(RegisterScanFunction(connection->connection_.get(), *engine->offers_));
  ARROW_RETURN_NOT_OK(RegisterTransformFunction(connection->connection_.get()));
  return engine;
}

Result<std::unique_ptr<Connection>> Engine::Connect() {
  duck::Connection* handle = nullptr;
  if (api().connect(database_.get(), &handle) != duck::State::kSuccess) {
    return Error(ErrorKind::kFatal, "could not connect to DuckDB");
  }
  std::unique_ptr<Connection> connection(new Connection(*offers_, handle));
  ARROW_RETURN_NOT_OK(connection->Execute("SET errors_as_json = true"));
  return connection;
}

}  // namespace frazil::query

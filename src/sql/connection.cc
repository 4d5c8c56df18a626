#include "sql/connection.h"

#include <algorithm>
#include <array>

#include "sql/access/rights.h"
#include "sql/connections/cloud.h"
#include "sql/connections/iceberg_catalog.h"
#include "sql/connections/iglu.h"
#include "sql/connections/kafka.h"
#include "sql/connections/postgres.h"
#include "sql/session.h"
#include "sql/wording.h"

namespace frazil::sql {
namespace {

const std::vector<ConnectionKind>& Kinds() {
  static const std::vector<ConnectionKind> kinds = {
      AwsKind(),   GcpKind(),      IcebergCatalogKind(), IgluKind(),
      KafkaKind(), PostgresKind(), SchemaRegistryKind(),
  };
  return kinds;
}

constexpr auto kWithOptions = std::to_array<OptionSpec>({{"VALIDATE", Takes::kBoolean}});

Result<Rows> Validate(const Connection& connection, Environment& environment) {
  ARROW_RETURN_NOT_OK(RequireUsage(environment.caller, connection));
  Checklist checklist;
  connection.to->validate(connection, environment, checklist);
  if (const CheckResult* const failure = checklist.FirstFailure()) {
    return Error(
        ErrorKind::kFatal, "connection ", connection.name, ": ",
        InConnectionTerms(failure->cause + (failure->fix.empty() ? "" : ". ") + failure->fix));
  }
  std::vector<std::vector<std::string>> rows;
  for (const CheckResult& result : checklist.results()) {
    if (result.outcome == CheckOutcome::kSkipped) continue;
    rows.push_back({connection.name, result.step, std::string(ToString(result.outcome)),
                    InSqlTerms(result.note + result.cause)});
  }
  return TextRows({"connection", "step", "outcome", "note"}, rows);
}

}  // namespace

Result<std::shared_ptr<const Connection>> UseConnection(Parser& parser, std::string_view kind) {
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(auto connection, parser.Use<Connection>());
  if (connection->to->name == kind) return connection;
  return ErrorAt(parser.Since(start), Quoted(connection->name), " is a connection to ",
                 connection->to->name, ". Name one that was created TO ", kind);
}

Result<Statement> ParseCreateConnection(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("create a connection"));
  const auto connection = std::make_shared<Connection>();
  bool validates = false;
  const auto parse_rest = [&]() -> Status {
    ARROW_RETURN_NOT_OK(parser.Expect("TO"));
    connection->to = parser.AcceptOneOf(Kinds());
    if (connection->to == nullptr) return parser.Unexpected();
    connection->type = ToLower(connection->to->name);
    std::ranges::replace(connection->type, ' ', '-');
    ARROW_ASSIGN_OR_RAISE(connection->options, Options::Parse(parser, connection->to->options));
    ARROW_ASSIGN_OR_RAISE(const Options with, Options::ParseWith(parser, kWithOptions));
    // Not by default: a pipeline that starts during an outage has to wait it out.
    validates = with.Boolean("VALIDATE").value_or(false);
    return connection->to->check_options(connection->options);
  };
  ARROW_ASSIGN_OR_RAISE(Statement statement, ParseCreate(parser, connection, parse_rest));
  if (validates && statement.define) {
    statement.execute = [connection](Session& session) -> Result<Rows> {
      ARROW_RETURN_NOT_OK(Validate(*connection, session.environment));
      return Rows();
    };
  }
  return statement;
}

Result<Statement> ParseValidateConnection(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(auto connection, parser.Use<Connection>());
  return Statement{.execute = [connection](Session& session) {
    return Validate(*connection, session.environment);
  }};
}

}  // namespace frazil::sql

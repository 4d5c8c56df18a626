// CREATE SOURCE … FROM POSTGRES.
#include "sql/connections/postgres.h"

#include <array>
#include <utility>

#include "sources/postgres/postgres_source.h"
#include "sql/session.h"
#include "sql/source.h"

namespace frazil::sql {
namespace {

constexpr auto kOptions = std::to_array<OptionSpec>({
    {"PUBLICATION"},
    {"QUERY"},
    {"ON LOST SLOT", Takes::kChoice, "fail|copy_again"},
});

struct Postgres final : Connector {
  Result<std::unique_ptr<Source>> Open(const Reading& reading) const override {
    postgres::PublicationOptions own = OptionsFor(reading);
    if (query) return postgres::OpenExtract(std::move(own.endpoint), *query);
    return postgres::OpenPublication(std::move(own), reading.environment.clock);
  }

  bool has_deletes() const override { return !query; }
  bool is_snapshot() const override { return query.has_value(); }
  bool can_be_sampled() const override { return query.has_value(); }

  void Check(const Reading& reading, Checklist& checklist) const override {
    const postgres::PublicationOptions own = OptionsFor(reading);
    query ? postgres::CheckExtract(own.endpoint, *query, checklist)
          : postgres::CheckPublication(own, checklist);
  }

  postgres::PublicationOptions OptionsFor(const Reading& reading) const {
    postgres::PublicationOptions own = options;
    own.endpoint = {PostgresKeywordsOf(connection->options), /*is_patient=*/!reading.to_end};
    own.reader = reading.reader;
    own.upserted_table = reading.upserted_table;
    own.to_end = reading.to_end;
    return own;
  }

  std::shared_ptr<const Connection> connection;
  std::optional<std::string> query;
  postgres::PublicationOptions options;
};

Status ParseTables(Parser& parser, std::vector<std::string>& tables) {
  if (parser.Accept("FOR ALL TABLES") || !parser.Accept("FOR TABLES")) return Status::OK();
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  do {
    ARROW_ASSIGN_OR_RAISE(tables.emplace_back(), parser.Identifier());
    if (!parser.Accept(".")) continue;
    ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
    tables.back() += "." + name;
  } while (parser.Accept(","));
  return parser.Expect(")");
}

}  // namespace

Status ParsePostgresSource(Parser& parser, SourceDefinition& source) {
  auto postgres = std::make_unique<Postgres>();
  ARROW_RETURN_NOT_OK(parser.Expect("CONNECTION"));
  ARROW_ASSIGN_OR_RAISE(postgres->connection, UseConnection(parser, "POSTGRES"));
  ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kOptions));
  ARROW_RETURN_NOT_OK(options.AtMostOneOf({"PUBLICATION", "QUERY"}) &
                      options.Need("ON LOST SLOT", "PUBLICATION"));
  postgres->query = options.Text("QUERY");
  if (!postgres->query) {
    ARROW_RETURN_NOT_OK(options.Require("PUBLICATION", "NAME"));
    postgres->options.publication = options.TextOr("PUBLICATION");
    postgres->options.copies_again_if_lost = options.Text("ON LOST SLOT") == "copy_again";
    ARROW_RETURN_NOT_OK(ParseTables(parser, postgres->options.tables));
    source.envelope = Envelope::kUpsert;
  }
  source.connector = std::move(postgres);
  return Status::OK();
}

}  // namespace frazil::sql

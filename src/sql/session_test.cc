#include "sql/session.h"

#include <random>
#include <string>
#include <vector>

#include "base/testing.h"
#include "sql/connections/iceberg_catalog.h"
#include "sql/connections/kafka.h"
#include "sql/secret.h"
#include "sql/sink.h"
#include "sql/wording.h"

namespace frazil::sql {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::Not;
using testing::Pair;

// Materialize's spellings, with and without "=".
constexpr const char* kPipeline = R"sql(
  CREATE CLUSTER ingest (SIZE = '25cc');
  CREATE SECRET IF NOT EXISTS materialize.public.pw AS decode('aHVudGVyMg==', 'base64');
  CREATE CONNECTION aws TO AWS (ACCESS KEY ID 'id', SECRET ACCESS KEY SECRET pw, REGION = 'eu-west-1',
                                ASSUME ROLE ARN = 'arn:aws:iam::1:role/r') WITH (VALIDATE = false);
  CREATE CONNECTION lake TO ICEBERG CATALOG (
    CATALOG TYPE = 'rest', URL = 'https://lake.example', WAREHOUSE = 'w',
    CREDENTIAL = 'client:' || SECRET pw, ACCESS DELEGATION = 'vended-credentials');
  CREATE CONNECTION k TO KAFKA (
    BROKERS ('a:9092', 'b:9092'), SECURITY PROTOCOL = 'sasl_ssl', SASL MECHANISMS = 'SCRAM-SHA-256',
    SASL USERNAME = 'ana', SASL PASSWORD = SECRET pw, SSL CERTIFICATE AUTHORITY = '/dev/null',
    PROGRESS TOPIC REPLICATION FACTOR 3, PROPERTIES = ('client.rack' = 'r', 'enable.x' = true));
  create source Clicks (id bigint not null, /* a, b */ geo struct<a: int, b: int>) in cluster ingest
    from kafka connection k (topic 'clicks', start offset (0, 10)) key format text value format json
    include key as k, partition, offset, timestamp as ts, header 'h' as h bytes envelope none;
  CREATE SINK "Out" IN CLUSTER ingest FROM public.CLICKS
    INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'eu.web', TABLE = 'it''s')
    USING AWS CONNECTION aws FORMAT PARQUET MODE APPEND
    WITH (COMMIT INTERVAL = '5 minutes', PARTITION BY = (day(ts), bucket(16, id)), SORT BY 'id desc',
          FORMAT VERSION 3, SCHEMA EVOLUTION off, SNAPSHOT, SCHEDULE '@daily', MAX TABLES = 5,
          WRITE MODE = 'truncate_insert', PROPERTIES ('a' = 1),)
)sql";

class Sql : public testing::Test {
 protected:
  Status Run(std::string text) {
    ARROW_ASSIGN_OR_RAISE(const auto statements, session_.Prepare({{"p.sql", std::move(text)}}));
    for (const Statement& statement : statements) ARROW_RETURN_NOT_OK(session_.Execute(statement));
    return Status::OK();
  }

  std::string Failure(std::string text) { return FailureOf(Run(std::move(text))); }

  template <typename T>
  const T& Get(const char* name) {
    return static_cast<const T&>(*Must(session_.objects.Get(T::kKind, name)));
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const auto& object : session_.objects.all()) names.push_back(object->name);
    return names;
  }

  Properties PropertiesOf(const std::string& options) {
    EXPECT_EQ(
        Run("DROP CONNECTION IF EXISTS c; CREATE CONNECTION c TO ICEBERG CATALOG (" + options + ")")
            .message(),
        "");
    return CatalogOptionsOf(Get<Connection>("c"), environment_).properties;
  }

  Environment environment_{
      {.properties = {{"token", "t"}, {"http.timeout-ms", "5"}}}, 1 << 30, SystemClock()};
  Session session_{environment_};
};

TEST(Lexer, ReadsEachKindOfQuoteAndComment) {
  std::vector<std::string> values;
  for (const Token& token : Tokenize(
           R"sql(Ab "C""d" 'e''f;' E'g\n\'' $x$h'$$$x$ /* /* ; */ ; */ 1.5||-- i
                 $1)sql")) {
    values.push_back(token.value);
  }
  EXPECT_THAT(values, ElementsAre("ab", "C\"d", "e'f;", "g\n'", "h'$$", "1.5", "||", "$", "1", ""));
  for (const char* text : {"'a", "\"a", "/* a", "$$a", "E'a\\'"}) {
    EXPECT_EQ(Tokenize(text).front().kind, TokenKind::kUnclosed) << text;
  }
}

TEST_F(Sql, ReadsAWholePipeline) {
  ASSERT_OK(Run(kPipeline));
  const auto& sink = Get<SinkDefinition>("Out");
  const SinkOptions& options = sink.options;
  EXPECT_EQ(options.table, (TableName{{"eu", "web"}, "it's"}));
  EXPECT_EQ(options.commit_interval, 5min);
  EXPECT_EQ(ToString(*options.partition_by), "day(ts), bucket(16, id)");
  EXPECT_TRUE(options.sort_by->front().descending);
  EXPECT_EQ(options.format_version, 3);
  EXPECT_EQ(options.max_tables, 5);
  EXPECT_EQ(options.fixed_columns.size(), 2);
  EXPECT_THAT(options.properties, ElementsAre(Pair("a", "1")));
  EXPECT_TRUE(options.replace && !options.evolves_schema && sink.schedule && sink.aws);
  EXPECT_EQ(sink.cluster, "ingest");

  const KafkaConnection kafka = KafkaConnectionOf(Get<Connection>("k").options);
  EXPECT_THAT(kafka.brokers, ElementsAre("a:9092", "b:9092"));
  EXPECT_EQ(kafka.security_protocol, "SASL_SSL");
  EXPECT_EQ(kafka.sasl_password, "hunter2");
  EXPECT_THAT(kafka.properties, ElementsAre(Pair("client.rack", "r"), Pair("enable.x", "true")));
}

TEST_F(Sql, TheTextOfItsObjectsMakesASessionAgain) {
  ASSERT_OK(Run(kPipeline));
  const std::vector<std::string> names = Names();
  std::string saved;
  for (const auto& object : session_.objects.all()) saved += object->text + ";";
  session_.objects = {};
  ASSERT_OK(Run(saved));
  EXPECT_EQ(Names(), names);
  EXPECT_EQ(Get<Secret>("pw").Reveal(), "hunter2");
}

TEST_F(Sql, CatalogOptionsBecomeProperties) {
  EXPECT_THAT(PropertiesOf("URL 'https://h', CREDENTIAL 'a:b'"),
              ElementsAre(Pair("credential", "a:b"), Pair("http.timeout-ms", "5"),
                          Pair("scope", "PRINCIPAL_ROLE:ALL")));
  EXPECT_THAT(PropertiesOf("URL 'https://h/api/2.1/unity-catalog/iceberg-rest', CREDENTIAL 'a:b'"),
              Not(Contains(Key("scope"))));
  ASSERT_OK(Run("CREATE CONNECTION aws TO AWS (ASSUME ROLE ARN 'r', REGION 'us-east-2')"));
  EXPECT_THAT(
      PropertiesOf(
          "CATALOG TYPE 's3tablesrest', WAREHOUSE 'b', ACCOUNT ID '1', AWS CONNECTION aws"),
      AllOf(Contains(Pair("rest.role-arn", "r")), Contains(Pair("s3.role-arn", "r")),
            Contains(Pair("rest.region", "us-east-2")), Contains(Pair("rest.account-id", "1"))));
}

TEST_F(Sql, DropsWhatDependsOnlyWhenAsked) {
  ASSERT_OK(Run(kPipeline));
  EXPECT_THAT(Failure("DROP CONNECTION k"),
              HasSubstr("the source \"clicks\" uses this connection"));
  ASSERT_OK(Run("DROP CONNECTION IF EXISTS nothing, k CASCADE"));
  EXPECT_THAT(Names(), ElementsAre("pw", "aws", "lake"));
  EXPECT_THAT(Failure("CREATE SECRET pw AS 'b'"), HasSubstr("exists already"));
  ASSERT_OK(Run("CREATE SECRET IF NOT EXISTS pw AS 'b'"));
  EXPECT_EQ(Get<Secret>("pw").Reveal(), "hunter2");
  // Nothing of a script happens if any of it is wrong.
  EXPECT_THAT(Failure("DROP SECRET pw CASCADE; VALIDATE CONNECTION aws"),
              HasSubstr("no connection"));
  EXPECT_THAT(Names(), ElementsAre("pw", "aws", "lake"));
}

TEST_F(Sql, AnErrorShowsItsPlace) {
  EXPECT_EQ(Failure("CREATE SOURCE s\r\n\tFROM FILES ('é') FORMAT JSNO; -- note\r\n"),
            "p.sql:2: expected JSON, CSV, PARQUET, AVRO, ARROW or SNOWPLOW. Did you mean JSON?\n"
            "  2 |  FROM FILES ('é') FORMAT JSNO;\n"
            "    |                          ^^^^");
  EXPECT_EQ(Failure("CREATE SOURCE s FROM\n\n"), Failure("CREATE SOURCE s FROM"));
  EXPECT_THAT(Failure("CREATE SOURCE s FROM"),
              testing::EndsWith("s FROM\n    |                     ^"));
  EXPECT_THAT(Failure("CREATE SOURCE s (\n  a int,\n  b strin\n) FROM FILES ('a')"),
              AllOf(HasSubstr("p.sql:3: \"strin\" is not a type"), HasSubstr("|     ^^^^^")));
  EXPECT_LT(Failure("DROP SINK IF EXISTS a" + std::string(9000, ' ') + "b" + std::string(9000, 'c'))
                .size(),
            500);
}

TEST_F(Sql, AnErrorNamesTheFix) {
  ASSERT_OK(Run(kPipeline));
  const std::string sink = "CREATE SINK s FROM clicks INTO ICEBERG (TABLE 't') ";
  const std::string source = "CREATE SOURCE s FROM KAFKA CONNECTION ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"CRAETE SINK s", "Did you mean CREATE SINK?"},
      {"hello", "expected CREATE, "},
      {"GRANT SELCT ON t TO r", "Did you mean SELECT?"},
      {"GRANT SELECT ON TABLE t, SINK s TO r", "one statement for each kind"},
      {"GRANT SELECT ON t u TO r", "or TO\n"},
      {"SHOW SINKS SHOW SOURCES", "\";\""},
      {"CREATE SECRET s AS 'it's'", "written twice"},
      {"CREATE SECRET s FROM ENV 'FRAZIL_NO_SUCH'", "\"FRAZIL_NO_SUCH\" is not set"},
      {"CREATE SECRET s FROM FILE '/dev/zero'", "larger than the limit"},
      {"CREATE CONNECTION c TO KAFAK ()", "Did you mean KAFKA?"},
      {"CREATE CONNECTION c TO KAFKA ()", "BROKER is missing"},
      {"CREATE CONNECTION c TO KAFKA (BROKER 'a', BROKER 'b')", "given twice"},
      {"CREATE CONNECTION c TO KAFKA (SSL CERTIFICATE AUTORITY 'a')", "Did you mean AUTHORITY?"},
      {"CREATE CONNECTION c TO KAFKA (SSH TUNNEL t)", "Frazil has no SSH TUNNEL"},
      {"CREATE CONNECTION c TO AWS (ACCESS KEY ID 'a')", "needs SECRET ACCESS KEY"},
      {"CREATE CONNECTION c TO AWS (REGION SECRET pww)", "Did you mean \"pw\"?"},
      {"CREATE CONNECTION c TO ICEBERG CATALOG (CATALOG TYPE 'glu')", "Did you mean 'GLUE'?"},
      {"CREATE CONNECTION c TO ICEBERG CATALOG (URL 'sqlite:///a')", "add CATALOG TYPE = 'SQL'"},
      {"CREATE SOURCE s FROM FILES ('-')", "Use frazil load"},
      {"CREATE SOURCE s (a int FROM FILES ('a')", "never closed"},
      {source + "lake (TOPIC 't')", "is a connection to ICEBERG CATALOG"},
      {source + "k (TOPIC 't')", "FORMAT"},
      {source + "k (TOPIC PATTERN '(') FORMAT JSON", "TOPIC PATTERN"},
      {"CREATE CONNECTION c TO KAFKA (BROKER 'a:1', SASL MECHANISMS 'PLAIN')", "SASL USERNAME"},
      {source + "k (TOPIC 't') FORMAT AVRO", "USING CONFLUENT SCHEMA REGISTRY CONNECTION"},
      {source + "k (TOPIC 't', START AT latest, START TIMESTAMP -1)", "cannot go with START AT"},
      {source + "k (TOPIC 't') FORMAT TEXT INCLUDE KEY, OFFSET AS key", "included twice"},
      {"CREATE SINK s FROM lake", "That is a connection"},
      {"CREATE SINK s FROM clicks INTO ICEBERG (NAMESPACE 'a/b', TABLE 't')",
       "cannot name a table"},
      {sink + "WITH (COMIT INTERVAL '1s')", "Did you mean COMMIT INTERVAL?"},
      {sink + "WITH (COMMIT INTERVAL 30)", "with a unit"},
      {sink + "WITH (FORMAT VERSION 4)", "from 2 to 3"},
      {sink + "WITH (TIME ZONE 'UTC')", "needs SCHEDULE"},
      {sink + "WITH (PROPERTIES ('a' = SECRET pw))", "take no secret"},
      {sink + "KEY (id) MODE APPEND", "no use for a KEY"},
      {sink + "WITH (DELETES 'none')", "Give it a KEY"},
      {std::string("SHOW\0SINKS", 10), "not UTF-8"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(Failure(text), HasSubstr(message)) << text;
}

TEST_F(Sql, NoErrorShowsASecret) {
  for (const char* text : {
           "CREATE SECRT s AS 'hunter2'",
           "CRATE SECRET s AS hunter2",
           "CREATE SECRET s hunter2",
           "CREATE SECRET s AS \"hunter2\"",
           "CREATE SECRET s AS a;hunter2",
           "CREATE SECRET s AS 'a'hunter2'",
           "CREATE SECRET s AS 'a', hunter2'",
           "CREATE SECRET s AS 'hunter2",
           "CREATE SECRET s AS 'a\nhunter2' b",
           "CREATE SECRET s FROM 'a' -- AS 'hunter2'",
           "CREATE SECRET s AS 'hunter2'; SHOW NOTHING",
           "CREATE SOURCE s FROM FILES ('a') CREATE SECRET s AS 'hunter2'",
           "CREATE SOURCE s FROM FILES ('https://u:hunter2@h/a') FORMAT X",
           "CREATE SINK s FROM x INTO ICEBERG () WITH (PROPERTIES ('k' = 'hunter2'))",
           "CREATE CONNECTION c TO KAFKA (SASL PASSWORD = hunter2)",
           "CREATE CONNECTION c TO KAFKA (SASL PASWORD a,hunter2)",
           "CREATE CONNECTION c TO AWS (SECRET ACCESS KEY hunter2)",
           "CREATE CONNECTION c TO ICEBERG CATALOG (URL 'ftp://u:hunter2@h')",
           "CREATE SECRET s AS 'hunter2'; CREATE SOURCE f FROM FILES ('a') WITH (DELIMITER SECRET "
           "s)",
       }) {
    EXPECT_THAT(Failure(text), AllOf(HasSubstr("^"), Not(HasSubstr("hunter2")))) << text;
  }
}

TEST_F(Sql, ShownTextHasNoSecret) {
  ASSERT_OK(Run(R"sql(CREATE CONNECTION c TO ICEBERG CATALOG ( -- hunter2
  URL 'https://u:hunter2' || '@h', WAREHOUSE 'w', TOKEN 'hunter2',
  PROPERTIES ('s3.secret-access-key' = 'hunter2', 's3.region' = 'r')))sql"));
  EXPECT_EQ(Get<Connection>("c").shown_text, R"sql(CREATE CONNECTION c TO ICEBERG CATALOG (
  URL '***' || '***', WAREHOUSE 'w', TOKEN '***',
  PROPERTIES ('s3.secret-access-key' = '***', 's3.region' = 'r')))sql");
}

TEST_F(Sql, DamagedTextGetsAnErrorWithACaret) {
  std::mt19937 random(5);
  const std::string_view signs = "'\"(),;=-/*$\n |x1";
  for (int i = 0; i < 200; ++i) {
    std::string text = kPipeline;
    const size_t at = random() % text.size();
    text.replace(at, i % 10 == 0 ? text.size() : random() % 12, random() % 2,
                 signs[random() % signs.size()]);
    const Status status = session_.Prepare({{"p.sql", text}}).status();
    if (status.ok()) continue;
    EXPECT_EQ(KindOf(status), ErrorKind::kUsage) << text;
    EXPECT_THAT(status.message(), AllOf(testing::EndsWith("^"), Not(HasSubstr("aHVud")))) << text;
  }
}

TEST(Wording, NamesOptionsInPlaceOfFlags) {
  EXPECT_EQ(
      InSqlTerms("give --decimal-mark , or --schema 'a double'; raise --memory, a--null"),
      "give DECIMAL MARK = ',' or the source's column list (a double); raise --memory, a--null");
  EXPECT_EQ(InConnectionTerms("Check --set credential=ID:SECRET and --warehouse"),
            "Check CREDENTIAL = 'ID:SECRET' and WAREHOUSE");
}

}  // namespace
}  // namespace frazil::sql

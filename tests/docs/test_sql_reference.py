"""The examples and synopses of docs/sql.md."""

import re

from docs.following import follows
from docs.pipelines import EVENTS, LOCAL_LAKE, file_source, load, run_once, topic_with
from support.catalogs import new_namespace
from support.minio import ACCESS_KEY, REGION, SECRET_KEY
from support.rest import TokenService
from support.server import Server
from support.servers import free_ports
from support.streams import ids


@follows("docs/sql.md", "SQL reference", "`frazil sql`", "Text")
def test_the_references_pipeline(page, frazil, kafka, rest):
    rest.mount("/api/catalog")
    TokenService(rest).scope = "PRINCIPAL_ROLE:ALL"
    frazil.env["LAKE_SECRET"] = TokenService.SECRET
    namespace, topic = new_namespace(), topic_with(kafka, EVENTS)
    places = {"localhost:9092": kafka.address, "https://lake.example.com": rest.url}
    places |= {"TOPIC = 'clicks'": f"TOPIC = '{topic}'", "'web'": f"'{namespace}'"}
    pipeline = page.text("LAKE_SECRET", places)
    run_once(frazil, pipeline)
    assert ids(rest.real, f"{namespace}.clicks") == [1, 2]
    assert re.search(r"login\W+ok", page.sh("frazil sql -f"))

    frazil.write("pipeline.sql", pipeline.replace("COMMIT", "COMIT"))
    assert frazil.run("run", "pipeline.sql", status=2).stderr == page.text("COMIT")


@follows("docs/sql.md", "Secrets")
def test_secrets(page, frazil):
    """Each holds "text", which shows as a table's name."""
    frazil.env["VARIABLE"] = "text"
    secrets = page.text("decode(", {"/run/secrets/name": frazil.write("secret", "text\n")})
    for number, secret in enumerate(secrets.splitlines()):
        sink = f"CREATE SINK s FROM s INTO ICEBERG (NAMESPACE 'n{number}', TABLE SECRET name)"
        run_once(frazil, secret, file_source(frazil, "s", EVENTS), sink)
        assert ids(frazil, f"n{number}.text") == [1, 2]


# Words of a synopsis, and the clauses of sources that spell it out.
SOURCES = {
    "FROM FILES": [
        "(id bigint) FROM FILES ('a', 'b') FORMAT JSON ENVELOPE NONE",
        "FROM FILES ('s3://b/a') USING AWS CONNECTION aws FORMAT CSV WITH (DELIMITER = ';')",
        "FROM FILES ('gs://b/a') USING GCP CONNECTION gcp FORMAT PARQUET ENVELOPE UPSERT",
        "FROM FILES ('a') FORMAT JSON ENVELOPE DEBEZIUM",
        *(f"FROM FILES ('a') FORMAT {name}" for name in ("AVRO", "ARROW", "SNOWPLOW")),
    ],
    "KEY FORMAT": [
        """FROM KAFKA CONNECTION k (TOPIC = 't') KEY FORMAT TEXT VALUE FORMAT JSON
           INCLUDE KEY AS id ENVELOPE UPSERT""",
        "FROM KAFKA CONNECTION k (TOPIC = 't') FORMAT JSON ENVELOPE DEBEZIUM",
        """(id bigint) FROM KAFKA CONNECTION k (TOPIC = 't') FORMAT CSV ENVELOPE NONE
           WITH (DATE ORDER 'dmy', DELIMITER ';', DECIMAL MARK ',', NULL ('-'))""",
    ],
    "FROM KINESIS": ["(id bigint) FROM KINESIS CONNECTION aws (STREAM = 's') FORMAT JSON"],
    "FROM POSTGRES": [
        "FROM POSTGRES CONNECTION pg (PUBLICATION = 'p') FOR ALL TABLES",
        "FROM POSTGRES CONNECTION pg (PUBLICATION = 'p') FOR TABLES (a, s.b)",
        "FROM POSTGRES CONNECTION pg (QUERY = 'SELECT 1 AS n')",
    ],
    "FROM WEBHOOK": [
        "(id bigint) FROM WEBHOOK (TOKEN = 't') FORMAT JSON INCLUDE OFFSET, TIMESTAMP"
    ],
    "FROM LOAD GENERATOR": ["FROM LOAD GENERATOR CLICKS (RECORDS PER SECOND = 50)"],
    "FROM ICEBERG": ["FROM ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'n', TABLE = 't')"],
}


@follows("docs/sql.md", *(f"`{words}`" for words in SOURCES), "`FROM KAFKA`")
def test_the_synopses_of_sources(page, frazil):
    """They are only defined: a source without a sink contacts nobody."""
    (port,) = free_ports(1)
    server = Server(frazil)
    server.sql(f"""{LOCAL_LAKE}
        CREATE CONNECTION aws TO AWS (REGION = '{REGION}', ENDPOINT = 'http://127.0.0.1:{port}');
        CREATE CONNECTION gcp TO GCP ();
        CREATE CONNECTION k TO KAFKA (BROKER = '127.0.0.1:{port}');
        CREATE CONNECTION pg TO POSTGRES (HOST = '127.0.0.1', PORT = {port}, DATABASE = 'd')""")
    created = []
    for words, clauses in SOURCES.items():
        more = [f"CREATE SOURCE s{n} {each}" for n, each in enumerate(clauses, len(created))]
        server.sql(page.examples_of(words, ";".join(more)))
        created += more
    saved = server.sql("SELECT name FROM frazil.sources")
    assert sorted(saved) == sorted((f"s{n}",) for n in range(len(created)))


@follows("docs/sql.md", "Connections", "Destinations", "Sinks")
def test_the_synopses_of_connections_destinations_and_sinks(page, frazil, minio):
    load(frazil, "n.origin", EVENTS)
    connections = f"""{LOCAL_LAKE.removesuffix(";")} WITH (VALIDATE = true);
        VALIDATE CONNECTION lake;
        CREATE CONNECTION aws TO AWS (
          ACCESS KEY ID = '{ACCESS_KEY}', SECRET ACCESS KEY = '{SECRET_KEY}',
          REGION = '{REGION}', ENDPOINT = '{minio.url}');"""
    destination = "CREATE DESTINATION d TO ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'n');"
    sinks = """
        CREATE SINK a IN CLUSTER c FROM s INTO ICEBERG CATALOG CONNECTION lake
          (NAMESPACE = 'n', TABLE = 'a') USING AWS CONNECTION aws FORMAT PARQUET ENVELOPE NONE;
        CREATE SINK b FROM (SELECT id FROM s) INTO DESTINATION d (TABLE = 'b')
          KEY (id) NOT ENFORCED ENVELOPE UPSERT WITH (FORMAT VERSION = 3);
        CREATE SINK c FROM n.origin INTO DESTINATION d (TABLE = 'c')
          KEY (id) NOT ENFORCED ENVELOPE DEBEZIUM;
        CREATE SINK d FROM s INTO DESTINATION d (TABLE = 'd') MODE APPEND"""
    run_once(
        frazil,
        page.examples_of("TO kind", connections),
        page.examples_of("CREATE DESTINATION", destination),
        file_source(frazil, "s", EVENTS),
        page.examples_of("IN CLUSTER", sinks),
    )
    assert [ids(frazil, f"n.{name}") for name in "abcd"] == [[1, 2]] * 4

"""The recipes for other engines."""

import re
import shlex

import pytest

from docs.following import follows
from docs.pipelines import EVENTS, load
from support import clickhouse, duck
from support.catalogs import java_rest_lake, new_namespace
from support.docs import find_block
from support.lake import Lake
from support.minio import ACCESS_KEY, REGION, SECRET_KEY
from support.paths import ROOT
from support.server import Server


@pytest.fixture
def duckdb():
    """Its own database, since the recipes attach catalogs and keep secrets."""
    with duck.connection.__wrapped__() as database:
        yield database


def run_spark_sql(spark, command):
    """The tests' Spark has no such command, so it takes the settings and the statement."""
    pom = (ROOT / "tests/java/spark/pom.xml").read_text()
    words = shlex.split(command.replace("\\\n", ""))
    for package in words[words.index("--packages") + 1].split(","):
        _, artifact, version = package.split(":")
        assert f">{artifact}<" in pom and f">{version}<" in pom
    assert "spark.sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog" in words
    settings = dict(re.findall(r"--conf spark\.sql\.catalog\.lake\.(\w+)=(\S+)", command))
    rows = spark.sql(Lake([], {}, settings, "lake"), words[words.index("-e") + 1])
    return sorted(rows, key=lambda row: row["id"])


@follows("docs/http.md", "The REST catalog")
def test_the_servers_catalog(page, frazil, duckdb, spark):
    load(frazil, "web.events", EVENTS)
    server = Server(frazil, password="made-up")
    login = {"http://localhost:6876": server.url, "frz_…": server.sql("CREATE TOKEN t")[0][-1]}
    catalog = page.python("load_catalog", login)["catalog"]
    assert catalog.load_table("web.events").scan().to_arrow().to_pylist() == EVENTS
    duckdb.execute(page.text("ATTACH", login))
    assert duckdb.execute("FROM lake.web.events").to_arrow_table().to_pylist() == EVENTS
    recipe = find_block("docs/readers.md", "spark-sql").text.strip()
    recipe = re.sub(r"--conf \S+:8181", "", recipe)
    assert run_spark_sql(spark, page.text("spark-sql", login | {"spark-sql …": recipe})) == EVENTS


@follows("docs/readers.md")
def test_readers(page, frazil, s3, duckdb, spark, monkeypatch, capsys):
    catalog, bucket, table = java_rest_lake(), s3.lake(frazil.dir), f"{new_namespace()}.events"
    for lake, name in ((frazil.lake, "web.events"), (bucket, "web.events"), (catalog, table)):
        frazil.use(lake)
        load(frazil, name, EVENTS)
    places = {"http://localhost:8181": catalog.properties["uri"], "web.events": table}
    look_alike = f"'{s3.minio.url.removeprefix('http://')}', URL_STYLE 'path', USE_SSL false"
    secret = {"ID '...'": f"ID '{ACCESS_KEY}'", "SECRET '...'": f"SECRET '{SECRET_KEY}'"}
    secret["'eu-west-1'"] = f"'{REGION}', ENDPOINT {look_alike}"
    file = "s3://lake/warehouse/web/events/metadata/00001-....metadata.json"
    scans = page.text("iceberg_scan", {file: bucket.table("web.events").metadata_location})
    monkeypatch.chdir(frazil.dir)
    for statements in (page.text("ATTACH", places | secret), *scans.splitlines()):
        assert duckdb.execute(statements).to_arrow_table().to_pylist() == EVENTS

    page.python("load_catalog", places)
    assert 'page: [["/","/cart"]]' in capsys.readouterr().out
    assert run_spark_sql(spark, page.text("spark-sql", places)) == EVENTS

    bucket_url = {"https://lake.s3.eu-west-1.amazonaws.com": f"{s3.minio.url}/{s3.bucket}"}
    query = page.text("icebergS3", bucket_url | {"KEY_ID": ACCESS_KEY, "SECRET": SECRET_KEY})
    assert clickhouse.rows(frazil, query) == EVENTS

"""What is Glue's own. test_catalogs.py has what it shares with other catalogs."""

import pytest

from support.catalogs import append_with_pyiceberg, new_namespace
from support.glue import GlueProxy, refusal, refuse
from support.proxy import answer_after, edit_reply, json_response, lose_reply
from support.streams import ids

LEAST_GLUE = {"CreateTable", "GetTable", "UpdateTable"}
LEAST_S3 = ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"]


@pytest.fixture
def proxy(glue, frazil):
    with GlueProxy(glue) as proxy:
        frazil.use(proxy.lake())
        yield proxy


@pytest.fixture
def database():
    return new_namespace()


@pytest.fixture
def table(database):
    return f"{database}.t"


def load(frazil, table, *rows, flags=(), status=0):
    frazil.write("a.jsonl", rows, append=True)
    return frazil.load("a.jsonl", "--table", table, *flags, status=status)


def columns(glue, table):
    return glue.entry(table)["StorageDescriptor"]["Columns"]


def test_loading_needs_only_three_glue_actions_and_four_of_s3(
    frazil, glue, proxy, minio, database, table
):
    glue.client.create_database(DatabaseInput={"Name": database})
    proxy.allowed = LEAST_GLUE
    frazil.use(proxy.lake(minio.temporary_keys(*LEAST_S3)))
    load(frazil, table, {"id": 1})
    frazil.write("a.jsonl", "{oops\n", append=True)
    assert load(frazil, table, {"id": 2, "new": True})["dead_letters"] == 1
    assert frazil.rows(table, order_by="id") == [{"id": 1, "new": None}, {"id": 2, "new": True}]
    load(frazil, table, {"id": 3}, flags=["--mode", "replace"])
    assert ids(frazil, table) == [1, 2, 3]
    frazil.run("check", "--table", table, *frazil.lake.flags)


@pytest.mark.parametrize("action", [*sorted(LEAST_GLUE), "CreateDatabase"])
def test_a_missing_permission_is_named(frazil, proxy, table, action):
    proxy.allowed = (LEAST_GLUE | {"CreateDatabase"}) - {action}
    if action == "UpdateTable":
        load(frazil, table, {"id": 1})
    assert f"Allow glue:{action} to the keys" in load(frazil, table, {"id": 2}, status=2).stderr
    assert len(proxy.seen(action)) == 1
    if action in ("GetTable", "UpdateTable"):
        checked = frazil.run("check", "--table", table, *frazil.lake.flags, status=1)
        assert f"Allow glue:{action} to the keys" in checked.stdout


def test_the_column_list_follows_the_schema(frazil, glue, proxy, table):
    fixed = "id int not null, price decimal(9,2), at timestamptz, day date, t time, u uuid, "
    fixed += "f fixed(2), m map<string, long>"
    load(frazil, table, {"id": 1, "geo": {"lat": 0.5}}, flags=["--schema", fixed])
    load(frazil, table, {"id": 2, "geo": {"tags": ["a"]}, "n": 1})
    assert {column["Name"]: column["Type"] for column in columns(glue, table)} == {
        "id": "int",
        "price": "decimal(9,2)",
        "at": "timestamp",
        "day": "date",
        "t": "string",
        "u": "string",
        "f": "binary",
        "m": "map<string,bigint>",
        "geo": "struct<lat:double,tags:array<string>>",
        "n": "bigint",
    }

    with frazil.catalog.load_table(table).update_schema() as change:
        change.delete_column("day").rename_column("n", "count")
        change.update_column("price", doc="In euros.\n" + "é" * 300)
    load(frazil, table, {"id": 3})
    fields = frazil.table(table).schema().fields
    assert [(column["Name"], column["Parameters"]) for column in columns(glue, table)] == [
        (
            field.name,
            {
                "iceberg.field.id": str(field.field_id),
                "iceberg.field.optional": str(field.optional).lower(),
                "iceberg.field.current": "true",
            },
        )
        for field in fields
    ]
    assert columns(glue, table)[1]["Comment"].startswith("In euros. éé")


def test_an_update_keeps_what_others_have_put_in_the_entry(frazil, glue, proxy, database, table):
    load(frazil, table, {"id": 1})
    before = glue.entry(table)
    storage = before["StorageDescriptor"]
    storage["Columns"][0]["Comment"] = "The key"
    storage["Columns"][0]["Parameters"]["pii"] = "no"
    theirs = {"Description": "Orders", "Owner": "ana"}
    parameters = before["Parameters"] | {"team": "data"}
    glue.client.update_table(
        DatabaseName=database,
        TableInput={"Name": "t", "Parameters": parameters, "StorageDescriptor": storage} | theirs,
    )
    load(frazil, table, {"id": 2})
    after = glue.entry(table)
    assert theirs.items() <= after.items()
    assert after["StorageDescriptor"] == storage
    assert after["TableType"] == "EXTERNAL_TABLE"
    assert after["Parameters"] == {
        "team": "data",
        "table_type": "ICEBERG",
        "metadata_location": frazil.table(table).metadata_location,
        "previous_metadata_location": before["Parameters"]["metadata_location"],
    }
    assert proxy.seen("UpdateTable")[-1].json["SkipArchive"] is True


def test_glue_can_be_asked_to_keep_its_versions(frazil, proxy, table):
    frazil.use(proxy.lake({"glue.skip-archive": "false"}))
    for number in (1, 2):
        load(frazil, table, {"id": number})
    assert {update.json["SkipArchive"] for update in proxy.seen("UpdateTable")} == {False}
    assert ids(frazil, table) == [1, 2]


def test_a_steady_commit_is_two_calls(frazil, proxy, table):
    running = frazil.start_load("-", "--table", table, "--commit-interval", "1ms")
    for number in (1, 2, 3):
        proxy.requests.clear()
        running.feed(f'{{"id": {number}}}\n')
        running.until(lambda: frazil.count(table) == number)  # noqa: B023
    assert proxy.operations() == ["GetTable", "UpdateTable"]
    running.wait()


def test_a_rival_between_the_read_and_the_update_loses_no_row(frazil, proxy, table):
    load(frazil, table, {"id": 0})
    rivals = iter(range(1, 6))

    def let_a_rival_in(request, forward):
        append_with_pyiceberg(frazil.lake, table, next(rivals))
        return forward(request)

    proxy.on("UpdateTable", let_a_rival_in, times=5)
    assert load(frazil, table, {"id": 6})["snapshots"] == 1
    assert ids(frazil, table) == list(range(7))


def send_twice(request, forward):
    forward(request)
    return forward(request)


@pytest.mark.parametrize(
    "fault",
    [
        lose_reply,
        send_twice,
        answer_after(400, refusal("OperationTimeoutException").body),
        refuse("InternalServiceException", status=500),
        refuse("ThrottlingException"),
    ],
    ids=["lost reply", "sent twice", "applied but timed out", "failed", "throttled"],
)
def test_a_commit_lands_once_through(frazil, proxy, table, fault):
    for number, operation in enumerate(["CreateTable", "UpdateTable"]):
        rule = proxy.on(operation, fault, times=1)
        load(frazil, table, {"id": number})
        assert rule.hits == 1
    assert ids(frazil, table) == [0, 1]
    assert len(frazil.table(table).snapshots()) == 2


def test_a_rival_and_a_request_that_is_too_large(frazil, glue, proxy, table):
    proxy.on("CreateDatabase", refuse("ConcurrentModificationException"), times=1)
    load(frazil, table, {"id": 1})
    too_large = refuse("InvalidInputException", "Payload size of request exceeded limit")
    proxy.on("UpdateTable", too_large, times=1)
    load(frazil, table, {"id": 2})
    assert ids(frazil, table) == [1, 2] and columns(glue, table) == []


def test_a_catalog_without_versions_is_not_updated(frazil, proxy, table):
    load(frazil, table, {"id": 1})
    proxy.on("GetTable", edit_reply(lambda reply: reply["Table"].pop("VersionId")))
    assert "gives no VersionId" in load(frazil, table, {"id": 2}, status=1).stderr
    assert ids(frazil, table) == [1]


def test_an_account_id_selects_the_catalog(frazil, proxy, table):
    frazil.use(proxy.lake({"glue.id": "123456789012"}))
    load(frazil, table, {"id": 1})
    frazil.use(proxy.lake(warehouse="123456789012"))
    load(frazil, table, {"id": 2})
    assert {request.json["CatalogId"] for request in proxy.requests} == {"123456789012"}


def test_a_table_lies_in_its_databases_location_or_else_in_the_warehouse(
    frazil, glue, proxy, database, table
):
    load(frazil, table, {"id": 1})
    assert frazil.table(table).location() == f"{proxy.warehouse}/{database}.db/t"

    frazil.use(proxy.lake(warehouse=""))
    other = new_namespace()
    assert "Add --warehouse s3://" in load(frazil, f"{other}.t", status=2).stderr
    folder = f"s3://{proxy.bucket}/own"
    glue.client.create_database(DatabaseInput={"Name": other, "LocationUri": folder})
    load(frazil, f"{other}.t")
    assert frazil.table(f"{other}.t").location() == f"{folder}/t"


def test_names_that_glue_cannot_keep_and_tables_that_are_not_iceberg(
    frazil, glue, proxy, database, table
):
    frazil.write("a.jsonl", [{"id": 1}])
    refused = frazil.load("a.jsonl", "--table=EU.shop.Orders", status=2)
    assert 'Try "eu_shop.orders"' in refused.stderr
    assert proxy.requests == []

    glue.client.create_database(DatabaseInput={"Name": database})
    glue.client.create_table(DatabaseName=database, TableInput={"Name": "t"})
    refused = frazil.load("a.jsonl", f"--table={table}", status=2)
    assert "not as an Iceberg table" in refused.stderr


def test_listing_follows_pages(frazil, proxy):
    def page(request, forward):
        number = int(request.json.get("NextToken", 0))
        more = {"NextToken": str(number + 1)} if number < 2 else {}
        return json_response({"DatabaseList": [{"Name": f"d{number}"}]} | more)

    proxy.on("GetDatabases", page)
    assert "3 namespaces" in frazil.run("check", *frazil.lake.flags).stdout


@pytest.mark.parametrize(
    "setting, step, words",
    [
        ({"glue.secret-access-key": "wrong-secret"}, "login", "refuses the secret key"),
        ({"glue.access-key-id": "AKIAWRONG"}, "login", "does not know the access key"),
        ({"glue.region": "no region"}, "settings", "needs a region"),
    ],
)
def test_check_and_load_name_a_wrong_setting(frazil, proxy, table, setting, step, words):
    flags = proxy.lake(setting | {"glue.session-token": "session-secret"}).flags
    checked = frazil.run("check", "--json", *flags, status=1)
    (failure,) = [result for result in checked["steps"] if result["outcome"] == "failed"]
    assert (failure["step"], failure["property"]) == (step, *setting)
    assert words in failure["cause"]

    frazil.write("a.jsonl", [{"id": 1}])
    loaded = frazil.run("load", "a.jsonl", "--table", table, *flags, status=2)
    assert f"{failure['cause']}. {failure['fix']}" in loaded.stderr
    for secret in ("wrong-secret", "session-secret", "frazil-secret"):
        assert secret not in checked.stdout + checked.stderr + loaded.stderr

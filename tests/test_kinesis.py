"""The Kinesis source against kinesalite. A proxy adds the faults that it lacks."""

import itertools
import json
import re
import time

import pytest

from support.glue import refuse
from support.kinesis import Stream, aggregated, shard_id
from support.paths import local_path
from support.proxy import Proxy, answer, edit_reply, lose_reply
from support.rest import require_sigv4
from support.servers import free_port
from support.streams import follow, ids, numbered, once
from support.waiting import wait_until

WITH_PLACE = "FORMAT JSON INCLUDE KEY, SHARD, SEQUENCE NUMBER, SUBSEQUENCE NUMBER"
PROGRESS = "frazil.progress.main.out"


@pytest.fixture
def proxy(kinesis):
    with Proxy(kinesis.url) as running:
        running.on("", require_sigv4("kinesis"))
        yield running


def positions(frazil):
    return json.loads(frazil.table("n.t").properties[PROGRESS])["positions"]


def in_pages_of(size):
    def handle(request, forward):
        return forward(request.with_json(request.json | {"Limit": size}))

    return handle


def test_each_run_takes_what_is_new(frazil, kinesis):
    stream = kinesis.new_stream(3)
    pipeline = stream.pipeline(format=WITH_PLACE)
    once(frazil, pipeline)
    assert not frazil.exists("n.t")

    numbers = stream.put(numbered(0, 2), "a", shard=0)
    once(frazil, pipeline)
    numbers += stream.put(numbered(2, 3), "b", shard=2) + stream.put(numbered(3, 4), "a", shard=0)
    once(frazil, pipeline)
    assert frazil.rows("n.t", order_by="id") == [
        {"id": n, "key": key, "shard": shard, "sequence_number": number, "subsequence_number": 0}
        for n, (key, shard, number) in enumerate(zip("aaba", (0, 0, 2, 0), numbers, strict=True))
    ]

    before = frazil.metadata("n.t")
    once(frazil, pipeline)
    assert frazil.metadata("n.t") == before


def test_the_stored_form_of_version_1(frazil, kinesis):
    stream = kinesis.new_stream(2)
    (number,) = stream.put(numbered(0, 1), shard=0)
    once(frazil, stream.pipeline())
    first, second = (positions(frazil)[f"{stream.name}/{shard_id(n)}"] for n in (0, 1))
    assert re.fullmatch(rf"v1 \d{{13}} \d{{13}} 24 {number}", first)
    assert re.fullmatch(r"v1 \d{13} \d{13} 24 oldest", second)
    stream.merge(0, 1)
    once(frazil, stream.pipeline())
    assert positions(frazil)[f"{stream.name}/{shard_id(0)}"].endswith(f"{number} finished")


@pytest.mark.parametrize(
    ("format", "columns", "sent", "row"),
    [
        ("CSV", "(id long, name string)", "1,a", {"id": 1, "name": "a"}),
        ("TEXT", "", "é", {"text": "é"}),
        ("BYTES", "", b"\x1f\x8b\0", {"data": b"\x1f\x8b\0"}),
    ],
)
def test_other_formats(frazil, kinesis, format, columns, sent, row):
    stream = kinesis.new_stream()
    stream.put([sent])
    once(frazil, stream.pipeline(format=f"FORMAT {format}", columns=columns))
    assert frazil.rows("n.t") == [row]


def test_aggregated_records(frazil, kinesis):
    stream = kinesis.new_stream()
    packed = aggregated([("a", {"id": 1}), ("b", b"{broken"), ("b", {"id": 2, "x": "y" * 300})])
    stream.put([packed, {"id": 3}, packed[:-1] + b"?"], "outer")
    once(frazil, stream.pipeline(format=WITH_PLACE))
    rows = frazil.rows("n.t", order_by="id")
    assert [(row["id"], row["key"], row["subsequence_number"]) for row in rows] == [
        *((1, "a", 0), (2, "b", 2), (3, "outer", 0))
    ]
    letters = frazil.rows("n.t_dead_letters")
    assert {letter["record"] for letter in letters} == {b"{broken", packed[:-1] + b"?"}


@pytest.mark.parametrize(("choice", "loaded"), [("load", [1, 2, 2]), ("skip", [1, 2])])
def test_a_message_that_was_packed_for_the_wrong_shard(frazil, kinesis, choice, loaded):
    stream = kinesis.new_stream(2)
    # The MD5 of "a" is in the lower half, and that of "b" in the upper.
    stream.put([aggregated([("a", {"id": 1}), ("b", {"id": 2})])], "a")
    stream.put([aggregated([("b", {"id": 2})])], "b")
    said = once(frazil, stream.pipeline(f"ON STRAY MESSAGES = '{choice}'")).stderr
    assert ids(frazil) == loaded and said.count("belong to another shard") == 1


def test_an_open_shard_does_not_end_with_a_reply_that_lacks_an_iterator(frazil, kinesis, proxy):
    stream = kinesis.new_stream()
    proxy.on("GetRecords", edit_reply(lambda page: page.pop("NextShardIterator")), times=1)
    for id in range(2):
        stream.put([{"id": id}])
        once(frazil, stream.pipeline(url=proxy.url))
    assert ids(frazil) == [0, 1]


def test_a_replay_keeps_the_records_place(frazil, kinesis):
    stream = kinesis.new_stream(2)
    (number,) = stream.put([{"x": 1}], "k", shard=1)
    once(frazil, stream.pipeline(format=WITH_PLACE, columns="(id long NOT NULL)"))
    frazil.sql("ALTER TABLE n.t ALTER COLUMN id DROP NOT NULL")
    frazil.write("p.sql", stream.pipeline(format=WITH_PLACE, columns="(id long)"))
    frazil.run("run", "p.sql", "--replay", "out")
    (row,) = frazil.rows("n.t")
    assert (row["x"], row["key"], row["shard"], row["sequence_number"]) == (1, "k", 1, number)


def reshard_with_versions(stream):
    """Sets the keys 0 to 19 to the versions 0 to 3, with a split and two merges in between."""
    steps = [lambda: stream.split(0), lambda: stream.merge(3, 1), lambda: stream.merge(2, 4)]
    for version, step in itertools.zip_longest(range(4), steps):
        for key in range(20):
            stream.put([{"id": key, "version": version}], f"key-{key}")
        if step:
            step()
    born = time.time() + 1  # kinesalite dates new shards and their records a second ahead.
    wait_until(lambda: time.time() > born)


def upserting(stream, **options):
    return stream.pipeline(**options).replace("WITH (", "KEY (id) NOT ENFORCED WITH (")


def test_parents_are_read_before_their_children(frazil, kinesis):
    stream = kinesis.new_stream(2)
    reshard_with_versions(stream)
    with Proxy(kinesis.url) as proxy:
        proxy.on("GetRecords", in_pages_of(7))
        once(frazil, upserting(stream, url=proxy.url))
    assert frazil.rows("n.t", order_by="id") == [{"id": n, "version": 3} for n in range(20)]


def test_processes_share_the_shards_and_wait_for_each_others_parents(frazil, kinesis):
    stream = kinesis.new_stream(2)
    stream.put([{"id": -1, "version": 0}])
    once(frazil, stream.pipeline(format=WITH_PLACE))
    reshard_with_versions(stream)
    second = follow(frazil, stream.pipeline(format=WITH_PLACE), "--shards", "2/2")
    second.until(lambda: frazil.count("n.t") > 1 and "finished" in str(positions(frazil)))
    assert {row["shard"] for row in frazil.rows("n.t") if row["id"] >= 0} == {1}

    first = frazil.start("run", "p.sql", "--shards", "1/2")
    first.until(lambda: second.running and frazil.count("n.t") >= 81)
    first.stop()
    second.stop()
    rows = [(row["id"], row["version"]) for row in frazil.rows("n.t")]
    assert sorted(rows) == [(-1, 0), *itertools.product(range(20), range(4))]


def test_a_process_that_waits_for_a_parent_keeps_its_iterators(frazil, kinesis, proxy):
    """A new one would have to cross any stretch of empty pages again."""
    stream = kinesis.new_stream(4)
    stream.split(1)  # Of thirds, the first has shards 0 and 4, and the second the parent of 4.
    process = follow(frazil, stream.pipeline("SHARDS = '1/3'", url=proxy.url, columns="(id long)"))
    process.until(lambda: len(proxy.seen("ListShards")) >= 3)
    process.stop()
    assert len(proxy.seen("GetShardIterator")) == 1


def test_two_processes_that_read_the_same_shards_double_nothing(frazil, kinesis):
    stream = kinesis.new_stream(2)
    rivals = [follow(frazil, stream.pipeline()), frazil.start("run", "p.sql")]
    for start in range(0, 300, 100):
        stream.put(numbered(start, start + 100))
        rivals[0].until(lambda: frazil.count("n.t") >= start + 100)  # noqa: B023
    for rival in rivals:
        rival.stop()
    assert ids(frazil) == list(range(300))


class TestStart:
    @pytest.fixture
    def url(self, kinesis):
        """kinesalite never answers for a time that is after a shard's last record."""

        def find_time(request, forward):
            asked = request.json
            if asked["ShardIteratorType"] != "AT_TIMESTAMP" or asked["Timestamp"] > time.time():
                return forward(request)
            shard = {name: asked[name] for name in ("StreamName", "ShardId")}
            end = forward(request.with_json(shard | {"ShardIteratorType": "LATEST"}))
            start = kinesis.client.get_shard_iterator(**shard, ShardIteratorType="TRIM_HORIZON")
            records = kinesis.client.get_records(ShardIterator=start["ShardIterator"])["Records"]
            times = (record["ApproximateArrivalTimestamp"].timestamp() for record in records)
            return forward(request) if max(times, default=0) >= asked["Timestamp"] else end

        with Proxy(kinesis.url) as proxy:
            proxy.on("GetShardIterator", find_time)
            yield proxy.url

    def test_at_a_time(self, frazil, kinesis, url):
        stream = kinesis.new_stream()
        stream.put(numbered(0, 2))
        start = time.time_ns() // 10**6 + 1000
        process = follow(frazil, stream.pipeline(f"START TIMESTAMP = {start}", url=url))
        process.until(lambda: time.time() * 1000 > start)
        stream.put(numbered(2, 4))
        process.until(lambda: frazil.count("n.t") >= 2)
        process.stop()
        assert ids(frazil) == [2, 3]

    def test_the_latest_is_fixed_by_the_first_commit(self, frazil, kinesis, url):
        stream = kinesis.new_stream(2)
        stream.put(numbered(0, 9))
        pipeline = stream.pipeline("START AT = 'latest'", columns="(id long)", url=url)
        once(frazil, pipeline)
        stream.put(numbered(9, 12))
        stream.split(1)
        stream.put(numbered(12, 20))
        once(frazil, pipeline)
        assert ids(frazil) == list(range(9, 20))


class TestFaults:
    @pytest.mark.parametrize(
        ("call", "fault"),
        [
            ("GetRecords", refuse("ProvisionedThroughputExceededException")),
            ("GetRecords", refuse("ExpiredIteratorException")),
            ("GetRecords", lose_reply),
            ("GetRecords", answer(200, b'{"Records": [{"Data": "')),
            ("GetShardIterator", refuse("InternalFailure", status=500)),
            ("ListShards", refuse("LimitExceededException")),
        ],
    )
    def test_that_pass(self, frazil, kinesis, proxy, call, fault):
        stream = kinesis.new_stream()
        stream.put(numbered(0, 5))
        process = follow(frazil, stream.pipeline(url=proxy.url))
        process.until(lambda: frazil.count("n.t") == 5)
        rule = proxy.on(call, fault, times=2)
        stream.put(numbered(5, 10))
        stream.split(0)
        stream.put(numbered(10, 15))
        process.until(lambda: frazil.count("n.t") >= 15)
        process.stop()
        assert (ids(frazil), rule.hits) == (list(range(15)), 2)

    def test_an_empty_page_is_not_the_end(self, frazil, kinesis, proxy):
        def nothing_yet(request, forward):
            page = {"NextShardIterator": request.json["ShardIterator"], "MillisBehindLatest": 9000}
            return answer(200, page | {"Records": []})(request, forward)

        stream = kinesis.new_stream()
        stream.put(numbered(0, 3))
        proxy.on("GetRecords", nothing_yet, times=3)
        once(frazil, stream.pipeline(url=proxy.url))
        assert ids(frazil) == [0, 1, 2]

    def test_shards_are_listed_in_pages(self, frazil, kinesis, proxy):
        def one_at_a_time(request, forward):
            assert ("StreamName" in request.json) != ("NextToken" in request.json)
            at = int(request.json.get("NextToken", 0))
            shards = kinesis.client.list_shards(StreamName=stream.name)["Shards"]
            token = {"NextToken": str(at + 1)} if at + 1 < len(shards) else {}
            return answer(200, {"Shards": [shards[at]]} | token)(request, forward)

        stream = kinesis.new_stream(3)
        stream.put(numbered(0, 30))
        proxy.on("ListShards", one_at_a_time)
        once(frazil, stream.pipeline(url=proxy.url))
        assert ids(frazil) == list(range(30))

    def test_a_missing_right_is_named(self, frazil, kinesis, proxy):
        proxy.on("GetRecords", refuse("AccessDeniedException"))
        pipeline = kinesis.new_stream().pipeline(url=proxy.url)
        assert "kinesis:GetRecords" in once(frazil, pipeline, status=None).stderr
        assert "kinesis:GetRecords" in frazil.run("check", "p.sql", status=1).stdout

    def test_a_check_outlasts_throttling(self, frazil, kinesis, proxy):
        proxy.on("GetRecords", refuse("ProvisionedThroughputExceededException"), times=1)
        frazil.write("p.sql", kinesis.new_stream(2).pipeline(url=proxy.url))
        assert "has 2 open shards" in frazil.run("check", "p.sql").stdout

    def test_a_single_run_that_never_reaches_it(self, frazil, kinesis):
        pipeline = kinesis.new_stream().pipeline(url=f"http://127.0.0.1:{free_port()}")
        assert "127.0.0.1" in once(frazil, pipeline, status=1).stderr


def age(frazil, hours):
    """Makes the table say that its shards were last read so much earlier."""
    path = local_path(frazil.table("n.t").metadata_location)

    def earlier(match):
        return f"{match[1]} {int(match[2]) - hours * 3_600_000}"

    path.write_text(re.sub(r"(v1 \d{13}) (\d{13})", earlier, path.read_text()))


def hide_shards(proxy, *numbers):
    def hide(page):
        gone = set(map(shard_id, numbers))
        page["Shards"] = [shard for shard in page["Shards"] if shard["ShardId"] not in gone]

    proxy.on("ListShards", edit_reply(hide))


class TestRecordsThatAreGone:
    """kinesalite keeps all records and shards, so the proxy hides them."""

    @pytest.fixture
    def stream(self, frazil, kinesis):
        """Its first two records were loaded two days ago, and it keeps records for one."""
        stream = kinesis.new_stream()
        self.numbers = stream.put(numbered(0, 2))
        once(frazil, stream.pipeline())
        age(frazil, 48)
        self.numbers += stream.put(numbered(2, 5))
        return stream

    def stops_until_told_to_skip(self, frazil, stream, proxy):
        said = once(frazil, stream.pipeline(url=proxy.url), status=1).stderr
        assert shard_id(0) in said and "ON MISSING RECORDS = 'skip'" in said
        assert ids(frazil) == [0, 1]
        skipping = stream.pipeline("ON MISSING RECORDS = 'skip'", url=proxy.url)
        assert "going on without them" in once(frazil, skipping).stderr
        assert "expired" not in once(frazil, stream.pipeline(url=proxy.url)).stderr

    def test_none_is_while_the_last_one_read_is_there(self, frazil, stream):
        once(frazil, stream.pipeline())
        assert ids(frazil) == list(range(5))

    def test_past_retention(self, frazil, stream, proxy):
        def expire(page):
            gone = self.numbers[:3]
            page["Records"] = [r for r in page["Records"] if r["SequenceNumber"] not in gone]

        proxy.on("GetRecords", edit_reply(expire))
        self.stops_until_told_to_skip(frazil, stream, proxy)
        assert ids(frazil) == [0, 1, 3, 4]

    def test_with_their_whole_shard(self, frazil, stream, proxy):
        stream.split(0)
        stream.put(numbered(5, 9))
        hide_shards(proxy, 0)
        self.stops_until_told_to_skip(frazil, stream, proxy)
        assert ids(frazil) == [0, 1, 5, 6, 7, 8]
        assert f"{stream.name}/{shard_id(0)}" not in positions(frazil)

    def test_with_a_parent_that_nobody_began(self, frazil, kinesis, proxy):
        stream = kinesis.new_stream()
        stream.put(numbered(0, 1))
        stream.split(0)
        stream.put(numbered(1, 2), shard=1)
        stream.merge(1, 2)
        once(frazil, stream.pipeline(), "--shards", "2/2")
        assert ids(frazil) == [0]
        hide_shards(proxy, 0, 1, 2)
        assert shard_id(1) in once(frazil, stream.pipeline(url=proxy.url), status=1).stderr

    def test_a_shard_that_expires_while_it_is_read(self, frazil, stream, proxy):
        def expire(request, forward):
            hide_shards(proxy, 0)
            return refuse("ResourceNotFoundException")(request, forward)

        stream.split(0)
        stream.put(numbered(5, 6))
        proxy.on("GetRecords", expire, times=1)
        once(frazil, stream.pipeline("ON MISSING RECORDS = 'skip'", url=proxy.url))
        assert ids(frazil) == [0, 1, 5]

    def test_shards_that_expired_before_the_start_are_no_loss(self, frazil, kinesis, proxy):
        stream = kinesis.new_stream(3)
        stream.merge(0, 1)
        stream.split(2)
        stream.put(numbered(0, 20))
        hide_shards(proxy, 0)
        pipeline = stream.pipeline(url=proxy.url, columns="(id long)")
        once(frazil, pipeline, "--shards", "1/100")
        hide_shards(proxy, 2)
        once(frazil, pipeline)
        assert ids(frazil) == list(range(20))

    def test_a_start_at_the_edge_of_retention(self, frazil, kinesis, proxy):
        def at_the_edge(page):
            for record in page["Records"]:
                record["ApproximateArrivalTimestamp"] -= 24 * 3600
            page["Records"] = [r for r in page["Records"] if r["SequenceNumber"] not in given]
            given.update(record["SequenceNumber"] for record in page["Records"])

        given = set()
        stream = kinesis.new_stream()
        stream.put(numbered(0, 6))
        proxy.on("GetRecords", edit_reply(at_the_edge))
        once(frazil, stream.pipeline(url=proxy.url))
        assert ids(frazil) == list(range(6))


def test_a_stream_by_its_arn(frazil, kinesis):
    def by_name(request, forward):
        asked = request.json
        assert asked.pop("StreamARN") == arn and "StreamName" not in asked
        name = {} if "ShardIterator" in asked else {"StreamName": stream.name}
        return forward(request.with_json(asked | name))

    stream = kinesis.new_stream()
    stream.put(numbered(0, 2))
    arn = f"arn:aws:kinesis:us-east-1:210987654321:stream/{stream.name}"
    with Proxy(kinesis.url) as proxy:
        proxy.on("", by_name)
        once(frazil, stream.pipeline(url=proxy.url).replace(stream.name, arn))
    assert ids(frazil) == [0, 1]
    (statement,) = frazil.run("check", "p.sql", "--policy").json["Statement"]
    assert statement["Resource"] == [arn]


def test_a_stream_that_is_made_again(frazil, kinesis):
    stream = kinesis.new_stream()
    stream.put(numbered(0, 2))
    once(frazil, stream.pipeline())
    made = time.time()
    stream.delete()
    wait_until(lambda: int(time.time()) > made)  # Creation times have whole seconds.
    stream.create()
    stream.put(numbered(2, 3))
    assert "ON RECREATED STREAM" in once(frazil, stream.pipeline(), status=1).stderr
    once(frazil, stream.pipeline("ON RECREATED STREAM = 'start_over'"))
    assert ids(frazil) == [0, 1, 2]


@pytest.mark.parametrize(
    ("source", "status", "said"),
    [
        ("SHARDS = '3/2'", 2, "such as 2/3"),
        ("START AT = 'latest', START TIMESTAMP = 5", 2, "START TIMESTAMP"),
        ("", 1, "there is no stream"),
    ],
)
def test_mistakes(frazil, kinesis, source, status, said):
    assert said in once(frazil, Stream(kinesis, "none").pipeline(source), status=status).stderr

"""Input far past the limits of docs/limits.md is refused, in little memory."""

import gzip
import itertools
import zlib

import psycopg
import pytest

from support.server import Server, webhook_sink
from support.waiting import wait_until

pytestmark = pytest.mark.measures_memory

MIB = 1 << 20
MEMORY = 512 * MIB
DEEP = 2_000_000
GOOD = b'{"id": 1}\n'


def bomb(start, filler=b"x", mebibytes=2048):
    """gzip's members may follow one another."""
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * mebibytes


def avro_bomb():
    def text(value):
        return long(len(value)) + value

    def long(number):
        number, out = number * 2, b""
        while number > 127:
            number, out = number >> 7, out + bytes([number & 127 | 128])
        return out + bytes([number])

    deflater = zlib.compressobj(wbits=-15)
    mebibyte = deflater.compress(bytes(MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)
    schema = b'{"type": "record", "name": "r", "fields": [{"name": "a", "type": "bytes"}]}'
    header = b"".join(map(text, [b"avro.schema", schema, b"avro.codec", b"deflate"]))
    block = long(1) + text(mebibyte * 2048 + deflater.flush())
    return b"Obj\x01" + long(2) + header + long(0) + bytes(16) + block + bytes(16)


def run(frazil, *arguments, status):
    process = frazil.start(*arguments)
    wait_until(lambda: not process.note_memory())
    assert process.peak_memory < MEMORY
    return process.wait(status)


def load(frazil, name, content, *flags, status=0):
    frazil.write(name, content)
    return run(frazil, "load", name, "--table", "n.t", "--json", *flags, status=status)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json.gz", lambda: bomb(b'{"a": "'), "longer than 64 MiB"),
        ("a.csv.gz", lambda: bomb(b"a,b\n1,"), "longer than 64 MiB"),
        ("a.csv", lambda: b"a," * 1_000_000 + b"\n1,2\n", "the limit is 16384"),
        ("a.avro", avro_bomb, "256 MiB"),
    ],
    ids=["a JSON record", "a CSV record", "CSV columns", "an Avro block"],
)
def test_a_file_is_refused(frazil, name, content, words):
    assert words in load(frazil, name, content(), status=1).stderr
    assert not frazil.exists("n.t")


@pytest.mark.parametrize(("opening", "end"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_deep_nesting_is_a_dead_letter(frazil, opening, end):
    deep = b'{"a":' + opening * DEEP + b"1" + end * DEEP + b"}"
    load(frazil, "a.jsonl", GOOD + deep + b"\n" + GOOD)
    [letter] = frazil.rows("n.t_dead_letters")
    assert letter["record"] == deep and "more than 64 deep" in letter["error"]
    assert frazil.rows("n.t") == [{"id": 1}] * 2


def test_further_columns_are_rescued(frazil):
    result = load(frazil, "a.jsonl", [{f"c{n}": n for n in range(200_000)}])
    assert (len(frazil.types("n.t")), result["rescued"]) == (1001, 199_000)


def test_rows_for_further_tables_are_dead_letters(frazil):
    frazil.write("a.jsonl", [{"kind": n} for n in range(100_000)])
    statements = """CREATE SOURCE s FROM FILES ('a.jsonl');
        CREATE SINK s FROM s INTO ICEBERG (TABLE 'n.t_{kind}') WITH (MAX TABLES 2)"""
    frazil.write("p.sql", statements)
    run(frazil, "run", "p.sql", "--once", status=0)
    assert [frazil.rows(f"n.t_{n}") for n in range(2)] == [[{"kind": 0}], [{"kind": 1}]]
    assert frazil.count("n.t_kind_dead_letters") == 99_998


def test_a_metadata_file_is_refused(frazil):
    path = frazil.write("t/metadata/1.gz.metadata.json", bomb(b'{"a": "'))
    frazil.write("q.sql", f"CALL system.register_table('n.t', '{path}')")
    assert "1.0 GiB" in frazil.run("sql", "-f", "q.sql", status=1).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SELECT '" + "x" * 64 * MIB + "'", "16.0 MiB"),
        ("SELECT " + "(" * DEEP + "1" + ")" * DEEP, "deep"),
        ("SELECT 1" + "+1" * DEEP, "a million words"),
        ("SELECT 1" + "+1" * 100_000, "1000 deep"),
        ("CREATE TABLE n.t (a " + "list<" * 100_000 + "int" + ">" * 100_000 + ")", "32 deep"),
        (f"CREATE MATERIALIZED VIEW n.v AS SELECT '{'x' * MIB}' FROM n.t", "256"),
    ],
    ids=["length", "brackets", "words", "operators", "a type", "a view"],
)
def test_a_statement_is_refused(frazil, text, words):
    frazil.write("q.sql", text)
    result = run(frazil, "sql", "-f", "q.sql", status=2)
    assert words in result.stderr and len(result.stderr) < 2000


def test_a_request_is_refused(frazil):
    server = Server(frazil)
    server.sql(webhook_sink())
    many = b"".join(itertools.repeat(b"{}\n", 1_000_001))
    for body in (bomb(b'{"a": "'), many):
        assert server.post("/v1/ingest/s", body).status == 413
    assert server.post("/v1/sql", b"[" * DEEP).status == 400
    assert "a million words" in str(server.sql_error("SELECT 1" + "+1" * 7_000_000))
    assert server.process.note_memory() and server.process.peak_memory < MEMORY


@pytest.mark.parametrize(
    ("start", "values"),
    [("SET a = 1", []), ("SHOW a", []), ("SELECT %s", [1])],
    ids=["SET", "SHOW", "parameters"],
)
def test_a_statement_is_refused_before_its_words_are_held(frazil, start, values):
    server = Server(frazil)
    with pytest.raises(psycopg.Error, match="a million words"):
        server.sql(start + "+1" * 7_000_000, *values)
    assert server.process.note_memory() and server.process.peak_memory < MEMORY

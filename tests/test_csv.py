"""CSV that is irregular, ambiguous or damaged. test_saved_forms.py has the ordinary forms."""

import csv
import io
import json
import random
from datetime import date, datetime

import pytest

from support.samples import samples


def load(frazil, content, *flags, name="a.csv", **options):
    frazil.write(name, content)
    return frazil.load(name, "--table", "n.t", *flags, **options)


def columns(frazil):
    """Each column's values, in the order of the first column."""
    names = list(frazil.types("n.t"))
    rows = frazil.rows("n.t", order_by=names[0])
    return {name: [row[name] for row in rows] for name in names}


def dead_letters(frazil):
    rows = frazil.rows("n.t_dead_letters", order_by="position")
    return [(row["record"], row["error"]) for row in rows]


def test_a_plain_file_draws_no_warning(frazil):
    result = load(frazil, "id,price,name\n1,1.250,a\n2,2.125,b\n")
    assert "warning" not in result.stderr.lower()
    assert columns(frazil) == {"id": [1, 2], "price": [1.25, 2.125], "name": ["a", "b"]}


def test_repeated_and_empty_names(frazil):
    load(frazil, ",a,A,a_2,a,\n1,2,3,4,5,\n")
    assert columns(frazil) == {"column_1": [1], "a": [2], "A_3": [3], "a_2": [4], "a_4": [5]}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("name,city\nAda,Leeds\n", ["name", "city"]),
        (",name\nfirst,Ada\nsecond,Bo\n", ["column_1", "name"]),
        ("#,name\n1,Ada\n2,Bo\n", ["#", "name"]),
        ("country,2023,2024\nPeru,1.5,2.5\n", ["country", "2023", "2024"]),
        ("Growth\n\ncountry,2023,2024\nPeru,1.5,2.5\n", ["country", "2023", "2024"]),
        ("Preis, netto;Menge\n1,5;2\n", ["Preis, netto", "Menge"]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["id", "tags"]),
        ("name\nDoe, Jane\nAda\nBo\n", ["name"]),
        ("price\n1,5\n2,5\n", ["price"]),
    ],
)
def test_finds_the_header(frazil, content, names):
    assert load(frazil, content)["dead_letters"] == 0
    assert list(frazil.types("n.t")) == names


def test_a_second_line_of_the_header_is_reported(frazil):
    content = "Details,,Values\nname,day,score\nAl,2024-01-02,1\nBo,2024-02-03,2\n"
    assert "give --skip-lines 1." in load(frazil, content, "--dry-run").stderr
    assert "warning" not in load(frazil, content, "--skip-lines", "1").stderr
    assert columns(frazil)["score"] == [1, 2]

    units = "name,score\n,points\nCy,3\nDi,4\n"
    assert "--skip-lines 2 --no-header" in load(frazil, units, "--dry-run", name="b.csv").stderr
    flags = ("--skip-lines", "2", "--no-header", "--schema", "name string, score long")
    load(frazil, units, *flags, name="b.csv")
    assert columns(frazil)["score"] == [1, 2, 3, 4]


def test_a_first_line_of_values_is_data(frazil):
    assert "--header" in load(frazil, "1,Ada\n2,Bo\n").stderr
    assert columns(frazil) == {"column_1": [1, 2], "column_2": ["Ada", "Bo"]}


def test_schema_names_the_columns_of_a_file_without_a_header(frazil):
    load(frazil, "Ada,Leeds\nBo,Pune\n", "--no-header", "--schema", "name string, city string")
    assert columns(frazil) == {"name": ["Ada", "Bo"], "city": ["Leeds", "Pune"]}


def test_flags_overrule_every_guess(frazil):
    flags = ["--delimiter", "^", "--skip-lines", "1", "--header", "--null", "?"]
    result = load(frazil, "a^b\n0^1\n5^?\n6^x,y\n", *flags)
    assert "warning" not in result.stderr.lower()
    assert columns(frazil) == {"0": [5, 6], "1": [None, "x,y"]}


def test_a_skipped_title_is_reported(frazil):
    stderr = load(frazil, "Stock list\n\nid,name\n1,a\n").stderr
    assert '"Stock list"' in stderr and "line 3" in stderr and "--skip-lines" in stderr


def test_short_rows_are_filled_and_long_rows_rejected(frazil):
    result = load(frazil, "id,name,age\n1,a,7\n2,b\n3,Doe, Jane,9\n4,d,8,,\n5,e,6\n(5 rows)\n")
    assert "line 3 has 2 of 3 cells" in result.stderr
    assert columns(frazil) == {"id": [1, 2, 4, 5], "name": list("abde"), "age": [7, None, 8, 6]}
    (long, long_error), (note, note_error) = dead_letters(frazil)
    assert long == b"3,Doe, Jane,9" and "4 cells" in long_error
    assert note == b"(5 rows)" and "no delimiter" in note_error


def test_stray_quotes_are_text(frazil):
    load(frazil, 'id\titem\n1\t5" nail\n2\t"Best" buy\n3\t6" nail\n', name="a.tsv")
    assert columns(frazil)["item"] == ['5" nail', '"Best" buy', '6" nail']


@pytest.mark.parametrize("later", ["c", '"c"'])
def test_an_unclosed_quote_costs_one_line(frazil, later):
    load(frazil, f'id,name\n1,"a\n2,b\n3,{later}\n')
    assert columns(frazil) == {"id": [2, 3], "name": ["b", "c"]}
    [(record, error)] = dead_letters(frazil)
    assert record == b'1,"a' and "never closed" in error


def test_line_numbers_count_titles_and_quoted_breaks(frazil):
    content = 'Title\n\nid,name\n1,"a\nb"\n2,b\n3,c,d\n'
    assert "line 7" in load(frazil, content, "--on-bad-record", "fail", status=1).stderr


def test_codes_stay_text(frazil):
    codes = {
        "zip": ["00501", "10001"],
        "airport": ["0E0", "1E5"],
        "phone": ["+15551234", "+445551234"],
        "spaced": ["555 123 456", "555 123 457"],
        "version": ["1.2.10", "10.11.12"],
        "release": ["10.11.12", "11.10.12"],
        "address": ["192.168.100.101", "192.168.100.102"],
    }
    lines = [codes, *zip(*codes.values(), strict=True)]
    load(frazil, "".join(";".join(line) + "\n" for line in lines))
    assert columns(frazil) == codes


def test_words_for_null_are_null_only_among_other_types(frazil):
    load(frazil, "id,score,country,damage\n1,NA,NA,None\n2,7,DE,None\n3,\\N,,None\n")
    assert columns(frazil) == {
        "id": [1, 2, 3],
        "score": [None, 7, None],
        "country": ["NA", "DE", None],
        "damage": ["None"] * 3,
    }
    assert load(frazil, "id,score,damage\n4,n/a,5\n", name="b.csv")["rescued"] == 0
    assert columns(frazil)["damage"] == ["None", "None", "None", "5"]


def test_values_far_into_a_file_still_decide_the_type(frazil):
    filler = "".join(f"{n};NA;2;3;{'x' * 100}\n" for n in range(60_000))
    load(frazil, f"id;rare;price;code;filler\n{filler}60000;7;2,5;A3;x\n")
    last = {"id": 60_000, "rare": 7, "price": 2.5, "code": "A3", "filler": "x"}
    first = {"id": 0, "rare": None, "price": 2.0, "code": "3", "filler": "x" * 100}
    assert frazil.rows("n.t", where="id = 0 or id = 60000", order_by="id") == [first, last]


def test_a_word_among_numbers_is_reported_and_kept(frazil):
    content = "id,price\n1,1.50\n2,#DIV/0!\n3,2.5\n"
    stderr = load(frazil, content).stderr
    assert "line 3" in stderr and "#DIV/0!" in stderr and "--schema" in stderr
    assert columns(frazil)["price"] == ["1.50", "#DIV/0!", "2.5"]

    frazil.load("a.csv", "--table", "n.u", "--schema", "price decimal(4,2)")
    [row] = frazil.rows("n.u", where="id = 2")
    assert row["price"] is None and json.loads(row["_rescued"]) == {"price": "#DIV/0!"}


@pytest.mark.parametrize(
    ("content", "value", "other_mark", "other_value"),
    [
        ('id,n\n1,"1,234"\n', 1234, ",", 1.234),
        ("id;n\n1;1,234\n", 1.234, ".", 1234),
        ("id;n\n1;1.234\n", 1.234, ",", 1234),
    ],
)
def test_a_doubtful_decimal_mark_is_reported(frazil, content, value, other_mark, other_value):
    assert f"--decimal-mark {other_mark}" in load(frazil, content).stderr
    assert columns(frazil)["n"] == [value]
    result = frazil.load("a.csv", "--table", "n.u", "--decimal-mark", other_mark)
    assert "warning" not in result.stderr.lower()
    assert frazil.rows("n.u") == [{"id": 1, "n": other_value}]


def test_a_decimal_mark_with_no_likelier_reading_stops_the_load(frazil):
    result = load(frazil, "id\tn\n1\t1,234\n", status=None)
    assert result.status != 0 and "line 2" in result.stderr and "--decimal-mark" in result.stderr
    assert frazil.count("n.t") == 0


def test_one_column_settles_the_mark_for_another(frazil):
    load(frazil, "price;count;lat\n2,5;1.234;50.9375\n")
    assert columns(frazil) == {"price": [2.5], "count": [1234], "lat": [50.9375]}


def test_a_doubtful_date_order_is_reported(frazil):
    content = "id,day\n1,01/02/2024\n"
    assert "--date-order" in load(frazil, content, status=None).stderr
    frazil.load("a.csv", "--table", "n.u", "--date-order", "dmy")
    assert frazil.rows("n.u") == [{"id": 1, "day": date(2024, 2, 1)}]


def test_a_dotted_date_with_a_short_year_needs_its_type(frazil):
    assert "--schema" in load(frazil, "id;day\n1;01.03.24\n").stderr
    assert columns(frazil)["day"] == ["01.03.24"]
    frazil.load("a.csv", "--table", "n.u", "--schema", "day date")
    assert frazil.rows("n.u") == [{"id": 1, "day": date(2024, 3, 1)}]


def test_a_damaged_byte_costs_one_record(frazil):
    load(frazil, "id,city\n1,Köln\n".encode() + b"2,K\xf6ln\n" + "3,東京\n".encode())
    assert columns(frazil) == {"id": [1, 3], "city": ["Köln", "東京"]}
    [(record, error)] = dead_letters(frazil)
    assert record == b"2,K\xf6ln" and "--encoding" in error


def test_windows_1252_is_reported_and_reaches_the_header(frazil):
    assert "--encoding" in load(frazil, "Größe;Preis €\n1;2\n".encode("cp1252")).stderr
    assert columns(frazil) == {"Größe": [1], "Preis €": [2]}


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Москва"), ("shift_jis", "東京都庁")])
def test_other_alphabets_need_their_encoding(frazil, encoding, word):
    result = load(frazil, f"{word},n\n{word},1\n".encode(encoding), status=None)
    assert result.status != 0 and "--encoding" in result.stderr
    frazil.load("a.csv", "--table", "n.t", "--encoding", encoding)
    assert columns(frazil) == {word: [word], "n": [1]}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PK\x03\x04\x14\x00", "as CSV"),
        (bytes(range(256)), "--encoding"),
        ("a," * 20_000, "limit"),
    ],
    ids=["workbook", "binary", "too wide"],
)
def test_what_is_no_table_is_refused(frazil, content, advice):
    result = load(frazil, content, status=None)
    assert result.status != 0 and "a.csv" in result.stderr and advice in result.stderr


@pytest.mark.parametrize("content", ["", "\n\n", "id,name", "id,name\n,\n"])
def test_a_file_without_rows_loads_nothing(frazil, content):
    assert load(frazil, content)["records"] == 0


def test_a_file_that_grew_keeps_its_header(frazil):
    load(frazil, "Prices\n\nid;price\n1;1,5\n")
    frazil.write("a.csv", "2;2,5\n", append=True)
    assert frazil.load("a.csv", "--table", "n.t")["records"] == 1
    assert columns(frazil) == {"id": [1, 2], "price": [1.5, 2.5]}


def test_follow_waits_for_the_end_of_a_quoted_cell(frazil):
    frazil.write("a.csv", 'id,note\n1,a\n2,"b\n')
    follower = frazil.start_load("a.csv", "--table", "n.t", "--follow", "--commit-interval", "50ms")
    follower.until(lambda: frazil.count("n.t") == 1)
    frazil.write("a.csv", 'c"\n', append=True)
    follower.until(lambda: frazil.count("n.t") == 2)
    follower.stop()
    assert columns(frazil) == {"id": [1, 2], "note": ["a", "b\nc"]}


def test_quoted_line_breaks_survive_every_chunk_boundary(frazil):
    rng = random.Random(7)
    pieces = ['"', ",", "\n", "\r\n", '",\n"', "é", "x" * 150]
    notes = ["<" + "".join(rng.choices(pieces, k=20)) + ">" for _ in range(20_000)]
    out = io.StringIO()
    csv.writer(out).writerows([("id", "note"), *enumerate(notes)])
    assert load(frazil, out.getvalue())["dead_letters"] == 0
    assert columns(frazil)["note"] == notes


@pytest.mark.parametrize("path", samples("csv/*.csv"))
def test_public_files_match_the_csv_module(frazil, path):
    parsers = {
        "long": int,
        "double": float,
        "string": str,
        "date": date.fromisoformat,
        "timestamp": datetime.fromisoformat,
    }
    assert "warning" not in frazil.load(path, "--table", "n.t").stderr.lower()
    types = frazil.types("n.t")
    with path.open(newline="") as file:
        expected = [
            [parsers[types[name]](cell.strip()) if cell else None for name, cell in row.items()]
            for row in csv.DictReader(file)
        ]
    loaded = [list(row.values()) for row in frazil.rows("n.t")]
    assert sorted(loaded, key=repr) == sorted(expected, key=repr)
    assert set(types.values()) != {"string"}


@pytest.mark.parametrize(
    "lines",
    [
        ["2024-03-01 12:00:00 INFO started", "  at main", "2024-03-01 12:00:01 WARN disk low"],
        ["::1 - - [01/Mar/2024:13:05:09 -0700] GET /a", "::1 - - [01/Mar/2024:13:05:10 -0700] GET"],
        ["Mar  1 12:00:00 host cron[7]: done"],
    ],
)
def test_the_first_line_of_a_log_is_no_header(frazil, lines):
    assert "no header" in load(frazil, "\n".join(lines) + "\n", name="app.log").stderr
    assert columns(frazil) == {"column_1": sorted(line.strip() for line in lines)}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "<!DOCTYPE html>\n<html>403, forbidden</html>\n", "web page"),
        ("a.json", '<?xml version="1.0"?>\n<Error>AccessDenied</Error>\n', "XML"),
        ("a.feather", b"ARROW1\0\0\xff\xff\xff\xff", "cannot read it as Arrow"),
    ],
)
def test_other_formats_are_refused_by_name(frazil, name, content, cause):
    frazil.write(name, content)
    result = frazil.run("load", name, "--table", "n.t", status=1)
    assert cause in result.stderr
    assert "Nothing could be read" in result.stdout
    assert not frazil.exists("n.t")

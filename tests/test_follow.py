"""--follow, and log rotation while Frazil is running or down."""

import gzip
import itertools
import os
import random
import shutil
import signal
import time

import pytest

from support.streams import ids

TABLE = ("--table", "n.t")


def follow(frazil, *inputs):
    return frazil.start_load(*inputs, *TABLE, "--follow", "--commit-interval", "50ms")


class Log:
    """logs/app.log, written as a program would and rotated as logrotate would."""

    def __init__(self, frazil, style):
        self.path = frazil.write("logs/app.log", "")
        self.style = style
        self.written = []
        self.rotations = 0

    def write(self, count=2):
        for _ in range(count):
            self.written.append(len(self.written))
            with self.path.open("a") as file:
                file.write(f'{{"id":{self.written[-1]}}}\n')

    def rotate(self):
        self.rotations += 1
        rotated = self.path.with_name("app.log.1")
        if "dated" in self.style:
            rotated = self.path.with_name(f"app-2024-03-{self.rotations:02}.log")
        for number, ending in itertools.product(range(self.rotations, 0, -1), ["", ".gz"]):
            older = self.path.with_name(f"app.log.{number}{ending}")
            if older.exists():
                older.rename(self.path.with_name(f"app.log.{number + 1}{ending}"))
        if "copytruncate" in self.style:
            shutil.copyfile(self.path, rotated)
            os.truncate(self.path, 0)
        else:
            self.path.rename(rotated)
            self.path.touch()
        if "gzip" in self.style:
            rotated.with_name(rotated.name + ".gz").write_bytes(gzip.compress(rotated.read_bytes()))
            rotated.unlink()


STYLES = ["rename", "copytruncate", "rename gzip", "copytruncate gzip", "dated gzip"]
INPUTS = ["logs", "logs/app.log"]


def test_new_files_and_lines(frazil):
    follower = follow(frazil, "in/*.json")
    follower.until(lambda: "waiting for input" in follower.stderr)
    frazil.write("in/a.json", [{"id": 1}])
    follower.until(lambda: ids(frazil) == [1])
    frazil.write("in/a.json", [{"id": 2}], append=True)
    frazil.write("in/b.json", '{"id":3}')
    follower.until(lambda: ids(frazil) == [1, 2, 3])
    assert follower.stop(signal.SIGINT)["records"] == 3
    assert frazil.load("in", *TABLE)["files_skipped"] == 2


@pytest.mark.parametrize(
    ("start", "rest"), [('{"id":1}\n{"id":2', "3}\n"), ("id,x\n1,a\n2", "3,b\n")]
)
def test_half_a_line_is_never_taken(frazil, start, rest):
    frazil.write("a", start)
    follower = follow(frazil, "a")
    follower.until(lambda: "waiting for the end of line" in follower.stderr)
    follower.stop()
    assert ids(frazil) == [1]
    follower = follow(frazil, "a")
    frazil.write("a", rest, append=True)
    follower.until(lambda: ids(frazil) == [1, 23])
    assert follower.stop()["dead_letters"] == 0


def test_csv_that_starts_with_its_header_alone(frazil):
    frazil.write("in/a.csv", "id,name\n")
    frazil.write("in/b.csv", "id,name\n1,a\n")
    follower = follow(frazil, "in")
    follower.until(lambda: ids(frazil) == [1])
    frazil.write("in/a.csv", "2,b\n", append=True)
    follower.until(lambda: ids(frazil) == [1, 2])
    frazil.write("in/a.csv", "name,id\nc,3\n")
    follower.until(lambda: ids(frazil) == [1, 2, 3])
    follower.stop()


def test_compressed_file_is_taken_once_it_is_whole(frazil):
    whole = gzip.compress(b'{"id":1}\n{"id":2}\n')
    frazil.write("in/a.gz", whole[:-5])
    follower = follow(frazil, "in")
    follower.until(lambda: "truncated" in follower.stderr)
    frazil.write("in/a.gz", whole[-5:], append=True)
    follower.until(lambda: ids(frazil) == [1, 2])
    follower.stop()


def test_edited_file_is_reported_and_not_loaded_again(frazil):
    frazil.write("in/a.json", [{"id": 1}, {"id": 2}])
    follower = follow(frazil, "in")
    follower.until(lambda: ids(frazil) == [1, 2])
    frazil.write("in/a.json", [{"id": 1}, {"id": 77}])
    follower.until(lambda: "has changed" in follower.stderr)
    frazil.write("in/b.json", [{"id": 3}])
    follower.until(lambda: ids(frazil) == [1, 2, 3])
    follower.stop(status=1)


@pytest.mark.parametrize("source", INPUTS)
@pytest.mark.parametrize("style", STYLES)
def test_rotation_while_following(frazil, style, source):
    log = Log(frazil, style)
    follower = follow(frazil, source)
    for _ in range(3):
        log.write()
        follower.until(lambda: ids(frazil) == log.written)
        log.write()
        log.rotate()
    follower.until(lambda: ids(frazil) == log.written)
    follower.stop()
    assert frazil.load(source, *TABLE)["records"] == 0


@pytest.mark.parametrize("source", INPUTS)
@pytest.mark.parametrize("style", STYLES)
def test_rotation_between_runs(frazil, style, source):
    log = Log(frazil, style)
    log.write()
    frazil.load(source, *TABLE)
    for rotations in (1, 3):
        for _ in range(rotations):
            log.write()
            log.rotate()
        log.write()
        frazil.load(source, *TABLE)
        assert ids(frazil) == log.written
    assert frazil.load("logs", *TABLE)["records"] == 0


def test_writer_goes_on_with_a_file_that_was_moved_away(frazil):
    path = frazil.write("logs/app.log", [{"id": 1}])
    follower = follow(frazil, "logs")
    follower.until(lambda: ids(frazil) == [1])
    path.rename(frazil.dir / "elsewhere")
    frazil.write("logs/app.log", [{"id": 2}])
    follower.until(lambda: ids(frazil) == [1, 2])
    frazil.write("elsewhere", [{"id": 3}], append=True)
    follower.until(lambda: ids(frazil) == [1, 2, 3])
    follower.stop()


def test_lines_between_copy_and_truncate(frazil):
    path = frazil.write("logs/app.log", [{"id": 1}])
    follower = follow(frazil, "logs")
    follower.until(lambda: ids(frazil) == [1])
    shutil.copyfile(path, frazil.dir / "logs/app.log.1")
    frazil.write("logs/app.log", [{"id": 2}], append=True)
    follower.until(lambda: ids(frazil) == [1, 2])
    follower.stop()
    frazil.write("logs/app.log", [{"id": 3}])
    frazil.load("logs", *TABLE)
    assert ids(frazil) == [1, 2, 3]


@pytest.mark.parametrize("source", INPUTS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("FRAZIL_ROTATION_SEEDS", "2"))))
def test_random_rotations_and_kills(frazil, seed, source):
    chance = random.Random(seed)
    log = Log(frazil, STYLES[seed % len(STYLES)])
    log.write()
    follower = follow(frazil, source)
    follower.until(lambda: ids(frazil) == log.written)
    for _ in range(40):
        log.write(chance.randint(1, 5))
        time.sleep(chance.random() / 10)  # Varies where the follower is; nothing waits on it.
        if chance.random() < 0.3:
            log.rotate()
        if chance.random() < 0.15:
            follower.kill()
            follower = follow(frazil, source)
    log.write()
    follower.until(lambda: set(ids(frazil)) == set(log.written))
    follower.kill()
    frazil.load(source, *TABLE)
    assert ids(frazil) == log.written


@pytest.mark.parametrize(
    ("start", "rest"), [('{"id":1}\n', '{"id":2}\n{"id":'), ("id,x\n1,a\n", "2,b\n3")]
)
def test_slow_pipe_is_committed_line_by_line(frazil, start, rest):
    load = frazil.start_load("-", *TABLE, "--commit-interval", "50ms")
    load.feed(start)
    load.until(lambda: ids(frazil) == [1])
    load.feed(rest)
    assert "in the middle of a record" in load.stop().stderr
    assert ids(frazil) == [1, 2]

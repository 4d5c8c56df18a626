"""What automatic upkeep deletes, and all that it must not."""

import shutil
import uuid

import pyarrow as pa
import pytest

from support.catalogs import java_rest_lake, new_namespace
from support.paths import local_path
from support.proxy import Hold, Proxy
from support.rest import COMMIT, RestProxy, store_settings
from support.upkeep import Stream, age, files_in, property_flags, totals

ONE_SNAPSHOT = {"history.expire.max-snapshot-age-ms": 0}
NO_WAIT = {"frazil.upkeep.keep-replaced-ms": 0}


def replace(frazil, number, properties=None, *flags, table="n.t"):
    arguments = ("-", "--table", table, "--mode", "replace", *property_flags(properties or {}))
    return frazil.load(*arguments, *flags, input=f'{{"id": {number}}}\n').stderr


def folder_of(frazil, table="n.t"):
    return local_path(frazil.table(table).location())


def create_in(frazil, table, folder, properties=None):
    schema = pa.schema([("id", pa.int64())])
    frazil.catalog.create_table(table, schema, f"file://{folder}", properties=properties or {})


def data_files(frazil):
    return files_in(folder_of(frazil) / "data")


def make_orphans_due(frazil, table="n.t"):
    with frazil.catalog.load_table(table).transaction() as change:
        change.set_properties({"frazil.upkeep.agenda": '{"version":1,"orphans-removed-ms":0}'})


def stray(folder, name="data/{}.parquet"):
    path = folder / name.format(uuid.uuid4())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("stray")
    return path


def test_metadata_levels_off_and_idling_adds_nothing(frazil):
    properties = NO_WAIT | {"frazil.upkeep.max-snapshots": 20}
    properties["write.metadata.previous-versions-max"] = 5
    stream = Stream(frazil, "n.t", *property_flags(properties))
    sizes, lengths = [], []
    for number in range(120):
        stream.commit([{"id": number}])
        if number % 30 == 29:
            sizes.append(len(files_in(folder_of(frazil))))
            lengths.append(len(frazil.table("n.t").metadata.model_dump_json()))
    assert max(lengths) < 1.5 * lengths[0]
    stream.finish()
    found = totals(frazil, "n.t")
    assert found["snapshots"] <= 20
    assert found["manifests"] <= 16
    assert max(sizes) < 140
    assert len(list(folder_of(frazil).glob("metadata/*.metadata.json"))) == 6
    assert frazil.rows("n.t", order_by="id") == [{"id": n} for n in range(120)]
    # Nothing was left behind but what the table knows.
    query = "CALL system.remove_orphan_files('n.t', older_than => now(), dry_run => true)"
    assert frazil.sql(query) == []

    location = frazil.table("n.t").metadata_location
    frazil.load("-", "--table", "n.t", input="")
    assert frazil.table("n.t").metadata_location == location


def test_a_replaced_file_waits_and_a_later_run_deletes_it(frazil):
    replace(frazil, 1, ONE_SNAPSHOT)
    (old,) = data_files(frazil)
    assert "expired 1 snapshot" in replace(frazil, 2)
    age(files_in(folder_of(frazil)), days=9)
    make_orphans_due(frazil)
    replace(frazil, 3)
    assert old.exists()

    trash = folder_of(frazil) / "metadata/frazil-trash"
    first = min(files_in(trash))
    first.rename(trash / "1-due.json")
    make_orphans_due(frazil)
    assert "deleted 3 replaced files" in replace(frazil, 4)
    assert not old.exists()
    assert len(data_files(frazil)) == 3
    assert frazil.rows("n.t") == [{"id": 4}]


def test_the_newest_snapshots_stay_whatever_their_age(frazil):
    for number in range(5):
        replace(
            frazil, number, ONE_SNAPSHOT | NO_WAIT | {"history.expire.min-snapshots-to-keep": 3}
        )
    table = frazil.table("n.t")
    kept = [table.scan(snapshot_id=entry.snapshot_id) for entry in table.history()]
    assert [scan.to_arrow().to_pylist() for scan in kept] == [[{"id": n}] for n in (2, 3, 4)]
    assert len(data_files(frazil)) == len(table.snapshots()) == 3


def test_tags_and_branches_keep_their_files(frazil):
    replace(frazil, 1, ONE_SNAPSHOT | NO_WAIT)
    for number, kind in enumerate(["tag", "branch"], start=2):
        table = frazil.catalog.load_table("n.t")
        create = getattr(table.manage_snapshots(), f"create_{kind}")
        create(table.current_snapshot().snapshot_id, kind).commit()
        replace(frazil, number)
    replace(frazil, 4)
    assert len(data_files(frazil)) == totals(frazil, "n.t")["snapshots"] == 3
    for number, name in [(1, "tag"), (2, "branch"), (4, "main")]:
        assert frazil.rows("n.t", branch=name) == [{"id": number}]


def test_old_tags_and_branches_go_unless_they_have_an_age_of_their_own(frazil):
    replace(frazil, 1, ONE_SNAPSHOT | NO_WAIT)
    refs = ["TAG tag", "BRANCH branch", "TAG kept RETAIN 7 DAYS"]
    frazil.sql(";".join(f"ALTER TABLE n.t CREATE {ref}" for ref in refs))
    replace(frazil, 2)
    assert frazil.table("n.t").refs().keys() == {"main", "tag", "branch", "kept"}
    frazil.sql("ALTER TABLE n.t SET PROPERTIES ('history.expire.max-ref-age-ms' = 1)")
    replace(frazil, 3)
    assert frazil.table("n.t").refs().keys() == {"main", "kept"}
    assert (frazil.rows("n.t", branch="kept"), frazil.rows("n.t")) == ([{"id": 1}], [{"id": 3}])


@pytest.mark.parametrize("why", ["foreign", "gc", "off"])
def test_nothing_is_deleted_where_that_is_not_wanted(frazil, why):
    if why == "foreign":
        frazil.java.create("n.t", {"id": "long"})
    properties = ONE_SNAPSHOT | NO_WAIT | {"write.metadata.previous-versions-max": 1}
    flags = ["--maintenance", "off"] if why == "off" else []
    replace(frazil, 1, properties | ({"gc.enabled": "false"} if why == "gc" else {}), *flags)
    stray(folder_of(frazil))
    make_orphans_due(frazil)
    before = files_in(folder_of(frazil))
    age(before, days=9)
    for number in (2, 3):
        replace(frazil, number, {}, *flags)
    assert before <= files_in(folder_of(frazil))
    assert totals(frazil, "n.t")["snapshots"] == 3

    replace(frazil, 4, {"gc.enabled": "true", "frazil.upkeep.delete.enabled": "true"})
    # The second snapshot is the empty one of the orphans' removal.
    assert (totals(frazil, "n.t")["snapshots"], len(data_files(frazil))) == (2, 1)


def test_a_writer_whose_files_passed_for_orphans_writes_them_again(frazil):
    with RestProxy(java_rest_lake()) as catalog:
        frazil.use(catalog.lake())
        table = f"{new_namespace()}.t"
        replace(frazil, 1, table=table)
        before = files_in(folder_of(frazil, table))
        hold = Hold()
        catalog.on(COMMIT, hold, times=1)
        frazil.write("a.jsonl", [{"id": 2}])
        writer = frazil.start_load("a.jsonl", "--table", table)
        hold.await_request()
        waiting = files_in(folder_of(frazil, table)) - before
        age(waiting, days=4)
        frazil.run("maintain", table, *frazil.lake.flags)
        assert waiting and not any(path.exists() for path in waiting)
        hold.release()
        writer.wait()
        assert frazil.rows(table, order_by="id") == [{"id": 1}, {"id": 2}]


def test_orphans_go_after_the_safe_age(frazil):
    replace(frazil, 1)
    folder = folder_of(frazil)
    orphans = {stray(folder), stray(folder, "metadata/snap-1-{}.avro")}
    stray(folder, "data/export.parquet")
    stray(folder, "input/{}.parquet")
    outside = stray(frazil.dir / "outside", "{}.parquet")
    (folder / "data/link").symlink_to(outside.parent)
    create_in(frazil, "n.inner", folder / "data")
    replace(frazil, 1, table="n.inner")
    age(files_in(frazil.dir), days=4)
    age([stray(folder, "metadata/{}-m0.avro")], days=2)
    before = files_in(frazil.dir)
    replace(frazil, 2)
    assert before <= files_in(frazil.dir)

    make_orphans_due(frazil)
    replace(frazil, 3)
    # What lies in the inner table's folder may be its own.
    assert before - files_in(frazil.dir) == {path for path in orphans if path.suffix == ".avro"}
    shutil.rmtree(folder / "data/metadata")
    shutil.rmtree(folder / "data/data")
    frazil.catalog.drop_table("n.inner")
    before = files_in(frazil.dir)
    make_orphans_due(frazil)
    assert "deleted 1 orphan file" in replace(frazil, 4)
    assert before - files_in(frazil.dir) == {path for path in orphans if path.suffix == ".parquet"}


def test_a_folder_that_two_tables_share_loses_nothing(frazil):
    replace(frazil, 1)
    location = folder_of(frazil)
    frazil.catalog.rename_table("n.t", "n.old")
    create_in(frazil, "n.t", location, {"frazil.upkeep.delete.enabled": "true"})
    age(files_in(location), days=9)
    make_orphans_due(frazil)
    assert "belongs to another table" in replace(frazil, 2)
    assert frazil.rows("n.old") == [{"id": 1}]


def test_expiry_deletes_no_file_that_lies_elsewhere(frazil):
    replace(frazil, 1, ONE_SNAPSHOT | NO_WAIT)
    replace(frazil, 2, table="n.other")
    create_in(frazil, "n.inner", folder_of(frazil) / "inner")
    replace(frazil, 3, table="n.inner")
    borrowed = []
    for name in ("n.other", "n.inner"):
        borrowed += [task.file for task in frazil.table(name).scan().plan_files()]
    table = frazil.catalog.load_table("n.t")
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        for file in borrowed:
            append.append_data_file(file)
    assert frazil.rows("n.t", order_by="id") == [{"id": n} for n in (1, 2, 3)]
    replace(frazil, 4)
    assert len(data_files(frazil)) == 1
    assert frazil.rows("n.other") + frazil.rows("n.inner") == [{"id": 2}, {"id": 3}]


def test_a_held_commit_and_a_tag_survive_the_procedures(frazil, minio):
    table = f"{new_namespace()}.t"
    hold = Hold()
    with Proxy(minio.url) as store, RestProxy(java_rest_lake(minio)) as catalog:
        frazil.use(catalog.lake(minio.properties | store_settings(store)))
        replace(frazil, 1, ONE_SNAPSHOT, "--maintenance", "off", table=table)
        loaded = frazil.catalog.load_table(table)
        loaded.manage_snapshots().create_tag(loaded.current_snapshot().snapshot_id, "old").commit()
        for number in (2, 3):
            replace(frazil, number, {}, "--maintenance", "off", table=table)
        catalog.on(COMMIT, hold, times=1)
        frazil.write("a.jsonl", [{"id": 4}])
        held = frazil.start_load("a.jsonl", "--table", table)
        hold.await_request()
        for procedure in ("remove_orphan_files", "expire_snapshots"):
            frazil.sql(f"CALL system.{procedure}('{table}')")
        assert totals(frazil, table)["snapshots"] == 2
        hold.release()
        held.wait()
    assert frazil.rows(table, order_by="id") == [{"id": 3}, {"id": 4}]
    assert frazil.rows(table, branch="old") == [{"id": 1}]


def test_a_running_sink_stops_deleting_when_told(frazil):
    stream = Stream(frazil, "n.t", *property_flags(NO_WAIT | {"frazil.upkeep.max-snapshots": 1}))
    stream.commit([{"id": 1}])
    frazil.sql("ALTER TABLE n.t SET PROPERTIES ('frazil.upkeep.delete.enabled' = 'false')")
    for number in (2, 3):
        stream.commit([{"id": number}])
    stream.finish()
    assert totals(frazil, "n.t")["snapshots"] == 3


def test_a_shared_folder_keeps_the_other_tables_files(frazil):
    replace(frazil, 1, ONE_SNAPSHOT)
    replace(frazil, 2)
    frazil.sql("ALTER TABLE n.t RENAME TO u")
    theirs = files_in(folder_of(frazil, "n.u"))
    replace(frazil, 3)
    age(files_in(folder_of(frazil)), days=9)
    assert "orphans stay" in frazil.run("maintain", "n.t").stdout
    frazil.sql("DROP TABLE n.t PURGE")
    lost = theirs - files_in(folder_of(frazil, "n.u"))
    assert {path.name for path in lost} <= {"version-hint.text"}

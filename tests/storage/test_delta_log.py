"""What every store's table does: formats, transactions, compaction and retention."""

import operator
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError
from hypothesis import given
from hypothesis import strategies as st

from dq_core import StoreError
from dq_core.storage.delta import DeltaLog, all_of, among, compaction, scanning, where
from dq_core.storage.delta import log as delta

SCHEMA = pa.schema({"monitor": pa.string(), "value": pa.int64()})


def fill(log, values):
    for value in values:
        log.append([{"monitor": f"m{value % 3}", "value": value}])


def test_an_older_format_opens_unchanged_and_is_upgraded_by_a_write(tmp_path):
    old = DeltaLog(tmp_path, SCHEMA)
    new = DeltaLog(tmp_path, SCHEMA.append(pa.field("note", pa.string())), format_version=2)
    fill(old, [1])
    assert new.read(columns=["note"], ordered=False).to_pylist() == [{"note": None}]
    assert new.stored_format() == 1

    for value in range(2, 20):
        new.append([{"monitor": "m", "value": value, "note": "new"}])
    assert new.read()["note"].to_pylist() == [None, *["new"] * 18]
    with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
        old.read()


def test_updates_from_many_writers_are_serial(tmp_path):
    def count(_):
        def add_one(rows):
            return where("monitor", "=", "m"), [{"monitor": "m", "value": sum(rows["value"].to_pylist()) + 1}]

        DeltaLog(tmp_path, SCHEMA).update(where("monitor", "=", "m"), add_one)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(24)))
    assert DeltaLog(tmp_path, SCHEMA).read()["value"].to_pylist() == [24]


def test_an_update_that_changes_nothing_creates_nothing(tmp_path):
    log = DeltaLog(tmp_path / "absent", SCHEMA)
    assert log.update(where("value", ">", 0), lambda rows: (None, [])) is None
    assert log.revision() is None


def test_compaction_sorts_by_the_key_and_keeps_the_order_of_writes(tmp_path):
    log = DeltaLog(tmp_path, SCHEMA, key=["monitor"])
    fill(log, range(17))
    (file,) = DeltaTable(tmp_path).file_uris()
    assert pq.read_table(file)["monitor"].to_pylist() == sorted(f"m{value % 3}" for value in range(17))
    assert log.read()["value"].to_pylist() == list(range(17))


def test_a_compaction_neither_loses_nor_revives_what_others_wrote_meanwhile(tmp_path, monkeypatch):
    log = DeltaLog(tmp_path, SCHEMA)
    fill(log, range(5))
    stale = [DeltaTable(tmp_path) for _ in range(2)]
    fill(log, [5])
    monkeypatch.setattr(compaction, "_MOST_SMALL_FILES", 1)
    monkeypatch.setattr(DeltaTable, "vacuum", lambda *_, **__: None)  # which would refresh the snapshot
    log._tidy(stale[0])
    log.delete(where("value", "=", 0))
    with pytest.raises(CommitFailedError):
        log._tidy(stale[1])
    assert log.read()["value"].to_pylist() == [1, 2, 3, 4, 5]


def test_a_snapshot_outlasts_compactions_also_in_a_table_made_with_seconds_of_retention(
    tmp_path, monkeypatch
):
    log = DeltaLog(tmp_path, SCHEMA)
    with monkeypatch.context() as patch:
        patch.setattr(delta, "_PROPERTIES", dict.fromkeys(delta._RETENTIONS, "interval 20 seconds"))
        fill(log, range(20))
    yesterday = time.time() - 86_400
    for path in tmp_path.rglob("*"):
        os.utime(path, (yesterday, yesterday))

    held = DeltaTable(tmp_path)
    fill(log, range(20, 56))
    assert sorted(pa.table(held.scan())["value"].to_pylist()) == list(range(20))
    properties = DeltaTable(tmp_path).metadata().configuration
    assert {properties[name] for name in delta._RETENTIONS} == {"interval 2 hours"}


def test_replaced_files_are_deleted_after_the_retention(tmp_path, monkeypatch):
    for name in delta._RETENTIONS:
        monkeypatch.setitem(delta._PROPERTIES, name, "interval 2 seconds")
    monkeypatch.setattr(compaction, "_MOST_SMALL_FILES", 4)
    log = DeltaLog(tmp_path, SCHEMA)
    fill(log, range(5))
    written = set(tmp_path.glob("*.parquet"))
    time.sleep(2.1)
    fill(log, range(4))
    assert (len(written), sum(file.exists() for file in written)) == (6, 1)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_is_told_what_to_do(tmp_path):
    script = """
import os, sys, pyarrow as pa
from dq_core.storage.delta import DeltaLog
log = DeltaLog(sys.argv[1], pa.schema({"value": pa.int64()}))
log.append([{"value": 1}])
os.wait() if os.fork() else log.read()
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "StoreError: This process was forked" in done.stderr
    assert "PanicException" not in done.stderr


def test_large_writes_are_compacted_too(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "SMALL_FILE_BYTES", 1)
    fill(DeltaLog(tmp_path, SCHEMA), range(17))
    assert len(DeltaTable(tmp_path).file_uris()) == 1


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Small files on both sides of a large one, and a small one that a slow writer began before it."""
    log = DeltaLog(tmp_path_factory.mktemp("100% mixed"), SCHEMA)
    fill(log, range(3))
    early = log.read().to_pylist()[0]
    log.append([{"monitor": os.urandom(200_000).hex(), "value": value} for value in range(2)])
    log.append([{"monitor": None, "value": 1}, {"monitor": "it's", "value": None}])
    late = pa.Table.from_pylist([early, early | {"write_id": "9"}], log.read().schema)
    write_deltalake(log.location, late, mode="append")
    fill(log, range(3, 6))
    return log


conditions = st.recursive(
    st.builds(where, st.just("value"), st.sampled_from(["=", "<>", "<=", ">=", ">"]), st.integers(0, 5))
    | st.builds(
        among,
        st.just("monitor"),
        st.lists(st.sampled_from(["m0", "m1", "it's"]), min_size=1),
        negated=st.booleans(),
    ),
    lambda parts: st.builds(all_of, st.lists(parts, min_size=1)) | st.builds(operator.or_, parts, parts),
    max_leaves=4,
)


@given(st.none() | conditions)
def test_a_read_gives_what_delta_rs_gives(mixed, condition):
    expected = pa.table(DeltaTable(mixed.location).scan(predicate=condition and condition.sql))
    assert sorted(map(str, mixed.read(condition).to_pylist())) == sorted(map(str, expected.to_pylist()))


def test_a_small_file_is_decoded_once(tmp_path, monkeypatch):
    opened, parquet_file = [], pq.ParquetFile
    monkeypatch.setattr(scanning.pq, "ParquetFile", lambda path: opened.append(path) or parquet_file(path))
    for value in range(4):
        fill(DeltaLog(tmp_path, SCHEMA), [value])
        assert DeltaLog(tmp_path, SCHEMA).read()["value"].to_pylist() == list(range(value + 1))
    assert len(opened) == 4


def test_a_restored_copy_that_reaches_the_same_version_is_read_afresh(tmp_path):
    log = DeltaLog(tmp_path / "table", SCHEMA)
    fill(log, [0])
    shutil.copytree(log.location, tmp_path / "backup")
    for value in (1, 2):
        shutil.rmtree(log.location)
        shutil.copytree(tmp_path / "backup", log.location)
        fill(log, [value])
        assert log.read()["value"].to_pylist() == [0, value]
    assert (log.delete(None), len(log.read())) == (2, 0)

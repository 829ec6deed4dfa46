"""What every store's table does: formats, transactions, compaction and retention."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError

from dq_core import StoreError
from dq_core.storage.delta import DeltaLog, compaction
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
            return "monitor = 'm'", [{"monitor": "m", "value": sum(rows["value"].to_pylist()) + 1}]

        DeltaLog(tmp_path, SCHEMA).update("monitor = 'm'", add_one)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(24)))
    assert DeltaLog(tmp_path, SCHEMA).read()["value"].to_pylist() == [24]


def test_an_update_that_changes_nothing_creates_nothing(tmp_path):
    log = DeltaLog(tmp_path / "absent", SCHEMA)
    assert log.update("true", lambda rows: (None, [])) is None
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
    log.delete("value = 0")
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
    monkeypatch.setattr(compaction, "_SMALL_FILE_BYTES", 1)
    fill(DeltaLog(tmp_path, SCHEMA), range(17))
    assert len(DeltaTable(tmp_path).file_uris()) == 1

"""The Delta history under faults: nothing acknowledged is lost or doubled."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError

import dq_core as dq
from dq_core.storage.delta import compaction
from dq_core.storage.delta import log as delta
from tests.metrics.batches import WITHIN_A_FIFTH, day, judge, rows

WRITER = """
import sys
import dq_core as dq

location, name, count = sys.argv[1:]
repository = dq.DeltaRepository(location)
print("ready", flush=True)
sys.stdin.readline()
for number in range(int(count)):
    checks = [dq.MetricCheck(dq.ExternalMetric(metric, number)) for metric in "ab"]
    dq.verify(None, checks, repository=repository, key=dq.ResultKey(number, {"writer": name}))
    print(number, flush=True)
"""


def start_writers(location, names, count):
    """They all begin at the same moment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, location, name, str(count)], **pipes)
        for name in names
    ]
    for writer in writers:
        assert writer.stdout.readline() == "ready\n"
    for writer in writers:
        writer.stdin.close()
    return writers


def stored_rows(location):
    return pa.table(DeltaTable(location).scan()).num_rows


def test_eight_processes_create_write_and_compact_at_once(tmp_path):
    for writer in start_writers(tmp_path, "12345678", 6):
        with writer:
            assert writer.wait() == 0
    assert len(dq.DeltaRepository(tmp_path).load()) == stored_rows(tmp_path) == 8 * 6 * 2
    assert len(DeltaTable(tmp_path).file_uris()) < 8 * 6 / 2


# The 17th write is followed by the first compaction, which makes the 18th data file.
@pytest.mark.parametrize("files", [1, 5, 18], ids=["first write", "write", "compaction"])
def test_a_killed_writer_leaves_whole_batches(tmp_path, files):
    (writer,) = start_writers(tmp_path, ["killed"], 1000)
    with writer:
        while len(list(tmp_path.glob("*.parquet*"))) < files and writer.poll() is None:
            time.sleep(0.0002)
        writer.kill()
        acknowledged = len(writer.stdout.readlines())
    repository = dq.DeltaRepository(tmp_path)
    assert acknowledged >= files - 2
    kept = len(repository.keys())
    assert kept in (acknowledged, acknowledged + 1)
    assert repository.load()["value"].tolist() == [number for number in range(kept) for _ in "ab"]
    judge(repository, 0, 1)
    assert len(repository.load()) == stored_rows(tmp_path) == 2 * kept + 1


@pytest.mark.parametrize("lands", [True, False])
def test_a_commit_whose_answer_is_lost_is_written_once(tmp_path, monkeypatch, lands):
    def lose_the_answer(*arguments, **options):
        monkeypatch.setattr(delta, "write_deltalake", write_deltalake)
        if lands:
            write_deltalake(*arguments, **options)
        raise CommitFailedError("timed out")

    monkeypatch.setattr(delta, "write_deltalake", lose_the_answer)
    judge(dq.DeltaRepository(tmp_path), 0, 1)
    assert stored_rows(tmp_path) == 1


def test_a_writer_that_stalls_while_the_log_is_trimmed_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(delta._PROPERTIES, "delta.logRetentionDuration", "interval 0 seconds")
    monkeypatch.setattr(compaction, "_MOST_SMALL_FILES", 1)
    monkeypatch.setattr(delta, "_STALLED_SECONDS", 0)
    repository = dq.DeltaRepository(tmp_path)

    def stall(*arguments, **options):
        monkeypatch.setattr(delta, "write_deltalake", write_deltalake)
        for number in range(1, 5):
            judge(repository, number, number)
        assert not (tmp_path / "_delta_log" / f"{1:020}.json").exists()
        write_deltalake(*arguments, **options)

    monkeypatch.setattr(delta, "write_deltalake", stall)
    judge(repository, 0, 0)
    assert repository.load()["value"].tolist() == [0, 1, 2, 3, 4]
    assert stored_rows(tmp_path) == 5


def test_a_year_of_batches_is_one_commit(tmp_path):
    checks = [dq.MetricCheck(dq.ExternalMetric("m", 1), WITHIN_A_FIFTH)]
    dq.verify_many(
        [(day(number), None) for number in range(365)], checks, repository=dq.DeltaRepository(tmp_path)
    )
    assert (DeltaTable(tmp_path).version(), stored_rows(tmp_path)) == (1, 365)


def test_reading_creates_nothing(tmp_path):
    assert dq.DeltaRepository(tmp_path / "absent").load().empty
    assert not (tmp_path / "absent").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_store_can_be_read_and_fails_a_check(tmp_path):
    judge(dq.DeltaRepository(tmp_path), 0, 1)
    script = """
import sys, dq_core as dq
repository = dq.DeltaRepository(sys.argv[1])
print(len(repository.load()))
dq.verify(None, [dq.MetricCheck(dq.ExternalMetric("m", 1))], repository=repository)
"""
    # Permissions bind root only once it has given up the right to override them.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_user and (not shutil.which("setpriv") or subprocess.run([*as_user, "true"]).returncode):
        pytest.skip("root is not bound by permissions here")
    for folder in (tmp_path, tmp_path / "_delta_log"):
        folder.chmod(0o555)
    done = subprocess.run([*as_user, sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "1\n")
    assert f"StoreError: Cannot write the Delta table at {tmp_path}" in done.stderr
    assert stored_rows(tmp_path) == 1


def test_a_damaged_data_file_is_an_error_and_not_a_fresh_start(tmp_path):
    repository = dq.DeltaRepository(tmp_path)
    judge(repository, 0, 1)
    next(tmp_path.glob("*.parquet")).write_bytes(b"damaged")
    with pytest.raises(dq.StoreError, match="Cannot read"):
        judge(repository, 1, 1)


def test_someone_elses_table_is_left_alone(tmp_path):
    write_deltalake(tmp_path, rows(3))
    with pytest.raises(dq.StoreError, match="holds something else"):
        dq.DeltaRepository(tmp_path).prune("2100-01-01")
    assert stored_rows(tmp_path) == 3


def test_a_path_that_delta_cannot_take_is_refused(tmp_path):
    with pytest.raises(dq.StoreError, match="cannot hold '\\['"):
        judge(dq.DeltaRepository(tmp_path / "reports [old]"), 0, 1)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(delta._PROPERTIES, "dq.format", "99")
        judge(dq.DeltaRepository(tmp_path), 0, 1)
    with pytest.raises(dq.StoreError, match="Upgrade"):
        dq.DeltaRepository(tmp_path).load()


def test_a_history_of_format_1_opens(tmp_path):
    """Never regenerate the fixture: users have tables like it."""
    repository = dq.DeltaRepository(
        shutil.copytree(Path(__file__).parent / "history_format_1", tmp_path / "copy")
    )
    checks = [dq.MetricCheck(each) for each in (dq.Size(), dq.Mean("x", where="x > 0"))]
    result = dq.verify(rows(10), checks, repository=repository, key=day(12, dataset="orders"))
    # Twelve days, less two before a restart and one that was excluded.
    assert [(each.status, each.history_length) for each in result.verdicts] == [("anomaly", 9)] * 2
    assert [each.expected for each in result.verdicts] == pytest.approx([100, 50])

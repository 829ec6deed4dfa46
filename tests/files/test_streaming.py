"""Parquet and Delta give the answers of the same rows in memory, without being read whole."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import dq_core
from dq_core import DataError, engines, files
from dq_core.files.stream import BatchStream
from tests.storage import samples


@pytest.fixture(params=["file", "folder", "delta"])
def stored(request, tmp_path):
    table = pa.table(samples.orders(3_000, seed=1))
    if request.param == "delta":
        write_deltalake(tmp_path / "rows", table)
    elif request.param == "folder":
        (tmp_path / "rows").mkdir()
        for start in (0, 1_000, 2_000):
            pq.write_table(table[start : start + 1_000], tmp_path / "rows" / f"{start}.parquet")
    else:
        pq.write_table(table, tmp_path / "rows.parquet", row_group_size=700)
    return files.read(next(tmp_path.iterdir())), table


@pytest.fixture
def never_whole(monkeypatch):
    monkeypatch.setattr(BatchStream, "table", lambda *_: pytest.fail("The table was read whole."))


def test_the_frame_is_checked_measured_and_learned_from(stored, never_whole):
    source, table = stored
    assert samples.model().check(source.frame) == samples.model().check(table)
    mean = dq_core.Mean("price")
    assert dq_core.measure(source.frame, [mean])[0].value == pytest.approx(
        dq_core.measure(table, [mean])[0].value
    )
    assert dq_core.train(source.frame, trees=5, ensemble_size=1).training_rows == source.row_count == 3_000


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_scores_are_written_a_batch_at_a_time(stored, suffix, tmp_path, monkeypatch):
    (source, table), model = stored, samples.model()
    with monkeypatch.context() as patch:
        patch.setattr(BatchStream, "table", lambda *_: pytest.fail("The table was read whole."))
        patch.setattr("dq_core.files.writing._BATCH_CELLS", 16 * 1_100)
        files.write(
            source, model.scorer(90, available=source.columns), tmp_path / f"out.{suffix}", "dq_is_anomaly"
        )
    expected = model.score(table, 90)
    expected = expected.filter(expected["dq_is_anomaly"])
    written = files.read(tmp_path / f"out.{suffix}").table
    assert len(written) > 50
    assert (
        written.select(["price", "dq_score"]).to_pydict()
        == expected.select(["price", "dq_score"]).to_pydict()
    )


def test_a_range_of_the_frame_is_streamed_too(stored, never_whole):
    source, table = stored
    some = engines.wrap(engines.wrap(source.frame).between("qty", 2, 5))
    assert some.count() == sum(2 <= qty < 5 for qty in table["qty"].to_pylist()) > 0
    assert set(some.sample(["qty"], 3_000, seed=0)["qty"].to_pylist()) == {2, 3, 4}


@pytest.mark.parametrize(
    "kind", [pa.string_view(), pa.dictionary(pa.int32(), pa.string()), pa.float16(), pa.null()]
)
def test_odd_types_stream_as_they_are_read_whole(tmp_path, kind):
    values = pa.array([1.5, None] * 20_000).cast(kind if kind == pa.float16() else pa.string())
    pq.write_table(
        pa.table({"a": pa.nulls(9) if kind == pa.null() else values.cast(kind)}),
        tmp_path / "a.parquet",
        7_000,
    )
    source = files.read(tmp_path / "a.parquet")
    streamed, whole = (
        dq_core.measure(rows, [dq_core.Completeness("a")])[0].value for rows in (source.frame, source.table)
    )
    assert streamed == whole == (0 if kind == pa.null() else 0.5)
    assert engines.wrap(source.frame).sample(["a"], 5, seed=0).num_rows == 5


def test_a_table_without_rows_keeps_its_columns(tmp_path):
    pq.write_table(pa.table(samples.orders())[:0], tmp_path / "empty.parquet")
    source = files.read(tmp_path / "empty.parquet")
    scorer = samples.model().scorer(available=source.columns)
    for name in ("out.parquet", "out.csv"):
        files.write(source, scorer, tmp_path / name)
        assert files.read(tmp_path / name).columns == [*source.columns, *scorer.schema.names]


def test_damage_past_the_footer_names_the_file(tmp_path):
    path = tmp_path / "damaged.parquet"
    pq.write_table(pa.table({"a": range(1_000)}), path)
    path.write_bytes(b"PAR1" + bytes(200) + path.read_bytes()[204:])
    with pytest.raises(DataError, match=r"Cannot read .*damaged\.parquet"):
        files.read(path).frame.table(["a"])

import csv
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dq_core import ConfigError, DataError, files

ADDED = pa.table(
    {
        "dq_score": [0.25, 0.75],
        "dq_contributions": pa.array([None, [("price", 100.0)]], pa.map_(pa.string(), pa.float64())),
    }
)


@pytest.fixture
def convert(tmp_path):
    def convert(content, source, output, **options):
        path = tmp_path / source
        pq.write_table(content, path) if isinstance(content, pa.Table) else path.write_bytes(content.encode())
        files.write(files.read(path), ADDED, tmp_path / output, **options)
        return tmp_path / output

    return convert


def records(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_cells_come_back_as_they_were(convert):
    content = 'id,a,A,,when\n007,1.50, x ,"(1,200.00)",31/01/2024\n010,NA,"y ""z""",-3,1/2/2024\n'
    assert convert(content, "in.csv", "out.csv").read_text() == (
        "id,a,A,,when,dq_score,dq_contributions\n"
        '007,1.50, x ,"(1,200.00)",31/01/2024,0.25,\n'
        '010,NA,"y ""z""",-3,1/2/2024,0.75,"{""price"":100.0}"\n'
    )


def test_semicolons_and_decimal_commas_are_kept(convert):
    lines = convert("id;price\n007;1,5\n008;-2\n", "in.csv", "out.csv").read_text().splitlines()
    assert lines[1] == "007;1,5;0,25;"


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_no_cell_becomes_a_formula(convert, formula):
    table = pa.table({formula: [formula, "-5"], "coded": pa.array([formula, "-"]).dictionary_encode()})
    header, first, second = records(convert(table, "in.parquet", "out.csv"))
    assert [header[0], *first[:2]] == [f"'{formula}"] * 3
    assert second[:2] == ["-5", "-"]


def test_csv_to_parquet_has_types_and_whole_identifiers(convert):
    path = convert("id,qty,day,note\n007,1,2024-01-31, N/A\n010,,2024-02-01,x\n", "in.csv", "out.parquet")
    first = pq.read_table(path).drop_columns(ADDED.column_names).to_pylist()[0]
    assert first == {"id": "007", "qty": 1, "day": date(2024, 1, 31), "note": " N/A"}


def test_json_objects_come_back_as_they_were(convert):
    content = '{"id": "12", "big": 123456789012345678901234, "x": 1.10, "n": {"é": [1, "a,b"]} }\n{}\n'
    first, second = convert(content, "in.jsonl", "out.jsonl").read_text(encoding="utf-8").splitlines()
    assert first == content.partition(" }\n")[0] + ',"dq_score":0.25,"dq_contributions":null}'
    assert json.loads(second) == {"dq_score": 0.75, "dq_contributions": {"price": 100}}


def test_parquet_to_json_lines(convert):
    table = pa.table({"it's": [float("nan"), 1.5], "tags": [["a"], []], "day": [date(2024, 1, 31), None]})
    first = json.loads(convert(table, "in.parquet", "out.jsonl").read_text().splitlines()[0])
    assert first == {
        "it's": None,
        "tags": ["a"],
        "day": "2024-01-31",
        "dq_score": 0.25,
        "dq_contributions": None,
    }


def test_old_scores_are_replaced_and_rows_can_be_chosen(convert):
    path = convert("dq_score,id\n0.9,a\n0.9,b\n", "in.csv", "out.csv", keep=pa.array([False, True]))
    assert [record[:2] for record in records(path)] == [["id", "dq_score"], ["b", "0.75"]]


@given(st.lists(st.text('ab,;"\n é#', min_size=1), min_size=2, max_size=2))
def test_any_text_survives_csv(tmp_path_factory, cells):
    path, table = tmp_path_factory.mktemp("out") / "out.csv", pa.table({"text": cells})
    files.write(files.Source(table), ADDED, path)
    assert [record[0] for record in records(path)[1:]] == cells


def test_rows_stay_in_order_in_a_large_file(tmp_path):
    table = pa.table({"number": range(400_000)})
    files.write(files.Source(table), table.rename_columns(["again"]), tmp_path / "out.csv")
    assert files.read(tmp_path / "out.csv").table["number"].equals(table["number"])


def test_the_input_is_never_the_output(tmp_path):
    for output, source in (("a.csv", "a.csv"), ("data/a.parquet", "data")):
        with pytest.raises(ConfigError, match="would change the input"):
            files.check_output(tmp_path / output, tmp_path / source)


def test_a_failed_write_leaves_nothing(convert, tmp_path):
    (tmp_path / "out.csv").mkdir()
    with pytest.raises(DataError, match="Cannot write"):
        convert("a\n1\n2\n", "in.csv", "out.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]

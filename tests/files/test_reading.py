import gzip
import traceback
from datetime import UTC, date, datetime, time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_core
from dq_core import DataError, files
from dq_core.columns import ColumnType

CLEAN = 'id,city,price\n001,Zürich,1.5\n002,"Paris, TX",20\n003,Oslo,-3.25\n'
ROWS = {"id": ["001", "002", "003"], "city": ["Zürich", "Paris, TX", "Oslo"], "price": [1.5, 20, -3.25]}
MANY = [str(number) for number in range(30)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.csv", types=None, **options):
        path = tmp_path / "my [files]" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.read(path, files.ReadOptions(**options), types)

    return read


@pytest.fixture
def column(read):
    def column(cells, **options):
        return (
            read("x\tother\n" + "".join(f"{cell}\tz\n" for cell in cells), **options).table["x"].to_pylist()
        )

    return column


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2) + "\x1a",
        CLEAN.rstrip(),
        CLEAN.replace("\n003", "\n\n  \n,,\n003") + "\n,,\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("Zürich", " Zu\u0308rich "),
        "Orders,,\nExported by: me,,\n,,\n" + CLEAN,
        "Orders\n\n" + CLEAN,
        CLEAN + "Total,,18.25\n",
        'id, city, price\n001, Zürich, 1.5\n002, "Paris, TX", 20\n003, Oslo, -3.25\n',
        "sep=;\nid;city;price\n001;Zürich;1,5\n002;Paris, TX;20\n003;Oslo;-3,25\n",
        '"id"|"city"|"price"\n"001"|"Zürich"|"1.5"\n"002"|"Paris, TX"|"20"\n"003"|"Oslo"|"-3.25"\n',
    ],
)
def test_a_csv_file_reads_alike_however_it_was_saved(read, content):
    assert read(content).table.to_pydict() == ROWS


def test_other_encodings_and_compression(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").table.to_pydict() == ROWS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").table.to_pydict() == ROWS
    assert read(gzip.compress(CLEAN.encode()), "FILE.CSV.gz").table.to_pydict() == ROWS


def test_what_is_skipped_is_said(read):
    notes = read("Orders\n\n" + CLEAN + ",,\nTotal,,18.25\n").notes
    assert notes == (
        "The header is taken from line 3.",
        "Rows without any value are left out: 1.",
        "The last row holds totals, and is left out.",
    )


def test_many_rows_without_a_value_are_data(read):
    assert read("a,b\n1,x\n,\n,\n2,y\n,\n").table["a"].to_pylist() == [1, None, None, 2]


def test_odd_but_sound_files(read):
    assert read("a,b\n").table.shape == (0, 2)
    assert read('price\n1.5\n""\n2\n').table.to_pydict() == {"price": [1.5, None, 2]}
    assert read('a,b\r\n"x\r\ny",1\r\n').table["a"].to_pylist() == ["x\r\ny"]
    assert read(",a\n0,x\n").table.column_names == ["column_1", "a"]
    assert read("0,1,2\n5,7,9\n").table.column_names == ["0", "1", "2"]
    assert read(f'a,b\n"x\ny",{"z" * 2_000_000}\n').table.to_pydict() == {
        "a": ["x\ny"],
        "b": ["z" * 2_000_000],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (CLEAN + "004,Rome\n", "Row 4 has 2 fields, but the header on line 1 has 3"),
        (CLEAN.partition("\n")[2], "Line 1 looks like data"),
        pytest.param(",".join(f"c{number}" for number in range(10_001)), "limit is 10,000", id="wide"),
        ("a,b,a\n1,2,3\n", "repeats 'a'"),
        ('a,b\n1,"x\n2,y\n3,z\n', "quote is not closed.* line 2"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=f"file.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "", "NA", "n/a", "-", "#DIV/0!", "NULL"], [1, 2, *[None] * 6]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["1e3", ".5", "5.", "-inf", "1.234"], [1000, 0.5, 5, float("-inf"), 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234.5", "12", "1,23,456"], [1234.5, 12, 123456]),
        (["1.234,5", "0,25", "1\u00a0000"], [1234.5, 0.25, 1000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["(1.5)", "2-", "\u22123", "\uff14"], [-1.5, -2, -3, 4]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["7%", "12.5%"], [0.07, 0.125]),
        ([f"{number} kg" for number in MANY], list(range(30))),
        (["0012.50", "0100.00"], [12.5, 100]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-01-31", "9999-12-31"], [date(2024, 1, 31), date(9999, 12, 31)]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/24 2:30 PM", "1/2/24"], [datetime(2024, 1, 31, 14, 30), datetime(2024, 1, 2)]),
        (
            ["01.02.2024", "3 Feb 2024", "March 4, 2024"],
            [date(2024, 2, 1), date(2024, 2, 3), date(2024, 3, 4)],
        ),
        (["2024-01-31T12:00:00+01:00"], [datetime(2024, 1, 31, 11, tzinfo=UTC)]),
        (["2024-01-31 12:00:00 UTC"], [datetime(2024, 1, 31, 12, tzinfo=UTC)]),
        (["Wed, 31 Jan 2024 12:00:00 -0130"], [datetime(2024, 1, 31, 13, 30, tzinfo=UTC)]),
        (
            ["2024-01-31 2:30 PM", "2024/2/1 0:00:01.5"],
            [datetime(2024, 1, 31, 14, 30), datetime(2024, 2, 1, 0, 0, 1, 500_000)],
        ),
        (["31.01.24", "01-Feb-24", "31-12-9999"], [date(2024, 1, 31), date(2024, 2, 1), date(9999, 12, 31)]),
        (["9:05", "23:59:59"], [time(9, 5), time(23, 59, 59)]),
        (["north", "NA", "None"], ["north", None, "None"]),
    ],
)
def test_cells_get_their_values(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["+441632960000", "+441632960001"],
        ["123456789012345678901234", "1"],
        ["EU", "NA", "APAC"],
        ["0", "1", "2", "3+"],
        ["4G", "5G"],
        ["1.2.10", "1.3.0"],
        ["192.168.100.200", "192.168.100.201"],
        ["555-12-1234", "555-12-4321"],
        [f"N{number}" for number in MANY],
    ],
)
def test_identifiers_and_codes_stay_text(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "message", "option", "first"),
    [
        (["1,234", "12"], "'1,234'.*--decimal", {"decimal": ","}, 1.234),
        (["01/02/2024"], "'01/02/2024'.*--date-order", {"date_order": "mdy"}, date(2024, 1, 2)),
        (["unknown", *MANY], "holds numbers, but row 1 has 'unknown'", {"null_values": ["unknown"]}, None),
        ([*MANY, "C536379"], "row 31 has 'C536379'.*--text", {"text_columns": ["x"]}, "0"),
        ([*(f"{number} kg" for number in MANY), "3 lb"], "'3 lb'", {"needed_columns": ["other"]}, "0 kg"),
        (
            ["30/01/2024", "31/02/2024"],
            "row 2 has '31/02/2024'",
            {"null_values": ["31/02/2024"]},
            date(2024, 1, 30),
        ),
    ],
)
def test_what_is_unclear_is_refused_and_an_option_settles_it(column, cells, message, option, first):
    with pytest.raises(DataError, match=message):
        column(cells)
    assert column(cells, **option)[0] == first


def test_numbers_never_become_text_silently(read):
    assert read("a,b\n1.5,x\n2,x\nsoon,x\n").notes == (
        "Column 'a' holds numbers, but row 3 has 'soon' (line 4), so it is read as text.",
    )


def test_one_column_settles_another(read):
    table = read("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n").table
    assert table.to_pylist() == [{"a": 1234, "b": 0.5, "c": date(2024, 2, 1), "d": date(2024, 2, 13)}]
    with pytest.raises(DataError, match="--decimal"):
        read("a;b\n1.234;x\n")


def test_a_redacted_cell_is_not_quoted(column):
    with pytest.raises(DataError, match="row 1 has a value"):
        column(["secret", *MANY], redact=["x"])


@pytest.mark.parametrize(
    ("name", "stray"),
    [("ssn", "078051120x"), ("x", "ann@example.com"), ("x", "call Ann about her bill")],
)
def test_identifiers_and_free_text_are_not_quoted(read, name, stray):
    numbers = "".join(f"{100_000_007 + 7919 * number**2},z\n" for number in range(30))
    with pytest.raises(DataError, match=r"row 31 has a value \(line 32\)"):
        read(f"{name},other\n{numbers}{stray},z\n")


@pytest.mark.parametrize("row", ["secret,1,2,3,4,5", '"secret" x,1', '"secret,1\nb,2', 'a,"secret\nb,2'])
def test_a_broken_row_is_named_by_its_line_and_not_quoted(read, row):
    with pytest.raises(DataError, match="line 302") as refusal:
        read("name,n\n" + "a,1\n" * 300 + row + "\n")
    assert "secret" not in "".join(traceback.format_exception(refusal.value)).partition("DataError: ")[2]


def test_padding_on_some_cells_is_data_and_on_all_cells_formatting(column, read):
    some = ["north", "east", "north  ", "west", "east "]
    assert column(some) == some
    assert column([" north", "east ", "", " west "]) == ["north", "east", None, "west"]
    assert column(["north", "east ", "west "]) == ["north", "east", "west"]
    assert column(["1", " 2", "3 "]) == [1, 2, 3]
    assert read("a,b\nnorth,1\n east ,2\n").notes == (
        "Column 'a' has spaces around one value, which are ignored.",
    )


def test_a_padded_category_fails_as_a_file_as_it_does_as_a_frame(read):
    frame = pd.DataFrame({"region": ["north", "east", "south", "west"] * 250, "n": [1, 2, 3, 5, 8] * 200})
    model = dq_core.train(frame, trees=5, ensemble_size=1)
    frame.loc[::5, "region"] += " "
    as_file = model.check(read(frame.to_csv(index=False), types=model.column_types).frame)
    assert not as_file.passed
    assert as_file.flagged == model.check(frame).flagged >= 200


def test_serial_dates(read):
    source = read(
        "order_date,created_at,salary,year_to_date\n45292,45322.75,45292,45292\n,45322,45300,45300\n"
    )
    assert source.table.to_pydict() == {
        "order_date": [date(2024, 1, 1), None],
        "created_at": [datetime(2024, 1, 31, 18), datetime(2024, 1, 31)],
        "salary": [45292, 45300],
        "year_to_date": [45292, 45300],
    }
    assert "'order_date' holds a spreadsheet's serial numbers" in source.notes[0]
    assert read("day,sales_per_day\n45292,45292\n").table.to_pylist() == [
        {"day": date(2024, 1, 1), "sales_per_day": 45292}
    ]
    types = {"shipped": ColumnType("time"), "order_date": ColumnType("number")}
    assert read("shipped,order_date\n45352,45352\n", types=types).table.to_pylist() == [
        {"shipped": date(2024, 3, 1), "order_date": 45352}
    ]


def test_each_row_knows_its_line(read):
    source = read('Orders\r\n\r\na,b\r\n1,"x\n\ny"\r\n\r\n2,z\r\n,\r\n3,z\r\nTotal,\r\n')
    assert [source.line_of(row) for row in range(source.row_count)] == [4, 8, 10]
    assert read("a,b\nc,d\n1,2\n", header_line=2).line_of(0) == 3
    assert read('{"a": 1}\n\n{"a": 2}\n', "file.jsonl").line_of(1) == 3
    assert read('[{"a": 1}, {"a": 2}]', "file.json").line_of(1) is None


def test_a_header_alone_is_an_empty_table_with_a_model_too(read):
    types = {"a": ColumnType("number"), "b": ColumnType("time"), "c": ColumnType("category", ("x",))}
    assert read("a;b;c\r\n", types=types).table.shape == (0, 3)


def test_a_batch_is_read_as_its_model_was_trained(read):
    training = pd.DataFrame(
        {"Size": ["1.10", "XL", " M", "NA"] * 250, "dep_time": [5.5, 517, 1200, 30] * 250}
    )
    training["dep_time"] += training.index
    types = dq_core.train(training, trees=5, ensemble_size=1).column_types

    source = read(
        'size,Dep Time,other\n1.10,0517,"1,234"\nM,0005,1\nNA,,1\n',
        types=types,
        needed_columns=list(training),
    )
    assert source.table.to_pydict() == {
        "Size": ["1.10", " M", "NA"],
        "dep_time": [517, 5, None],
        "other": ["1,234", "1", "1"],
    }
    with pytest.raises(DataError, match="'dep_time' holds numbers, but row 1 has 'late'"):
        read("Size,dep_time\nM,late\n", types=types)


def test_json_lines(read):
    lines = (
        '\ufeff{"a/b": 1, "at": "2024-01-31", "id": "007"}\n\n{"a/b": "2.5", "A/B": {"x": [1]}, "id": null}\n'
    )
    assert read(lines, "file.jsonl").table.to_pydict() == {
        "a/b": [1, 2.5],
        "at": [date(2024, 1, 31), None],
        "id": ["007", None],
        "A/B": [None, '{"x":[1]}'],
    }
    for content, message in (
        ('{"a": 1}\n{"a": ', "not JSON Lines"),
        ('{"a": 1}\n5\n', "Record 2"),
        ("", "empty"),
    ):
        with pytest.raises(DataError, match=message):
            read(content, "file.jsonl")


def test_a_parquet_folder_keeps_its_partitions_and_late_columns(tmp_path):
    for folder, rows in (
        ("day=2024-01-01/zip=01234", {"a": [1]}),
        ("day=2024-01-02/zip=90210", {"a": [2.5], "b": ["x"]}),
    ):
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(pa.table(rows), tmp_path / folder / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").touch()
    assert files.read(tmp_path).table.to_pydict() == {
        "a": [1, 2.5],
        "b": [None, "x"],
        "day": [date(2024, 1, 1), date(2024, 1, 2)],
        "zip": ["01234", "90210"],
    }


def test_a_delta_table_is_read_at_its_latest_version(tmp_path):
    write_deltalake(tmp_path, pa.table(ROWS).slice(2))
    write_deltalake(tmp_path, pa.table(ROWS), mode="overwrite")
    assert files.read(tmp_path).table.to_pydict() == ROWS


def test_what_is_no_table_is_named(read, tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv: No such file"):
        files.read(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="neither Parquet files nor a Delta table"):
        files.read(tmp_path)
    with pytest.raises(DataError, match=r"does not end in \.parquet"):
        read("", "file.xlsx")
    with pytest.raises(DataError, match=r"Cannot read .*file\.parquet"):
        read(CLEAN, "file.parquet")


CELLS = [*"0123456789", "12", "000", "2024", *".,-+()%$e:/ '", "inf", "NA", "kg", "Jan", "true", "\u0663"]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=6).map("".join), min_size=1, max_size=4))
def test_any_cells_are_read_or_refused_and_never_lost(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.tsv"
    path.write_text("x\ty\n" + "".join(f"{cell}\tz\n" for cell in cells), encoding="utf-8")
    try:
        source = files.read(path)
    except DataError as error:
        assert "Column 'x'" in str(error)
    else:
        assert source.cells["x"].to_pylist() == cells
        for cell, value in zip(cells, source.table["x"].to_pylist(), strict=True):
            assert value is not None or not any(map(str.isdigit, cell))

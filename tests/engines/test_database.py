"""What a table in a database promises beyond the contract: few statements, no writes, no secrets."""

import socket
import subprocess
import sys
import traceback
from contextlib import closing, contextmanager
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy

import dq_core as dq
from dq_core.engines import wrap
from dq_core.engines.offenders import Repeated, Unmatched

ROWS = 6_000


def values(frame, *analyzers):
    return [metric.error or metric.value for metric in dq.measure(frame, analyzers)]


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    quantity = rng.integers(1, 50, ROWS)
    return pa.table(
        {
            "id": np.arange(ROWS),
            "at": [datetime(2026, 3, 1) + timedelta(minutes=5 * row) for row in range(ROWS)],
            "region": rng.choice(["north", "south"], ROWS),
            "quantity": quantity,
            "total": quantity * rng.normal(10, 0.3, ROWS),
        }
    )


@pytest.fixture(scope="module")
def stored(database, orders):
    return database.load(orders, "orders")


@pytest.fixture(scope="module")
def model(orders):
    return dq.train(orders, trees=10)


def test_a_table_that_fits_trains_and_scores_as_its_frame_does(stored, orders, model):
    scores = model.score(orders)["dq_score"]
    assert dq.train(stored, trees=10).score(orders)["dq_score"] == scores
    assert model.score(stored)["dq_score"] == scores
    assert model.drift(stored).summary == model.drift(orders).summary


def test_a_monitor_says_of_tables_what_it_says_of_their_frames(database, orders, tmp_path):
    def story(name, as_frame):
        monitor = dq.TableMonitor("orders", stores=dq.Stores(tmp_path / name, mlflow_uri="none"), trees=10)
        days = [orders.slice(288 * day, 288) for day in range(6)]
        days[4] = days[4].set_column(4, "total", pa.array(days[4]["total"].to_numpy() * 100))
        reports = [
            monitor.check(as_frame(rows), time=date(2026, 3, 1 + day)) for day, rows in enumerate(days[:5])
        ]
        trained = monitor.train(now=date(2026, 3, 6))
        reports.append(monitor.check(as_frame(days[5]), time=date(2026, 3, 6)))
        return (
            [each.passed for each in reports],
            [each.summary for each in reports],
            trained.model.training_rows,
        )

    there = story("there", database.load)
    assert there == story("here", pa.table)
    assert there[0] == [True] * 4 + [False, True]


def test_a_whole_check_of_one_day_takes_five_statements(stored, model, statements):
    table = wrap(stored)
    assert table.overview("at", since=date(2026, 3, 20)).rows == table.count() == ROWS
    day = table.between("at", date(2026, 3, 20), date(2026, 3, 21))
    assert len(wrap(day).sample(["region"], 100, 0)) == 100
    assert model.check(day).rows == wrap(day).count() == 288
    model.drift(day)
    metrics = dq.measure(day, [dq.Skewness("total"), dq.Uniqueness("id"), dq.Histogram("region")])
    assert [metric.rows for metric in metrics] == [288] * 3
    found = table.offenders([Repeated(["id"]), Unmatched(["quantity"], table.sql, ["id"])])
    assert [each.rows for each in found] == [0, 0]
    assert len(statements) == 5
    assert all(each.startswith(("WITH", "SELECT", "DESCRIBE")) for each in statements)


def test_history_is_filled_from_one_statement(stored, orders, statements):
    checks = [dq.MetricCheck(each) for each in (dq.Size(), dq.Mean("total"), dq.CountDistinct("quantity"))]
    there, here = (
        dq.fill_history(frame, checks, date_column="at", repository=dq.InMemoryRepository())
        for frame in (stored, orders)
    )
    assert [each.message for each in there] == [each.message for each in here]
    assert len(statements) == 2  # and the columns


def test_only_a_bounded_random_sample_is_fetched(database, stored, model):
    small = database.table("orders", sample_rows=1_000)
    table = wrap(small)
    ids = table.sample(["id"], ROWS, 0)["id"].to_numpy()
    assert (table.sample_limit, table.count(), len(set(ids))) == (1_000, ROWS, 1_000)
    assert np.all(np.diff(ids) > 0)
    assert np.histogram(ids, 4, (0, ROWS))[0] == pytest.approx([250] * 4, abs=45)
    assert list(wrap(small).sample(["id"], ROWS, 0)["id"].to_numpy()) == list(ids)
    assert model.check(small).rows == 1_000
    with pytest.raises(dq.LimitError, match="sample_rows"):  # A split must never lose rows.
        dq.apply_checks_and_split(small, [dq.IsNotNull("id")])
    assert dq.count_offenders(small, [dq.IsInRange("id", max_limit=9)])[0].rows == ROWS - 10


def test_each_use_sees_the_table_as_it_is_then(database):
    table = database.load(pa.table({"x": [1]}), "growing")
    assert wrap(table).count() == 1
    database.run("INSERT INTO growing VALUES (2); ALTER TABLE growing ADD COLUMN y int")
    assert (wrap(table).count(), wrap(table).columns) == (2, ["x", "y"])


@pytest.mark.parametrize("name", ["t", "Order Items", 'a"; DROP TABLE orders; --', "a.b", "100%s :x"])
def test_a_tables_name_stays_a_name(database, name):
    assert values(database.load(pa.table({"x": [1, 2]}), name), dq.Sum("x")) == [3]


def test_a_name_is_found_as_the_database_would_find_it(postgres):
    postgres.load(pa.table({"x": [1]}), "lower.case")
    postgres.load(pa.table({"x": [2]}), "Mixed")
    names = [f'{postgres.schema.upper()}."lower.case"', f"{postgres.schema}.Mixed"]
    assert [values(dq.sql_table(postgres.url, name), dq.Sum("x")) for name in names] == [[1], [2]]


def test_nothing_is_written(database, stored):
    database.run("CREATE SEQUENCE counter")
    counter = f"{getattr(database, 'schema', 'main')}.counter"
    deleting = "WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone"
    moving, refused = values(stored, dq.CustomSql(f"SELECT nextval('{counter}')"), dq.CustomSql(deleting))
    assert "cannot execute" in moving.lower()
    assert database.run("SELECT nextval('counter')") == [(1,)]
    assert "would change" in refused


def test_a_slow_statement_is_cancelled_once(database, stored, statements):
    slow = dq.Size(where="id IN (SELECT max(a.id + b.id + c.id) FROM t a, t b, t c)")
    with pytest.raises(dq.DatabaseError, match=r"more than 0\.5 s"):
        dq.measure(database.table("orders", timeout=0.5), [slow, dq.Size()])
    assert len(statements) == 2


def test_an_error_does_not_quote_a_cell(database):
    rows = pa.table({"ssn": ["private words"], "n": [123456789012]})
    for frame in (rows, database.load(rows)):
        errors = values(frame, dq.Size(where="n * n * n > 1"), dq.Size(where="ssn > 1"))
        assert all(
            isinstance(error, str) and "private" not in error and "1234" not in error for error in errors
        )
        with pytest.raises(dq.DataError) as raised:
            wrap(frame).overview("ssn")
        assert "private" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "url", ["postgresql://me:{}@127.0.0.1:{}/shop", "postgresql://me:x@{}@127.0.0.1:{}/a", "me {} {}"]
)
def test_no_message_holds_a_credential(url):
    password = "hunter2"
    with socket.socket() as deaf, pytest.raises(dq.DQError) as raised:
        deaf.bind(("127.0.0.1", 0))
        table = dq.sql_table(url.format(password, deaf.getsockname()[1]), "orders")
        assert password not in repr([table, table.database, wrap(table)])
        dq.measure(table, [dq.Size()])
    assert password not in "".join(traceback.format_exception(raised.value))


def test_queries_are_labelled(postgres):
    table = postgres.load(pa.table({"x": [1]}), label="orders */ --")
    own = "query LIKE '/* dagster-dq orders __ -- */%' AND application_name = 'dagster-dq orders __ --'"
    assert values(table, dq.CustomSql(f"SELECT count(*) FROM pg_stat_activity WHERE {own}")) == [1]


def test_postgres_logs_only_our_own_statements(postgres):
    table, log = postgres.load(pa.table({"x": [1]})), []
    url = sqlalchemy.make_url(postgres.url).update_query_dict(
        {"options": "-c log_statement=all -c client_min_messages=log"}
    )
    database = dq.sql_table(url, "any").database

    @contextmanager
    def connect():
        with database.connect() as connection:
            yield connection
            log.extend(connection.notices)

    assert values(dq.sql_table(connect, table.name), dq.Size()) == [1]
    assert [line.startswith("LOG:  statement: /* dagster-dq */") for line in log] == [True, True]


def test_a_backslash_ends_no_text_where_postgres_would_read_it_as_an_escape(postgres):
    name = postgres.load(pa.table({"x": ["a\\", "b"]})).name
    url = sqlalchemy.make_url(postgres.url).update_query_dict(
        {"options": "-c standard_conforming_strings=off"}
    )
    assert dq.count_offenders(dq.sql_table(url, name), [dq.IsInList("x", ["a\\"])])[0].rows == 1


def test_zoned_nanoseconds_in_duckdb_are_times(duckdb_file):
    table = wrap(duckdb_file.load(pa.table({"at": pa.array([0], pa.timestamp("ns", "Asia/Tokyo"))})))
    assert table.column_kinds() == {"at": "zoned timestamp"} and table.overview("at").newest.year == 1970


def test_a_users_postgres_connection_is_left_as_it_was(postgres):
    import psycopg2

    engine = sqlalchemy.create_engine(postgres.url.replace("postgresql:", "postgresql+psycopg2:"))
    postgres.load(pa.table({"x": [1]}), "shared")
    name = f"{postgres.schema}.shared"
    with engine.connect() as managed, closing(psycopg2.connect(postgres.url)) as plain:
        for connection, execute in ((managed, managed.exec_driver_sql), (plain, plain.cursor().execute)):
            table = dq.sql_table(connection, name)
            for rows in (1, 2):  # The second time, within the user's transaction.
                assert values(table, dq.Size(), dq.Size(where="nothing(x)"))[0] == rows
                execute(f"INSERT INTO {name} VALUES (2)")
            connection.rollback()
        with plain:
            assert values(dq.sql_table(plain, name), dq.Size()) == [1] and not plain.autocommit
            plain.cursor().execute(f"UPDATE {name} SET x = 3")
    for source in (engine, engine.connect, postgres.connection):
        assert values(dq.sql_table(source, name), dq.Size()) == [1]
    engine.dispose()


def test_a_users_duckdb_connection_is_left_as_it_was():
    connection = duckdb.connect().execute("CREATE TEMP TABLE orders AS SELECT 1 AS x")
    table = dq.sql_table(connection, "orders")
    assert values(table, dq.Size()) == [1]
    connection.execute("BEGIN; INSERT INTO orders VALUES (2)")
    assert values(table, dq.Size()) == [2]
    connection.execute("ROLLBACK")
    assert values(table, dq.Size()) == [1]


def test_a_duckdb_file_can_be_written_between_statements(duckdb_file):
    @contextmanager
    def get_connection():
        with duckdb.connect(duckdb_file.path) as connection:
            yield connection

    table = wrap(duckdb_file.load(pa.table({"x": [1]}), "built"))
    assert values(table, dq.Sum("x")) == values(dq.sql_table(get_connection, "built"), dq.Sum("x")) == [1]
    script = "import duckdb, sys, time; c = duckdb.connect(sys.argv[1]); print(flush=True); time.sleep(0.3)"
    script += "; c.execute('INSERT INTO built VALUES (2)')"
    with subprocess.Popen([sys.executable, "-c", script, duckdb_file.path], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert values(table, dq.Sum("x")) == [3]  # waits for the writer's lock
    with get_connection():
        assert values(table, dq.Sum("x")) == [3]


def test_the_types_of_postgres(postgres):
    postgres.run(
        """CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN price AS numeric(6, 2);
        CREATE TABLE typed AS SELECT 'ok'::mood mood, 1.5::price price, 'NaN'::numeric nan, 4.9::real single,
        gen_random_uuid() id, '{"a": 1}'::json doc, '{"a": 1}'::jsonb docb, ARRAY[1] list, 'a'::char(3) code,
        'infinity'::date until, '-infinity'::timestamptz since, '1 day'::interval wait, 'x'::bytea blob,
        2::money cost, '10:00'::time clock, point(1, 2) place"""
    )
    table = wrap(postgres.table("typed"))
    assert values(
        table, dq.MaxLength("code"), dq.Mean("nan"), dq.DuplicateRowCount(), dq.Freshness("until")
    ) == [1, None, 0, None]
    assert wrap(table.sample(table.columns, 1, 0)).column_kinds() == table.column_kinds()
    assert dq.count_offenders(table, [dq.IsInRange("single", 4.9, 4.9)])[0].rows == 0

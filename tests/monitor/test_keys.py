"""The badges for keys, references and rules."""

import numpy as np
import pandas as pd
import pytest

import dq_core
from dq_core import reports
from dq_core.engines.database.connections import Database
from tests.engines import databases
from tests.monitor.tables import at

ALONE = {"row_check": False, "metrics": None, "freshness_check": False, "schema_check": False}


def people(rows=300):
    return pd.DataFrame(
        {
            "id": range(10_001, 10_001 + rows),
            "email": [f"person{number}@example.com" for number in range(rows)],
            "team_id": np.arange(rows) % 7,
            "age": np.arange(rows) % 60 + 20,
        }
    )


def shown(report):
    return reports.batch(report).markdown().replace("\\", "")


def test_a_column_that_was_always_unique_stays_so_exactly(stored):
    monitor = dq_core.TableMonitor("people", key_check=True, **ALONE)
    assert monitor.check(stored(people())).passed
    assert monitor.check(stored(people(320))).checks["keys"].status == "passed"

    rows = people(340)
    rows.loc[3, "id"] = 10_009
    report = monitor.check(stored(rows))
    assert not report.passed and report.columns == ("id",)
    assert "2 of 340 rows" in report.summary and "10009" not in report.summary and "10009" in shown(report)
    assert not monitor.check(stored(rows)).passed
    assert monitor.check(stored(people(340))).passed


def test_accepted_offenders_are_no_news_but_more_are_and_a_lasting_change_ends_a_key():
    monitor = dq_core.TableMonitor("people", key_check=True, **ALONE)

    def check(rows, copies):
        return monitor.check(pd.concat([people(rows), people(copies)])).passed

    assert check(300, 0) and not check(310, 2)
    monitor.accept()
    assert check(320, 2) and check(330, 1) and not check(340, 2)
    monitor.accept(change=True)
    assert check(350, 100)


def test_a_column_that_is_unique_by_luck_is_no_key():
    monitor, random = dq_core.TableMonitor("visits", key_check=True, **ALONE), np.random.default_rng(1)
    repeated = []
    for day in pd.date_range("2024-01-01", periods=12):
        rows = pd.DataFrame({"order_id": random.integers(0, 10**6, 700)})
        repeated.append(rows["order_id"].duplicated().any())
        assert monitor.check(rows, time=day).passed
    assert not repeated[0] and any(repeated)


def test_named_keys_references_and_rules_count_their_offenders(stored):
    teams = stored(pd.DataFrame({"number": range(6)}))
    monitor = dq_core.TableMonitor(
        "people",
        unique=["id", ["team_id", "age"]],
        references={"team_id": (teams, "number")},
        rules=[dq_core.IsInRange("age", max_limit=77), dq_core.IsNotNull("email")],
        **ALONE,
    )
    report = monitor.check(stored(people(425)))
    assert [(each.columns, each.kind, each.rows) for each in report.causes] == [
        (("team_id", "age"), "duplicates", 10),
        (("team_id",), "orphans", 60),
        (("age",), "rule", 14),
    ]
    assert report.checks["rules"].details[0].rows == (("78", 7), ("79", 7))
    assert monitor.check(stored(people(6))).passed


def test_a_rule_that_only_warns_fails_nothing():
    rules = [dq_core.IsInRange("age", max_limit=30, criticality="warn")]
    report = dq_core.TableMonitor("people", rules=rules, **ALONE).check(people())
    assert report.passed and report.checks["rules"].status == "warned"


@pytest.mark.parametrize(
    ("options", "secret", "is_shown"),
    [
        ({"unique": "email"}, "person0@", False),
        ({"unique": "email", "key_columns": "email"}, "person0@", True),
        ({"unique": "id", "redact": "id"}, "10001", False),
        ({"rules": [dq_core.IsInList("email", ["nobody"])]}, "person0@", False),
        ({"references": {"email": people(1).assign(email="x")}}, "person0@", False),
    ],
)
def test_examples_keep_to_the_privacy_defaults(options, secret, is_shown):
    monitor = dq_core.TableMonitor("people", **options, **ALONE)
    report = monitor.check(pd.concat([people(), people(1)]))
    assert not report.passed and not report.errors and (secret in shown(report)) == is_shown
    assert secret not in str(monitor.stores.results.sql("FROM results").to_pylist())


@pytest.mark.parametrize(
    "options",
    [
        {"unique": "email"},
        {"rules": [dq_core.IsInList("email", ["nobody"])]},
        {"references": {"email": people(1).assign(email="x")}},
    ],
)
def test_a_row_whose_value_is_private_is_named_by_its_surrogate_key(options):
    rows = pd.concat([people(), people(1).assign(id=20_000)])
    report = dq_core.TableMonitor("people", **options, **ALONE).check(rows)
    (examples,) = report.checks[report.names[-1]].details
    assert (examples.header, examples.rows[0]) == (("Example id", "Rows"), ("10001", 2))


@pytest.fixture
def visits(monkeypatch):
    """Checks a table in Postgres after a day's load and a change: its repeats, and if it was grouped."""
    statements, run, days = [], Database.run, iter(range(20, 99))
    monkeypatch.setattr(Database, "run", lambda *given: statements.append(given[2]) or run(*given))
    time = f"TIMESTAMP '{at(0)}' + n * INTERVAL '30 min'"
    load = f"INSERT INTO visits SELECT 70000 + n, {time} FROM generate_series"

    def check(monitor, change="SELECT"):
        day = next(days)
        server.run(f"{load}({day * 48}, {day * 48 + 47}) n; {change}")
        del statements[:]
        outcome = monitor.check(server.table("visits"), time=at(day + 1, 2)).checks["keys"]
        assert not outcome.error
        is_grouped = any("HAVING" in each and "WHERE FALSE" not in each for each in statements)
        return sum(outcome.numbers.values()), is_grouped

    with databases.postgres() as server:
        server.run(f"CREATE TABLE visits (id bigint, created_at timestamp); {load}(0, {20 * 48 - 1}) n")
        yield check


def test_a_counter_is_grouped_only_when_more_than_new_rows_have_changed_it(visits):
    monitor = dq_core.TableMonitor("visits", **ALONE, unique="id")
    newest = "(SELECT max(id) FROM visits)"
    assert [visits(monitor), visits(monitor)] == [(0, True), (0, False)]
    assert visits(monitor, "UPDATE visits SET created_at = created_at + '9 h' WHERE id = 70900") == (0, False)
    assert visits(monitor, "DELETE FROM visits WHERE id = 70001") == (0, True)
    for which, copied in (("70002", "70003"), (newest, "70004"), (newest, f"{newest} - 1")):
        assert visits(monitor) == (0, False)
        assert visits(monitor, f"UPDATE visits SET id = {copied} WHERE id = {which}") == (2, True)
        assert visits(monitor) == (2, True)
        repair = "DELETE FROM visits a USING visits b WHERE a.id = b.id AND a.ctid > b.ctid"
        assert visits(monitor, repair)[0] == 0


def test_only_an_index_over_all_rows_vouches_for_a_key_and_no_redacted_top_is_stored(visits):
    monitor = dq_core.TableMonitor("visits", **ALONE, unique="id", redact="id")
    assert visits(monitor, "CREATE UNIQUE INDEX ON visits (id) WHERE id > 70010") == (0, True)
    assert visits(monitor, "CREATE UNIQUE INDEX ON visits (id, created_at)") == (0, True)
    assert visits(monitor, "ALTER TABLE visits ADD PRIMARY KEY (id)") == (0, False)
    assert not any("counters" in record.notes for record in monitor.state().batches)

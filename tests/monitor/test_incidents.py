"""One fault is one incident, across checks, days and tables."""

from datetime import UTC, datetime, timedelta

import pytest

import dq_core
from dq_core.storage.batches import Batch, BatchRecord, Cause, Outcome, Provenance

START = datetime(2024, 1, 1, tzinfo=UTC)
NUMBER, TEXT = "float", "text"
# Each table's parents and columns, in the order in which they are built.
PLATFORM = {
    "staging": ((), {"amount": NUMBER, "city": TEXT}),
    "people": ((), {"email": TEXT}),
    "orders": (("staging", "people"), {"amount": NUMBER, "city": TEXT, "email": TEXT}),
    "refunds": (("staging",), {"amount": NUMBER, "reason": TEXT}),
    "revenue": (("orders",), {"revenue": NUMBER}),
}


class Platform:
    """Stores the verdicts of one load a day. A fault is a column's name, or "" for the size."""

    def __init__(self):
        self.stores, self.loads = dq_core.Stores(), 0
        self.incidents = dq_core.Incidents(self.stores)
        self.load(1)

    def load(self, day, version="v1", **faults):
        self.loads += 1
        for place, (table, (parents, schema)) in enumerate(PLATFORM.items()):
            time = START + timedelta(days=day)
            written = (START + timedelta(days=self.loads + 1, seconds=place)).timestamp()
            batch = Batch(
                time, f"{time:%F}", asset=table, written=written, provenance=Provenance(parents, (), version)
            )
            blamed = faults[table].split(",") if table in faults else []
            causes = tuple(
                Cause((name,) if name else (), "level", f"{name or 'The size'} is off.") for name in blamed
            )
            outcome = Outcome("metrics", "failed" if causes else "passed", "", causes)
            self.stores.results.append(table, [BatchRecord(batch, 100, {"metrics": outcome}, schema=schema)])
        return [(each.table, each.status, each.affected) for each in self.incidents.update()]


@pytest.fixture
def platform():
    return Platform()


UNIT_FAULT = {"staging": "amount", "orders": "amount", "refunds": "amount", "revenue": "revenue"}
DOWNSTREAM = ("orders", "refunds", "revenue")


def test_a_fault_left_for_three_days_is_one_incident_that_names_its_origin(platform):
    for day in (2, 3, 4):
        assert platform.load(day, "v2", **UNIT_FAULT) == [("staging", "open", DOWNSTREAM)]
    (incident,) = platform.stores.results.incidents()
    assert (incident.columns, incident.first_batch) == (("amount",), "2024-01-03")
    assert "changed just before, from v1 to v2" in incident.description

    assert platform.load(5) == [("staging", "resolved", DOWNSTREAM)]
    assert platform.load(6, staging="amount")[1:] == [("staging", "open", ())]
    assert platform.stores.results.sql("SELECT count(*) AS n FROM incidents")["n"].to_pylist() == [2]


@pytest.mark.parametrize(
    ("faults", "origins"),
    [
        ({"orders": "city", "refunds": "reason"}, ["orders", "refunds"]),
        ({"orders": "amount", "refunds": "amount"}, ["orders", "refunds"]),
        ({"staging": "amount", "orders": "city"}, ["orders", "staging"]),
        ({"staging": "amount", "refunds": "reason"}, ["refunds", "staging"]),
        ({"staging": "amount", "orders": ""}, ["orders", "staging"]),
        ({"staging": "amount", "people": "email", "orders": "amount,email"}, ["people", "staging"]),
        ({"staging": "", "orders": "", "revenue": "revenue"}, ["staging"]),
        ({"staging": "amount", "revenue": "revenue"}, ["staging"]),
    ],
)
def test_faults_are_joined_only_where_one_explains_the_other(platform, faults, origins):
    assert sorted(table for table, *_ in platform.load(2, **faults)) == origins


def test_a_second_fault_in_a_table_is_an_incident_of_its_own(platform):
    platform.load(2, staging="amount")
    assert [status for _, status, _ in platform.load(3, staging="amount,city")] == ["open", "open"]
    assert [status for _, status, _ in platform.load(4, staging="city")] == ["resolved", "open"]


def test_a_repair_of_the_partition_resolves_it_and_a_failed_repair_does_not_double_it(platform):
    platform.load(2, **UNIT_FAULT)
    assert platform.load(2, **UNIT_FAULT) == [("staging", "open", DOWNSTREAM)]
    assert platform.load(2, revenue="revenue") == [("staging", "open", DOWNSTREAM)]
    assert platform.load(2) == [("staging", "resolved", DOWNSTREAM)]


def test_it_is_acknowledged_and_accepted_with_a_note_and_an_author(platform):
    platform.load(2, **UNIT_FAULT)
    (incident,) = platform.incidents.update()
    platform.incidents.acknowledge(incident.id, note="looking", author="ann")
    assert platform.load(3, **UNIT_FAULT) == [("staging", "acknowledged", DOWNSTREAM)]

    accepted = platform.incidents.accept(incident.id, change=True, note="cents from now on", author="bo")
    assert (accepted.status, accepted.note, accepted.author) == ("accepted", "cents from now on", "bo")
    assert platform.stores.results.read("revenue").batches[-1].accepted

    dq_core.TableMonitor("staging").withdraw("2024-01-04")
    assert "open" in [each.status for each in platform.incidents.update()]
    with pytest.raises(dq_core.ConfigError, match="no incident 'nope'"):
        platform.incidents.acknowledge("nope")


def test_tables_that_one_run_loads_are_late_once_and_a_bad_load_after_that_is_news():
    stores = dq_core.Stores()

    def record(table, day, run, **statuses):
        time = START + timedelta(days=day)
        outcomes = {name: Outcome(name, status, name) for name, status in statuses.items()}
        batch = Batch(time, f"{time:%F}", asset=table, written=time.timestamp())
        stores.results.append(table, [BatchRecord(batch, 100, outcomes, run_id=run)])

    def still_open():
        found = dq_core.Incidents(stores).update()
        return sorted(
            (sorted([each.table, *each.affected]), each.check_name) for each in found if each.is_open
        )

    for table, run in {"orders": "nightly", "refunds": "nightly", "rates": "hourly"}.items():
        record(table, 0, run, freshness="passed", metrics="passed")
        record(table, 2, "", freshness="failed")
    assert still_open() == [(["orders", "refunds"], "freshness"), (["rates"], "freshness")]

    record("rates", 3, "later", freshness="passed", metrics="failed")
    assert still_open() == [(["orders", "refunds"], "freshness"), (["rates"], "metrics")]

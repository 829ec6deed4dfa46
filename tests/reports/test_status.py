import json
import re
from dataclasses import replace
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import dagster as dg
import pandas as pd
import pytest

import dq_assets
import dq_core
from dq_core.reports import health
from dq_core.reports.status import Status, site
from dq_core.storage.batches import Batch, Outcome
from tests.reports.conftest import pages, sales


@pytest.fixture(scope="module")
def html(company):
    return site(Status.read(company), "https://dagster.example.com/")


def test_tables_come_worst_first_and_reading_stores_nothing(company):
    revision = company.results.revision()
    status = Status.read(company)

    assert [each.health for each in status.tables] == ["failed", "failed", "partly_judged"]
    (incident,) = status.open_incidents
    assert (incident.table, incident.affected) == ("staging", ("marts/sales",))
    assert company.results.revision() == revision


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        ({"schema": "not_judged", "metrics": "not_judged"}, "not_judged"),
        ({"schema": "passed", "metrics": "not_judged"}, "partly_judged"),
        ({"metrics": "passed", "row_anomalies": "not_judged"}, "partly_judged"),
        ({"metrics": "passed", "freshness": "not_judged"}, "passed"),
        ({"metrics": "muted", "schema": "passed"}, "muted"),
        ({"metrics": "accepted", "schema": "error"}, "error"),
        ({}, "not_judged"),
    ],
)
def test_a_batch_has_not_passed_until_it_was_judged(statuses, verdict):
    assert health.of_outcomes(Outcome(name, status, "") for name, status in statuses.items()) == verdict


def test_a_table_whose_loads_have_stopped_is_red_until_one_comes():
    monitor, today = dq_core.TableMonitor("orders", row_check=False), pd.Timestamp.now("UTC")

    def load(days_ago):
        time = (today - pd.Timedelta(days=days_ago)).to_pydatetime()
        monitor.check(sales(days_ago, 20), time=Batch(time, f"{time.date()}|north", group="north"))

    for days_ago in range(16, 9, -1):
        load(days_ago)
    (table,) = Status.read().tables
    assert table.health == "failed" and "No load has come for 10 days" in table.summary

    monitor.check_freshness()
    assert Status.read().open_incidents
    load(0)
    status = Status.read()
    assert not status.open_incidents and status.tables[0].health != "failed"


def test_a_red_day_links_to_the_review_of_its_very_batch(company, html):
    links = [unquote(unescape(each)) for each in re.findall(r'href="(https[^"]*)"', pages(html)["staging"])]
    configs = [json.loads(each.partition("?config=")[2]) for each in links if "/dq_review/" in each]
    newest = company.results.read("staging").batches[-1].batch.id

    assert all(each.startswith("https://dagster.example.com/") for each in links)
    accept = {"monitor": "staging", "action": "accept", "batches": [newest], "note": ""}
    assert {"ops": {"dq_decision": {"config": accept}}} in configs


def test_points_are_dated_by_the_tables_own_clock(html):
    assert re.search(r"2024-01-09: 1,500, accepted; expected \d+", pages(html)["staging"])


def test_a_redacted_column_shows_no_value_even_from_before_it_was_redacted(html):
    everything = html.partition("<script")[0] + pages(html)["staging"]
    assert "salary" in everything and "redacted" in everything
    assert not re.search(r"7[2-5],\d\d\d", everything)


def test_a_store_with_nothing_in_it_gives_a_page_that_says_so():
    assert "No batch has been checked" in site(Status.read())


def test_an_address_must_be_one_of_the_web(company):
    with pytest.raises(dq_core.ConfigError, match="Give a URL"):
        site(replace(Status.read(company), tables=[]), "dagster.example.com")


@pytest.mark.parametrize("by_key", [True, False])
def test_the_asset_writes_the_page_and_is_not_itself_monitored(company, tmp_path, monkeypatch, by_key):
    monkeypatch.setenv("QUALITY_HOME", company.home)
    stores = dq_assets.DQResource(home=dg.EnvVar("QUALITY_HOME"), mlflow_uri="none")
    asset = dq_assets.build_status_asset(tmp_path / "site" / "a.html", resource="dq" if by_key else stores)
    (made,) = dg.materialize([asset], resources={"dq": stores}).asset_materializations_for_node("dq_status")

    assert (made.metadata["tables"].value, made.metadata["open_incidents"].value) == (3, 1)
    assert "staging" in pages(Path(made.metadata["page"].value).read_text())

    @dg.asset
    def orders() -> pd.DataFrame: ...

    checks = dq_assets.build_monitors([orders, asset]).asset_checks
    assert {key.asset_key for each in checks for key in each.check_keys} == {orders.key}

"""Marked values are planted in private columns, and then looked for in all that we write."""

import io
import re
import zipfile
from pathlib import Path

import dagster as dg
import numpy as np
import pyarrow.parquet as pq
import pytest
from dagster._core.test_utils import instance_for_test

import dq_assets
import dq_core
from dq_assets.cli import main
from dq_assets.personal import personal_columns
from dq_core.reports.status import Status, site
from tests.assets.project import DAYS, Project, day, orders, succeeded, table_asset
from tests.reports import conftest

TEXT, DIGITS = "MARKED", "918273"  # every private text has the one, and every private number the other


def people(seed, broken=False):
    random, rows = np.random.default_rng(seed), 700
    table = orders(seed, rows, wrong_unit=broken).assign(
        national_id=[f"{TEXT}-{number:09d}" for number in random.integers(0, 10**9, rows)],
        ssn=918_273_000_000 + random.choice(10**6, rows, replace=False),
        account=918_273_000_000 + seed * 1000 + np.arange(rows),
        comment=[f"{TEXT} wrote {a} about order {b} today" for a, b in random.integers(0, 10**5, (rows, 2))],
        diagnosis=random.choice([f"{TEXT} flu", f"{TEXT} gout", f"{TEXT} cold"], rows),
        religion=random.choice([f"{TEXT} a", f"{TEXT} b"], rows),
        salary=random.choice([1_918_273.0, 2_918_273.0, 4_918_273.0], rows),
    )
    if broken:
        table.loc[:200, ["diagnosis", "religion", "national_id"]] = f"{TEXT} new"
        table.loc[200:400, "salary"] = 9_182_730_000.0
        table.loc[400:500, "ssn"] *= -1
    return table


def contents(path):
    """A file as text, with its Parquet and zip members decoded, and its doubles written out."""
    data = path.read_bytes()
    if path.suffix == ".parquet":
        return repr(pq.read_table(path).to_pylist())
    if path.suffix == ".zip":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        arrays = [
            np.load(io.BytesIO(each)).tolist() for name, each in members.items() if name.endswith(".npy")
        ]
        return repr([arrays, [each for name, each in members.items() if not name.endswith(".npy")]])
    return data.decode("latin-1")


def leaks(text):
    number = r"(?<![\w.])-?(918,?273,?\d{3},?\d{3}|[124],?918,?273|9,?182,?730,?000)(?!\d)"
    return [
        text[max(found.start() - 60, 0) : found.end() + 20] for found in re.finditer(f"{TEXT}|{number}", text)
    ]


@pytest.mark.parametrize("partitioned", [True, False])
def test_no_private_value_is_written_anywhere(partitioned, dq_home, tmp_path, capfd, with_mlflow):
    tables, alerts = {}, []
    tagged = dg.TableSchema([dg.TableColumn("religion", tags={"pii": ""}), dg.TableColumn("shop")])
    asset = table_asset(
        tables, partitions_def=DAYS if partitioned else None, metadata={"dagster/column_schema": tagged}
    )
    limit = dq_core.SimpleThresholdStrategy(upper_bound=10**7)
    metrics = [
        dq_core.SuggestedChecks(),
        dq_core.MetricCheck(dq_core.Maximum("salary"), limit),
        dq_core.MetricCheck(dq_core.Size(group_by="diagnosis")),
    ]
    loud = {"loggers": {"console": {"config": {"log_level": "DEBUG"}}}}
    with instance_for_test() as instance:
        shop = Project.watching(
            asset,
            instance,
            resources={"io_manager": dg.FilesystemIOManager(base_dir=str(tmp_path / "data"))},
            metrics=metrics,
            redact=["diagnosis", "salary"],
            exclude_columns=["account"],
        )
        for number in (1, 2, 3, 4):
            key = day(number) if partitioned else None
            tables[key] = people(number, broken=number == 4)
            results = shop.materialize(key, config=loud)
            if number == 2:
                succeeded(shop.run(["orders_model"], config=loud))
        dq_assets.build_alert_sensor(alerts.append).evaluate_tick(dg.build_sensor_context(instance=instance))
        shop.review("accept")
        events = [repr(entry) for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]

    people(5, broken=True).to_parquet(file := tmp_path / "people.parquet")
    pages = [str(tmp_path / "out" / f"{name}.html") for name in ("check", "history")]
    for words in (
        ["check", str(file), "--report", pages[0]],
        ["check", str(file), "--json"],
        ["history", "--json", "--report", pages[1]],
        ["history", "--batches", "--json"],
    ):
        with pytest.raises(SystemExit) as done:
            main([*words, "--name", "orders"])
        assert done.value.code != 2

    assert not results["row_anomalies"].passed and not results["Maximum_salary"].passed and alerts
    written = {"events": "".join(events), "logs": "".join(capfd.readouterr()), "alerts": repr(alerts)}
    written |= {
        str(path): contents(path) for path in [*dq_home.rglob("*"), *map(Path, pages)] if path.is_file()
    }
    status = site(Status.read())
    written["status"] = status.partition("<script")[0] + conftest.pages(status)["orders"]
    assert leaks(repr(people(1).head(1).to_dict()))
    assert {place: found[:2] for place, text in written.items() if (found := leaks(text))} == {}


@pytest.mark.parametrize(
    ("tags", "personal"),
    [
        ({"pii": ""}, True),
        ({"contains_pii": "true"}, True),
        ({"classification": "Personal"}, True),
        ({"pii": "false"}, False),
        ({"non_pii": ""}, False),
        ({"philately": ""}, False),
    ],
)
def test_which_tags_mark_a_column_as_personal(tags, personal):
    schema = dg.TableSchema([dg.TableColumn("born", tags=tags)])
    assert personal_columns({"dagster/column_schema": schema}) == ["born"] * personal


def test_a_column_tagged_when_it_is_written_is_redacted(project):
    @dg.asset(name="orders")
    def asset():
        schema = dg.TableSchema([dg.TableColumn("SHOP", tags={"pii": ""})])
        return dg.Output(orders(), metadata={"dagster/column_schema": schema})

    shop = project(asset, metrics=[dq_core.MetricCheck(dq_core.Histogram("shop"))])
    assert "north" not in repr(shop.materialize()) + shop.stores.repository.load(details=True).to_csv()
